package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/cert"

	"github.com/paddock/paddock/e2e/cache"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

const (
	cachePart = "cache"
	// An entry has 1 GiB, in the blocks that GitHub's client sends.
	cacheBlock, cacheBlocks = 64 << 20, 16
	nginxConfig             = `daemon off; user root; worker_processes auto; pid %[1]q; events {}
http { access_log off; sendfile on;
server { listen %[2]s ssl; root %[3]q; ssl_certificate tls.crt; ssl_certificate_key tls.key; } }`
)

// cacheBench has the server and nginx on one disk, both with TLS as in a cluster. It needs no cluster.
type cacheBench struct {
	ctx        context.Context //nolint:containedctx // It ends with Ctrl-C.
	dir, token string
	server     *cache.Server
	client     *http.Client
	block      []byte
}

func benchCache(ctx context.Context) error {
	dir, err := os.MkdirTemp(tools.Path(""), "cache-") // The folder for temporary files may be in memory.
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	github := httptest.NewServer(githubsim.Issuer{})
	defer github.Close()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err := errors.Join(err, os.WriteFile(dir+"/tls.crt", chain, 0o600), os.WriteFile(dir+"/tls.key", key, 0o600),
		tools.Install(ctx, "nginx")); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	c := &cacheBench{
		ctx: ctx, dir: dir, token: githubsim.Issuer{URL: github.URL}.Token(1, "main"), block: make([]byte, cacheBlock),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
	}
	_, _ = rand.Read(c.block)
	c.server, err = cache.StartServer(ctx, dir, nil, "--storage=file://"+dir, "--issuer="+github.URL, "--cert-dir="+dir)
	if err != nil {
		return err
	}
	defer c.server.Kill()
	for _, step := range []func() error{c.saving, c.restoring, c.crowd, c.lookUps} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// timed runs that many calls, some at a time, and returns the seconds.
func timed(calls, atOnce int, call func(int) error) (float64, error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	start := time.Now()
	for i := range calls {
		group.Go(func() error { return call(i) })
	}
	err := group.Wait()
	return time.Since(start).Seconds(), err
}

func (c *cacheBench) do(method, url string, body []byte, reply io.Writer) error {
	request, err := http.NewRequestWithContext(c.ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, request.URL.Path, response.Status)
	}
	_, err = io.Copy(reply, response.Body)
	return err
}

// call returns the address in the reply, if it has one.
func (c *cacheBench) call(name, key string, size int) (string, error) {
	var body bytes.Buffer
	var reply struct {
		Upload   string `json:"signed_upload_url"`
		Download string `json:"signed_download_url"`
	}
	err := c.do(http.MethodPost, "https://"+c.server.Addr+"/twirp/github.actions.results.api.v1.CacheService/"+name,
		fmt.Appendf(nil, `{"key": %q, "version": "1", "size_bytes": %d}`, key, size), &body)
	err = errors.Join(err, json.Unmarshal(body.Bytes(), &reply))
	return reply.Upload + reply.Download, err
}

func (c *cacheBench) save(key string, blocks int) error {
	url, err := c.call("CreateCacheEntry", key, 0)
	if err != nil {
		return err
	}
	_, err = timed(blocks, 8, func(i int) error {
		return c.do(http.MethodPut, fmt.Sprint(url, "&comp=block&blockid=", i), c.block, io.Discard)
	})
	var list strings.Builder
	for i := range blocks {
		fmt.Fprintf(&list, "<Latest>%d</Latest>", i)
	}
	body := []byte("<BlockList>" + list.String() + "</BlockList>")
	listErr := c.do(http.MethodPut, url+"&comp=blocklist", body, io.Discard)
	_, finalErr := c.call("FinalizeCacheEntryUpload", key, blocks*cacheBlock)
	return errors.Join(err, listErr, finalErr)
}

func (c *cacheBench) restore(key string) error {
	url, err := c.call("GetCacheEntryDownloadURL", key, 0)
	return errors.Join(err, c.do(http.MethodGet, url, nil, io.Discard))
}

func (c *cacheBench) saving() error {
	file, err := os.Create(filepath.Join(c.dir, "plain"))
	if err != nil {
		return err
	}
	defer file.Close()
	plain, plainErr := timed(1, 1, func(int) (err error) {
		for i := 0; i < cacheBlocks && err == nil; i++ {
			_, err = file.Write(c.block)
		}
		return errors.Join(err, file.Sync())
	})
	ours, err := timed(1, 1, func(int) error { return c.save("large", cacheBlocks) })
	fmt.Printf("Saving 1 GiB: %.2f s, and a plain synced copy %.2f s: %.0f%% (target: 70%%)\n",
		ours, plain, 100*plain/ours)
	return errors.Join(plainErr, err)
}

func (c *cacheBench) restoring() error {
	address := cluster.FreeAddress()
	config := fmt.Appendf(nil, nginxConfig, c.dir+"/nginx.pid", address, c.dir)
	program, err := filepath.EvalSymlinks(tools.Path("nginx")) // It is a script that looks beside itself.
	if err := errors.Join(err, os.WriteFile(c.dir+"/nginx.conf", config, 0o600)); err != nil {
		return err
	}
	nginx, err := cluster.StartSession(exec.Command(program, "-c", c.dir+"/nginx.conf", "-e", "stderr"))
	if err != nil {
		return err
	}
	defer nginx.KillSession()
	plain := func(int) error { return c.do(http.MethodGet, "https://"+address+"/plain", nil, io.Discard) }
	if err := nginx.WaitUntil(c.ctx, func() error { return plain(0) }); err != nil {
		return err
	}
	for _, atOnce := range []int{1, 20} {
		theirs, theirErr := timed(atOnce, atOnce, plain)
		ours, err := timed(atOnce, atOnce, func(int) error { return c.restore("large") })
		if err := errors.Join(theirErr, err); err != nil {
			return err
		}
		fmt.Printf("Restoring 1 GiB, %d at once: %.2f s, and from nginx %.2f s: %.0f%% (target: 80%%)\n", atOnce, ours,
			theirs, 100*theirs/ours)
	}
	return nil
}

func (c *cacheBench) crowd() error {
	if err := c.save("small", 1); err != nil {
		return err
	}
	_, err := timed(50, 50, func(i int) error {
		if i%2 == 0 {
			return c.restore("small")
		}
		return c.save(fmt.Sprint("crowd-", i), 1)
	})
	fmt.Printf("Peak memory, with 50 transfers at once: %.0f MiB (target: 100)\n", memoryOf(c.server.PID(), "VmHWM"))
	return err
}

func (c *cacheBench) lookUps() error {
	const calls = 1000
	seconds, err := timed(calls, 1, func(int) error {
		_, err := c.call("GetCacheEntryDownloadURL", "large", 0)
		return err
	})
	fmt.Printf("A look-up among a few entries, with its token and TLS: %.2f ms. The search adds:\n", seconds*1000/calls)
	search := exec.CommandContext(c.ctx, "go", "test", "-run=^$", "-bench=Find", "./internal/cache/entries")
	search.Dir, search.Stdout, search.Stderr = tools.Root(), os.Stdout, os.Stderr
	return errors.Join(err, search.Run())
}
