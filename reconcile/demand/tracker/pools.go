package tracker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// poolCache saves reading every pool for every delivery and every round.
type poolCache struct {
	isStale atomic.Bool

	mu     sync.Mutex
	readAt time.Time
	pools  []*Scaled
}

// pools are the autoscalers that have a target to themselves, broken ones included.
// Only the leader hears of changes, so elsewhere the answer may be a second old.
func (t *Tracker) pools(ctx context.Context) ([]*Scaled, error) {
	c := &t.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isStale.Swap(false) || time.Since(c.readAt) > time.Second {
		pools, err := t.readAll(ctx)
		if err != nil {
			c.isStale.Store(true)
			return nil, err
		}
		c.pools, c.readAt = pools, time.Now()
	}
	return c.pools, nil
}

func (t *Tracker) readAll(ctx context.Context) (pools []*Scaled, _ error) {
	all, err := AutoscalersIn(ctx, t.Client, "")
	for _, autoscaler := range kinds.InCharge(all) {
		p, err := t.read(ctx, autoscaler, nil)
		if err != nil {
			return nil, err
		}
		pools = append(pools, p)
	}
	return pools, err
}

// forPlacement is the pool as it stands now.
func (t *Tracker) forPlacement(ctx context.Context, p *Scaled, now time.Time) *placement.Pool {
	host, mayServe := t.site(ctx, p)
	pool := &placement.Pool{
		Runners: p.runners, Host: string(host), Name: p.Key(), Priority: p.Spec.Priority, Max: p.room(),
		Standing:  placement.StandingOf(p.Target.Status, t.OverflowAfter, now),
		Available: p.Target.Status.AvailableReplicas, Busy: p.Target.Status.BusyReplicas,
		FollowsEvents: p.FollowsEvents(), Polled: p.polled,
	}
	if !mayServe {
		pool.Standing = placement.Barred
	}
	if p.Target.IsSuspended {
		pool.Max = 0
	}
	return pool
}
