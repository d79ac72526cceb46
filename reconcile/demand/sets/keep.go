// Package sets decides, for pools of every kind, what becomes of a pool's scale set and how many runners its jobs
// call for. Package scaleset carries that out at GitHub.
package sets

import (
	"context"

	"github.com/paddock/paddock/internal/github/scaleset"
)

// Pool is all that decides what becomes of a pool's scale set.
type Pool struct {
	// Wish has no Config if the pool has gone, is being deleted or registers in another way. Keep sets its Capacity.
	scaleset.Wish
	Room
	// IsInvalid is true while it has no template that keeps the rules, and so can make no pod.
	IsInvalid bool
	// HasRunnersOfARC is true while runners that actions-runner-controller has left may have jobs in the set.
	HasRunnersOfARC bool
}

// MayRun reports whether the pool wants a set, and its namespace lets it have one.
func (p Pool) MayRun() bool {
	return p.Config != nil && p.Namespace.OptedIn && !p.Namespace.Terminating && len(p.Namespace.Denials(p.Config)) == 0
}

// step is what is done about a set.
type step int

const (
	// listen has the set exist and its messages be read, and deletes the sets that the pool had before.
	listen step = iota
	// hangUp closes the session. The set stays, with its id, for when the pool may run again.
	hangUp
	// dissolve closes the session and deletes the pool's sets.
	dissolve
)

func (p Pool) next() step {
	switch {
	case p.Config == nil && !p.IsInvalid && !p.HasRunnersOfARC:
		return dissolve
	case !p.MayRun(), p.IsInvalid, p.IsSuspended: // It would make no pod for a job, and another cluster may.
		return hangUp
	default:
		return listen
	}
}

// Keep takes a pool's set a step towards what the pool wants. It must be called again until that is settled.
func Keep(ctx context.Context, keeper *scaleset.Keeper, p Pool) (isSettled bool, _ error) {
	if p.next() == listen {
		p.Capacity = p.capacity(p.Namespace.MaxRunners)
	}
	p.IsPaused, p.HasGuests = p.next() == hangUp, p.HasRunnersOfARC
	return keeper.Keep(ctx, p.Wish)
}
