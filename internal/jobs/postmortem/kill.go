package postmortem

import (
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Kill is a failure whose cause rests on what Kubernetes or Paddock itself has done, and on nothing that a team can
// write. That the runner had a job may still be its own word, so whoever acts on it must ask GitHub.
type Kill struct {
	history.Job
	// RunnerPod is the runner's pod, and Victim the one that was struck, which may be one of its job's.
	RunnerPod, Victim *corev1.Pod
	// StruckAt is the earliest time at which that can have happened. A job that had ended by then was not killed.
	StruckAt time.Time
	// Memory is the limit of the container that ran out of it, if it had one.
	Memory string
}

const (
	// stopTime is how long a signalled agent may run on after it has reported its job's end.
	stopTime = 30 * time.Second
	// silence is how long Kubernetes may take to notice that a node has gone.
	silence = 90 * time.Second
)

// isBeyondDoubt is false of a cause that a team can bring about by editing its pod, or that came after the pod's end.
func (e Evidence) isBeyondDoubt(cause history.Cause, runner *corev1.Pod) bool {
	condition := runnerpod.Disruption(e.Pod)
	_, exit := runnerpod.Exit(e.Pod)
	switch {
	case cause == history.OutOfMemory, cause == history.Forced:
		return true
	case e.Pod.UID != runner.UID && !isWorkflowPod(e.Pod, runner):
		return false
	case e.Pod.Status.Reason == "DeadlineExceeded", cause == history.Unregistered: // Retire sees the true ones.
		return false
	case exit != nil && runnerpod.EndedByNode(e.Pod) == "" &&
		(condition == nil || exit.FinishedAt.Before(&condition.LastTransitionTime)):
		return false
	case e.Pod.Status.Reason == "Evicted" && overOwnLimit.MatchString(e.Pod.Status.Message):
		return false
	case cause == history.Evicted && condition != nil && condition.Reason == "DeletionByTaintManager":
		return !slices.ContainsFunc(e.Pod.Spec.Tolerations, canBeCutShort)
	case cause == history.Evicted && condition != nil && condition.Reason == "EvictionByEvictionAPI":
		return e.Removal.Cause == history.Evicted // The guard lets no other through without a reason of its own.
	default:
		return true
	}
}

// overOwnLimit matches the kubelet's three messages for a pod that has filled more of the disk than it may.
var overOwnLimit = regexp.MustCompile(`exceeds the (total )?limit|exceeded its local ephemeral storage limit`)

// canBeCutShort is true of a toleration with a time, which a team may edit or add while the pod runs.
// Every pod has one for each of the taints of a lost node.
func canBeCutShort(t corev1.Toleration) bool {
	return t.TolerationSeconds != nil && t.Key != corev1.TaintNodeNotReady && t.Key != corev1.TaintNodeUnreachable
}

// isWorkflowPod goes by the one name that the hooks give a job's pod, since a team can label any pod as a runner's.
func isWorkflowPod(pod, runner *corev1.Pod) bool {
	config := runnerpod.Config(runner.Annotations)
	return config != nil && config.Mode() == v1alpha1.ModeKubernetes &&
		pod.Name == runner.Name[:min(len(runner.Name), v1alpha1.MaxKubernetesModePodName)]+"-workflow"
}

func (e Evidence) struckAt(now time.Time) time.Time {
	times := []time.Time{now}
	add := func(at time.Time, lag time.Duration) {
		if !at.IsZero() {
			times = append(times, at.Add(-lag))
		}
	}
	if condition := runnerpod.Disruption(e.Pod); condition != nil {
		add(condition.LastTransitionTime.Time, 0)
	}
	for _, status := range e.Pod.Status.ContainerStatuses {
		if exit := status.State.Terminated; exit != nil && (isOOM(status.State) || runnerpod.EndedByNode(e.Pod) != "") {
			add(exit.FinishedAt.Time, stopTime)
		}
	}
	if e.IsNodeLost {
		add(now, silence)
		if ready := runnerpod.Condition(e.Pod, corev1.PodReady); ready != nil && ready.Status != corev1.ConditionTrue {
			add(ready.LastTransitionTime.Time, silence)
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// memoryLimit is that of the first container that has run out of memory, or empty.
func memoryLimit(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		container := v1alpha1.FindContainer(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), status.Name)
		if container != nil && (isOOM(status.State) || isOOM(status.LastTerminationState)) {
			if limit := container.Resources.Limits.Memory(); !limit.IsZero() {
				return limit.String()
			}
			break
		}
	}
	return ""
}
