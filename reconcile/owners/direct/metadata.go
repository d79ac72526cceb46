package direct

import (
	"context"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/reconcile/arc/takeover"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// keepMetadata holds the object for its Helm release, ends a takeover, and records the set as ARC would.
// The Helm release is held where the namespace has not opted in too, or removing it would leave its objects for good.
func (o *setOwner) keepMetadata(ctx context.Context) error {
	switch {
	case o.set == nil || o.set.DeletionTimestamp != nil:
		return nil
	case o.subject.Namespace.Uninstalling:
		return o.abandonHelmRelease(ctx)
	case o.subject.Namespace.Foreign:
		return nil
	}
	o.abandoned.Delete(o.set.UID)
	held, err := o.freeDropped(ctx)
	if err == nil && o.set.Annotations[v1alpha1.AnnotationChartObjects] != "" &&
		!controllerutil.ContainsFinalizer(o.set, v1alpha1.FinalizerChartObjects) { // An uninstall has set them free.
		err = o.protect(ctx, held)
	}
	if err != nil {
		return err
	}
	return controller.IgnoreStale(controller.PatchMetadata(ctx, o.Client, o.set, func() (changed bool) {
		if changed = recordHeld(o.set, held); len(held) > 0 {
			changed = controllerutil.AddFinalizer(o.set, v1alpha1.FinalizerChartObjects) || changed
		}
		if o.arc.IsOver() && !o.set.IsARCs() {
			changed = controllerutil.RemoveFinalizer(o.set, githubv1alpha1.FinalizerARC) || changed
		}
		return o.recordSet() || changed
	}))
}

// HoldsHelmRelease reports whether an uninstall has yet to take the finalizers off the object's Helm release.
// It does so once, since another installation may put them back where none serves. It leaves those that ARC holds.
func (r *Reconciler) HoldsHelmRelease(set client.Object) bool {
	_, isAbandoned := r.abandoned.Load(set.GetUID())
	return !isAbandoned && !takeover.IsNeeded(set) &&
		controllerutil.ContainsFinalizer(set, v1alpha1.FinalizerChartObjects)
}

// abandonHelmRelease does that when the jobs have ended. Nobody could remove the Helm release otherwise.
func (o *setOwner) abandonHelmRelease(ctx context.Context) error {
	if !o.HoldsHelmRelease(o.set) || controllerutil.ContainsFinalizer(o.set, v1alpha1.FinalizerDrain) {
		return nil
	}
	err := o.free(ctx, heldObjects(o.set))
	if err == nil {
		err = controller.PatchMetadata(ctx, o.Client, o.set, func() bool {
			return controllerutil.RemoveFinalizer(o.set, v1alpha1.FinalizerChartObjects)
		})
	}
	if err == nil {
		o.abandoned.Store(o.set.UID, true)
	}
	return controller.IgnoreStale(err)
}

func (o *setOwner) recordSet() (changed bool) {
	set, config := o.Sets.Status(o.holder()), o.set.Config()
	if !set.IsCounted || set.Address != scaleset.AddressOf(config) {
		return false
	}
	annotations := githubv1alpha1.Annotations(config)
	annotations[githubv1alpha1.AnnotationSetID] = strconv.FormatInt(set.ID, 10)
	for key, value := range annotations {
		if !strings.EqualFold(o.set.Annotations[key], value) {
			metav1.SetMetaDataAnnotation(&o.set.ObjectMeta, key, value)
			changed = true
		}
	}
	return changed
}

// finish lets a deleted object's Helm release go, and then the object, once its runners and its set have gone.
func (o *setOwner) finish(ctx context.Context) error {
	if o.set == nil || o.set.DeletionTimestamp == nil {
		return nil
	}
	has := func(finalizer string) bool { return controllerutil.ContainsFinalizer(o.set, finalizer) }
	switch isHeldByARC := has(githubv1alpha1.FinalizerARC); {
	case has(v1alpha1.FinalizerDrain), isHeldByARC && (!o.arc.IsOver() || !o.isDrained && !pool.IsBeingOrphaned(o.set)):
		return nil
	case !isHeldByARC && !has(v1alpha1.FinalizerChartObjects):
		return nil
	}
	if err := o.free(ctx, heldObjects(o.set)); err != nil {
		return err
	}
	return controller.RemoveFinalizers(ctx, o.Client, o.set, v1alpha1.FinalizerChartObjects,
		githubv1alpha1.FinalizerARC)
}
