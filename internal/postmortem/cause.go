// Package postmortem finds out whether the platform has killed a pod's job, and records that before the pod goes.
package postmortem

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Evidence is all that decides the cause.
type Evidence struct {
	// Pod is the runner's, or one of its job's. It must be whole, since the cache drops a container's limits.
	Pod *corev1.Pod
	// IsNodeLost is true if its node is silent or gone, and IsNodeInterrupted if the cloud is taking that away.
	IsNodeLost, IsNodeInterrupted bool
	// Removal is set if someone is removing the pod. It is the cause unless the pod or its node shows another.
	Removal history.Failure
}

// CauseOf is the zero Failure if the platform has done nothing to the pod.
func CauseOf(e Evidence) history.Failure {
	failure := cmp.Or(outOfMemory(e.Pod), disruption(e.Pod), endByNode(e.Pod), e.Removal)
	switch node := e.Pod.Spec.NodeName; {
	case failure.Cause == "" || failure.Cause == history.OutOfMemory || failure.Cause == history.Preempted:
	case e.IsNodeInterrupted:
		failure = newFailure(history.SpotInterruption, "the cloud is taking node %s away", node)
	case e.IsNodeLost:
		failure = newFailure(history.NodeLost, "node %s has stopped reporting, or is gone", node)
	}
	failure.Detail = redact.Text(failure.Detail)
	return failure
}

// MayBeKilled is a quick test, for which a pod from the cache will do.
func MayBeKilled(pod *corev1.Pod) bool { return CauseOf(Evidence{Pod: pod}).Cause != "" }

func newFailure(cause history.Cause, format string, args ...any) history.Failure {
	return history.Failure{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// outOfMemory looks at earlier states too, since the kubelet restarts the Docker sidecar.
func outOfMemory(pod *corev1.Pod) history.Failure {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if last := status.LastTerminationState.Terminated; last != nil && last.Reason == "OOMKilled" {
			exit = last
		}
		if exit == nil || exit.Reason != "OOMKilled" {
			continue
		}
		limit := "and has no memory limit of its own"
		container := v1alpha1.FindContainer(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), status.Name)
		if container != nil && !container.Resources.Limits.Memory().IsZero() {
			limit = "at its limit of " + container.Resources.Limits.Memory().String()
		}
		return newFailure(history.OutOfMemory, "container %s of pod %s ran out of memory, %s", status.Name, pod.Name,
			limit)
	}
	return history.Failure{}
}

func disruption(pod *corev1.Pod) history.Failure {
	condition := runnerpod.Disruption(pod)
	switch {
	case pod.Status.Reason == "Evicted":
		return newFailure(history.Evicted, "%s", pod.Status.Message)
	case condition == nil:
		return history.Failure{}
	case condition.Reason == corev1.PodReasonPreemptionByScheduler, condition.Type != corev1.DisruptionTarget,
		pod.Status.Reason == "Preempting":
		return newFailure(history.Preempted, "%s", condition.Message)
	case condition.Reason == "DeletionByPodGC":
		return newFailure(history.NodeLost, "%s", condition.Message)
	default:
		return newFailure(history.Evicted, "%s", condition.Message)
	}
}

// endByNode is for a node that has restarted, or is shutting down.
func endByNode(pod *corev1.Pod) history.Failure {
	if why := runnerpod.EndedByNode(pod); why != "" && pod.DeletionTimestamp == nil {
		return newFailure(history.NodeLost, "node %s ended the pod: %s", pod.Spec.NodeName, why)
	}
	return history.Failure{}
}

// hadJob reports whether the runner was at a job when the platform struck. Its log has the last word. An agent that is
// signalled ends its job as failed, so the log of a one-job runner that has ended shows that as a result.
func hadJob(log podlog.Testimony, isOver, isOneJob, hasOtherSigns bool) bool {
	switch {
	case log.HasJob:
		return true
	case !log.WasOnline: // It is rotated, or its node cannot be reached.
		return hasOtherSigns
	default:
		return isOver && log.Result != "" && log.Result != "Succeeded" && (isOneJob || hasOtherSigns)
	}
}
