package pool

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
)

// member is one pod in one pass.
type member struct {
	plan.Pod
	*podMemory
	pod *corev1.Pod
	// config is nil for a pod that this installation did not inject.
	config *v1alpha1.RunnerConfig
}

// observe gives each pod its state.
func (p *pass) observe(pods []corev1.Pod) {
	p.pods = make([]*member, len(pods))
	members := make([]member, len(pods))
	for i := range pods {
		pod, m := &pods[i], &members[i]
		*m = member{Pod: plan.Pod{Unwanted: true}, podMemory: p.remember(pod), pod: pod}
		if p.Place != nil {
			m.Pod = p.Place(pod)
		}
		if p.Installation.Injected(pod) {
			m.config = p.memory.config(pod)
		}
		m.slot, m.State = m.Slot, p.stateOf(m)
		// Once someone has asked for a pod to go, it goes at its first idle moment.
		m.Unwanted = m.Unwanted || pod.Annotations[v1alpha1.AnnotationRemovalRequested] != "" ||
			m.config != nil && m.State != plan.Gated && p.denial(m.config).IsSet()
		p.pods[i] = m
	}
}

func (p *pass) stateOf(m *member) plan.State {
	pod := m.pod
	gated := runnerpod.IsGated(&pod.Spec)
	switch {
	case m.removed || pod.DeletionTimestamp != nil || runnerpod.HasEnded(pod) || runnerpod.IsUnregistered(pod):
		return plan.Leaving
	case gated && m.releasedAt.IsZero():
		return plan.Gated
	case m.config == nil:
		return plan.Foreign
	case pod.Spec.NodeName == "":
		return plan.Unstarted
	case runnerpod.Waiting(pod) == nil:
		return p.stateAtGitHub(m, p.scope(m.config))
	case p.hasLasted(runnerpod.BoundAt(pod), p.Settings.StartDeadline):
		return plan.Dead
	default:
		return plan.Unstarted
	}
}

func (p *pass) stateAtGitHub(m *member, scope *registry.Scope) plan.State {
	sighting := scope.Sighting(m.runnerName)
	if sighting.Online || sighting.Busy {
		p.sawOnline(m, sighting)
		if sighting.Busy {
			return plan.Busy
		}
		return plan.Idle
	}
	m.onlineSince = time.Time{}
	if !m.everOnline && !m.releasedAt.IsZero() {
		scope.Registrations.Note(m.runnerName, p.now)
	}
	state := plan.Starting
	if sighting.Listed {
		state = plan.Offline
	}
	if failure, _ := scope.Failure(); failure != nil || sighting.At.IsZero() {
		m.missingSince = time.Time{}
		return state
	}
	scope.Hurry()
	since := runnerpod.BoundAt(m.pod)
	if m.everOnline {
		if m.missingSince.IsZero() {
			m.missingSince = p.now
		}
		since = m.missingSince
	}
	if p.hasLasted(since, p.Settings.StartDeadline) {
		return plan.Dead
	}
	return state
}

func (p *pass) sawOnline(m *member, sighting registry.Sighting) {
	if !m.everOnline {
		m.everOnline = true
		if !m.Outdated {
			p.memory.lastOnline, p.memory.unseenEnds = p.now, 0
		}
		if m.releasedAt.IsZero() { // It was released before the operator started.
			p.scope(m.config).Registrations.Note(m.runnerName, runnerpod.BoundAt(m.pod))
		} else {
			metrics.RunnerStart.WithLabelValues(p.metricLabels()...).Observe(p.now.Sub(m.releasedAt).Seconds())
		}
	}
	m.missingSince = time.Time{}
	if m.onlineSince.IsZero() {
		m.onlineSince = p.now
	}
	if sighting.Busy || p.now.Sub(m.onlineSince) > p.Settings.Patience {
		p.memory.inquest.Drop(m.pod.UID)
	}
	if m.Outdated {
		return
	}
	if p.memory.proven[m.Slot] = true; sighting.Busy {
		p.memory.lastWork = p.now
	}
	if sighting.Busy && m.releasedAt.After(p.memory.lastRetired) {
		p.memory.newRunnerWorks = true
	}
}
