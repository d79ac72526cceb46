package podtemplate

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
)

// RunnerPod is the pod that a Runner creates.
func RunnerPod(runner *v1alpha1.Runner, defaults Defaults) *corev1.Pod {
	template := ForRunner(runner, defaults)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = runner.Namespace, runner.Name
	if runner.UID != "" {
		pod.OwnerReferences = controlledBy(runner, v1alpha1.GroupVersion, v1alpha1.KindRunner)
	}
	return pod
}

func controlledBy(owner metav1.Object, version schema.GroupVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, version.WithKind(kind))}
}

// FirstOrdinal is the ordinal of a StatefulSet's first pod.
func FirstOrdinal(spec *appsv1.StatefulSetSpec) int {
	if spec.Ordinals == nil {
		return 0
	}
	return int(spec.Ordinals.Start)
}

// StatefulSetPod is the pod that the StatefulSet controller would create, counting slots from the first ordinal.
func StatefulSetPod(set *appsv1.StatefulSet, slot int) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = set.Namespace, set.Name+"-"+strconv.Itoa(FirstOrdinal(&set.Spec)+slot)
	if set.UID != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: appsv1.SchemeGroupVersion.String(), Kind: v1alpha1.KindStatefulSet, Name: set.Name,
			UID: set.UID, Controller: new(true),
		}}
	}
	for _, claim := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == claim.Name
		}),
			corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
					ClaimName: claim.Name + "-" + pod.Name,
				},
			}})
	}
	return pod
}

// StatefulSet is what a RunnerSet yields, but for its size.
func StatefulSet(set *v1alpha1.RunnerSet, defaults Defaults) *appsv1.StatefulSet {
	spec, own := set.Spec.DeepCopy(), map[string]string{v1alpha1.LabelRunnerSet: set.Name}
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: set.Name, Labels: own,
			OwnerReferences: controlledBy(set, v1alpha1.GroupVersion, v1alpha1.KindRunnerSet),
		},
		Spec: appsv1.StatefulSetSpec{
			Selector:            &metav1.LabelSelector{MatchLabels: own},
			Template:            ForRunnerSet(set, defaults),
			PodManagementPolicy: appsv1.ParallelPodManagement,
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{
				Type: appsv1.OnDeleteStatefulSetStrategyType,
			},
			VolumeClaimTemplates:                 spec.VolumeClaimTemplates,
			PersistentVolumeClaimRetentionPolicy: spec.PersistentVolumeClaimRetentionPolicy,
			ServiceName:                          spec.ServiceName,
			Ordinals:                             spec.Ordinals,
			RevisionHistoryLimit:                 spec.RevisionHistoryLimit,
			MinReadySeconds:                      spec.MinReadySeconds,
		},
	}
}

// LayoutHash covers the fields that a StatefulSet cannot change. It is stored
// in clusters, and a set whose hash differs is drained and made again.
func LayoutHash(spec *appsv1.StatefulSetSpec) string {
	return hash.Value(appsv1.StatefulSetSpec{
		VolumeClaimTemplates: spec.VolumeClaimTemplates,
		ServiceName:          spec.ServiceName,
		Ordinals:             &appsv1.StatefulSetOrdinals{Start: int32(FirstOrdinal(spec))},
	})
}
