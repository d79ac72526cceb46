package pool

import (
	"cmp"
	"context"
	"fmt"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// mute has GitHub stop giving a runner jobs, unless a disruption budget objects.
func (p *pass) mute(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	return p.disrupt(ctx, pod, func(ctx context.Context, pod *decide.Pod) decide.Result {
		err := p.lists[pod.Config].Mute(ctx, pod.RunnerName, runnerpod.NoteMuted(p.engine.Client, pod.Object))
		if err != nil {
			return p.fail(pod, err)
		}
		return decide.Muted
	}), nil
}

// retire unregisters a runner, unless a disruption budget, its own log or GitHub objects.
func (p *pass) retire(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	result := p.disrupt(ctx, pod, p.unregister)
	if result != decide.Retired {
		return result, nil
	}
	if pod.MissedDeadline() {
		pod.Words = p.engine.Logs.Tail(ctx, pod.Object)
	}
	// The pod controller deletes a pod with this mark, and the busy guard lets it go.
	return decide.Retired, runnerpod.Annotate(ctx, p.engine.Client, pod.Object, v1alpha1.AnnotationUnregistered, "true")
}

// disrupt takes a runner out of service with do, if GitHub's budget and the pod's own have room.
func (p *pass) disrupt(
	ctx context.Context, pod *decide.Pod, do func(context.Context, *decide.Pod) decide.Result,
) (result decide.Result) {
	if p.isLimited.Load() { // The log would be read for nothing.
		return decide.Failed
	}
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	if pod.IsDisruption {
		settle, refusal := p.engine.Budgets.Take(ctx, pod.Object)
		if refusal != "" {
			pod.Refusal = condition.New(v1alpha1.ReasonDisruptionBudget,
				"idle runners stay on a node that is being drained, because %s", refusal)
			return decide.Unchanged
		}
		defer func() { settle(result == decide.Muted || result == decide.Retired) }()
	}
	return do(ctx, pod)
}

func (p *pass) unregister(ctx context.Context, pod *decide.Pod) decide.Result {
	isDead := pod.State == plan.Dead
	hasStartedJob := pod.Sighting.Listed && p.engine.Jobs.NewsOf(ctx, pod.RunnerName) >= store.Started
	verdict, err := p.engine.Examiner.Retire(ctx, p.lists[pod.Config], pod.Object, registry.Retirement{
		Name: pod.RunnerName, Host: runnerpod.Host(pod.Object), IsOverdue: isDead, UnlessOnline: isDead,
		Veto: p.engine.Witness.Veto(pod.Object, hasStartedJob || pod.PresumesJob),
	})
	switch {
	case verdict == registry.Vetoed:
		pod.Refusal = condition.New(v1alpha1.ReasonLogUnreadable, "pod %s may have a job: %v", pod.Object.Name, err)
		return decide.Failed
	case err != nil:
		return p.fail(pod, err)
	case verdict == registry.Busy:
		return decide.TookJob
	case verdict.MayGo():
		return decide.Retired
	default:
		return decide.Unchanged
	}
}

func (p *pass) fail(pod *decide.Pod, err error) decide.Result {
	if pod.Refusal = github.StateOf(pod.Config.Scope(), err); pod.Refusal.Reason == v1alpha1.ReasonRateLimited {
		p.isLimited.Store(true)
	}
	return decide.Failed
}

// timeJob finds the start of a runner's job in its log, or else in GitHub's events.
func (p *pass) timeJob(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	testimony, _ := p.engine.Witness.Ask(ctx, pod.Object) // A log that cannot be read says nothing.
	pod.JobStartedAt = cmp.Or(testimony.StartedAt, p.engine.Jobs.EventOn(ctx, pod.RunnerName).StartedAt)
	return pod.Result, nil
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
