package runnerscaleset

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// keepMetadata holds the object for its release, ends a takeover, and records the set as ARC would.
// The release is held where the namespace has not opted in too, or removing it would leave its objects for good.
func (o *setOwner) keepMetadata(ctx context.Context) error {
	if o.set == nil || o.set.DeletionTimestamp != nil || o.namespace.Foreign {
		return nil
	}
	held, err := o.releaseDropped(ctx)
	if err != nil {
		return err
	}
	return controller.IgnoreStale(controller.PatchMetadata(ctx, o.Client, o.set, func() (changed bool) {
		if changed = recordHeld(o.set, held); len(held) > 0 {
			changed = controllerutil.AddFinalizer(o.set, v1alpha1.FinalizerChartObjects) || changed
		}
		if o.arc.isOver() && !o.set.IsARCs() {
			changed = controllerutil.RemoveFinalizer(o.set, githubv1alpha1.FinalizerARC) || changed
		}
		return o.recordSet() || changed
	}))
}

func (o *setOwner) recordSet() (changed bool) {
	set, config := o.Sets.Status(o.claimant()), o.set.Config()
	if !set.IsCounted || set.Address != scaleset.AddressOf(config) {
		return false
	}
	for key, value := range map[string]string{
		githubv1alpha1.AnnotationSetID:     strconv.FormatInt(set.ID, 10),
		githubv1alpha1.AnnotationSetName:   config.ScaleSetName,
		githubv1alpha1.AnnotationGroupName: cmp.Or(config.Group, "Default"),
	} {
		if !strings.EqualFold(o.set.Annotations[key], value) {
			metav1.SetMetaDataAnnotation(&o.set.ObjectMeta, key, value)
			changed = true
		}
	}
	return changed
}

// finish lets a deleted object's release go, and then the object, once its runners and its set have gone.
func (o *setOwner) finish(ctx context.Context) error {
	if o.set == nil || o.set.DeletionTimestamp == nil {
		return nil
	}
	has := func(finalizer string) bool { return controllerutil.ContainsFinalizer(o.set, finalizer) }
	switch isHeldByARC := has(githubv1alpha1.FinalizerARC); {
	case has(v1alpha1.FinalizerDrain), isHeldByARC && (!o.arc.isOver() || !o.isDrained && !pool.IsBeingOrphaned(o.set)):
		return nil
	case !isHeldByARC && !has(v1alpha1.FinalizerChartObjects):
		return nil
	}
	if err := o.release(ctx, heldObjects(o.set)); err != nil {
		return err
	}
	return controller.RemoveFinalizers(ctx, o.Client, o.set, v1alpha1.FinalizerChartObjects,
		githubv1alpha1.FinalizerARC)
}
