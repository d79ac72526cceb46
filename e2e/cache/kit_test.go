package cache

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	actionscache "github.com/tonistiigi/go-actions-cache"
	"k8s.io/client-go/util/cert"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/cache/redirect"
)

const trunk, pull = "refs/heads/main", "refs/pull/7/merge"

// world has a GitHub with an empty cache, and the files of a pod.
type world struct {
	*testing.T
	githubsim.Issuer
	dir, action string
	ca          []byte

	mu       sync.Mutex
	atGitHub []string
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir()}
	github := httptest.NewServer(w)
	t.Cleanup(github.Close)
	w.URL = github.URL
	var key []byte
	var err error
	w.ca, key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	w.write("tls.crt", w.ca)
	w.write("tls.key", key)
	w.action, err = InstallAction(t.Context())
	require.NoError(t, err)
	return w
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/.well-known/jwks" {
		w.Issuer.ServeHTTP(out, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.mu.Lock()
	w.atGitHub = append(w.atGitHub, path.Base(r.URL.Path))
	w.mu.Unlock()
	switch path.Base(r.URL.Path) {
	case "CreateArtifact", "FinalizeArtifact":
		fmt.Fprintf(out, `{"ok": true, "artifact_id": "7", "signed_upload_url": "%s/account/container/zip"}`, w.URL)
	case "zip":
		out.WriteHeader(http.StatusCreated)
	case "cache":
		out.WriteHeader(http.StatusNoContent)
	default:
		fmt.Fprint(out, `{"ok": false}`)
	}
}

// takeCalls returns the last part of the path of each request that has reached GitHub since it was last called.
func (w *world) takeCalls() (calls []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls, w.atGitHub = w.atGitHub, nil
	return calls
}

func (w *world) write(name string, content []byte) {
	require.NoError(w, os.WriteFile(filepath.Join(w.dir, name), content, 0o700))
}

func (w *world) sumOfData() [32]byte {
	content, err := os.ReadFile(filepath.Join(w.dir, "data"))
	require.NoError(w, err)
	return sha256.Sum256(content)
}

func random(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return content
}

// start runs a server, and points the pod at it.
func (w *world) start(env []string, args ...string) *Server {
	w.Helper()
	server, err := StartServer(w.Context(), w.dir, env, append([]string{"--issuer", w.URL, "--cert-dir", w.dir}, args...)...)
	require.NoError(w, err)
	w.Cleanup(func() {
		server.Kill()
		assert.NotContains(w, server.Log(), "eyJ", "a token is in the log")
		if w.Failed() {
			w.Log(server.Log())
		}
	})
	w.pointAt(server.Addr)
	return server
}

func (w *world) onVolume(args ...string) *Server {
	return w.start(nil, append(args, "--storage", "file://"+w.dir+"/volume")...)
}

func (w *world) pointAt(address string) {
	w.write("redirect.js", []byte(redirect.Server{URL: "https://" + address, CA: string(w.ca)}.Script()))
}

// node is a program with what the agent and the webhook give to an action.
func (w *world) node(token string, env []string, args ...string) *exec.Cmd {
	command := exec.CommandContext(w.Context(), tools.Path("node"), args...)
	command.Dir, command.Env = w.dir, append([]string{
		"PATH=" + w.dir + ":" + os.Getenv("PATH"), "NODE_OPTIONS=--require " + w.dir + "/redirect.js",
		"RUNNER_TEMP=" + w.dir, "GITHUB_WORKSPACE=" + w.dir, "ACTIONS_RUNTIME_TOKEN=" + token,
		"ACTIONS_RESULTS_URL=" + w.URL + "/", "ACTIONS_CACHE_URL=" + w.URL + "/tenant/", "ACTIONS_CACHE_SERVICE_V2=true",
	}, env...)
	return command
}

// step runs the action on the file named data. It must succeed, whatever the cache does.
func (w *world) step(token, operation, key string, env ...string) (outcome, log string) {
	w.Helper()
	env = append(env, "INPUT_DO="+operation, "INPUT_KEY="+key, "INPUT_PATH=data")
	output, err := w.node(token, env, filepath.Join(w.action, "main.js")).CombinedOutput()
	require.NoError(w, err, "%s", output)
	return regexp.MustCompile(`outcome: (.*)`).FindStringSubmatch(string(output))[1], string(output)
}

func (w *world) expect(want, token, operation, key string, env ...string) (log string) {
	w.Helper()
	outcome, log := w.step(token, operation, key, env...)
	require.Equal(w, want, outcome, log)
	return log
}

// buildKit is the client that BuildKit uses.
func (w *world) buildKit(token, url string, isNewer bool) *actionscache.Cache {
	client, err := actionscache.New(token, url, isNewer, actionscache.Opt{})
	require.NoError(w, err)
	return client
}

func (w *world) client() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(w.ca)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func (w *world) paddock(args ...string) string {
	output, err := exec.CommandContext(w.Context(), tools.Path("paddock"), args...).CombinedOutput()
	require.NoError(w, err, "%s", output)
	return string(output)
}

func (w *world) get(url string) string {
	response, err := w.client().Get(url)
	require.NoError(w, err)
	defer response.Body.Close()
	var body strings.Builder
	_, err = io.Copy(&body, response.Body)
	require.NoError(w, err)
	return body.String()
}

// forEachStorage gives a test the variables and the flags of a volume, and then those of a bucket.
func forEachStorage(t *testing.T, test func(w *world, env []string, storage string)) {
	t.Run("volume", func(t *testing.T) {
		w := newWorld(t)
		test(w, nil, "--storage=file://"+w.dir+"/volume")
	})
	t.Run("bucket", func(t *testing.T) {
		w := newWorld(t)
		test(w, w.startS3(), "--storage=s3://"+Bucket+"/some/path")
	})
}

func (w *world) startS3() []string {
	dir, err := os.MkdirTemp("", "s3") // The path of a test's own folder is too long for a socket.
	require.NoError(w, err)
	w.Cleanup(func() { assert.NoError(w, os.RemoveAll(dir)) })
	process, env, err := StartS3(w.Context(), dir)
	require.NoError(w, err)
	w.Cleanup(process.Kill)
	return env
}
