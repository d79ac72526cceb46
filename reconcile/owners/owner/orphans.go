package owner

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// IsOrphan reports whether an object has no controller, and is not going either.
func IsOrphan(object metav1.Object) bool {
	return metav1.GetControllerOfNoCopy(object) == nil && object.GetDeletionTimestamp() == nil
}

// IsJustOrphaned reports whether a child whose controller has gone has been orphaned, which the cache does not show
// yet. Its runners must then not drain, and its own event brings the next pass.
func IsJustOrphaned(ctx context.Context, engine *pool.Engine, child client.Object) bool {
	if child.GetDeletionTimestamp() != nil {
		return false
	}
	current, err := readLive(ctx, engine, child)
	return err == nil && current.UID == child.GetUID() && IsOrphan(current)
}

func readLive(ctx context.Context, engine *pool.Engine, object client.Object) (*metav1.PartialObjectMetadata, error) {
	kind, err := engine.Client.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(kind)
	err = engine.Live.Get(ctx, client.ObjectKeyFromObject(object), current)
	current.SetGroupVersionKind(kind)
	return current, err
}

// AsHeir has an object deal with what --cascade=orphan has left of an earlier one of its name. It first reads the
// object live: the cache may still show that earlier one, and the garbage collector would delete what it adopted.
func AsHeir(ctx context.Context, engine *pool.Engine, heir client.Object, do func(metav1.OwnerReference) error) error {
	current, err := readLive(ctx, engine, heir)
	if err != nil || current.UID != heir.GetUID() || current.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	return do(*metav1.NewControllerRef(heir, current.GroupVersionKind()))
}

// Adopt makes an object the controller of such orphans, and changes those in hand. It fails for one that is stale.
func Adopt(ctx context.Context, engine *pool.Engine, heir client.Object, orphans ...client.Object) error {
	if len(orphans) == 0 {
		return nil
	}
	return AsHeir(ctx, engine, heir, func(reference metav1.OwnerReference) error {
		return controller.Each(orphans, func(orphan client.Object) error {
			return controller.PatchMetadata(ctx, engine.Client, orphan, func() bool {
				orphan.SetOwnerReferences(append(orphan.GetOwnerReferences(), reference))
				return true
			})
		})
	})
}
