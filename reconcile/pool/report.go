package pool

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// publish gives a pass's outcome as events and metrics, and to whoever asks for the pool's State.
func (p *pass) publish(ctx context.Context, outcome decide.Outcome) {
	labels := []string{p.spec.Pool.Namespace, p.memory.owner.Kind, p.spec.Pool.Name}
	for _, took := range outcome.StartTimes {
		metrics.RunnerStart.WithLabelValues(labels...).Observe(took.Seconds())
	}
	for _, reason := range outcome.Failures {
		metrics.RunnerFailures.WithLabelValues(append(labels, string(reason))...).Inc()
	}
	for _, event := range outcome.Events {
		p.tell(ctx, event)
	}
	if isLoose := p.spec.Pool.Kind == v1alpha1.KindPod; !outcome.IsVacant || isLoose {
		metrics.AddUsage(labels[0], labels[1], labels[2], isLoose, outcome.Usage.Busy, outcome.Usage.Idle)
	}
	if !outcome.IsVacant {
		p.exportGauges(labels, &outcome, p.memory.published.Swap(new(outcome.State)))
	}
}

// tell logs, and records an event where one can be created.
func (p *pass) tell(ctx context.Context, state condition.State) {
	const maxNote = 900
	ctrl.LoggerFrom(ctx).Info(state.Message, "reason", state.Reason, "pool", p.spec.Pool.String())
	kind := corev1.EventTypeWarning
	if slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonDraining, v1alpha1.ReasonRecreating, v1alpha1.ReasonSuspended, v1alpha1.ReasonPaced,
	}, state.Reason) {
		kind = corev1.EventTypeNormal
	}
	if p.spec.Owner != nil && !p.namespace.Terminating && !p.namespace.Foreign {
		p.engine.Events.Eventf(p.spec.Owner, nil, kind, string(state.Reason), "Reconcile", "%.*s", maxNote,
			state.Message)
	}
}

func (p *pass) exportGauges(labels []string, outcome *decide.Outcome, previous *condition.State) {
	counts := map[RunnerState]float64{}
	for _, pod := range outcome.Pods {
		counts[p.memory.record.stateAfter(pod, outcome)]++
	}
	for _, state := range RunnerStates() {
		metrics.Runners.WithLabelValues(append(labels, string(state))...).Set(counts[state])
	}
	metrics.RunnersDesired.WithLabelValues(labels...).Set(float64(max(p.spec.Desired, p.spec.Asked)))
	problemLabels := func(reason v1alpha1.Reason) []string {
		return append(labels, string(reason), strconv.FormatBool(reason.NeedsAction()))
	}
	if previous != nil && previous.Reason != outcome.State.Reason {
		metrics.PoolProblem.DeleteLabelValues(problemLabels(previous.Reason)...)
	}
	if !outcome.State.IsReady() {
		metrics.PoolProblem.WithLabelValues(problemLabels(outcome.State.Reason)...).Set(1)
	}
}

// State is what the last pass over a pool reported.
func (e *Engine) State(pool runnerpod.Pool) condition.State {
	if m := e.knownMemory(pool); m != nil && m.published.Load() != nil {
		return *m.published.Load()
	}
	return condition.State{}
}
