// Package controller holds the plumbing that all of Paddock's controllers share.
package controller

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/internal/pods/kinds"
)

// Worklist is a controller's worklist.
type Worklist = workqueue.TypedRateLimitingInterface[reconcile.Request]

// New starts a controller's definition. It has many workers, shared fairly between namespaces,
// so that one slow object or team delays no other, and a short cap on retries, so that recovery is prompt.
func New(manager ctrl.Manager, name string) *builder.Builder {
	return ctrl.NewControllerManagedBy(manager).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		NewQueue:                newFairWorklist,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](
			20*time.Millisecond, 30*time.Second),
	})
}

// Request names one object to reconcile.
func Request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}
}

// After is the result of a reconcile that is due again after a wait, unless it has failed. Zero means never.
func After(wait time.Duration, err error) (reconcile.Result, error) {
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// Waker is a source through which code outside a controller adds to its worklist.
// Before the controller runs it does nothing.
type Waker struct{ worklist atomic.Pointer[Worklist] }

// Start implements source.Source.
func (w *Waker) Start(_ context.Context, worklist Worklist) error {
	w.worklist.Store(&worklist)
	return nil
}

// Wake adds a request after a delay, within which further ones are merged with it.
func (w *Waker) Wake(request reconcile.Request, after time.Duration) {
	if worklist := w.worklist.Load(); worklist != nil {
		(*worklist).AddAfter(request, after)
	}
}

// AllInNamespace maps a Namespace to each object of the list's kind in it, so that
// a change of policy takes effect at once.
func AllInNamespace(reader client.Reader, empty client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context,
		namespace client.Object) (requests []reconcile.Request) {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		if err := reader.List(ctx, list, client.InNamespace(namespace.GetName()),
			client.UnsafeDisableDeepCopy); err != nil {
			// An installation limited to some namespaces sees the labels of the others too.
			ctrl.LoggerFrom(ctx).V(1).Info("Cannot list a namespace's objects", "namespace", namespace.GetName(),
				"error", err.Error())
		}
		for _, object := range kinds.Items(list) {
			requests = append(requests, Request(object.GetNamespace(), object.GetName()))
		}
		return requests
	})
}

const indexController, noController = "controller", "none"

// IndexByController prepares ListControlled and ListUncontrolled for a kind.
func IndexByController(ctx context.Context, manager ctrl.Manager, kind client.Object) error {
	return manager.GetFieldIndexer().IndexField(ctx, kind, indexController, func(object client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			return []string{string(owner.UID)}
		}
		return []string{noController}
	})
}

// ListControlled lists an owner's children. They belong to the cache and must not be changed.
func ListControlled(ctx context.Context, reader client.Reader, owner client.Object, list client.ObjectList) error {
	return reader.List(ctx, list, client.InNamespace(owner.GetNamespace()),
		client.MatchingFields{indexController: string(owner.GetUID())}, client.UnsafeDisableDeepCopy)
}

// ListUncontrolled lists a namespace's objects that have no controller, which must not be changed either.
func ListUncontrolled(ctx context.Context, reader client.Reader, namespace string, list client.ObjectList) error {
	return reader.List(ctx, list, client.InNamespace(namespace),
		client.MatchingFields{indexController: noController}, client.UnsafeDisableDeepCopy)
}

// Object is the pointer to a kind's struct.
type Object[T any] interface {
	*T
	client.Object
}

// Get reads an object, and returns nil if there is none.
func Get[T any, P Object[T]](ctx context.Context, reader client.Reader, key client.ObjectKey) (P, error) {
	object := P(new(T))
	if err := reader.Get(ctx, key, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Delete deletes exactly this object, since names come back. One that is gone or replaced is no error.
func Delete(ctx context.Context, writer client.Writer, object client.Object, options ...client.DeleteOption) error {
	return IgnoreStale(writer.Delete(ctx, object, append(options, client.Preconditions{UID: new(object.GetUID())})...))
}

// DeleteAsSeen deletes an object only if it has not changed, so that a gated pod cannot have started. It fails if not.
func DeleteAsSeen(ctx context.Context, to client.Writer, object client.Object, options ...client.DeleteOption) error {
	seen := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return to.Delete(ctx, object, append(options, seen)...)
}

// DeleteGated deletes as many of the pods as one pass may. It spares any that has changed, and so may have started.
func DeleteGated(ctx context.Context, to client.Writer, pods ...*corev1.Pod) error {
	return Each(pods[:min(len(pods), perPass)], func(pod *corev1.Pod) error {
		return IgnoreStale(DeleteAsSeen(ctx, to, pod))
	})
}

// IgnoreStale drops the errors that only say that the cache was behind. Its next event brings another pass.
func IgnoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// AddFinalizer adds a finalizer, unless the object is already being deleted.
func AddFinalizer(ctx context.Context, writer client.Writer, object client.Object, finalizer string) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return PatchMetadata(ctx, writer, object, func() bool { return controllerutil.AddFinalizer(object, finalizer) })
}

// RemoveFinalizers removes finalizers.
func RemoveFinalizers(ctx context.Context, writer client.Writer, object client.Object, finalizers ...string) error {
	return IgnoreStale(PatchMetadata(ctx, writer, object, func() (changed bool) {
		for _, finalizer := range finalizers {
			changed = controllerutil.RemoveFinalizer(object, finalizer) || changed
		}
		return changed
	}))
}

// PatchMetadata stores what change does to the object, if it reports a change. It fails if the object is stale.
func PatchMetadata(ctx context.Context, writer client.Writer, object client.Object, change func() bool) error {
	before, _ := object.DeepCopyObject().(client.Object)
	if !change() {
		return nil
	}
	return writer.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

const perPass = 100

// Some does as many of the writes as one pass may, and reports whether any are left for the next.
func Some(writes []func() error) (more bool, err error) {
	err = Each(writes[:min(len(writes), perPass)], func(write func() error) error { return write() })
	return len(writes) > perPass, err
}

// Each runs do for all items, several at a time, and returns the first error once all are done.
func Each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
