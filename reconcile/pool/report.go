package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

func (p *pass) complainf(reason v1alpha1.Reason, format string, args ...any) {
	p.complain(condition.New(reason, format, args...))
}

// summarize counts the runners and names the pool's state.
func (p *pass) summarize() {
	p.report.Size, p.report.Wanted = p.plan.Size, p.plan.Wanted
	status := &p.report.Status
	for _, m := range p.pods {
		if m.State == plan.Gated && m.Slot >= p.plan.Size {
			p.report.Parked = append(p.report.Parked, m.Slot)
		}
		if !m.State.IsLive() {
			continue
		}
		ready := !m.Outdated && runnerpod.IsReady(m.pod)
		status.Replicas++
		status.OutdatedReplicas += count(m.Outdated)
		status.UpdatedReplicas += count(!m.Outdated)
		status.ReadyReplicas += count(ready)
		status.AvailableReplicas += count(ready && m.State.IsOnline())
		status.BusyReplicas += count(m.State == plan.Busy)
		if m.State.IsOnline() && !ready && !m.Outdated && !p.WasReady {
			delete(p.memory.proven, m.Slot)
		}
	}
	p.report.State = p.state()
}

func count(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}

// state is Ready once every wanted slot has had a working runner, so the replacement of a pod after its job changes nothing.
func (p *pass) state() condition.State {
	status := p.report.Status
	maps.DeleteFunc(p.memory.proven, func(slot int, _ bool) bool { return slot >= p.plan.Size })
	unproven := slices.ContainsFunc(p.plan.Wanted, func(slot int) bool { return !p.memory.proven[slot] })
	switch {
	case len(p.problems) > 0:
		if i := slices.IndexFunc(p.problems, func(s condition.State) bool { return s.Reason.NeedsAction() }); i >= 0 && !p.draining {
			return p.problems[i]
		}
		if p.WasReady && p.problems[0].Reason == v1alpha1.ReasonWaitingForToken && !p.hasLasted(p.memory.created, p.Settings.Patience) {
			return condition.State{Reason: v1alpha1.ReasonRunnersOnline, Message: readyMessage} // The operator has only just started.
		}
		return p.problems[0]
	case status.OutdatedReplicas > 0:
		return condition.New(v1alpha1.ReasonRollingOut, "outdated runners are replaced when idle or after their job")
	case int(status.Replicas) > p.Desired:
		return condition.New(v1alpha1.ReasonScalingDown, "surplus runners are removed when idle or after their job")
	case unproven && !p.WasReady:
		return condition.New(v1alpha1.ReasonStarting, "waiting for runners to come online at GitHub")
	default:
		return condition.State{Reason: v1alpha1.ReasonRunnersOnline, Message: readyMessage}
	}
}

const readyMessage = "the runners asked for are online at GitHub"

// announce gives a problem as an event, once, and exports the metrics.
func (p *pass) announce(ctx context.Context) {
	m, state := p.memory, p.report.State
	if (p.Owner == nil || p.namespace.Foreign) && len(p.pods) == 0 {
		return
	}
	p.exportMetrics()
	const quietFor = 30 * time.Minute
	maps.DeleteFunc(m.announced, func(_ condition.State, at time.Time) bool { return p.now.Sub(at) > quietFor })
	// A message may hold counts or a pod's last words, so a lasting reason is repeated only after a pause.
	repeated := state.Reason == m.lastState.Reason && p.now.Sub(m.lastAnnounced) < quietFor/6
	unchanged := state == m.lastState
	m.lastState = state
	m.published.Store(&state)
	routine := len(p.problems) == 0 || state.IsReady() || state.Reason == v1alpha1.ReasonWaitingForToken || state.Reason == v1alpha1.ReasonStarting
	if _, told := m.announced[state]; told || routine || repeated || unchanged {
		return
	}
	m.announced[state], m.lastAnnounced = p.now, p.now
	kind := corev1.EventTypeWarning
	if state.Reason == v1alpha1.ReasonDraining || state.Reason == v1alpha1.ReasonRecreating {
		kind = corev1.EventTypeNormal
	}
	p.tell(ctx, kind, state)
}

// tell logs, and records an event where one can be created.
func (p *pass) tell(ctx context.Context, kind string, state condition.State) {
	ctrl.LoggerFrom(ctx).Info(state.Message, "reason", state.Reason, "pool", p.Pool.String())
	if p.Owner != nil && !p.namespace.Terminating && !p.namespace.Foreign {
		const maxNote = 900
		p.Events.Eventf(p.Owner, nil, kind, string(state.Reason), "Reconcile", "%s", fmt.Sprintf("%.*s", maxNote, state.Message))
	}
}

func (p *pass) metricLabels() []string { return []string{p.Pool.Namespace, p.memory.kind, p.Pool.Name} }

func (p *pass) exportMetrics() {
	labels := p.metricLabels()
	counts := map[RunnerState]float64{}
	for _, m := range p.pods {
		counts[p.runnerState(m)]++
	}
	for _, state := range RunnerStates() {
		metrics.Runners.WithLabelValues(append(labels, string(state))...).Set(counts[state])
	}
	metrics.RunnersDesired.WithLabelValues(labels...).Set(float64(p.report.Status.DesiredReplicas))
	problemLabels := func(reason v1alpha1.Reason) []string {
		return append(labels, string(reason), strconv.FormatBool(reason.NeedsAction()))
	}
	if last := p.memory.lastState.Reason; last != p.report.State.Reason {
		metrics.PoolProblem.DeleteLabelValues(problemLabels(last)...)
	}
	if !p.report.State.IsReady() {
		metrics.PoolProblem.WithLabelValues(problemLabels(p.report.State.Reason)...).Set(1)
	}
}

// State is what the last pass over a pool reported.
func (e *Engine) State(pool runnerpod.Pool) condition.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	if m := e.memories[pool]; m != nil && m.published.Load() != nil {
		return *m.published.Load()
	}
	return condition.State{}
}
