package runnerpod

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Config reads the config of a pod or template. It returns nil if that is unreadable or names no valid scope.
func Config(annotations map[string]string) *v1alpha1.RunnerConfig {
	config, err := v1alpha1.ParseConfig(annotations[v1alpha1.AnnotationConfig])
	if err != nil || !config.Scope().IsValid() {
		return nil
	}
	return v1alpha1.AdmittedUnder(annotations).Bind(config)
}

// OtherGate names a scheduling gate of someone else's, such as Kueue's, that holds the pod. It is empty if none does.
func OtherGate(spec *corev1.PodSpec) string {
	for _, gate := range spec.SchedulingGates {
		if gate.Name != v1alpha1.SchedulingGate {
			return gate.Name
		}
	}
	return ""
}

// IsGated reports whether the pod waits for Paddock to ungate it.
func IsGated(spec *corev1.PodSpec) bool {
	return slices.Contains(spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
}

// IsUnregistered reports whether the pod's runner is known to take no more jobs.
func IsUnregistered(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationUnregistered] != ""
}

// HasEnded reports whether the runner is over, whatever its sidecars do.
func HasEnded(pod *corev1.Pod) bool {
	status := runnerStatus(pod)
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded ||
		status != nil && status.State.Terminated != nil
}

// Exit returns the container whose end ended the pod, if one did.
func Exit(pod *corev1.Pod) (container string, exit *corev1.ContainerStateTerminated) {
	// The kubelet reports the runner as terminated, cause unknown, when an init container kept it from starting.
	for _, status := range pod.Status.InitContainerStatuses {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 && !isSidecar(pod, status.Name) {
			return status.Name, exit
		}
	}
	if status := runnerStatus(pod); status != nil {
		return status.Name, status.State.Terminated
	}
	return "", nil
}

// CurrentContainer names the container that a pod has got to: an init container
// that has not succeeded, or else the runner.
func CurrentContainer(pod *corev1.Pod) string {
	for _, status := range pod.Status.InitContainerStatuses {
		if exit := status.State.Terminated; !isSidecar(pod, status.Name) && (exit == nil || exit.ExitCode != 0) {
			return status.Name
		}
	}
	return v1alpha1.ContainerRunner
}

func isSidecar(pod *corev1.Pod, initContainer string) bool {
	init := v1alpha1.FindContainer(pod.Spec.InitContainers, initContainer)
	return init != nil && init.RestartPolicy != nil
}

// HasGuessedFlavor reports whether the runner is set up for Summerwind's entrypoint, which its image may not have.
func HasGuessedFlavor(pod *corev1.Pod) bool {
	status := runnerStatus(pod)
	return status != nil && !v1alpha1.Image(status.Image).IsStock() &&
		slices.ContainsFunc(pod.Status.InitContainerStatuses, statusOf(v1alpha1.ContainerPrepare))
}

// WaitsForRootlessDocker reports whether a sidecar that Paddock has set up without root
// has failed, and nothing behind it has started. That holds through each of the kubelet's tries.
func WaitsForRootlessDocker(pod *corev1.Pod) bool {
	if pod.Annotations[v1alpha1.AnnotationDockerUsers] == "" {
		return false
	}
	statuses := pod.Status.InitContainerStatuses
	i := slices.IndexFunc(statuses, statusOf(v1alpha1.ContainerDocker))
	return i >= 0 && statuses[i].LastTerminationState.Terminated != nil &&
		!slices.ContainsFunc(slices.Concat(statuses[i+1:], pod.Status.ContainerStatuses), hasStarted)
}

// AllowsDisruption reports whether a user has given up the pod's protection.
func AllowsDisruption(pod *corev1.Pod) bool {
	return pod.Annotations[v1alpha1.AnnotationAllowDisruption] == "true"
}

// IsEndRequested reports whether a removal that the busy guard refused has since been allowed.
// The permission alone asks for nothing, since a template may give it to every pod.
func IsEndRequested(pod *corev1.Pod) bool {
	return AllowsDisruption(pod) && pod.Annotations[v1alpha1.AnnotationRemovalRequested] != ""
}

// Waiting returns a container that keeps the runner from starting and that the kubelet has failed to start, or nil.
func Waiting(pod *corev1.Pod) *corev1.ContainerStatus {
	runner := runnerStatus(pod)
	if runner == nil || runner.State.Waiting == nil {
		return nil
	}
	for _, status := range append(slices.Clip(pod.Status.InitContainerStatuses), *runner) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "" &&
			waiting.Reason != "PodInitializing" && waiting.Reason != "ContainerCreating" {
			return &status
		}
	}
	return nil
}

// IsReady reports whether the pod is ready and its runner has not ended.
func IsReady(pod *corev1.Pod) bool {
	ready := Condition(pod, corev1.PodReady)
	return ready != nil && ready.Status == corev1.ConditionTrue && !HasEnded(pod)
}

// IsDisrupted reports whether the cluster is ending the pod for reasons that are not the runner's.
func IsDisrupted(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Evicted" || Disruption(pod) != nil
}

// Disruption is the condition that announces such an end, or nil.
func Disruption(pod *corev1.Pod) *corev1.PodCondition {
	return v1alpha1.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return isDisruption(c.Type) && c.Status == corev1.ConditionTrue
	})
}

// isDisruption knows Kubernetes' condition, and the one that Kueue sets before it deletes a pod that it preempts.
func isDisruption(condition corev1.PodConditionType) bool {
	return condition == corev1.DisruptionTarget || condition == "TerminationTarget"
}

// EndedByNode is the kubelet's reason if the node ended the pod, as when it is full, under pressure or restarted.
func EndedByNode(pod *corev1.Pod) string {
	_, exit := Exit(pod)
	switch {
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		return pod.Status.Reason + ": " + pod.Status.Message
	case pod.Status.Phase == corev1.PodFailed && exit == nil:
		return "no reason given"
	case exit != nil && (exit.Reason == "ContainerStatusUnknown" || exit.Reason == "Unknown"):
		return "the kubelet lost track of its container"
	default:
		return ""
	}
}

// RunningSince is when the runner's container started, or zero if it is not running.
func RunningSince(pod *corev1.Pod) time.Time {
	if status := runnerStatus(pod); status != nil && status.State.Running != nil {
		return status.State.Running.StartedAt.Time
	}
	return time.Time{}
}

// TryingSince is since when the runner has been able to register. It is zero while
// the kubelet prepares the pod, as by pulling an image or running a team's init container.
func TryingSince(pod *corev1.Pod) time.Time {
	register := v1alpha1.Find(pod.Status.InitContainerStatuses, statusOf(v1alpha1.ContainerRegister))
	if register != nil && register.State.Running != nil {
		return register.State.Running.StartedAt.Time
	}
	return RunningSince(pod)
}

// RunningContainer names the last of the pod's containers that runs, or is empty.
func RunningContainer(pod *corev1.Pod) string {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, status := range slices.Backward(statuses) {
		if status.State.Running != nil {
			return status.Name
		}
	}
	return ""
}

// ProgressedAt is when the pod got its node, or when an init container last succeeded.
func ProgressedAt(pod *corev1.Pod) time.Time {
	at := BoundAt(pod)
	for _, status := range pod.Status.InitContainerStatuses {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode == 0 && exit.FinishedAt.After(at) {
			at = exit.FinishedAt.Time
		}
	}
	return at
}

// HasRunAnything reports whether any of the pod's containers has ever started, or failed to.
func HasRunAnything(pod *corev1.Pod) bool {
	return Waiting(pod) != nil ||
		slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), hasStarted)
}

// UngatedAt is when Paddock lifted the pod's gate, or zero if that was not recorded.
func UngatedAt(pod *corev1.Pod) time.Time {
	at, _ := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationUngatedAt])
	return at
}

// BoundAt is when the pod got its node.
func BoundAt(pod *corev1.Pod) time.Time {
	if scheduled := Condition(pod, corev1.PodScheduled); scheduled != nil && !scheduled.LastTransitionTime.IsZero() {
		return scheduled.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}

// Condition returns the pod's condition of that type, or nil.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	return v1alpha1.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}

// IsNodeLost reports whether a node's kubelet has stopped reporting.
// A kubelet that says it is not ready still runs jobs.
func IsNodeLost(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}

func runnerStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	return v1alpha1.Find(pod.Status.ContainerStatuses, statusOf(v1alpha1.ContainerRunner))
}

func statusOf(container string) func(corev1.ContainerStatus) bool {
	return func(status corev1.ContainerStatus) bool { return status.Name == container }
}

func hasStarted(status corev1.ContainerStatus) bool { return status.State.Waiting == nil }
