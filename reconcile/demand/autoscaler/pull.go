package autoscaler

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// polling is what is remembered of one autoscaler's pull metrics.
type polling struct {
	generation int64
	dueAt      time.Time
	// busy stands until it is due again, since the metric multiplies the count each time that it is applied.
	busy reading
	// last is the last poll of the queue, and next the one that is under way.
	last tracker.Poll
	next controller.Task[tracker.Poll]
}

// pull reads the pull metrics when they are due. It returns the busy metric's count,
// together with whatever speaks against trusting that or the polled jobs.
func (r *Reconciler) pull(ctx context.Context, p *tracker.Scaled, now time.Time) reading {
	if len(p.Spec.Metrics) == 0 {
		return reading{}
	}
	state := r.polls.Of(p.Key())
	if result, ok := state.next.Take(); ok {
		state.last, state.next = result, nil
	}
	if state.next == nil && (state.generation != p.Generation || !now.Before(state.dueAt)) {
		r.readMetrics(ctx, p, state, now)
	}
	result := state.busy
	if state.next == nil { // Otherwise its end brings the next pass.
		result.next = state.dueAt
	}
	if result.count == 0 && p.PollsQueue() && !result.mayBeLow {
		if state.last.Generation == p.Generation {
			result.problem = state.last.Problem
		}
		result.mayBeLow = state.last.Generation != p.Generation || result.problem.IsSet() ||
			now.Sub(state.last.EndedAt) > r.pollLife()/2
	}
	return result
}

// pollLife is how long the jobs of a poll count if no other follows it.
func (r *Reconciler) pollLife() time.Duration { return 3*r.SyncPeriod + time.Minute }

func (r *Reconciler) readMetrics(ctx context.Context, p *tracker.Scaled, state *polling, now time.Time) {
	state.generation, state.dueAt = p.Generation, now.Add(r.SyncPeriod)
	if state.busy = readBusy(p, state.busy.count, now); state.busy.mayBeLow {
		const soon = 5 * time.Second
		state.dueAt = now.Add(min(soon, r.SyncPeriod))
		return
	}
	if state.busy.count > 0 || !p.PollsQueue() {
		state.last = tracker.Poll{}
		return
	}
	last := state.last
	state.next = controller.Start(func() tracker.Poll { return r.Tracker.Poll(ctx, p, last, r.pollLife()) },
		func() { r.Tracker.WakeAutoscaler(p.Key()) })
}

// readBusy applies PercentageRunnersBusy, if the autoscaler has it, to the target's own counts.
// Those come from the shared runner list and cost no request. own is the metric's last result.
func readBusy(p *tracker.Scaled, own int32, now time.Time) reading {
	metric, status := p.Spec.Metric(v1alpha1.MetricPercentageBusy), p.Target.Status
	if metric == nil {
		return reading{}
	}
	unknown := reading{count: own, why: "GitHub has not yet said how many runners are busy", mayBeLow: true}
	reason := condition.Get(status.Conditions, status.ObservedGeneration).Reason // Even if it has been scaled since.
	if reason.Is(v1alpha1.Unlisted) {
		unknown.problem = condition.New(reason,
			"the target's runners cannot be listed, so it does not shrink; see the target's conditions")
		return unknown
	}
	// Pods that run, of which no list has shown any, are not idle runners.
	if p.Target.Desired > 0 && reason == "" ||
		status.ReadyReplicas > 0 && status.AvailableReplicas == 0 && status.BusyReplicas == 0 {
		return unknown
	}
	size := p.Target.Desired
	if p.FollowsEvents() || reserved(p, now).count > 0 {
		// The pool's size holds what other sources added, which the metric must not multiply.
		size = max(min(own, size), status.BusyReplicas, p.Bounds.Min)
	}
	count := tracker.ApplyBusyRule(metric.BusyRule(), size, status.BusyReplicas)
	return reading{count: count, why: fmt.Sprintf("%d for %d of %d runners busy", count, status.BusyReplicas, size)}
}
