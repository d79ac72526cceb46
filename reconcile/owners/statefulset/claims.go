package statefulset

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// Paddock deletes no claim itself. Some clusters let only those who may delete an object change its owners.
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=list;patch;delete

// settleClaims gives the claims the owners that their custody calls for, and reports whether they have them.
// Nothing may delete the StatefulSet before then. Each step can be repeated, so a restart loses nothing.
func (o *runnerSetOwner) settleClaims(ctx context.Context, report *decide.Report) (isSettled bool, err error) {
	c := custodyOf(o.runnerSet, o.set, o.mustRecreate())
	isLive := o.set != nil && o.set.DeletionTimestamp == nil
	// Claims may have been made since the last look, and this is the last chance for them.
	isAboutToGo := report.Size == 0 && (o.isDeleted() || isLive && o.mustRecreate())
	switch {
	case o.Namespace.Terminating, o.memory.settled == c && !isAboutToGo:
		return true, nil
	case !isLive || c.heir != "" || len(o.set.Spec.VolumeClaimTemplates) == 0:
	case deletesWithOwner(o.set.Spec.PersistentVolumeClaimRetentionPolicy):
		return false, o.patch(ctx, controller.Field("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted",
			appsv1.RetainPersistentVolumeClaimRetentionPolicyType))
	case o.set.Status.ObservedGeneration < o.set.Generation:
		return false, nil // Until it has seen the policy, the StatefulSet controller would put its reference back.
	}
	o.memory.settled = custody{}
	changed, err := o.moveClaims(ctx, c)
	if err != nil || changed {
		report.WakeWithin(100 * time.Millisecond)
		return false, controller.IgnoreStale(err)
	}
	o.memory.settled = c
	return true, nil
}

// setMustGoFirst reports whether a deleted RunnerSet's claims go with it rather than with its StatefulSet.
// If that were still there when they went, its controller would make them again, with no owner.
func (o *runnerSetOwner) setMustGoFirst() bool {
	return o.isDeleted() && !o.Namespace.Foreign && !o.Namespace.Terminating &&
		o.set != nil && len(o.set.Spec.VolumeClaimTemplates) > 0 &&
		custodyOf(o.runnerSet, o.set, o.mustRecreate()).heir == o.runnerSet.UID
}

// moveClaims changes the owners of some of the claims that need it, and reports whether any did.
func (o *runnerSetOwner) moveClaims(ctx context.Context, c custody) (changed bool, err error) {
	claims := &metav1.PartialObjectMetadataList{}
	claims.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaimList"))
	if err := o.Live.List(ctx, claims, client.InNamespace(o.runnerSet.Namespace)); err != nil {
		return false, fmt.Errorf("list the claims: %w", err)
	}
	var work []func() error
	for i := range claims.Items {
		claim := &claims.Items[i]
		owners := c.owners(&claim.ObjectMeta, o.runnerSet.Spec.VolumeClaimTemplates)
		if !equality.Semantic.DeepEqual(owners, claim.OwnerReferences) {
			work = append(work, func() error { return o.setOwners(ctx, claim, owners) })
		}
	}
	if len(work) > 0 && c.heir != "" && c.heir == c.set {
		// After an edit that is taken back, the cache may still show a set that has been deleted.
		set, err := controller.Get[appsv1.StatefulSet](ctx, o.Live, client.ObjectKeyFromObject(o.set))
		if set == nil || set.UID != c.set || set.DeletionTimestamp != nil {
			return true, err
		}
	}
	_, err = controller.Some(work)
	return len(work) > 0, err
}

func (o *runnerSetOwner) setOwners(
	ctx context.Context, claim *metav1.PartialObjectMetadata, owners []metav1.OwnerReference,
) error {
	claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
	patch := client.MergeFromWithOptions(claim.DeepCopy(), client.MergeFromWithOptimisticLock{})
	claim.OwnerReferences = owners
	if err := o.Client.Patch(ctx, claim, patch); err != nil {
		return fmt.Errorf("change the owners of claim %s: %w", claim.Name, err)
	}
	return nil
}
