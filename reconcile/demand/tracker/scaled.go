package tracker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/schedule"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// ScaleTargets are the kinds of pool that an autoscaler can size.
func ScaleTargets() []*kinds.Kind {
	return slices.DeleteFunc(kinds.All(), func(kind *kinds.Kind) bool { return !kind.IsScaleTarget })
}

// AutoscalerObjectsIn lists the HorizontalRunnerAutoscalers of a namespace, or of all if it is empty.
// They belong to the cache.
func AutoscalerObjectsIn(ctx context.Context, cache client.Reader, namespace string) ([]*kinds.Autoscaler, error) {
	return listAutoscalers(ctx, cache, namespace, &v1alpha1.HorizontalRunnerAutoscalerList{})
}

// AutoscalersIn adds the built-in ones to those.
func AutoscalersIn(ctx context.Context, cache client.Reader, namespace string) ([]*kinds.Autoscaler, error) {
	objects, objectsErr := AutoscalerObjectsIn(ctx, cache, namespace)
	builtIn, err := listAutoscalers(ctx, cache, namespace, &v1alpha1.RunnerSetList{})
	return append(objects, builtIn...), errors.Join(objectsErr, err)
}

func listAutoscalers(
	ctx context.Context, cache client.Reader, namespace string, list client.ObjectList,
) ([]*kinds.Autoscaler, error) {
	err := cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return kinds.AutoscalersIn(list), err
}

// AutoscalerOf is the one that has the pool, or nil. It belongs to the cache.
func AutoscalerOf(ctx context.Context, cache client.Reader, pool *kinds.Pool) (*kinds.Autoscaler, error) {
	if pool.Autoscaler != nil {
		return pool.Autoscaler, nil
	}
	all, err := AutoscalerObjectsIn(ctx, cache, pool.Object.GetNamespace())
	if found := kinds.InCharge(all)[pool.Key()]; found != nil && found.WhyUnfitFor(pool.Object) == "" {
		return found, err
	}
	return nil, err
}

// Scaled is an autoscaler and its target.
type Scaled struct {
	*kinds.Autoscaler
	Team policy.Namespace
	// Problem is why the autoscaler cannot work. If it is set, the fields below may not be.
	Problem condition.State
	// Target belongs to the cache and must not be changed.
	Target *kinds.Pool
	// Bounds are those of the moment at which it was read.
	Bounds schedule.Bounds
	// Moved tells of a repository that has moved.
	Moved condition.State

	description
	// runners and polled also have the new names of such repositories.
	runners placement.Runners
	polled  []string
}

// Read reads an autoscaler and its target, and looks for an older autoscaler of the same. It returns nil for one that
// has gone, or that only a finalizer holds, since that has already lost its target to the next.
func (t *Tracker) Read(ctx context.Context, key types.NamespacedName) (*Scaled, error) {
	holder, holderKey := kinds.HolderOf(key)
	err := t.Client.Get(ctx, holderKey, holder, client.UnsafeDisableDeepCopy)
	autoscaler := kinds.AutoscalerIn(holder)
	switch {
	case err != nil || autoscaler == nil || holder.GetDeletionTimestamp() != nil:
		return nil, client.IgnoreNotFound(err)
	case autoscaler.IsBuiltIn:
		return t.read(ctx, autoscaler, nil)
	}
	all, err := AutoscalerObjectsIn(ctx, t.Client, key.Namespace)
	if err != nil {
		return nil, err
	}
	return t.read(ctx, autoscaler, autoscaler.Rival(all))
}

func (t *Tracker) read(ctx context.Context, autoscaler, rival *kinds.Autoscaler) (*Scaled, error) {
	p := &Scaled{Autoscaler: autoscaler}
	namespace, namespaceErr := t.Policy.Read(ctx, t.Client, autoscaler.Namespace)
	if p.Team = namespace; namespaceErr == nil && !namespace.OptedIn {
		p.Problem = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: namespace.OptInHint}
		return p, nil
	}
	if err := errors.Join(namespaceErr, t.readTarget(ctx, p)); err != nil {
		return nil, err
	}
	p.description = t.describe(p)
	switch p.Bounds = p.bounds; {
	case p.invalid.IsSet():
		p.Problem = p.invalid
	case p.Target == nil || p.Target.Object.GetDeletionTimestamp() != nil:
		p.Problem = condition.New(v1alpha1.ReasonTargetNotFound,
			"there is no %s named %s; create it, or correct spec.scaleTargetRef",
			autoscaler.Spec.TargetKind(), autoscaler.Spec.ScaleTargetRef.Name)
	case v1alpha1.UnreadableOf(p.Target.Object) != nil:
		p.Problem = condition.New(v1alpha1.ReasonUnreadable, "the target cannot be read; see its conditions")
	case !p.Target.Config.Scope().IsValid():
		p.Problem = condition.New(v1alpha1.ReasonInvalidSpec, "the target has no valid scope")
	case p.WhyUnfitFor(p.Target.Object) != "":
		p.Problem = condition.State{Reason: v1alpha1.ReasonTargetTaken, Message: p.WhyUnfitFor(p.Target.Object)}
	case rival != nil && rival.Precedes(autoscaler):
		p.Problem = condition.State{Reason: v1alpha1.ReasonTargetTaken, Message: autoscaler.YieldsTo(rival)}
	default:
		p.applyMoves(t.moves.of(p.Key()))
	}
	return p, nil
}

// readTarget leaves the Target nil if there is none.
func (t *Tracker) readTarget(ctx context.Context, p *Scaled) error {
	if p.IsBuiltIn {
		p.Target = kinds.Of(p.Object)
		return nil
	}
	key := p.TargetKey()
	kind := kinds.Named(key.Kind)
	if kind == nil || !kind.IsScaleTarget {
		return nil
	}
	target := kind.New()
	err := t.Client.Get(ctx, key.ObjectKey(), target, client.UnsafeDisableDeepCopy)
	if err == nil {
		p.Target = kinds.Of(target)
	}
	return client.IgnoreNotFound(err)
}

// HasSet is true of a pool that hears of its jobs from a scale set alone.
func (p *Scaled) HasSet() bool { return p.Target != nil && p.Target.Config.InScaleSet() }

// FollowsEvents is true of a pool that counts the jobs of GitHub's events.
func (p *Scaled) FollowsEvents() bool {
	_, follows := p.Spec.JobTrigger()
	return follows && !p.HasSet()
}

// PollsQueue is true of a pool that counts the jobs in GitHub's lists.
func (p *Scaled) PollsQueue() bool {
	return p.Spec.Metric(v1alpha1.MetricQueuedJobs) != nil && !p.HasSet()
}

// anyCredential is for the reads that nobody asked for in the spec, where the target's credential is better than none.
func (p *Scaled) anyCredential() *v1alpha1.CredentialsFrom {
	return cmp.Or(p.Spec.GitHubAPICredentialsFrom, p.Target.Config.GitHubAPICredentialsFrom)
}
