package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// try creates a slot's pod as a dry run.
func (p *pass) try(ctx context.Context, slot *int) decide.Trial {
	if slot == nil {
		return decide.Trial{}
	}
	pod := p.spec.NewPod(*slot)
	switch err := p.engine.Client.Create(ctx, pod, client.DryRunAll); {
	case err == nil:
		return decide.Trial{WouldBeCreated: true}
	case !apierrors.IsAlreadyExists(err):
		return decide.Trial{Refusal: p.withHolders(ctx, Refusal(err))}
	case !p.isOthers(ctx, pod.Name):
		return decide.Trial{}
	default:
		return decide.Trial{
			Refusal: condition.New(v1alpha1.ReasonNameConflict,
				"%v, and is not one of this pool's; it must go first", err),
		}
	}
}

// isOthers reports whether a pod of that name is there, and is not the pool's. The cache may be far behind.
func (p *pass) isOthers(ctx context.Context, name string) bool {
	key := client.ObjectKey{Namespace: p.spec.Pool.Namespace, Name: name}
	pod, _ := controller.Get[corev1.Pod](ctx, p.engine.Live, key)
	return pod != nil && (!v1alpha1.AsksToBeRunner(pod.Labels) || runnerpod.PoolOf(pod) != p.spec.Pool)
}

// withHolders names another pool whose gated pods hold some of a full quota, since nobody would think of those.
func (p *pass) withHolders(ctx context.Context, refusal condition.State) condition.State {
	var pods corev1.PodList
	if refusal.Reason != v1alpha1.ReasonQuotaExceeded ||
		p.engine.Client.List(ctx, &pods, client.InNamespace(p.spec.Pool.Namespace),
			client.UnsafeDisableDeepCopy) != nil {
		return refusal
	}
	var holders []string
	for i := range pods.Items {
		if pod := &pods.Items[i]; runnerpod.IsGated(&pod.Spec) && runnerpod.PoolOf(pod) != p.spec.Pool {
			holders = append(holders, pod.Name)
		}
	}
	if len(holders) > 0 {
		refusal.Message += fmt.Sprintf("; gated pods of other pools, such as %s, also count against it, "+
			"and one that is parked below a busy runner goes only when that job ends", slices.Min(holders))
	}
	return refusal
}

// Refusal is the State for a pod that could not be created.
func Refusal(err error) condition.State {
	// The API server gives a quota's refusal no code of its own.
	if strings.Contains(err.Error(), "exceeded quota") {
		return condition.New(v1alpha1.ReasonQuotaExceeded, "%v; raise the quota or lower replicas", err)
	}
	return condition.New(v1alpha1.ReasonPodRefused, "%v", err)
}
