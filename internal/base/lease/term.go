// Package lease elects the leader, and keeps a replica from acting as one once its lease has run out.
package lease

import (
	"context"
	"errors"
	"net/http"
	"path"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// A standby takes a lease that it has seen unchanged for this long, and so leads within 16 s of a leader's death.
	duration = 12 * time.Second
	// actFor is how long a renewal lets the leader act. The rest of the duration is for its last requests to arrive.
	actFor     = 10 * time.Second
	renewEvery = time.Second
)

var errOver = errors.New("this replica's lease has run out")

// Term is one candidacy for the lease, and the time as the leader that may follow. Once over, it stays over.
type Term struct {
	won  chan struct{}
	over context.Context //nolint:containedctx // It is the term's lifetime.
	end  context.CancelFunc

	mu sync.Mutex
	// until is zero, and timer nil, before the lease is won.
	until time.Time
	timer *time.Timer
}

// NewTerm returns a term that has not stood yet.
func NewTerm() *Term {
	t := &Term{won: make(chan struct{})}
	t.over, t.end = context.WithCancel(context.Background())
	return t
}

// Won is closed once the term has had the lease.
func (t *Term) Won() <-chan struct{} { return t.won }

// Bound returns a context that also ends with the term.
func (t *Term) Bound(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(t.over, cancel)
	return ctx
}

// IsOver looks at the clock, since in a process that has been frozen any goroutine may wake before the timer.
func (t *Term) IsOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil && !time.Now().Before(t.until) {
		t.end()
	}
	return t.over.Err() != nil
}

func (t *Term) extend(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.until = until; t.timer == nil {
		t.timer = time.AfterFunc(time.Until(until), t.end)
		close(t.won)
	} else {
		t.timer.Reset(time.Until(until))
	}
}

// Serve waits for the lease, and runs lead until stop ends or the lease runs out. The lease is renewed until lead has
// returned, so that it can finish its work, and is then given up.
func (t *Term) Serve(stop context.Context, lock resourcelock.Interface, lead func(context.Context) error) error {
	defer t.end()
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: termLock{lock, t}, LeaseDuration: duration, RenewDeadline: actFor, RetryPeriod: renewEvery,
		ReleaseOnCancel: true, Name: path.Base(lock.Describe()),
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: t.end},
	})
	if err != nil {
		return err
	}
	standing, resign := context.WithCancel(t.Bound(context.WithoutCancel(stop)))
	var election sync.WaitGroup
	election.Go(func() { elector.Run(standing) })
	defer election.Wait()
	defer resign()
	select {
	case <-t.won:
		return lead(t.Bound(stop))
	case <-stop.Done():
		return nil
	}
}

type anyReplica struct{}

// ForAnyReplica marks the work of a request that a replica serves whether it leads or not. No fence stops that.
func ForAnyReplica(ctx context.Context) context.Context {
	return context.WithValue(ctx, anyReplica{}, true)
}

// Fence refuses every request once the term is over. It belongs beneath all that can make a request wait.
func (t *Term) Fence(next http.RoundTripper) http.RoundTripper { return fence{t, next} }

type fence struct {
	term *Term
	next http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if !f.term.IsOver() || request.Context().Value(anyReplica{}) != nil {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errOver
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }
