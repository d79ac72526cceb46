package statefulset

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// custody says who must own a RunnerSet's claims. Kubernetes carries out whenDeleted by making the StatefulSet
// their owner, and only for ordinals that have a pod. So while that set is replaced, the RunnerSet owns them too.
// It must not do so for longer, since a second owner would keep whenScaled from working.
type custody struct {
	name string
	// set is empty while there is no StatefulSet.
	runnerSet, set types.UID
	// heir is the one of those two with which the claims go. It is empty if they are to be kept.
	heir types.UID
}

func custodyOf(runnerSet *v1alpha1.RunnerSet, set *appsv1.StatefulSet, isReplaced bool) custody {
	c := custody{name: runnerSet.Name, runnerSet: runnerSet.UID}
	if set != nil {
		c.set = set.UID
	}
	switch {
	case !deletesWithOwner(runnerSet.Spec.PersistentVolumeClaimRetentionPolicy):
	case set == nil || isReplaced || !deletesWithOwner(set.Spec.PersistentVolumeClaimRetentionPolicy):
		c.heir = c.runnerSet
	default:
		c.heir = c.set
	}
	return c
}

// owners are the references that a claim should have. Those of a claim that is not the RunnerSet's stay as they are.
func (c custody) owners(claim *metav1.ObjectMeta, templates []corev1.PersistentVolumeClaim) []metav1.OwnerReference {
	owners := slices.Clone(claim.OwnerReferences)
	if !c.covers(claim, templates) {
		return owners
	}
	if c.heir != c.runnerSet {
		// That includes a former StatefulSet, which the garbage collector may not have struck off yet.
		owners = slices.DeleteFunc(owners, func(o metav1.OwnerReference) bool {
			isOurs := o.UID == c.runnerSet || o.Kind == v1alpha1.KindStatefulSet && o.Name == c.name
			return isOurs && o.UID != c.heir
		})
	}
	// A pod owns the claims that whenScaled is about to delete.
	isSettled := slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool {
		return o.UID == c.heir || o.Kind == v1alpha1.KindPod
	})
	if c.heir == "" || isSettled {
		return owners
	}
	heir := metav1.OwnerReference{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: c.name, UID: c.heir}
	if c.heir == c.runnerSet {
		heir.APIVersion, heir.Kind = v1alpha1.GroupVersion.String(), v1alpha1.KindRunnerSet
	}
	return append(owners, heir)
}

// covers is true for the claims that either object owns, and for the declared ones that nothing owns.
func (c custody) covers(claim *metav1.ObjectMeta, templates []corev1.PersistentVolumeClaim) bool {
	ordinal, _ := runnerpod.Ordinal(claim.Name)
	template, isNamedSo := strings.CutSuffix(claim.Name, "-"+c.name+"-"+strconv.Itoa(ordinal))
	switch {
	case !isNamedSo || claim.DeletionTimestamp != nil:
		return false
	case len(claim.OwnerReferences) > 0:
		return slices.ContainsFunc(claim.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.UID == c.runnerSet || o.UID == c.set
		})
	default:
		return claim.Labels[v1alpha1.LabelRunnerSet] == c.name &&
			slices.ContainsFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == template })
	}
}

func deletesWithOwner(policy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy) bool {
	return policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

func deletesWhenScaled(policy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy) bool {
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}
