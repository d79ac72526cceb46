// Package fairshare shares the Kubernetes client's rate limit between namespaces.
// In client-go's own limiter, each request waits behind all that another team has queued.
package fairshare

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
)

const (
	// writesAtOnce slows the client to the pace of a server that is short of CPU. More writes would finish no sooner,
	// and would make the lease and the webhooks wait as long as they do. One namespace gets half.
	writesAtOnce = 32
	// slowWrite is when a write stops counting, since it may hang in a webhook that concerns only its own namespace.
	slowWrite = 2 * time.Second
)

// Limit takes over the config's QPS and Burst, which then hold for each HTTP method on each resource.
// Namespaces take turns at what they allow, and one that is alone gets all of it.
func Limit(config *rest.Config) {
	if config.QPS <= 0 || config.Burst <= 0 {
		return
	}
	l := &limiter{
		rate: rate.Limit(config.QPS), burst: config.Burst, lanes: NewLanes[laneKey](1),
		writes: semaphore.NewWeighted(writesAtOnce), writesByNamespace: NewLanes[string](writesAtOnce / 2),
	}
	config.QPS = -1
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{l, next} })
}

type operation struct{ method, resource string }

type laneKey struct {
	operation
	namespace string
}

type limiter struct {
	rate  rate.Limit
	burst int
	// lanes let only one of a namespace's requests wait at a bucket, which serves its waiters in order.
	lanes *Lanes[laneKey]
	// buckets holds each operation's rate.Limiter.
	buckets           sync.Map
	writes            *semaphore.Weighted
	writesByNamespace *Lanes[string]
}

// wait returns when the request may go. The caller calls done once that has been answered.
func (l *limiter) wait(ctx context.Context, key laneKey) (done func(), _ error) {
	leave, err := l.lanes.Enter(ctx, key)
	if err != nil {
		return nil, err
	}
	defer leave()
	entry, _ := l.buckets.LoadOrStore(key.operation, rate.NewLimiter(l.rate, l.burst))
	bucket, _ := entry.(*rate.Limiter)
	if err := bucket.Wait(ctx); err != nil || key.method == http.MethodGet {
		return func() {}, err
	}
	return l.beginWrite(ctx, key.namespace)
}

func (l *limiter) beginWrite(ctx context.Context, namespace string) (done func(), _ error) {
	leave, err := l.writesByNamespace.Enter(ctx, namespace)
	if err != nil {
		return nil, err
	}
	if err := l.writes.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	free := func() {
		l.writes.Release(1)
		leave()
	}
	slow := time.AfterFunc(slowWrite, free)
	return func() {
		if slow.Stop() {
			free()
		}
	}, nil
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
	done, err := t.wait(request.Context(), laneKey{operation{request.Method, resource}, namespace})
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	defer done()
	return t.next.RoundTrip(request)
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
