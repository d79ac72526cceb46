package nodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch,roleName=cluster

// Watch keeps every node's Departure, and nothing else. It is apart from the operator's cache, because
// nothing must wait for it: until it has read the nodes, or if it may not, no node is known to be leaving.
type Watch struct {
	store      cache.Store
	controller cache.Controller
}

// tainted is what is kept of a node.
type tainted struct {
	metav1.ObjectMeta
	taints Departure
}

// NewWatch returns a Watch that calls onLeaving with the name of each node that gets new taints.
func NewWatch(client corev1client.NodeInterface, interruptions Interruptions, onLeaving func(node string)) *Watch {
	changed := func(before, after any) {
		old, _ := before.(*tainted)
		if node, _ := after.(*tainted); len(node.taints) > 0 && (old == nil || !slices.Equal(old.taints, node.taints)) {
			onLeaving(node.Name)
		}
	}
	w := &Watch{}
	w.store, w.controller = cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.Node{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return client.Watch(ctx, options)
			},
		},
		Transform: func(object any) (any, error) {
			node, isWhole := object.(*corev1.Node)
			if !isWhole {
				return object, nil
			}
			meta := metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion}
			return &tainted{meta, DepartureOf(node, interruptions)}, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(node any) { changed(nil, node) }, UpdateFunc: changed},
	})
	return w
}

// Start watches until ctx ends.
func (w *Watch) Start(ctx context.Context) error {
	w.controller.RunWithContext(ctx)
	return nil
}

// NeedLeaderElection is false, since the busy guard reads the taints on every replica.
func (*Watch) NeedLeaderElection() bool { return false }

// Departure is that of the named node.
func (w *Watch) Departure(node string) Departure {
	object, _, _ := w.store.GetByKey(node)
	if known, ok := object.(*tainted); ok {
		return known.taints
	}
	return nil
}
