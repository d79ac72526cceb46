package decide_test

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// This file has the model's view of a scale set, as package registry keeps it.

// hear takes the notices that are not lost.
func (m *model) hear() (hasEvent bool) {
	for _, n := range m.notices {
		if m.isOutage() || m.chance(10) {
			continue
		}
		hasEvent, m.hadJob[n.pod.UID] = true, true
		m.listed[n.pod.UID] = decide.Sighting{Listed: n.hasBegun, Online: n.hasBegun, Busy: n.hasBegun}
		if n.hasBegun {
			n.seenBusyAt = m.now
		}
	}
	return hasEvent
}

// isInItsSet is true from a pod's ungating until GitHub removes its runner.
func (m *machine) isInItsSet() bool { return m.stage > atGate && m.stage < dropped }

// lookUp asks about the runners of which nothing is known, and now and then about one that GitHub has dropped.
func (m *model) lookUp() {
	m.listedAt, m.listedBy, m.listFailures = m.now, ownHost, 0
	for _, pod := range m.slots {
		if pod == nil || pod.stage == atGate {
			continue
		}
		if seen, isKnown := m.listed[pod.pod.UID]; !isKnown || !seen.Busy && pod.stage >= dropped && m.random.IntN(4) == 0 {
			m.listed[pod.pod.UID] = decide.Sighting{Listed: pod.isInItsSet()}
		}
	}
}

// retireFromSet has no list to go by, so GitHub's refusal and the log are all that tell of a job.
func (m *model) retireFromSet(seen *decide.Pod, actual *machine) decide.Result {
	if m.isOutage() {
		seen.Refusal = outage
		return decide.Failed
	}
	if !seen.Sighting.Listed {
		m.listed[actual.pod.UID] = decide.Sighting{Listed: actual.isInItsSet()}
	}
	switch {
	case m.isFlagged(actual), m.logShowsJob(actual) && m.without != askTheLogInASet:
		return decide.TookJob
	case actual.stage == busy:
		m.mustBeFree(actual, "unregistered during its job")
	case actual.isInItsSet():
		actual.stage = dropped
	case seen.State != plan.Dead && !actual.wasRemoved && !seen.Sighting.Listed:
		return decide.Unchanged
	}
	actual.wasRemoved, m.listed[actual.pod.UID] = true, decide.Sighting{}
	actual.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationUnregistered) })
	return decide.Retired
}
