// Package fairshare shares the Kubernetes client's rate limit between namespaces.
// In client-go's own limiter, each request waits behind all that another team has queued.
package fairshare

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

// Limit takes over the config's QPS and Burst, which then hold for each HTTP method on each resource.
// Namespaces take turns at what they allow, and one that is alone gets all of it.
func Limit(config *rest.Config) {
	if config.QPS <= 0 || config.Burst <= 0 {
		return
	}
	l := &limiter{
		rate: rate.Limit(config.QPS), burst: config.Burst,
		buckets: map[operation]*rate.Limiter{}, lanes: map[laneKey]*lane{},
	}
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{l, next} })
}

type operation struct{ method, resource string }

type laneKey struct {
	operation
	namespace string
}

// lane lets only one of a namespace's requests wait at a bucket, which serves its waiters in order.
type lane struct {
	head  chan struct{}
	users int
}

type limiter struct {
	rate  rate.Limit
	burst int

	mu      sync.Mutex
	buckets map[operation]*rate.Limiter
	lanes   map[laneKey]*lane
}

func (l *limiter) wait(ctx context.Context, key laneKey) error {
	own, bucket := l.enter(key)
	defer l.leave(key)
	select {
	case own.head <- struct{}{}:
		defer func() { <-own.head }()
		return bucket.Wait(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *limiter) enter(key laneKey) (*lane, *rate.Limiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buckets[key.operation] == nil {
		l.buckets[key.operation] = rate.NewLimiter(l.rate, l.burst)
	}
	if l.lanes[key] == nil {
		l.lanes[key] = &lane{head: make(chan struct{}, 1)}
	}
	l.lanes[key].users++
	return l.lanes[key], l.buckets[key.operation]
}

func (l *limiter) leave(key laneKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lanes[key].users--; l.lanes[key].users == 0 {
		delete(l.lanes, key)
	}
}

type transport struct {
	*limiter
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Requests outside any namespace are few, and count as one resource.
	_, path, _ := strings.Cut(request.URL.Path, "/namespaces/")
	namespace, path, _ := strings.Cut(path, "/")
	resource, _, _ := strings.Cut(path, "/")
	if err := t.wait(request.Context(), laneKey{operation{request.Method, resource}, namespace}); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
