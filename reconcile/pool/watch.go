package pool

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/limits"
)

const indexPool, indexNode = "pool", "node"

// Setup indexes pods by group and by node.
func (e *Engine) Setup(ctx context.Context, manager ctrl.Manager) error {
	e.memories, e.wakers = map[poolkey.Group]*memory{}, map[string]*controller.Waker{}
	e.caps.Wake, e.pace.Wake, e.pace.PerMinute = e.Wake, e.Wake, e.JITPerMinute
	e.Refusals, e.recentStatus = limits.NewRefusals(e.Settings.RefusedPod(), e.Wake), cache.NewExpiring()
	index := func(name string, key func(*corev1.Pod) string) error {
		return manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, name, func(object client.Object) []string {
			pod, _ := object.(*corev1.Pod)
			return []string{key(pod)}
		})
	}
	return errors.Join(
		index(indexPool, func(pod *corev1.Pod) string { return poolkey.GroupOf(pod).String() }),
		index(indexNode, func(pod *corev1.Pod) string { return pod.Spec.NodeName }))
}

// Pods are a group's pods. They belong to the cache and must not be changed.
func (e *Engine) Pods(ctx context.Context, group poolkey.Group) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := e.Client.List(ctx, &list, client.InNamespace(group.Namespace),
		client.MatchingFields{indexPool: group.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// Controller starts the definition of the one controller that syncs the groups of a kind.
func (e *Engine) Controller(manager ctrl.Manager, name, kind string) *builder.Builder {
	waker := &controller.Waker{}
	e.wakers[kind] = waker
	changed := func(worklist controller.Worklist, before, after client.Object) {
		old, _ := before.(*corev1.Pod)
		pod, _ := after.(*corev1.Pod)
		if old != nil && poolkey.GroupOf(old) != poolkey.GroupOf(pod) {
			e.Wake(poolkey.GroupOf(old))
		}
		if group := poolkey.GroupOf(pod); group.Kind == kind {
			memory := e.memory(group)
			// The StatefulSet controller may delete an ended pod before a pass could see it.
			if e.Installation.Injected(pod) && runnerpod.HasEnded(pod) && (old == nil || !runnerpod.HasEnded(old)) {
				memory.inquest.Ended(pod)
				memory.addEnded(pod)
				e.meterEnd(memory, pod, false)
			}
			worklist.AddAfter(controller.Request(group.Namespace, group.Name), e.Last(group).batchDelay())
		}
	}
	return controller.New(manager, name).
		WatchesRawSource(waker).
		Watches(&corev1.Pod{}, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, q controller.Worklist) {
				changed(q, nil, e.Object)
			},
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, q controller.Worklist) {
				changed(q, e.ObjectOld, e.ObjectNew)
			},
			DeleteFunc: func(_ context.Context, gone event.DeleteEvent, q controller.Worklist) {
				if pod, _ := gone.Object.(*corev1.Pod); poolkey.GroupOf(pod).Kind == kind {
					e.noteGone(pod)
				}
				changed(q, gone.Object, gone.Object)
			},
		}).
		Watches(&corev1.Namespace{},
			handler.EnqueueRequestsFromMapFunc(func(_ context.Context, namespace client.Object) []reconcile.Request {
				return e.known(namespace.GetName(), kind)
			}))
}

// noteGone tells of a pod that has made room, and that may have gone before any pass saw it end.
func (e *Engine) noteGone(pod *corev1.Pod) {
	e.Refusals.Freed(poolkey.GroupOf(pod))
	if !e.Installation.Injected(pod) {
		return
	}
	config := e.memory(poolkey.GroupOf(pod)).parseConfig(pod.Annotations[v1alpha1.AnnotationConfig])
	if config == nil {
		return
	}
	hadNode := pod.Spec.NodeName != ""
	if hadNode {
		e.Journal.NoteGone(pod, !config.IsEphemeral())
		e.meterEnd(e.memory(poolkey.GroupOf(pod)), pod, true)
	}
	// A pod that was removed by force may have left a working agent behind.
	if config.InScaleSet() && (!hadNode || runnerpod.HasEnded(pod)) {
		config = v1alpha1.AdmittedUnder(pod.Annotations).Bind(config)
		e.Registry.Forsake(registry.KeyOf(pod.Namespace, config), e.Installation.RunnerName(pod))
	}
}

// known lists a namespace's groups of a kind, those whose owner is gone included.
func (e *Engine) known(namespace, kind string) (requests []reconcile.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for group := range e.memories {
		if group.Namespace == namespace && group.Kind == kind {
			requests = append(requests, controller.Request(namespace, group.Name))
		}
	}
	return requests
}

// Wake asks for a pass over a group.
func (e *Engine) Wake(group poolkey.Group) {
	if waker := e.wakers[group.Kind]; waker != nil {
		waker.Wake(controller.Request(group.Namespace, group.Name), 0)
	}
}

// WakeOnNode asks for a pass over each group that has a pod on the node.
func (e *Engine) WakeOnNode(ctx context.Context, node string) {
	var pods corev1.PodList
	// If this fails, the next list of runners brings the pass.
	_ = e.Client.List(ctx, &pods, client.MatchingFields{indexNode: node}, client.UnsafeDisableDeepCopy)
	for i := range pods.Items {
		e.Wake(poolkey.GroupOf(&pods.Items[i]))
	}
}

func (e *Engine) waker(group poolkey.Group) func() { return func() { e.Wake(group) } }

// Result turns a pass into a reconcile's result.
func Result(report decide.Report, err error) (reconcile.Result, error) {
	return controller.After(report.RequeueAfter, err)
}

// IsBeingOrphaned reports whether an owner was deleted with --cascade=orphan, so
// that its children must be left running.
func IsBeingOrphaned(owner client.Object) bool {
	return owner.GetDeletionTimestamp() != nil &&
		slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
