package github

import (
	"context"
	"net/http"
	"sync"
)

// GitHub allows 100 requests at once. One team's parties can fill only half of a credential's slots.
const slotsPerParty, slotsPerCredential = 8, 64

// purpose sets a team's requests apart, so that no kind of them can starve another.
type purpose int

const (
	forJobs purpose = iota
	forLists
	forTokens
	// forConfigs is the making of a JIT config, which has been paced at the gate.
	forConfigs
	// forOneRunner is a look-up or a removal, for which a drain is waiting.
	forOneRunner
)

// party is who pays for a request.
type party struct {
	team    string
	purpose purpose
}

type partyKey struct{}

// as marks the requests that are made with ctx as this client's team's, for that purpose.
func (c *Client) as(ctx context.Context, purpose purpose) context.Context {
	return context.WithValue(ctx, partyKey{}, party{c.team, purpose})
}

// partyOf reports false for the minting of an App's token, which serves all parties and which GitHub counts apart.
func partyOf(request *http.Request) (party, bool) {
	p, ok := request.Context().Value(partyKey{}).(party)
	return p, ok
}

// semaphore serves its waiters in order.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// lane is where one party's requests queue.
type lane struct {
	// turn is held by the request that is next to get budget, and refunded wakes it.
	turn     semaphore
	refunded chan struct{}
	slots    semaphore
	users    int
}

// lanes keeps a lane for each party while that has requests under way.
type lanes struct {
	mu   sync.Mutex
	open map[party]*lane
}

func (l *lanes) enter(p party) (_ *lane, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.open[p]
	if current == nil {
		current = &lane{
			turn: make(semaphore, 1), refunded: make(chan struct{}, 1), slots: make(semaphore, slotsPerParty),
		}
		l.open[p] = current
	}
	current.users++
	return current, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if current.users--; current.users == 0 {
			delete(l.open, p)
		}
	}
}
