package autoscaler

import (
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/schedule"
	"github.com/paddock/paddock/reconcile/demand/sets"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// reading is the count of one source of demand, and where it came from.
// A source answers from what is known already, and never waits for GitHub.
type reading struct {
	count int32
	why   string
	// queued and running are the jobs behind the count, if there are any.
	queued, running int32
	// isUnknown leaves the autoscaler as it is for a moment, since an unknown number of jobs is not none.
	// mayBeLow only keeps the pool from shrinking.
	isUnknown, mayBeLow bool
	problem             condition.State
	// next is when the count could change by the passing of time alone.
	next time.Time
}

// sources are added up, in the order in which the status names them. jobs is nil if the tracker has none for the pool.
func sources(p *tracker.Scaled, pulled reading, jobs *tracker.Counts, now time.Time) []reading {
	if !p.FollowsEvents() && !p.PollsQueue() {
		return []reading{work(p, pulled, tracker.Counts{}), reserved(p, now)}
	}
	if jobs == nil || jobs.Generation != p.Generation {
		return []reading{{isUnknown: true}}
	}
	return []reading{work(p, pulled, *jobs), probe(*jobs), reserved(p, now)}
}

// work is the source for the jobs, or else the minimum.
// The busy metric and the job count are two views of the same jobs, so one of them holds and they are never added.
func work(p *tracker.Scaled, pulled reading, jobs tracker.Counts) reading {
	result, minimum, count := pulled, p.Bounds.Min, jobs.Queued+jobs.Running
	result.queued, result.running = jobs.Queued, jobs.Running
	// After a restart, any credential but the default one takes a moment to show again where it works.
	isUnproven := jobs.IsBarred && (p.HasOwnCredential() || p.Team.Credential != "") &&
		p.Status.DesiredReplicas != nil
	result.mayBeLow = result.mayBeLow || jobs.IsUnsettled || isUnproven
	switch hasBusy := p.Spec.Metric(v1alpha1.MetricPercentageBusy) != nil; {
	case p.FollowsEvents() && count > 0 && minimum+count >= pulled.count:
		result.count, result.why = minimum+count, fmt.Sprintf("minimum %d + %d queued or running jobs", minimum, count)
	case pulled.count > 0, hasBusy && pulled.mayBeLow && count == 0:
	case p.PollsQueue() && (count > 0 || hasBusy):
		result.count = count
		result.why = fmt.Sprintf("%d queued and %d running jobs at the last poll", jobs.Queued, jobs.Running)
	default:
		result.count, result.why = minimum, fmt.Sprintf("minimum %d", minimum)
	}
	return result
}

// probe is the source that keeps a stalled pool trying while other pools run its jobs.
// Without a pod it would look healthy, and the next job would have to find the fault again.
func probe(jobs tracker.Counts) reading {
	if !jobs.IsMissed || jobs.Queued > 0 {
		return reading{}
	}
	return reading{count: 1, why: "1 to find out whether the stalled pool has recovered"}
}

// reserved is the source that sums the capacityReservations which have not expired.
func reserved(p *tracker.Scaled, now time.Time) (result reading) {
	for _, reservation := range p.Spec.CapacityReservations {
		if expiry := reservation.ExpirationTime; expiry != nil && expiry.After(now) {
			result.count = withinPool(result.count + withinPool(reservation.Replicas))
			result.next = schedule.Earliest(result.next, expiry.Time)
		}
	}
	result.why = fmt.Sprintf("%d reserved", result.count)
	return result
}

// withinPool keeps a sum from overflowing. A negative reservation takes runners away, as in ARC.
func withinPool(count int32) int32 {
	return min(max(count, -v1alpha1.MaxReplicas), v1alpha1.MaxReplicas)
}

// setSources are those of a pool that has a scale set. Its minimum is spare runners, as with events.
func setSources(p *tracker.Scaled, set scaleset.Status, wait time.Duration, now time.Time) []reading {
	runners, onTrial := sets.Demand{
		Spare: p.Bounds.Min, Set: set, Live: set.Running, CannotStart: sets.CannotStart(p.Target.Status, wait, now),
		Most: math.MaxInt32, // The maximum applies to the sum of all sources.
	}.Size()
	jobs := reading{
		count: runners, queued: set.Jobs - set.Running, running: set.Running, mayBeLow: !set.IsCounted,
		problem: set.State,
		why: fmt.Sprintf("minimum %d + %d jobs assigned to scale set %s", p.Bounds.Min, set.Jobs,
			p.Target.Config.ScaleSetName),
	}
	trial := probe(tracker.Counts{IsMissed: onTrial > 0})
	return []reading{jobs, outsideSet(p.Target.Status, set), trial, reserved(p, now)}
}

// outsideSet is the source for the runners that are still busy from before the pool had a scale set.
// No set counts their jobs, so they would take the places of the runners for which its jobs wait.
func outsideSet(pool *v1alpha1.PoolStatus, set scaleset.Status) reading {
	count := min(pool.BusyReplicas-set.Running, pool.OutdatedReplicas)
	if count <= 0 || set.Jobs <= set.Running {
		return reading{}
	}
	return reading{count: count, why: fmt.Sprintf("%d busy from before the scale set", count)}
}
