package kinds

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Children are the objects that may hold the pool's pods for it. They share the cache's memory.
func (p *Pool) Children(ctx context.Context, cache client.Reader) ([]client.Object, error) {
	name := client.ObjectKeyFromObject(p.Object)
	switch p.Object.(type) {
	case *v1alpha1.RunnerSet:
		set := &appsv1.StatefulSet{}
		if err := cache.Get(ctx, name, set, client.UnsafeDisableDeepCopy); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []client.Object{set}, nil
	case *v1alpha1.RunnerDeployment:
		sets := &v1alpha1.RunnerReplicaSetList{}
		err := cache.List(ctx, sets, client.InNamespace(name.Namespace),
			client.MatchingLabels{v1alpha1.LabelDeployment: name.Name}, client.UnsafeDisableDeepCopy)
		return Items(sets), err
	default:
		return nil, nil
	}
}

// CompareStandIns orders a pool's replica sets by how fit they are to stand in for a refused template. One
// that is asked for no runner comes first, since it may be a rollout that has been undone. The newest comes last.
func CompareStandIns(a, b *Pool) int {
	return cmp.Or(cmp.Compare(min(a.Max, 1), min(b.Max, 1)),
		a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time))
}
