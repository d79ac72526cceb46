package runnerpod

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
}

// Changes are values for annotations. An empty one removes its key.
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
	for key, value := range wanted {
		if pod.Annotations[key] == value {
			delete(wanted, key)
		}
	}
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
