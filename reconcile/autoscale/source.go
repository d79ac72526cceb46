package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
)

// source is one kind of demand. It answers from what is known already, and never waits for GitHub.
type source func(ctx context.Context, p *scaledPool, now time.Time) reading

// sources are added up, in the order in which the status names them.
func (r *Reconciler) sources() []source { return []source{r.pulled, r.Tracker.tracked, reserved} }

// reading is a source's count, and where it came from.
type reading struct {
	count int32
	why   string
	// queued and running are the jobs behind the count, if there are any.
	queued, running int32
	// isUnknown and problem each leave the pool at its size. mayBeLow only keeps it from shrinking.
	isUnknown, mayBeLow bool
	problem             condition.State
	// next is when the count could change by the passing of time alone.
	next time.Time
}

// evaluation is one autoscaler's count at one moment.
type evaluation struct {
	decision
	queued, running int32
	problem         condition.State
	// isUnknown is true until every source has answered. An unknown number of jobs is not none.
	isUnknown bool
	// next is when the count could change by the passing of time alone.
	next time.Time
}

func sum(d demand, now time.Time) (result evaluation) {
	for _, part := range d.readings {
		result.queued, result.running = result.queued+part.queued, result.running+part.running
		result.problem, result.isUnknown = cmp.Or(result.problem, part.problem), result.isUnknown || part.isUnknown
		if result.next = earliest(result.next, part.next); part.mayBeLow {
			d.holdUntil = latest(d.holdUntil, now.Add(time.Second))
		}
	}
	if result.decision = decide(d, now); d.holdUntil.After(now) {
		result.next = earliest(result.next, d.holdUntil)
	}
	return result
}

// tracked is the source that GitHub's events feed.
func (t *Tracker) tracked(_ context.Context, p *scaledPool, _ time.Time) reading {
	jobs := t.current.Load().load(p.autoscaler)
	if jobs == nil || jobs.generation != p.Generation {
		return reading{isUnknown: p.followsEvents()}
	}
	count := int32(len(jobs.active))
	return reading{
		count: count, why: fmt.Sprintf("%d queued or running jobs", count),
		queued: count - jobs.running, running: jobs.running, mayBeLow: jobs.unsettled,
	}
}

// reserved is the source that sums the capacityReservations which have not expired.
func reserved(_ context.Context, p *scaledPool, now time.Time) (result reading) {
	for _, reservation := range p.Spec.CapacityReservations {
		if expiry := reservation.ExpirationTime; expiry != nil && expiry.After(now) {
			result.count = min(result.count+reservation.Replicas, v1alpha1.MaxReplicas)
			result.next = earliest(result.next, expiry.Time)
		}
	}
	result.why = fmt.Sprintf("%d reserved", result.count)
	return result
}
