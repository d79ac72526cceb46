package pool

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// publish gives a pass's outcome as events and metrics.
func (p *pass) publish(ctx context.Context, outcome decide.Outcome) {
	labels := []string{p.spec.Group.Namespace, p.memory.owner.Kind, p.spec.Group.Name}
	for _, took := range outcome.StartTimes {
		metrics.RunnerStart.WithLabelValues(labels...).Observe(took.Seconds())
	}
	for _, reason := range outcome.Failures {
		metrics.RunnerFailures.WithLabelValues(append(labels, string(reason))...).Inc()
	}
	for _, event := range outcome.Events {
		p.tell(ctx, event)
	}
	if !outcome.IsVacant {
		p.holdTotals()
		p.exportGauges(labels, &outcome)
		p.exportLastDay(labels)
	}
}

// groupSeries names the group's totals. Bare pods and Jobs may live for less than a scrape's interval,
// so those of a namespace are counted together, without a name.
func (p *pass) groupSeries() metrics.Pool {
	group := p.spec.Group
	if group.IsLoose() {
		return metrics.Pool{Kind: group.Kind, Namespace: group.Namespace}
	}
	return metrics.Pool{Kind: p.memory.owner.Kind, Namespace: group.Namespace, Name: group.Name}
}

// holdTotals keeps the pool's totals while the group lives. Once its owner is gone, the earlier hold names the pool.
func (p *pass) holdTotals() {
	switch group := p.groupSeries(); {
	case p.spec.Group.IsLoose():
		p.engine.Meter.Metrics.Hold(p.spec.Group.String(), group, group)
	case p.spec.Owner != nil:
		p.engine.Meter.Metrics.Hold(p.spec.Group.String(), metrics.Pool(p.pool()), group)
	}
}

// tell logs, and records an event where one can be created.
func (p *pass) tell(ctx context.Context, state condition.State) {
	const maxNote = 900
	ctrl.LoggerFrom(ctx).Info(state.Message, "reason", state.Reason, "pool", p.spec.Group.String())
	kind := corev1.EventTypeWarning
	if state.Reason.Is(v1alpha1.Intended) {
		kind = corev1.EventTypeNormal
	}
	if p.spec.Owner != nil && !p.namespace.Terminating && !p.namespace.Foreign {
		p.engine.Events.Eventf(p.spec.Owner, nil, kind, string(state.Reason), "Reconcile", "%.*s", maxNote,
			state.Message)
	}
}

func (p *pass) exportGauges(labels []string, outcome *decide.Outcome) {
	counts := map[record.RunnerState]float64{}
	for _, pod := range outcome.Pods {
		counts[stateAfter(p.memory.record, pod, outcome)]++
	}
	for _, state := range record.RunnerStates() {
		metrics.Runners.WithLabelValues(append(labels, string(state))...).Set(counts[state])
	}
	desired := max(p.spec.Desired, p.spec.Asked)
	if outcome.State.IsReady() && !outcome.State.Reason.Is(v1alpha1.Serving) {
		desired = 0 // It is suspended or stands by, so no alert may miss its runners.
	}
	metrics.RunnersDesired.WithLabelValues(labels...).Set(float64(desired))
	problemLabels := func(reason v1alpha1.Reason) []string {
		return append(labels, string(reason), strconv.FormatBool(reason.NeedsAction()))
	}
	if previous := p.last.State; previous.IsSet() && previous.Reason != outcome.State.Reason {
		metrics.PoolProblem.DeleteLabelValues(problemLabels(previous.Reason)...)
	}
	if !outcome.State.IsReady() {
		metrics.PoolProblem.WithLabelValues(problemLabels(outcome.State.Reason)...).Set(1)
	}
}

// recordJobs notes the jobs whose end a pass has seen.
func (p *pass) recordJobs(ctx context.Context, outcome decide.Outcome) {
	for _, work := range outcome.Work {
		pod, job := work.Pod, history.Job{IsReused: !work.Pod.Config.IsEphemeral()}
		// Events tell of each of a persistent runner's jobs, where lists show only that it has been busy.
		if job.IsReused && p.engine.Jobs.NewsOf(ctx, pod.RunnerName) != store.NoNews {
			continue
		}
		if job.StartedAt = history.Second(work.Since); job.IsReused {
			job.EndedAt = history.Second(p.now)
		}
		if scope := pod.Config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
			job.Repository = scope.Name
		}
		p.engine.Journal.Note(pod.Object, job)
	}
}
