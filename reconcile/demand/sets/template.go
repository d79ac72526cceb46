package sets

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/controller"
)

// templateOf is the object from which a pool's new pods are really made, or the pool itself if it has none yet.
// An edit that is refused never reaches that object, and so must not reach the scale set either.
func templateOf(ctx context.Context, from client.Reader, pool *kinds.Pool) (*kinds.Pool, error) {
	children, err := pool.Children(ctx, from)
	found := pool
	for _, object := range children {
		child := kinds.Of(object)
		if child == nil || child.Config == nil || !metav1.IsControlledBy(object, pool.Object) ||
			v1alpha1.UnreadableOf(object) != nil {
			continue
		}
		if len(children) == 1 || object.GetName() == pool.Group().Name {
			return child, nil
		}
		if found == pool || kinds.CompareStandIns(child, found) > 0 {
			found = child
		}
	}
	return found, err
}

// toController maps an object to its controller, if that is of the kind.
func toController(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil && owner.Kind == kind {
			return []reconcile.Request{controller.Request(object.GetNamespace(), owner.Name)}
		}
		return nil
	})
}
