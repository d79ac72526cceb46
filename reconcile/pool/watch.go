package pool

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

const indexPool, indexNode = "pool", "node"

// Setup indexes pods by pool and by node.
func (e *Engine) Setup(ctx context.Context, manager ctrl.Manager) error {
	e.memories, e.wakers = map[runnerpod.Pool]*memory{}, map[string]*controller.Waker{}
	e.caps.Wake, e.pace.Wake, e.pace.PerMinute = e.Wake, e.Wake, e.JITPerMinute
	index := func(name string, key func(*corev1.Pod) string) error {
		return manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, name, func(object client.Object) []string {
			pod, _ := object.(*corev1.Pod)
			return []string{key(pod)}
		})
	}
	return errors.Join(
		index(indexPool, func(pod *corev1.Pod) string { return runnerpod.PoolOf(pod).String() }),
		index(indexNode, func(pod *corev1.Pod) string { return pod.Spec.NodeName }))
}

// Pods are a pool's pods. They belong to the cache and must not be changed.
func (e *Engine) Pods(ctx context.Context, pool runnerpod.Pool) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := e.Client.List(ctx, &list, client.InNamespace(pool.Namespace),
		client.MatchingFields{indexPool: pool.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Controller starts the definition of the one controller that syncs the pools of a kind.
func (e *Engine) Controller(manager ctrl.Manager, name, kind string) *builder.Builder {
	waker := &controller.Waker{}
	e.wakers[kind] = waker
	changed := func(queue controller.Queue, before, after client.Object) {
		old, _ := before.(*corev1.Pod)
		pod, _ := after.(*corev1.Pod)
		if old != nil && runnerpod.PoolOf(old) != runnerpod.PoolOf(pod) {
			e.Wake(runnerpod.PoolOf(old))
		}
		if pool := runnerpod.PoolOf(pod); pool.Kind == kind {
			memory := e.memory(pool)
			// The StatefulSet controller may delete an ended pod before a pass could see it.
			if e.Installation.Injected(pod) && runnerpod.HasEnded(pod) && (old == nil || !runnerpod.HasEnded(old)) {
				memory.inquest.Ended(pod)
				memory.addEnded(pod)
			}
			queue.AddAfter(controller.Request(pool.Namespace, pool.Name), memory.batchDelay())
		}
	}
	gone := func(object client.Object) {
		if pod, _ := object.(*corev1.Pod); runnerpod.PoolOf(pod).Kind == kind {
			e.noteGone(pod)
		}
	}
	return controller.New(manager, name).
		WatchesRawSource(waker).
		Watches(&corev1.Pod{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q controller.Queue) { changed(q, nil, e.Object) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q controller.Queue) {
				changed(q, e.ObjectOld, e.ObjectNew)
			},
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, q controller.Queue) {
				gone(e.Object)
				changed(q, e.Object, e.Object)
			},
		}).
		Watches(&corev1.Namespace{},
			handler.EnqueueRequestsFromMapFunc(func(_ context.Context, namespace client.Object) []reconcile.Request {
				return e.known(namespace.GetName(), kind)
			}))
}

// noteGone tells the history and the registry of a pod that may have gone before any pass saw it end.
func (e *Engine) noteGone(pod *corev1.Pod) {
	if !e.Installation.Injected(pod) {
		return
	}
	config := e.memory(runnerpod.PoolOf(pod)).parseConfig(pod.Annotations[v1alpha1.AnnotationConfig])
	if config == nil {
		return
	}
	hadNode := pod.Spec.NodeName != ""
	if hadNode && config.IsEphemeral() {
		e.Journal.NoteGone(pod)
	}
	// A pod that was removed by force may have left a working agent behind.
	if config.InScaleSet() && (!hadNode || runnerpod.HasEnded(pod)) {
		config = v1alpha1.Policy{Credential: pod.Annotations[v1alpha1.AnnotationCredential]}.Bind(config)
		e.Registry.Forsake(registry.KeyOf(pod.Namespace, config), e.Installation.RunnerName(pod))
	}
}

// known lists a namespace's pools of a kind, those whose owner is gone included.
func (e *Engine) known(namespace, kind string) (requests []reconcile.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for pool := range e.memories {
		if pool.Namespace == namespace && pool.Kind == kind {
			requests = append(requests, controller.Request(namespace, pool.Name))
		}
	}
	return requests
}

// Wake asks for a pass over a pool.
func (e *Engine) Wake(pool runnerpod.Pool) {
	if waker := e.wakers[pool.Kind]; waker != nil {
		waker.Wake(controller.Request(pool.Namespace, pool.Name), 0)
	}
}

// WakeOnNode asks for a pass over each pool that has a pod on the node.
func (e *Engine) WakeOnNode(ctx context.Context, node string) {
	var pods corev1.PodList
	// If this fails, the next list of runners brings the pass.
	_ = e.Client.List(ctx, &pods, client.MatchingFields{indexNode: node}, client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		e.Wake(runnerpod.PoolOf(&pods.Items[i]))
	}
}

func (e *Engine) waker(pool runnerpod.Pool) func() { return func() { e.Wake(pool) } }

// Result turns a pass into a reconcile's result.
func Result(report Report, err error) (reconcile.Result, error) {
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: report.RequeueAfter}, nil
}

// IsBeingOrphaned reports whether an owner was deleted with --cascade=orphan, so
// that its children must be left running.
func IsBeingOrphaned(owner client.Object) bool {
	return owner.GetDeletionTimestamp() != nil &&
		slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
