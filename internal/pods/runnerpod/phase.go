package runnerpod

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/model/record"
)

// Phase is where a pod is in its life, as far as its own fields tell. Only a Started pod can have a job.
type Phase int

const (
	// Gated pods wait for Paddock to ungate them.
	Gated Phase = iota
	// Unbound pods are ungated, and have no node yet.
	Unbound
	// CannotStart pods have a node, whose kubelet has failed to start a container that the runner needs.
	CannotStart
	// Started pods run their runner, or may do so at any moment.
	Started
	// Over pods have ended, have been unregistered or are being deleted.
	Over
)

// PhaseOf is the one place that reads a pod's phase.
func PhaseOf(pod *corev1.Pod) Phase {
	switch {
	case pod.DeletionTimestamp != nil || HasEnded(pod) || IsUnregistered(pod):
		return Over
	case IsGated(&pod.Spec):
		return Gated
	case pod.Spec.NodeName == "":
		return Unbound
	case Waiting(pod) != nil:
		return CannotStart
	default:
		return Started
	}
}

// WasStopped reports whether a pod is over, or soon will be, by someone's decision and not by its runner's own exit.
func WasStopped(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || IsUnregistered(pod) || IsDisrupted(pod)
}

// StateOf is the state that a pod's own fields and its group's record give.
func StateOf(pod *corev1.Pod, r record.Record) record.RunnerState {
	switch phase := PhaseOf(pod); {
	case phase == Over:
		return record.StateDraining
	case r.Runners[pod.UID] != "":
		return r.Runners[pod.UID]
	case phase != Gated:
		return record.StateStarting
	case r.Backoff.Reason != "" && r.Backoff.Reason == r.State.Reason:
		return record.StateBackingOff
	default:
		return record.StateParked
	}
}
