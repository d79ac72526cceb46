package pool

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// try creates a slot's pod as a dry run.
func (p *pass) try(ctx context.Context, slot *int) (answer decide.Trial) {
	if slot == nil {
		return decide.Trial{}
	}
	pod := p.spec.NewPod(*slot)
	switch verdict, err := trial.Create(ctx, p.engine.Client, pod); {
	case verdict == trial.Admitted:
		answer.WouldBeCreated = true
	case verdict == trial.QuotaFull:
		answer.Refusal = p.withHolders(ctx, Refusal(err))
	case verdict != trial.NameTaken:
		answer.Refusal = Refusal(err)
	case p.isOthers(ctx, pod.Name):
		answer.Refusal = condition.New(v1alpha1.ReasonNameConflict,
			"%v, and is not one of this pool's; it must go first", err)
	}
	return answer
}

// isOthers reports whether a pod of that name is there, and is not the pool's. The cache may be far behind.
func (p *pass) isOthers(ctx context.Context, name string) bool {
	key := client.ObjectKey{Namespace: p.spec.Group.Namespace, Name: name}
	pod, _ := controller.Get[corev1.Pod](ctx, p.engine.Live, key)
	return pod != nil && (!v1alpha1.AsksToBeRunner(pod.Labels) || poolkey.GroupOf(pod) != p.spec.Group)
}

// withHolders names another pool whose gated pods hold some of a full quota, since nobody would think of those.
func (p *pass) withHolders(ctx context.Context, refusal condition.State) condition.State {
	var holders []string
	pods, _ := p.namespacePods(ctx) // Without them the refusal only says less.
	for i := range pods {
		if pod := &pods[i]; runnerpod.IsGated(&pod.Spec) && poolkey.GroupOf(pod) != p.spec.Group {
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
	switch verdict := trial.VerdictOf(err); {
	case verdict == trial.QuotaFull:
		return condition.New(v1alpha1.ReasonQuotaExceeded, "%v; raise the quota, or make the pool smaller", err)
	case verdict == trial.QuotaUncounted || !trial.IsRefusal(err):
		return condition.New(v1alpha1.ReasonClusterUnavailable, "a pod cannot be created just now: %v", err)
	default:
		return condition.New(v1alpha1.ReasonPodRefused, "%v", err)
	}
}
