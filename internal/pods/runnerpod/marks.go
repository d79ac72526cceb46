package runnerpod

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// The annotations by which Karpenter and cluster-autoscaler choose the nodes that they remove.
const (
	AnnotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	AnnotationSafeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// Marks are what Paddock keeps in a pod's annotations while it runs.
type Marks struct {
	// IsBusy says that the pod has a job, and HoldsNode asks node autoscalers to leave its node.
	IsBusy, HoldsNode bool
	// Host is the GitHub at which the runner is registered. Empty leaves what the pod has.
	Host string
	// JobStartedAt is for WaitStart. Zero leaves what the pod has.
	JobStartedAt time.Time
}

// Changes are values for annotations, or for labels. An empty one removes its key.
type Changes map[string]string

// IsMarkedBusy reports whether the pod's pool has recorded a job.
func IsMarkedBusy(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationBusy] != "" }

// Host is the GitHub at which a pod's runner registered, if that was recorded.
func Host(pod *corev1.Pod) string { return pod.Annotations[v1alpha1.AnnotationGitHubHost] }

// Changes is what the pod lacks of the marks. A value that a user has set stays.
func (m Marks) Changes(pod *corev1.Pod) Changes {
	// Without "true", cluster-autoscaler keeps a node for any emptyDir, and for a pod that a Runner owns.
	hints := labels.Set{AnnotationSafeToEvict: "true", AnnotationDoNotDisrupt: ""}
	if m.HoldsNode {
		hints = labels.Set{AnnotationSafeToEvict: "false", AnnotationDoNotDisrupt: "true"}
	}
	wanted, ours := Changes{v1alpha1.AnnotationBusy: ""}, labels.Set{}
	earlier, _ := labels.ConvertSelectorToLabelsMap(pod.Annotations[v1alpha1.AnnotationNodeHints])
	for key, value := range hints {
		if current, isSet := pod.Annotations[key]; isSet && (!earlier.Has(key) || current != earlier[key]) {
			continue
		}
		if wanted[key] = value; value != "" {
			ours[key] = value
		}
	}
	if wanted[v1alpha1.AnnotationNodeHints] = ours.String(); m.IsBusy {
		wanted[v1alpha1.AnnotationBusy] = "true"
	}
	if m.Host != "" {
		wanted[v1alpha1.AnnotationGitHubHost] = m.Host
	}
	if !m.JobStartedAt.IsZero() {
		wanted[v1alpha1.AnnotationJobStartedAt] = m.JobStartedAt.UTC().Format(time.RFC3339)
	}
	maps.DeleteFunc(wanted, func(key, value string) bool { return pod.Annotations[key] == value })
	return wanted
}

// SetOn marks a pod that is being admitted.
func (m Marks) SetOn(pod *corev1.Pod) {
	for key, value := range m.Changes(pod) {
		if delete(pod.Annotations, key); value != "" {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
		}
	}
}

// AnnounceTime is how long a job that GitHub has handed out may take to show in its pod's log.
const AnnounceTime = time.Second

// IsMuted reports whether the runner's custom labels may have been removed at GitHub.
func IsMuted(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationMuted] != "" }

// NoteMuted returns the write that must come before a runner's labels are removed. Whatever
// happens afterwards, its pool then replaces the pod, and no runner stays that no job can reach.
func NoteMuted(writer client.Writer, pod *corev1.Pod) func(context.Context) error {
	return func(ctx context.Context) error { return Annotate(ctx, writer, pod, v1alpha1.AnnotationMuted, "true") }
}

// WaitStart is the time from which the wait limit counts: the request for the removal, or a later job's start.
func WaitStart(pod *corev1.Pod, requested time.Time) time.Time {
	started, _ := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationJobStartedAt])
	if started.After(requested) {
		return started
	}
	return requested
}
