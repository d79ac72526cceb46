package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

// retire unregisters a runner, unless a disruption budget, its own log or GitHub objects.
func (p *pass) retire(ctx context.Context, pod *decide.Pod, deadline time.Time) (result decide.Result, _ error) {
	if p.isLimited.Load() { // The log would be read for nothing.
		return decide.Failed, nil
	}
	askCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if pod.IsDisruption {
		settle, refusal := p.engine.Budgets.Take(askCtx, pod.Object)
		if refusal != "" {
			pod.Refusal = condition.New(v1alpha1.ReasonDisruptionBudget,
				"idle runners stay on a node that is being drained, because %s", refusal)
			return decide.Unchanged, nil
		}
		defer func() { settle(result == decide.Retired) }()
	}
	if result = p.unregister(askCtx, pod); result != decide.Retired {
		return result, nil
	}
	if pod.MissedDeadline() {
		pod.Words = p.engine.Logs.Tail(ctx, pod.Object)
	}
	// The pod controller deletes a pod with this mark, and the busy guard lets it go.
	return decide.Retired, runnerpod.Annotate(ctx, p.engine.Client, pod.Object, v1alpha1.AnnotationUnregistered, "true")
}

func (p *pass) unregister(ctx context.Context, pod *decide.Pod) decide.Result {
	isDead := pod.State == plan.Dead
	hasStartedJob := pod.Sighting.Listed && p.engine.Jobs.NewsOf(ctx, pod.RunnerName) >= jobs.Started
	verdict, err := p.lists[pod.Config].Retire(ctx, registry.Retirement{
		Name: pod.RunnerName, Host: runnerpod.Host(pod.Object), IsOverdue: isDead, UnlessOnline: isDead,
		Veto: p.engine.Witness.Veto(pod.Object, hasStartedJob),
	})
	switch {
	case verdict == registry.Vetoed:
		pod.Refusal = condition.New(v1alpha1.ReasonLogUnreadable, "pod %s may have a job: %v", pod.Object.Name, err)
		return decide.Failed
	case err != nil:
		if pod.Refusal = condition.FromGitHub(pod.Config.Scope(),
			err); pod.Refusal.Reason == v1alpha1.ReasonRateLimited {
			p.isLimited.Store(true)
		}
		return decide.Failed
	case verdict == registry.Busy:
		return decide.TookJob
	case verdict.MayGo():
		return decide.Retired
	default:
		return decide.Unchanged
	}
}

// abandon ends a pod whose job has outlasted the wait limit, with its full grace period.
func (p *pass) abandon(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	if pod.Result == decide.Retired {
		return decide.Retired, nil
	}
	p.engine.Examiner.Examine(ctx, pod.Object, history.Failure{Cause: history.WaitLimit, Detail: fmt.Sprintf(
		"the pool waited %s to remove pod %s, which is the limit", p.engine.Settings.BusyWaitLimit, pod.Object.Name)})
	err := runnerpod.Annotate(ctx, p.engine.Client, pod.Object, v1alpha1.AnnotationAllowDisruption, "true")
	if err != nil {
		return decide.Failed, err
	}
	return decide.Abandoned, controller.Delete(ctx, p.engine.Client, pod.Object)
}
