package pool

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/reconcile/internal/allowance"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// limits answers one step's claims, from memory and the cache.
type limits struct {
	*pass
	ctx context.Context //nolint:containedctx // It is that of the pass.
}

func (l limits) Cap(claim decide.Claim) (start, yield int) {
	demand, family := func() (d allowance.Demand) { return d }, l.spec.Pool
	if ask := l.engine.Demand; ask != nil && l.spec.Owner != nil {
		kind, name := l.scaleTarget()
		family.Kind, family.Name = kind, name.Name
		demand = func() (d allowance.Demand) {
			d.Jobs, d.Priority = ask(kind, name)
			return d
		}
	}
	portion, err := l.engine.caps.Take(l.spec.Pool, *l.namespace.MaxRunners, allowance.Claim{
		Claim: claim, Family: family, Demand: demand,
	}, func() ([]corev1.Pod, error) {
		var pods corev1.PodList
		err := l.engine.Client.List(l.ctx, &pods, client.InNamespace(l.spec.Pool.Namespace),
			client.UnsafeDisableDeepCopy)
		return pods.Items, err
	})
	if err != nil {
		ctrl.LoggerFrom(l.ctx).Error(err, "The namespace's runners could not be counted, so none starts")
	}
	return portion.Start, portion.Yield
}

func (l limits) Pace(account string, want int) int {
	return l.engine.pace.Take(account, l.spec.Pool, want)
}
