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

// Watch keeps every node's marks, and nothing else of it. It is apart from the operator's cache, because
// nothing must wait for it: until it has read the nodes, or if it may not, no node is known to be leaving.
type Watch struct {
	store      cache.Store
	controller cache.Controller
}

// marked is what is kept of a node.
type marked struct {
	metav1.ObjectMeta
	marks Marks
}

// NewWatch returns a Watch that calls onLeaving with the name of each node that gets new marks.
func NewWatch(client corev1client.NodeInterface, interruptions Interruptions, onLeaving func(node string)) *Watch {
	changed := func(before, after any) {
		old, _ := before.(*marked)
		if node, _ := after.(*marked); len(node.marks) > 0 && (old == nil || !slices.Equal(old.marks, node.marks)) {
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
			return &marked{
				metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion}, MarksOf(node, interruptions),
			}, nil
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

// NeedLeaderElection is false, since the busy guard reads the marks on every replica.
func (*Watch) NeedLeaderElection() bool { return false }

// Marks are those of the named node. A nil Watch knows of none.
func (w *Watch) Marks(node string) Marks {
	if w == nil {
		return nil
	}
	object, _, _ := w.store.GetByKey(node)
	if known, ok := object.(*marked); ok {
		return known.marks
	}
	return nil
}
