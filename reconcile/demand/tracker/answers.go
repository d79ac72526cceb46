package tracker

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/poolkey"
)

// Counts is what the last round has found for one autoscaler.
type Counts struct {
	// Generation is the autoscaler's, as that round saw it.
	Generation      int64
	Queued, Running int32
	// IsUnsettled is true while jobs wait for an answer about groups, so the count may be too low.
	IsUnsettled bool
	// IsMissed is true if the pool is stalled, and jobs that prefer it have gone to other pools.
	IsMissed bool
	// IsBarred is true if the pool gets no queued job, for want of access or by policy.
	IsBarred bool
}

// Counts is nil until a round has seen the autoscaler, and for one that counts no jobs.
func (t *Tracker) Counts(autoscaler types.NamespacedName) *Counts {
	if l := t.current.Load().loads[autoscaler]; l != nil {
		return new(l.Counts)
	}
	return nil
}

// HasCounted is false before the first round.
func (t *Tracker) HasCounted() bool { return t.current.Load().isKnown }

// ShadowingGroup names another runner group whose pool would be the first to grow for each of this autoscaler's jobs.
func (t *Tracker) ShadowingGroup(autoscaler types.NamespacedName) (group string) {
	loads := t.current.Load().loads
	own := loads[autoscaler]
	for _, other := range loads {
		if name := cmp.Or(other.pool.Group, "default"); own != nil && !other.IsBarred && other.pool.Shadows(own.pool) &&
			(group == "" || name < group) {
			group = name
		}
	}
	return group
}

// Link is the address of the job on a runner, if GitHub has told of it.
func (t *Tracker) Link(runnerName string) string { return t.current.Load().links[runnerName] }

// QueuedSince is since when the oldest job has been queued for which a RunnerSet or RunnerDeployment keeps a runner,
// or zero if there is none. A job that left the pool because its idle runners did not take it is reported for a
// while longer, since the fault may be theirs. It answers from memory.
func (t *Tracker) QueuedSince(pool poolkey.Pool) time.Time {
	if l := t.current.Load().byTarget[pool]; l != nil {
		return l.queuedSince
	}
	return t.Sets.Status(pool).QueuedSince
}

// KnowsDemand reports whether Demand has every job that waits for the pool. It answers from memory.
func (t *Tracker) KnowsDemand(pool poolkey.Pool) bool {
	if l := t.current.Load().byTarget[pool]; l != nil {
		return !l.IsMissed
	}
	return t.Sets.Status(pool).IsCounted
}

// Demand is how many jobs count for a RunnerSet or RunnerDeployment, and its autoscaler's priority.
// It answers from memory. Both are zero for a pool that has neither an autoscaler nor a scale set.
func (t *Tracker) Demand(pool poolkey.Pool) (jobs int, priority int32) {
	current := t.current.Load()
	if l := current.byTarget[pool]; l != nil {
		return int(l.Queued + l.Running), current.priorities[pool]
	}
	return int(t.Sets.Status(pool).Jobs), current.priorities[pool]
}
