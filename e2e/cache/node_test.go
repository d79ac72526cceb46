package cache

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
)

const enterpriseServer = "GITHUB_SERVER_URL=https://github.example.com"

func TestGitHubsClientSavesAndRestoresInBothProtocols(t *testing.T) {
	forEachStorage(t, func(w *world, env []string, storage string) {
		server, job := w.start(env, storage), w.Token(1, trunk)
		// Past 128 MiB the newer protocol sends blocks, and past 32 MiB the older one sends chunks.
		for key, c := range map[string]struct {
			size int
			env  []string
		}{"newer": {130 << 20, nil}, "older": {33 << 20, []string{enterpriseServer}}} {
			w.write("data", random(c.size))
			saved := w.sumOfData()
			assert.Contains(w, w.expect("saved", job, "save", key+"-1", c.env...), "Using the cluster's cache.")
			w.write("data", []byte("changed"))
			w.expect("not saved", job, "save", key+"-1", c.env...)
			w.expect(key+"-1", job, "restore", key+"-2", append(c.env, "INPUT_RESTORE-KEY="+key+"-")...)
			assert.Equal(w, saved, w.sumOfData(), key)
			w.expect("miss", job, "restore", "other", c.env...)
		}
		assert.Empty(w, w.takeCalls())

		metrics := w.get("http://" + server.MetricsAddr)
		assert.Regexp(w, `lookups_total\{result="hit"\} 2\n.*\{result="miss"\} 2\n`, metrics)
		assert.Contains(w, metrics, "paddock_cache_entries 2\n")
		admin := "--admin-addr=" + server.AdminAddr
		assert.Regexp(w, `\n1@127\.0\.0\.1-\d+ +2 +163\.\dMi\n`, w.paddock("cache-server", "list", admin))
		assert.Regexp(w, `^KEY.*\nolder-1 +refs/heads/main +33\.\dMi .*\n$`, w.paddock("cache-server", "delete", "1", "--key=old", admin))
		assert.Regexp(w, `^KEY.*\nnewer-1 .*\n$`, w.paddock("cache-server", "list", "1", admin))
	})
}

func TestAPullRequestCannotPoisonTheDefaultBranch(t *testing.T) {
	w := newWorld(t)
	w.onVolume()
	// A proxy that knows nothing of the cluster is passed by.
	request, proxy := w.Token(1, pull, trunk), "https_proxy=http://127.0.0.1:1"
	w.write("data", []byte("poison"))
	w.expect("saved", request, "save", "key", proxy)
	w.expect("key", request, "restore", "key", proxy)
	w.expect("miss", w.Token(1, trunk), "restore", "key")
	w.expect("miss", w.Token(2, pull, trunk), "restore", "key")
}

func TestAStepGoesToGitHubWhenTheServerIsOfNoUse(t *testing.T) {
	w := newWorld(t)
	server, job := w.onVolume("--repository-quota=1Mi"), w.Token(1, trunk)
	goesToGitHub := func(token, cause string, env ...string) {
		t.Helper()
		assert.Contains(t, w.expect("miss", token, "restore", "key", env...), cause)
		assert.Equal(t, []string{"GetCacheEntryDownloadURL"}, w.takeCalls())
	}
	goesToGitHub(githubsim.Issuer{URL: "https://stranger.test"}.Token(1, trunk), "invalid issuer")
	goesToGitHub(job, "", "ACTIONS_CACHE_MODE=read")

	w.write("data", random(2<<20))
	w.expect("not saved", job, "save", "too large")

	server.Signal(syscall.SIGSTOP)
	goesToGitHub(job, "no answer within 3 seconds")
	assert.NotContains(t, w.expect("artifact 7", job, "upload", "report"), "cluster")
	assert.Equal(t, []string{"CreateArtifact", "zip", "zip", "FinalizeArtifact"}, w.takeCalls())

	server.Kill()
	goesToGitHub(job, "ECONNREFUSED")
}

// interruptAfter returns an address that leads to another, and acts once a connection has carried that many bytes.
func (w *world) interruptAfter(address string, size int64, act func()) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w, err)
	w.Cleanup(func() { listener.Close() })
	pass := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		carry := func(to, from net.Conn) {
			defer server.Close()
			if _, err := io.CopyN(to, from, size); err == nil {
				act()
				_, _ = io.Copy(io.Discard, from)
			}
		}
		go carry(server, client)
		carry(client, server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
	return listener.Addr().String()
}

func TestAServerThatStopsInAnUploadFailsNoStepAndLeavesNoEntry(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			server, job := w.onVolume(), w.Token(1, trunk)
			w.write("data", random(4<<20))
			w.pointAt(w.interruptAfter(server.Addr, 1<<20, func() { server.Signal(signal) }))
			w.expect("not saved", job, "save", "key")
			server.Kill()
			w.onVolume()
			w.expect("miss", job, "restore", "key")
			files, err := os.ReadDir(filepath.Join(w.dir, "volume", "drafts"))
			require.NoError(t, err)
			assert.Empty(t, files)
		})
	}
}

func TestAServerThatStopsInADownloadFailsNoStep(t *testing.T) {
	w := newWorld(t)
	server, job := w.onVolume(), w.Token(1, trunk)
	w.write("data", random(48<<20)) // More than the sockets hold.
	w.expect("saved", job, "save", "key")
	w.write("data", []byte("own"))
	own := w.sumOfData()
	w.pointAt(w.interruptAfter(server.Addr, 1<<20, server.Kill))
	assert.Contains(t, w.expect("miss", job, "restore", "key"), "Failed to restore")
	assert.Equal(t, own, w.sumOfData())
}

func TestOtherNodeProgramsNoticeNothing(t *testing.T) {
	w := newWorld(t)
	w.onVolume()
	const program = `require('http').request(new URL(process.env.ACTIONS_RESULTS_URL + 'other'), r => r.pipe(process.stdout)).end()`
	for _, token := range []string{"", w.Token(1, trunk)} {
		output, err := w.node(token, nil, "-e", program).CombinedOutput()
		require.NoError(t, err)
		assert.JSONEq(t, `{"ok": false}`, string(output))
	}
}
