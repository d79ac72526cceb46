package pool

import (
	"context"
	"errors"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// act carries out a step's actions, and notes each one's result in its pod.
// Ungating comes first, since jobs wait for it.
func (p *pass) act(ctx context.Context, actions decide.Actions) decide.Trial {
	p.engine.Tokens.Need(p.spec.Group, needTokens(actions.Registering))
	p.memory.inquest.Trust(actions.TrustUntil)
	for _, registered := range actions.Registered {
		p.runnerList(registered.Pod.Config).Registrations.Note(p.spec.Group.Namespace, registered.Pod.RunnerName,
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
		p.engine.caps.Free(pod)
	}
	p.studyStarts(ctx, actions)
	each(ctx, actions.Ungate, p.ungate)
	each(ctx, actions.Discard, p.discard)
	each(ctx, actions.Mark, p.mark)
	each(ctx, actions.Question, p.question)
	each(ctx, actions.Time, p.timeJob)
	// One slow GitHub must not hold the pass for long; the rest is left to the next.
	p.deadline = time.Now().Add(10 * time.Second)
	each(ctx, actions.Retire, p.retire)
	p.isLimited.Store(false) // Labels have a budget of their own.
	each(ctx, actions.Mute, p.mute)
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

func (p *pass) studyStarts(ctx context.Context, actions decide.Actions) {
	limit := p.engine.Settings.StartDeadline
	for _, pod := range actions.Ungate {
		if actions.WatchByName && !pod.Config.HasNotices && p.memory.watches[pod.Object.UID] == nil {
			p.memory.watches[pod.Object.UID] = p.runnerList(pod.Config).Watch(pod.RunnerName, limit,
				p.engine.waker(p.spec.Group))
		}
		if actions.FollowLog {
			p.memory.inquest.Follow(ctx, pod.Object, limit)
		}
	}
}

func (p *pass) ungate(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	if !p.lists[pod.Config].Registrations.Reserve(p.spec.Group.Namespace, pod.RunnerName, p.now) {
		p.engine.caps.Free(pod)
		return decide.Unchanged, nil // Another pool has taken the place since the snapshot.
	}
	changes, err := p.registrar(pod.Config).issue(ctx, pod)
	if errors.Is(err, registry.ErrStarted) { // The cache is behind.
		return decide.Failed, nil
	} else if err != nil {
		p.engine.caps.Free(pod)
		pod.Refusal = github.StateOf(pod.Config.Scope(), err)
		return decide.NotIssued, nil
	}
	changes[v1alpha1.AnnotationRunnerName] = pod.RunnerName
	changes[v1alpha1.AnnotationUngatedAt] = time.Now().UTC().Format(time.RFC3339)
	if isThere, err := runnerpod.Ungate(ctx, p.engine.Client, pod.Object, changes); !isThere {
		return decide.Unchanged, err
	}
	return decide.Ungated, nil
}

func (p *pass) discard(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	grace := runnerpod.ShortGrace(pod.Object, p.engine.Settings.RemovalGrace)
	if err := controller.DeleteAsSeen(ctx, p.engine.Client, pod.Object, grace); err != nil {
		return decide.Unchanged, controller.IgnoreStale(err)
	}
	if pod.Config != nil {
		p.registrar(pod.Config).revoke(ctx, pod)
	}
	return decide.Discarded, nil
}

func (p *pass) mark(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	return decide.Unchanged, pod.Changes.WriteWith(ctx, p.engine.Client, pod.Object, p.labelsBeside(pod))
}

func (p *pass) question(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	switch testimony, err := p.engine.Witness.Ask(ctx, pod.Object); {
	case testimony.HasJob && pod.Config.HasNotices:
		return decide.TookJob, nil
	case testimony.WasOnline:
		return decide.WasOnline, nil
	case testimony.CannotConnect:
		return decide.CannotConnect, nil
	case err != nil:
		return decide.Unanswered, nil //nolint:nilerr // A log that cannot be read is no fault of the pass.
	default:
		return decide.Unchanged, nil
	}
}
