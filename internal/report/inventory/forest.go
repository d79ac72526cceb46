package inventory

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// forest leads from each object to the pool from which it comes. It holds only the latter.
type forest struct {
	trees []*tree
	byUID map[types.UID]*tree
	byKey map[poolkey.Pool]*tree
}

type tree struct {
	*kinds.Pool
	runners []Runner
}

func (f *forest) above(object client.Object) *tree {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return f.byUID[owner.UID]
	}
	return nil
}

func (f *forest) plant(object client.Object) *tree {
	own, _ := object.DeepCopyObject().(client.Object)
	f.trees = append(f.trees, &tree{Pool: kinds.Of(own)})
	return f.trees[len(f.trees)-1]
}

func (f *forest) addOwner(object client.Object) {
	top := f.above(object)
	if top == nil || kinds.SizeOf(object) != "" { // Each size is a pool.
		if owner := kinds.Of(object); owner == nil || owner.IsARCs {
			return
		}
		top = f.plant(object)
		f.byKey[top.Key()] = top
	}
	f.byUID[object.GetUID()] = top
}

// treeOf goes by a pod's labels if its owner is newer than the list of those. Any other pod is a pool by itself.
func (f *forest) treeOf(pod *corev1.Pod) *tree {
	if top := f.above(pod); top != nil {
		return top
	}
	if top := f.byKey[poolkey.PoolOf(pod)]; top != nil {
		return top
	}
	return f.plant(pod)
}
