package autoscale

import (
	"cmp"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
)

// reading is the count of one source of demand, and where it came from.
// A source answers from what is known already, and never waits for GitHub.
type reading struct {
	count int32
	why   string
	// queued and running are the jobs behind the count, if there are any.
	queued, running int32
	// isUnknown leaves the autoscaler as it is for a moment. mayBeLow only keeps the pool from shrinking.
	isUnknown, mayBeLow bool
	problem             condition.State
	// next is when the count could change by the passing of time alone.
	next time.Time
}

// sources are added up, in the order in which the status names them. jobs is nil if the tracker has none for the pool.
func sources(p *scaledPool, pulled reading, jobs *load, now time.Time) []reading {
	if !p.followsEvents() && !p.pollsQueue() {
		return []reading{work(p, pulled, counts{}), reserved(p, now)}
	}
	if jobs == nil || jobs.generation != p.Generation {
		return []reading{{isUnknown: true}}
	}
	return []reading{work(p, pulled, jobs.counts), probe(jobs.counts), reserved(p, now)}
}

// work is the source for the jobs, or else the minimum.
// The busy metric and the job count are two views of the same jobs, so one of them holds and they are never added.
func work(p *scaledPool, pulled reading, jobs counts) reading {
	result, minimum, count := pulled, p.schedule.min, jobs.queued+jobs.running
	result.queued, result.running = jobs.queued, jobs.running
	// After a restart, a pool's own credential takes a moment to show again that it works.
	isUnproven := jobs.isBarred && p.hasOwnCredential() && p.Status.DesiredReplicas != nil
	result.mayBeLow = result.mayBeLow || jobs.unsettled || isUnproven
	switch hasBusy := p.Spec.Metric(v1alpha1.MetricPercentageBusy) != nil; {
	case p.followsEvents() && count > 0 && minimum+count >= pulled.count:
		result.count, result.why = minimum+count, fmt.Sprintf("minimum %d + %d queued or running jobs", minimum, count)
	case pulled.count > 0, hasBusy && pulled.mayBeLow && count == 0:
	case p.pollsQueue() && (count > 0 || hasBusy):
		result.count = count
		result.why = fmt.Sprintf("%d queued and %d running jobs at the last poll", jobs.queued, jobs.running)
	default:
		result.count, result.why = minimum, fmt.Sprintf("minimum %d", minimum)
	}
	return result
}

// probe is the source that keeps a stalled pool trying while other pools run its jobs.
// Without a pod it would look healthy, and the next job would have to find the fault again.
func probe(jobs counts) reading {
	if !jobs.isMissed || jobs.queued > 0 {
		return reading{}
	}
	return reading{count: 1, why: "1 to find out whether the stalled pool has recovered"}
}

// reserved is the source that sums the capacityReservations which have not expired.
func reserved(p *scaledPool, now time.Time) (result reading) {
	for _, reservation := range p.Spec.CapacityReservations {
		if expiry := reservation.ExpirationTime; expiry != nil && expiry.After(now) {
			result.count = withinPool(result.count + withinPool(reservation.Replicas))
			result.next = earliest(result.next, expiry.Time)
		}
	}
	result.why = fmt.Sprintf("%d reserved", result.count)
	return result
}

// withinPool keeps a sum from overflowing. A negative reservation takes runners away, as in ARC.
func withinPool(count int32) int32 {
	return min(max(count, -v1alpha1.MaxReplicas), v1alpha1.MaxReplicas)
}

// evaluation is one autoscaler's count at one moment.
type evaluation struct {
	decision
	queued, running int32
	// problem takes the place of the count's explanation in the status. With isStopped there is no count either.
	problem   condition.State
	isStopped bool
	// isUnknown is true until every source has answered. An unknown number of jobs is not none.
	isUnknown bool
	// next is when the count could change by the passing of time alone.
	next time.Time
}

func sum(d demand, now time.Time) (result evaluation) {
	for _, part := range d.readings {
		result.queued, result.running = result.queued+part.queued, result.running+part.running
		result.problem, result.isUnknown = cmp.Or(result.problem, part.problem), result.isUnknown || part.isUnknown
		result.next = earliest(result.next, part.next)
	}
	if result.decision = decide(d, now); d.holdUntil.After(now) {
		result.next = earliest(result.next, d.holdUntil)
	}
	return result
}
