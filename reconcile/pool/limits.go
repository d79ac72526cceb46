package pool

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/limits"
)

// allowance answers a step's bid from memory and the cache. Only the runners that the cap allows ask for turns.
func (p *pass) allowance(ctx context.Context, bid decide.Bid) decide.Allowance {
	allowance := decide.Allowance{Start: len(bid.Ready)}
	if limit := p.namespace.MaxRunners; limit != nil {
		portion, err := p.engine.caps.Take(p.bidder(), bid, *limit, time.Now(), func() ([]corev1.Pod, error) {
			return p.namespacePods(ctx)
		})
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "The namespace's runners could not be counted, so none starts")
		}
		allowance.Start, allowance.Yield = portion.Start, portion.Yield
	}
	allowance.Turns = bid.Turns(allowance.Start)
	for account, want := range allowance.Turns {
		allowance.Turns[account] = p.engine.pace.Take(account, p.spec.Group, want)
	}
	return allowance
}

func (p *pass) bidder() limits.Bidder {
	demand, pool := p.engine.Demand, p.pool()
	return limits.Bidder{Group: p.spec.Group, Pool: pool, Demand: func() (int, int32) {
		return demand.Demand(pool)
	}}
}

// namespacePods belong to the cache, and must not be changed.
func (p *pass) namespacePods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := p.engine.Client.List(ctx, &pods, client.InNamespace(p.spec.Group.Namespace), client.UnsafeDisableDeepCopy)
	return pods.Items, err
}
