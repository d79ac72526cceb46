package nodesim

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"
)

// containerLog is what a container has printed.
type containerLog struct {
	mu               sync.Mutex
	text             []byte
	started, isEnded bool
}

func (l *containerLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, data...)
	return len(data), nil
}

// during marks the container as running for as long as run does.
func (l *containerLog) during(run func() int) int32 {
	l.mark(&l.started)
	defer l.mark(&l.isEnded)
	return int32(run())
}

func (l *containerLog) mark(flag *bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*flag = true
}

func (l *containerLog) read() (text []byte, started, isEnded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.text), l.started, l.isEnded
}

func lastLines(text []byte, count int) []byte {
	lines := slices.Collect(bytes.Lines(text))
	return bytes.Join(lines[max(len(lines)-count, 0):], nil)
}

// terminationMessage is what the kubelet copies into the status of a container that failed.
func (l *containerLog) terminationMessage() string {
	const maxLines, maxBytes = 80, 2048
	text, _, _ := l.read()
	text = lastLines(text, maxLines)
	return string(text[max(len(text)-maxBytes, 0):])
}

// Kubelet is the one part of the kubelet's API that is simulated. A pod's logs go with the pod.
func (n *Nodes) Kubelet() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		if found := n.logOf(r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container")); found != nil {
			found.serve(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
	return mux
}

// Listen gives the nodes that are added from now on what a real control plane needs: an address and a heartbeat.
func (n *Nodes) Listen() {
	server := httptest.NewUnstartedServer(n.Kubelet())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	context.AfterFunc(n.ctx, func() { server.Listener.Close() })
	n.kubelet, _ = server.Listener.Addr().(*net.TCPAddr)
}

func (n *Nodes) logOf(namespace, pod, container string) *containerLog {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, run := range n.pods {
		if run.pod.Namespace == namespace && !n.silent[namespace] && run.pod.Name == pod && run.node.Err() == nil {
			return run.logs[container]
		}
	}
	return nil
}

func (l *containerLog) serve(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	text, started, _ := l.read()
	if !started {
		http.Error(w, "the container is waiting to start", http.StatusBadRequest)
		return
	}
	sent, end := 0, int(^uint(0)>>1)
	if count, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		sent = len(text) - len(lastLines(text, count))
	}
	if limit, err := strconv.Atoi(query.Get("limitBytes")); err == nil {
		end = sent + limit
	}
	for {
		text, _, isEnded := l.read()
		text = text[:min(len(text), end)]
		_, _ = w.Write(text[sent:])
		_ = http.NewResponseController(w).Flush()
		if sent = len(text); isEnded || sent == end || query.Get("follow") != "true" ||
			!sleep(r.Context(), 50*time.Millisecond) {
			return
		}
	}
}
