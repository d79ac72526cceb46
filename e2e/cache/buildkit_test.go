package cache

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	actionscache "github.com/tonistiigi/go-actions-cache"
)

const localBuilder = "Name: builder\nDriver:        docker-container\n\nNodes:\nName: builder0\nEndpoint:  unix:///run/docker/docker.sock\n"

// buildScript stands in for docker/build-push-action. It prints its input cache-to, and fails if it is told to.
const buildScript = `console.log(JSON.stringify(process.env['INPUT_CACHE-TO']));
process.stdin.on('data', () => { process.stdout.write('::error::buildx failed\n'); process.exitCode = 1 })`

// build is a step that has begun.
type build struct {
	cacheTo string
	// end has the build end with an outcome, and returns the rest of the step's log, and its own outcome.
	end func(error) (string, error)
}

func (w *world) beginBuild(token, builder, cacheTo string, env ...string) build {
	w.write("docker", []byte("#!/bin/sh\necho '"+builder+"'\n"))
	// The pod's address is loopback here.
	w.write("pod.js", []byte(`require('os').networkInterfaces = () => ({eth0: [{family: 'IPv4', address: '127.0.0.1'}]})`))
	command := w.node(token, append([]string{
		"NODE_OPTIONS=--require " + w.dir + "/pod.js --require " + w.dir + "/redirect.js",
		"GITHUB_ACTION_REPOSITORY=docker/build-push-action", "INPUT_CACHE-TO=" + cacheTo,
	}, env...), "-e", buildScript)
	stdin, err := command.StdinPipe()
	require.NoError(w, err)
	stdout, err := command.StdoutPipe()
	require.NoError(w, err)
	command.Cancel = stdin.Close
	require.NoError(w, command.Start())
	w.Cleanup(func() { _ = command.Wait() }) // The relay must not keep the step from ending.
	log := bufio.NewReader(stdout)
	line, err := log.ReadString('\n')
	require.NoError(w, err)
	return build{line[1 : len(line)-2], func(outcome error) (string, error) {
		if outcome != nil {
			fmt.Fprintln(stdin, outcome)
		}
		require.NoError(w, stdin.Close())
		rest, err := io.ReadAll(log)
		return string(rest), errors.Join(err, command.Wait())
	}}
}

func (w *world) roundTrip(client *actionscache.Cache, key string) {
	w.Helper()
	layer := random(5<<20 + 1)
	require.NoError(w, client.Save(w.Context(), key, actionscache.NewBlob(layer)))
	require.ErrorIs(w, client.Save(w.Context(), key, actionscache.NewBlob(layer)), os.ErrExist)
	entry, err := client.Load(w.Context(), key)
	require.NoError(w, err)
	var whole bytes.Buffer
	require.NoError(w, entry.WriteTo(w.Context(), &whole))
	require.True(w, bytes.Equal(layer, whole.Bytes()))
	reader := entry.Download(w.Context())
	defer reader.Close()
	end, err := io.ReadAll(io.NewSectionReader(reader, 3<<20+7, 2<<20-6))
	require.NoError(w, err)
	require.True(w, bytes.Equal(layer[3<<20+7:], end))

	// BuildKit's index is a row of entries, of which it reads the newest.
	for range 3 {
		require.NoError(w, client.SaveMutable(w.Context(), "index-"+key, time.Minute, func(*actionscache.Entry) (actionscache.Blob, error) {
			return actionscache.NewBlob([]byte("index")), nil
		}))
	}
	entry, err = client.Load(w.Context(), "index-"+key+"#")
	require.NoError(w, err)
	assert.Equal(w, "index-"+key+"#3", entry.Key)
}

func TestBuildKitsClientGoesThroughTheRelay(t *testing.T) {
	w := newWorld(t)
	server, job := w.onVolume(), w.Token(1, trunk)
	input := w.beginBuild(job, localBuilder, "type=inline\n type=gha,mode=max\ntype=gha,url=https://own.test").cacheTo
	found := regexp.MustCompile(`^type=inline\\ntype=gha,mode=max,url=(\S+?),url_v2=(\S+?),ghtoken=none,GHTOKEN=,ignore-error=true\\ntype=gha,url=https://own.test$`).FindStringSubmatch(input)
	require.NotNil(t, found, input)
	w.roundTrip(w.buildKit(job, found[1], false), "older")
	w.roundTrip(w.buildKit(job, found[2], true), "newer")

	server.Kill()
	assert.Error(t, w.buildKit(job, found[2], true).Save(t.Context(), "late", actionscache.NewBlob([]byte("x"))))
}

func TestABuildRunsAgainOnlyIfTheCacheHasFailedIt(t *testing.T) {
	const again = "::warning::buildx failed\nThe cluster's cache failed during the build, so it runs again with GitHub's cache.\n\"type=gha\"\n"
	for name, c := range map[string]struct {
		before, during func(*world, *Server)
		log            string
	}{
		"the server stops before the layer is fetched": {before: func(_ *world, s *Server) { s.Kill() }, log: again},
		"it stops in the middle of the layer":          {during: func(_ *world, s *Server) { s.Kill() }, log: again},
		"the layer is removed": {log: again, before: func(w *world, s *Server) {
			w.paddock("cache-server", "delete", "1", "--admin-addr="+s.AdminAddr)
		}},
		"the build fails by itself, and drops its download": {log: "::error::buildx failed\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			server, job := w.onVolume(), w.Token(1, trunk)
			step := w.beginBuild(job, localBuilder, "type=gha")
			client := w.buildKit(job, regexp.MustCompile(`url_v2=([^,]+)`).FindStringSubmatch(step.cacheTo)[1], true)
			layer := actionscache.NewBlob(random(48 << 20)) // More than the sockets hold.
			require.NoError(t, client.Save(t.Context(), "layer", layer))
			require.ErrorIs(t, client.Save(t.Context(), "layer", layer), os.ErrExist)
			entry, err := client.Load(t.Context(), "layer")
			require.NoError(t, err)

			if c.before != nil {
				c.before(w, server)
			}
			reader := entry.Download(t.Context())
			if _, err = reader.ReadAt(make([]byte, 1), 0); err == nil && c.during != nil {
				c.during(w, server)
				_, err = io.Copy(io.Discard, io.NewSectionReader(reader, 1, layer.Size()-1))
			}
			require.Equal(t, c.log == again, err != nil, "%v", err)
			require.NoError(t, reader.Close())
			_, _ = client.Load(t.Context(), "other") // By its end the relay has seen the download go.
			log, err := step.end(errors.New("failed"))
			assert.Equal(t, c.log, log)
			assert.Equal(t, c.log == again, err == nil, "%v", err)
		})
	}
}

func TestAStrayRequestNeitherEndsABuildNorRepeatsIt(t *testing.T) {
	w := newWorld(t)
	w.onVolume()
	step := w.beginBuild(w.Token(1, trunk), localBuilder, "type=gha")
	relay := regexp.MustCompile(`url_v2=http://([^,/]+)`).FindStringSubmatch(step.cacheTo)[1]
	for request, status := range map[string]string{
		"GET / HTTP/1.0": " 400 ", "GET / HTTP/1.0\r\nHost: scanner": " 404 ", "GET /usable HTTP/1.0\r\nHost: scanner": " 401 ",
	} {
		connection, err := net.Dial("tcp", relay)
		require.NoError(t, err)
		fmt.Fprint(connection, request, "\r\n\r\n")
		answer, _ := bufio.NewReader(connection).ReadString('\n')
		assert.Contains(t, answer, status)
		require.NoError(t, connection.Close())
	}
	log, _ := step.end(errors.New("failed"))
	assert.Equal(t, "::error::buildx failed\n", log)
}

func TestABuilderOutsideThePodGetsNoRelay(t *testing.T) {
	w := newWorld(t)
	w.onVolume()
	job := w.Token(1, trunk)
	for name, c := range map[string]struct{ builder, env string }{
		"another driver":   {"Driver: kubernetes\nEndpoint: kubernetes:///builder\n", "A="},
		"a second node":    {localBuilder + "Endpoint: ssh://arm.test\n", "A="},
		"a remote daemon":  {"Driver: docker\nEndpoint: default\n", "DOCKER_HOST=tcp://docker.test:2375"},
		"a daemon's proxy": {"Driver: docker\nEndpoint: default\n", "HTTP_PROXY=http://127.0.0.1:1"},
		"its own proxy":    {localBuilder + "Driver Options: env.http_proxy=http://127.0.0.1:1\n", "A="},
		"a job container":  {localBuilder, "GITHUB_WORKSPACE=/__w/app/app"},
		"another's action": {localBuilder, "GITHUB_ACTION_REPOSITORY=depot/build-push-action"},
	} {
		assert.Equal(t, "type=gha", w.beginBuild(job, c.builder, "type=gha", c.env).cacheTo, name)
	}
}

func TestServersShareABucket(t *testing.T) {
	w := newWorld(t)
	env := w.startS3()
	servers := []*Server{w.start(env, "--storage=s3://"+Bucket, "--repository-quota=12Mi"), w.start(env, "--storage=s3://"+Bucket, "--repository-quota=12Mi")}
	// Each request goes to the other server.
	var turn atomic.Int64
	transport := w.client().Transport
	service := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "https", Host: servers[turn.Add(1)%2].Addr})
		r.Out.Header.Set("Paddock-Relay", r.In.Host)
	}})
	defer service.Close()
	job := w.Token(1, trunk)
	newer := "newer" + strings.Repeat("-long", 50) // Its name in the bucket has slashes.
	w.roundTrip(w.buildKit(job, service.URL, false), "older")
	w.roundTrip(w.buildKit(job, service.URL, true), newer)

	// A server that starts with a smaller quota finds what the others have stored, and evicts the older layer.
	third := w.start(env, "--storage=s3://"+Bucket, "--repository-quota=6Mi")
	require.NoError(t, third.WaitUntil(t.Context(), func() error {
		if regexp.MustCompile(`(?m)^older `).MatchString(w.paddock("cache-server", "list", "1", "--admin-addr="+third.AdminAddr)) {
			return os.ErrExist
		}
		return nil
	}))
	entry, err := w.buildKit(job, service.URL, true).Load(t.Context(), "newer")
	require.NoError(t, err)
	assert.NotNil(t, entry)
}
