package pool

import (
	"context"
	"errors"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// act carries out a step's actions, and notes each one's result in its pod.
// Releases come first, since jobs wait for them.
func (p *pass) act(ctx context.Context, actions decide.Actions) decide.Trial {
	p.engine.Tokens.Need(p.spec.Pool, actions.NeedTokens)
	p.memory.inquest.Trust(actions.TrustUntil)
	for _, registered := range actions.Registered {
		p.runnerList(registered.Pod.Config).Registrations.Note(p.spec.Pool.Namespace, registered.Pod.RunnerName,
			registered.At)
	}
	for config := range actions.Hurry {
		p.runnerList(config).Hurry()
	}
	if record := p.memory.record; actions.SaveBackoff && p.keepsRecord() {
		record.Backoff = p.memory.core.Backoff
		p.writeRecord(ctx, record)
	}
	for _, pod := range actions.Unused {
		p.engine.caps.Return(pod.Object)
	}
	p.studyStarts(actions)
	each(ctx, actions.Release, p.release)
	each(ctx, actions.Discard, p.discard)
	each(ctx, actions.Mark, p.mark)
	each(ctx, actions.Question, p.question)
	// One slow GitHub must not hold the pass for long; the rest is left to the next.
	deadline := time.Now().Add(10 * time.Second)
	each(ctx, actions.Retire, func(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
		return p.retire(ctx, pod, deadline)
	})
	each(ctx, actions.Abandon, p.abandon)
	return p.try(ctx, actions.TrySlot)
}

// each runs do concurrently, so do may change only its own pod.
func each(ctx context.Context, pods []*decide.Pod, do func(context.Context, *decide.Pod) (decide.Result, error)) {
	err := controller.Each(pods, func(pod *decide.Pod) (err error) {
		if pod.Result, err = do(ctx, pod); err != nil {
			pod.Result = decide.Failed
		}
		return err
	})
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A pod could not be changed; trying again")
	}
}

func (p *pass) studyStarts(actions decide.Actions) {
	limit := p.engine.Settings.StartDeadline
	for _, pod := range actions.Release {
		if actions.WatchByName && !pod.Config.InScaleSet() && p.memory.watches[pod.Object.UID] == nil {
			p.memory.watches[pod.Object.UID] = p.runnerList(pod.Config).Watch(pod.RunnerName, limit,
				p.engine.waker(p.spec.Pool))
		}
		if actions.FollowLog {
			p.memory.inquest.Follow(pod.Object, limit)
		}
	}
}

func (p *pass) release(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	if !p.lists[pod.Config].Registrations.Reserve(p.spec.Pool.Namespace, pod.RunnerName, p.now) {
		p.engine.caps.Return(pod.Object)
		return decide.Unchanged, nil // Another pool has taken the place since the snapshot.
	}
	changes, err := p.registrar(pod.Config).issue(ctx, pod)
	if errors.Is(err, registry.ErrStarted) { // The cache is behind.
		return decide.Failed, nil
	} else if err != nil {
		p.engine.caps.Return(pod.Object)
		pod.Refusal = condition.FromGitHub(pod.Config.Scope(), err)
		return decide.NotIssued, nil
	}
	changes[v1alpha1.AnnotationRunnerName] = pod.RunnerName
	changes[v1alpha1.AnnotationReleasedAt] = time.Now().UTC().Format(time.RFC3339)
	if isThere, err := runnerpod.Release(ctx, p.engine.Client, pod.Object, changes); !isThere {
		return decide.Unchanged, err
	}
	return decide.Released, nil
}

func (p *pass) discard(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	err := p.engine.Client.Delete(ctx, pod.Object, runnerpod.ShortGrace(pod.Object, p.engine.Settings.RemovalGrace),
		client.Preconditions{UID: &pod.Object.UID, ResourceVersion: &pod.Object.ResourceVersion})
	if err != nil {
		return decide.Unchanged, controller.IgnoreStale(err)
	}
	if pod.Config != nil {
		p.registrar(pod.Config).revoke(ctx, pod)
	}
	return decide.Discarded, nil
}

func (p *pass) mark(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	return decide.Unchanged, pod.Changes.Write(ctx, p.engine.Client, pod.Object)
}

func (p *pass) question(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	switch testimony, err := p.engine.Witness.Ask(ctx, pod.Object); {
	case testimony.HasJob && pod.Config.InScaleSet():
		return decide.TookJob, nil
	case testimony.WasOnline:
		return decide.WasOnline, nil
	case err != nil:
		return decide.Unanswered, nil //nolint:nilerr // A log that cannot be read is no fault of the pass.
	default:
		return decide.Unchanged, nil
	}
}
