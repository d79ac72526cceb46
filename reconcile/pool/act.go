package pool

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/plan"
)

// act carries out the plan. Releases come first, since only removals can wait for GitHub.
func (p *pass) act(ctx context.Context) {
	p.each(ctx, p.reserve(ctx), p.release)
	p.each(ctx, append(p.members(p.plan.Discard), p.uninjected()...), p.discard)
	stuck := p.retireAll(ctx)
	p.each(ctx, p.overdue(append(stuck, p.members(p.plan.Await)...)), p.abandon)
}

func (p *pass) members(indexes []int) []*member {
	members := make([]*member, len(indexes))
	for i, index := range indexes {
		members[i] = p.pods[index]
	}
	return members
}

// each runs do concurrently, so do may change only its own member.
func (p *pass) each(ctx context.Context, members []*member, do func(context.Context, *member) error) {
	if err := controller.Each(members, func(m *member) error { return do(ctx, m) }); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A pod could not be changed; trying again")
		p.lookAgainAt(p.now.Add(time.Second))
	}
}

// reserve returns those of the planned releases that GitHub's registration limit has room for.
func (p *pass) reserve(ctx context.Context) (reserved []*member) {
	backingOff := p.memory.backoff.Active(p.Settings.Backoff)
	watched := backingOff || p.isSuspect()
	for _, m := range p.members(p.plan.Release) {
		scope := p.scope(m.config)
		if !scope.Registrations.Reserve(m.runnerName, p.now) {
			p.complainf(v1alpha1.ReasonRegistrationLimited, "%s has reached GitHub's limit on registrations; more runners start as it frees", m.config.Scope())
			p.lookAgainAt(p.now.Add(time.Second))
			break
		}
		if watched && m.watch == nil {
			m.watch = scope.Watch(m.runnerName, p.Settings.StartDeadline, p.waker(p.Pool))
		}
		if watched || p.memory.backoff.Failures+len(p.memory.unjudged) > 0 {
			p.memory.inquest.Follow(m.pod, p.Settings.StartDeadline)
		}
		scope.Hurry()
		reserved = append(reserved, m)
	}
	if backingOff && len(reserved) > 0 {
		p.memory.backoff = p.memory.backoff.Retried(p.now)
		p.saveRecord(ctx) // Before the start, so that a crash of the operator cannot grant a free one.
	}
	return reserved
}

func (p *pass) release(ctx context.Context, m *member) error {
	released, err := runnerpod.Release(ctx, p.Client, m.pod, m.runnerName)
	if released {
		m.releasedAt, m.State = p.now, plan.Unstarted
	}
	return err
}

// discard deletes a pod only if it is still exactly as it was seen, so it cannot have started meanwhile.
func (p *pass) discard(ctx context.Context, m *member) error {
	err := p.Client.Delete(ctx, m.pod, runnerpod.ShortGrace(m.pod, p.Settings.RemovalGrace),
		client.Preconditions{UID: &m.pod.UID, ResourceVersion: &m.pod.ResourceVersion})
	if err == nil {
		m.removed, m.State = true, plan.Leaving
	}
	return controller.IgnoreStale(err)
}

// uninjected returns the pods that were created while the webhook did not apply, to be created again.
func (p *pass) uninjected() (found []*member) {
	if p.draining || p.NewPod == nil {
		return nil
	}
	for _, m := range p.pods {
		neverInjected := m.pod.Labels[v1alpha1.LabelInstallation] == ""
		if m.config == nil && !m.Outdated && (m.State == plan.Gated || m.State == plan.Foreign && neverInjected) {
			found = append(found, m)
		}
	}
	if len(found) == 0 {
		return nil
	}
	// Without a webhook configuration they would come back the same, so this is paced.
	if !p.hasLasted(p.memory.lastReinject, p.Settings.Patience) {
		p.complainf(v1alpha1.ReasonNotInjected, "pods are created without passing Paddock's mutating webhook; run: paddock doctor -n %s", p.Pool.Namespace)
		return nil
	}
	p.memory.lastReinject = p.now
	return found
}

// retireAll unregisters and then deletes, and returns the pods for which that did not work.
func (p *pass) retireAll(ctx context.Context) (stuck []*member) {
	type attempt struct {
		*member
		scope *registry.Scope
		words podlog.Words
		err   error
	}
	attempts := make([]*attempt, len(p.plan.Retire))
	for i, m := range p.members(p.plan.Retire) {
		attempts[i] = &attempt{member: m, scope: p.scope(m.config)}
	}
	// One slow GitHub must not hold the pass for long; the rest is left to the next.
	askCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_ = controller.Each(attempts, func(a *attempt) error {
		var safe bool
		if safe, a.err = unregister(askCtx, a.scope, a.member); safe {
			if a.missedDeadline() {
				a.words = p.Logs.Tail(ctx, a.pod)
			}
			a.err = p.remove(ctx, a.member)
		}
		return nil
	})
	for _, a := range attempts {
		if a.removed {
			p.failDead(a.member, a.words)
			p.retired(a.member)
			continue
		}
		stuck = append(stuck, a.member)
		if a.err != nil {
			p.complain(condition.FromGitHub(a.config.Scope(), a.err))
			p.lookAgainAt(p.now.Add(time.Second))
		} else if a.scope.Sighting(a.runnerName).Busy {
			p.lookAgainAt(p.now) // It got a job just now, so another runner must go instead.
		}
	}
	return stuck
}

// unregister reports whether the pod is now sure to have no job, and to get none.
func unregister(ctx context.Context, scope *registry.Scope, m *member) (safe bool, err error) {
	if runnerpod.Waiting(m.pod) != nil {
		return true, nil
	}
	if _, failures := scope.Failure(); failures > 0 {
		return false, nil // The list will tell when GitHub is back.
	}
	isDead := m.State == plan.Dead
	verdict, err := scope.Retire(ctx, registry.Retirement{Name: m.runnerName, IsOverdue: isDead, UnlessOnline: isDead})
	return verdict.MayGo(), err
}

func (p *pass) remove(ctx context.Context, m *member) error {
	// The pod controller deletes a pod with this mark, and the busy guard lets it go.
	if err := runnerpod.Annotate(ctx, p.Client, m.pod, v1alpha1.AnnotationUnregistered, "true"); err != nil {
		return fmt.Errorf("mark pod %s: %w", m.pod.Name, err)
	}
	m.removed = true
	return nil
}

func (p *pass) retired(m *member) {
	if m.Outdated {
		p.memory.lastRetired, p.memory.newRunnerWorks = p.now, false
	}
	m.State = plan.Leaving
}

// overdue starts the clock on the pods that are waited for, and returns those for which it has run out.
// A one-job runner ends by itself, so only a drain puts a limit on it.
func (p *pass) overdue(awaited []*member) (overdue []*member) {
	waits := make(map[*member]bool, len(awaited))
	for _, m := range awaited {
		if !m.config.IsEphemeral() {
			p.scope(m.config).Hurry()
		} else if !p.draining {
			continue
		}
		waits[m] = true
		if m.awaitedSince.IsZero() {
			m.awaitedSince = p.now
			if p.Owner != nil && p.Owner.GetDeletionTimestamp() != nil {
				m.awaitedSince = p.Owner.GetDeletionTimestamp().Time
			}
		}
		if p.hasLasted(m.awaitedSince, p.Settings.BusyWaitLimit) {
			overdue = append(overdue, m)
		}
	}
	for _, m := range p.pods {
		if !waits[m] {
			m.awaitedSince = time.Time{}
		}
	}
	return overdue
}

// abandon ends a pod whose job has outlasted the wait limit, with its full grace period.
func (p *pass) abandon(ctx context.Context, m *member) error {
	if err := runnerpod.Annotate(ctx, p.Client, m.pod, v1alpha1.AnnotationAllowDisruption, "true"); err != nil {
		return err
	}
	if err := controller.Delete(ctx, p.Client, m.pod); err != nil {
		return err
	}
	m.removed, m.State = true, plan.Leaving
	p.tell(ctx, corev1.EventTypeWarning, condition.New(v1alpha1.ReasonWaitLimitReached,
		"pod %s was deleted after waiting %s for its job to end", m.pod.Name, p.Settings.BusyWaitLimit))
	return nil
}
