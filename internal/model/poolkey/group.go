package poolkey

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
)

// Group is the pods that share a template, a count and a back-off. It is named after the object that holds them.
type Group struct {
	Namespace, Kind, Name string
}

// GroupOf is the group that a pod belongs to. A pod without a controller is its own.
func GroupOf(pod *corev1.Pod) Group {
	group := groupAsWritten(pod)
	// An owner reference can hold any text, and the name goes into metrics and logs.
	group.Name = redact.Name(group.Name, len(group.Name))
	return group
}

func groupAsWritten(pod *corev1.Pod) Group {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil:
		return Group{pod.Namespace, v1alpha1.KindPod, pod.Name}
	case owner.APIVersion == "apps/v1" && owner.Kind == v1alpha1.KindStatefulSet:
		return Group{pod.Namespace, v1alpha1.KindStatefulSet, owner.Name}
	case owner.APIVersion == v1alpha1.ScaleSetGroup+"/v1alpha1" && owner.Kind == v1alpha1.KindAutoscalingRunnerSet:
		return Group{pod.Namespace, owner.Kind, owner.Name}
	case owner.APIVersion != v1alpha1.GroupVersion.String() || owner.Kind != v1alpha1.KindRunner:
		// The prefix keeps another API's kind of the same name apart from those above and below.
		return Group{pod.Namespace, v1alpha1.KindPod, strings.ToLower(owner.Kind) + ":" + owner.Name}
	case pod.Labels[v1alpha1.LabelReplicaSet] != "":
		return Group{pod.Namespace, v1alpha1.KindRunnerReplicaSet, pod.Labels[v1alpha1.LabelReplicaSet]}
	default:
		return Group{pod.Namespace, v1alpha1.KindRunner, owner.Name}
	}
}

// IsLoose is true of a bare pod, and of the pods of a controller that Paddock cannot resize, such as a Job.
func (g Group) IsLoose() bool { return g.Kind == v1alpha1.KindPod }

// ReusesNames is true if a pod's successor may need its name.
func (g Group) ReusesNames() bool { return g.Kind != v1alpha1.KindAutoscalingRunnerSet }

// KeepsDefaultGrace reports whether Kubernetes' default grace period counts as one that the team wrote, as under ARC.
func (g Group) KeepsDefaultGrace() bool { return g.Kind == v1alpha1.KindAutoscalingRunnerSet }

// String is namespace/kind/name.
func (g Group) String() string { return g.Namespace + "/" + g.Kind + "/" + g.Name }
