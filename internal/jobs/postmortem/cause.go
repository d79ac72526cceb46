// Package postmortem finds out whether the platform has killed a pod's job, and records that before the pod goes.
package postmortem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Evidence is all that decides the cause.
type Evidence struct {
	// Pod is the runner's, or one of its job's. It must be whole, since the cache drops a container's limits.
	Pod *corev1.Pod
	// IsNodeLost is true if its node is silent or gone, and IsNodeInterrupted if the cloud is taking that away.
	IsNodeLost, IsNodeInterrupted bool
	// Removal is set if someone is removing the pod. It is the cause unless the pod or its node shows another.
	Removal history.Failure
	// JobStart is zero if it is not known.
	JobStart time.Time
}

// CauseOf is the zero Failure if the platform has done nothing to the pod.
func CauseOf(e Evidence) history.Failure {
	failure := cmp.Or(outOfMemory(e.Pod, isFatal), disruption(e.Pod), endByNode(e.Pod), e.Removal,
		outOfMemory(e.Pod, e.isOfTheJob))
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

// mayBeKilled is a quick test, for which a pod from the cache will do.
func mayBeKilled(pod *corev1.Pod) bool { return CauseOf(Evidence{Pod: pod}).Cause != "" }

func newFailure(cause history.Cause, format string, args ...any) history.Failure {
	return history.Failure{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

func isOOM(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.Reason == "OOMKilled"
}

func isFatal(status corev1.ContainerStatus) bool { return isOOM(status.State) }

// isOfTheJob is for a container that the kubelet has restarted, as it does the Docker sidecar.
func (e Evidence) isOfTheJob(status corev1.ContainerStatus) bool {
	last := status.LastTerminationState
	return isOOM(last) && (last.Terminated.FinishedAt.IsZero() || !last.Terminated.FinishedAt.Time.Before(e.JobStart))
}

// isSurvivable reports whether only a service of a job's pod has run out of memory. The job's container is the first.
func isSurvivable(jobPod *corev1.Pod, failure history.Failure) bool {
	return failure.Cause == history.OutOfMemory && len(jobPod.Spec.Containers) > 0 &&
		!slices.ContainsFunc(jobPod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.Name == jobPod.Spec.Containers[0].Name && isFatal(status)
		})
}

func outOfMemory(pod *corev1.Pod, counts func(corev1.ContainerStatus) bool) history.Failure {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if !counts(status) {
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
	case condition.Type != corev1.DisruptionTarget:
		return stopByKueue(condition)
	case condition.Reason == corev1.PodReasonPreemptionByScheduler, pod.Status.Reason == "Preempting":
		return newFailure(history.Preempted, "%s", condition.Message)
	case condition.Reason == "DeletionByPodGC":
		return newFailure(history.NodeLost, "%s", condition.Message)
	case runnerpod.IsUnregistered(pod): // The guard did that before it let the eviction through.
		return unregistered(pod)
	default:
		return newFailure(history.Evicted, "%s", condition.Message)
	}
}

// stopByKueue goes by Kueue's reason. It also stops a pod whose image, Workload or LocalQueue a team has edited.
func stopByKueue(condition *corev1.PodCondition) history.Failure {
	cause := history.Forced
	switch strings.TrimPrefix(condition.Reason, "WorkloadEvictedDueTo") {
	case "Preempted":
		return newFailure(history.Preempted, "%s", condition.Message)
	case "ClusterQueueStopped", "NodeFailures", "AdmissionCheck":
		cause = history.Evicted
	}
	return newFailure(cause, "Kueue stopped the pod: %s", condition.Message)
}

func unregistered(pod *corev1.Pod) history.Failure {
	return newFailure(history.Unregistered,
		"GitHub gave the job to pod %s, and let Paddock unregister its runner before any sign of the job", pod.Name)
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
		return isOver && log.Result != "" && log.Result != podlog.ResultSucceeded && (isOneJob || hasOtherSigns)
	}
}
