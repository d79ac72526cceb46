package server

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// These hold for each server.
const (
	callsPerSecond = 2000
	// A repository cannot take all of the transfers, so it cannot stop the others.
	transfersOfRepository, transfersOfAll = 200, 800
	// slowestTransfer is in bytes a second.
	slowestTransfer = 100 << 10
)

// limits keeps repositories from crowding each other out.
type limits struct {
	mu        sync.Mutex
	calls     *lru.Cache
	transfers map[string]int
	total     int
}

func newLimits() *limits { return &limits{calls: lru.New(10_000), transfers: map[string]int{}} }

func (l *limits) allowCall(repository string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, _ := l.calls.Get(repository)
	limiter, exists := known.(*rate.Limiter)
	if !exists {
		limiter = rate.NewLimiter(callsPerSecond, callsPerSecond)
		l.calls.Add(repository, limiter)
	}
	return limiter.Allow()
}

func (l *limits) beginTransfer(repository string) (end func(), _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.transfers[repository] >= transfersOfRepository || l.total >= transfersOfAll {
		return nil, fmt.Errorf("%w: a repository may have %d transfers at once, and all together %d", errBusy,
			transfersOfRepository, transfersOfAll)
	}
	l.transfers[repository]++
	l.total++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.total--
		if l.transfers[repository]--; l.transfers[repository] == 0 {
			delete(l.transfers, repository)
		}
	}, nil
}

// allowTime ends a request that takes far longer than its size calls for, so that a stalled client holds nothing.
func allowTime(w http.ResponseWriter, size int64) {
	deadline := time.Now().Add(time.Minute + time.Duration(size/slowestTransfer)*time.Second)
	connection := http.NewResponseController(w)
	// These fail only if the connection has gone.
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)
}
