package pod

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/runnerpod"
)

// finalPhaseWait is how much longer an ended pod is left to reach its final phase. A Job counts a pod that is
// deleted before then as failed, and the kubelet gives the sidecars the pod's whole grace period to stop.
func finalPhaseWait(pod *corev1.Pod, settings Settings, now time.Time) time.Duration {
	owner := metav1.GetControllerOfNoCopy(pod)
	_, exit := runnerpod.Exit(pod)
	if owner == nil || owner.APIVersion != jobKind.GroupVersion().String() || owner.Kind != jobKind.Kind ||
		exit == nil || pod.Status.Phase != corev1.PodRunning || runnerpod.IsDisrupted(pod) {
		return 0
	}
	grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	limit := time.Duration(min(grace, int64(settings.CleanupTimeout.Seconds())))*time.Second + settings.RemovalGrace
	return max(exit.FinishedAt.Add(limit).Sub(now), 0)
}
