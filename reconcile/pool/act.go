package pool

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

// act carries out a step's actions, and notes each one's result in its pod.
// Releases come first, since only removals can wait for GitHub.
func (p *pass) act(ctx context.Context, actions decide.Actions) decide.Trial {
	p.engine.Tokens.Need(p.spec.Pool, actions.NeedTokens)
	p.memory.inquest.Trust(actions.TrustUntil)
	for _, registered := range actions.Registered {
		p.runnerList(registered.Pod.Config).Registrations.Note(registered.Pod.RunnerName, registered.At)
	}
	for config := range actions.Hurry {
		p.runnerList(config).Hurry()
	}
	if record := p.memory.record; actions.SaveBackoff && p.keepsRecord() {
		record.Backoff = p.memory.core.Backoff
		p.writeRecord(ctx, record)
	}
	p.studyStarts(actions)
	each(ctx, actions.Release, p.release)
	each(ctx, actions.Discard, p.discard)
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
		if actions.WatchByName && p.memory.watches[pod.Object.UID] == nil {
			p.memory.watches[pod.Object.UID] = p.runnerList(pod.Config).Watch(pod.RunnerName, limit,
				p.engine.waker(p.spec.Pool))
		}
		if actions.FollowLog {
			p.memory.inquest.Follow(pod.Object, limit)
		}
	}
}

func (p *pass) release(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	if !p.lists[pod.Config].Registrations.Reserve(pod.RunnerName, p.now) {
		return decide.Unchanged, nil // Another pool has taken the place since the snapshot.
	}
	if isThere, err := runnerpod.Release(ctx, p.engine.Client, pod.Object, pod.RunnerName); !isThere {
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
	return decide.Discarded, nil
}

func (p *pass) retire(ctx context.Context, pod *decide.Pod, deadline time.Time) (decide.Result, error) {
	askCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	isDead := pod.State == plan.Dead
	verdict, err := p.lists[pod.Config].Retire(askCtx,
		registry.Retirement{Name: pod.RunnerName, IsOverdue: isDead, UnlessOnline: isDead})
	switch {
	case err != nil:
		pod.Refusal = condition.FromGitHub(pod.Config.Scope(), err)
		return decide.Failed, nil
	case !verdict.MayGo() && p.lists[pod.Config].Sighting(pod.RunnerName).Busy:
		return decide.TookJob, nil
	case !verdict.MayGo():
		return decide.Unchanged, nil
	case pod.MissedDeadline():
		pod.Words = p.engine.Logs.Tail(ctx, pod.Object)
	}
	// The pod controller deletes a pod with this mark, and the busy guard lets it go.
	return decide.Retired, runnerpod.Annotate(ctx, p.engine.Client, pod.Object, v1alpha1.AnnotationUnregistered, "true")
}

// abandon ends a pod whose job has outlasted the wait limit, with its full grace period.
func (p *pass) abandon(ctx context.Context, pod *decide.Pod) (decide.Result, error) {
	if pod.Result == decide.Retired {
		return decide.Retired, nil
	}
	err := runnerpod.Annotate(ctx, p.engine.Client, pod.Object, v1alpha1.AnnotationAllowDisruption, "true")
	if err != nil {
		return decide.Failed, err
	}
	return decide.Abandoned, controller.Delete(ctx, p.engine.Client, pod.Object)
}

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
		return decide.Trial{Refusal: Refusal(err)}
	case p.hasPod(ctx, pod.Name):
		return decide.Trial{}
	default:
		return decide.Trial{
			Refusal: condition.New(v1alpha1.ReasonNameConflict,
				"%v, and is not one of this pool's; it must go first", err),
		}
	}
}

func (p *pass) hasPod(ctx context.Context, name string) bool {
	pods, _ := p.engine.Pods(ctx, p.spec.Pool)
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name })
}

// Refusal is the State for a pod that could not be created.
func Refusal(err error) condition.State {
	// The API server gives a quota's refusal no code of its own.
	if strings.Contains(err.Error(), "exceeded quota") {
		return condition.New(v1alpha1.ReasonQuotaExceeded, "%v; raise the quota or lower replicas", err)
	}
	return condition.New(v1alpha1.ReasonPodRefused, "%v", err)
}
