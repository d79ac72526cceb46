package pool

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// admit works out which pods may start, and how many.
func (p *pass) admit(ctx context.Context) plan.Input {
	blockers := p.blockers(ctx)
	input := plan.Input{
		Desired: p.Desired, Pods: make([]plan.Pod, len(p.pods)),
		Releases:       p.releases(),
		HoldRollout:    p.Problem.IsSet() || blockers[p.config].IsSet() || p.memory.backoff.Active(p.Settings.Backoff),
		NewRunnerWorks: p.memory.newRunnerWorks,
	}
	for i, m := range p.pods {
		m.Blocked = m.config == nil || blockers[m.config].IsSet()
		input.Pods[i] = m.Pod
	}
	return input
}

// blockers checks each config in the pool, and asks for the tokens of those that are allowed.
func (p *pass) blockers(ctx context.Context) map[*v1alpha1.RunnerConfig]condition.State {
	examples, waiting := map[*v1alpha1.RunnerConfig]*corev1.Pod{}, map[*v1alpha1.RunnerConfig]bool{}
	if p.config != nil && p.Desired > 0 {
		examples[p.config] = p.template
		// A pod that names a missing account is never created, so its absence counts as waiting.
		waiting[p.config] = len(p.pods) < p.Desired
	}
	for _, m := range p.pods {
		mayStart := m.State == plan.Gated && p.Desired > 0 && !m.Outdated
		if m.config != nil && (mayStart || m.State == plan.Unstarted || m.State == plan.Starting) {
			examples[m.config] = m.pod
			waiting[m.config] = waiting[m.config] || mayStart && m.Slot < p.Desired
		}
	}
	blockers := map[*v1alpha1.RunnerConfig]condition.State{}
	var allowed []*v1alpha1.RunnerConfig
	for config := range examples {
		if blockers[config] = p.denial(config); !blockers[config].IsSet() && p.namespace.OptedIn {
			allowed = append(allowed, config)
		}
	}
	p.Tokens.Need(p.Pool, allowed)
	for _, config := range allowed {
		blockers[config] = p.blocker(ctx, config, examples[config], waiting[config])
	}
	for config, blocker := range blockers {
		if config == p.config || waiting[config] {
			p.complain(blocker)
		}
	}
	return blockers
}

// blocker is why a pod with this config must stay gated, if it must.
func (p *pass) blocker(ctx context.Context, config *v1alpha1.RunnerConfig, pod *corev1.Pod, waiting bool) condition.State {
	usable, problem := p.Tokens.State(p.Pool.Namespace, config)
	if !usable {
		p.lookAgainAt(p.now.Add(account.RecheckAfter))
		return problem
	}
	p.complain(problem)
	// Reviews are writes, so they are made only when a pod waits for one.
	if config.Mode() == v1alpha1.ModeKubernetes && waiting {
		problem, err := p.Accounts.Check(ctx, account.NeedOf(p.Pool.Namespace, &pod.Spec, config))
		if err != nil {
			problem = condition.New(v1alpha1.ReasonStarting, "%v", err)
		}
		if problem.IsSet() {
			p.lookAgainAt(p.now.Add(account.RecheckAfter))
			return problem
		}
	}
	// In an outage a runner could not register either, and would only exit and come back.
	if trouble := troubleAt(p.scope(config)); trouble.Reason == v1alpha1.ReasonGitHubUnavailable {
		return trouble
	}
	return condition.State{}
}

// releases is how many pods the pool's health allows to start now.
func (p *pass) releases() int {
	backoff := p.memory.backoff
	switch {
	case backoff.Active(p.Settings.Backoff):
		if next := backoff.NextStart(p.Settings.Backoff); p.now.Before(next) {
			p.lookAgainAt(next)
			return 0
		}
		return 1
	case !p.isSuspect():
		return p.Desired
	}
	for _, m := range p.pods {
		if m.watch != nil && m.watch.Active() && m.State.IsLive() {
			return 0
		}
	}
	return 1
}
