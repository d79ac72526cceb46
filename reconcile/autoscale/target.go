package autoscale

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/reconcile/condition"
)

// targetKey names a RunnerSet or a RunnerDeployment.
type targetKey struct {
	kind string
	types.NamespacedName
}

func targetOf(autoscaler *v1alpha1.HorizontalRunnerAutoscaler) targetKey {
	return targetKey{
		autoscaler.Spec.TargetKind(),
		types.NamespacedName{Namespace: autoscaler.Namespace, Name: autoscaler.Spec.ScaleTargetRef.Name},
	}
}

// scaledPool is an autoscaler and its target. The target belongs to the cache and must not be changed.
type scaledPool struct {
	*v1alpha1.HorizontalRunnerAutoscaler
	autoscaler types.NamespacedName
	namespace  policy.Namespace
	// problem is why the autoscaler cannot work. If it is set, the fields below may not be.
	problem condition.State

	target       client.Object
	config       *v1alpha1.RunnerConfig
	replicas     int32
	isSuspended  bool
	targetStatus *v1alpha1.PoolStatus
	description
	// runners and polled also have the new names of the repositories that have moved, and moved tells of one.
	runners placement.Runners
	polled  []string
	moved   condition.State
	// schedule is known only while the autoscaler itself is reconciled.
	schedule schedule
}

// readOne reads an autoscaler's target, and looks for an older autoscaler of the same.
func (t *Tracker) readOne(ctx context.Context, autoscaler *v1alpha1.HorizontalRunnerAutoscaler) (*scaledPool, error) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if err := t.Client.List(ctx, &list, client.InNamespace(autoscaler.Namespace),
		client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return t.read(ctx, autoscaler, autoscaler.Rival(list.Items))
}

func (t *Tracker) read(
	ctx context.Context, autoscaler, rival *v1alpha1.HorizontalRunnerAutoscaler,
) (*scaledPool, error) {
	p := &scaledPool{HorizontalRunnerAutoscaler: autoscaler, autoscaler: client.ObjectKeyFromObject(autoscaler)}
	namespace, namespaceErr := t.Policy.Read(ctx, t.Client, autoscaler.Namespace)
	if p.namespace = namespace; namespaceErr == nil && !namespace.OptedIn {
		p.problem = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: namespace.OptInHint}
		return p, nil
	}
	if err := errors.Join(namespaceErr, t.readTarget(ctx, targetOf(autoscaler), p)); err != nil {
		return nil, err
	}
	switch p.description = t.describe(p); {
	case p.Unreadable != nil:
		p.problem = condition.State{Reason: v1alpha1.ReasonUnreadable, Message: p.invalid.Message}
	case p.invalid.IsSet():
		p.problem = p.invalid
	case p.target == nil || p.target.GetDeletionTimestamp() != nil:
		p.problem = condition.New(v1alpha1.ReasonTargetNotFound,
			"there is no %s named %s; create it, or correct spec.scaleTargetRef",
			autoscaler.Spec.TargetKind(), autoscaler.Spec.ScaleTargetRef.Name)
	case v1alpha1.UnreadableOf(p.target) != nil:
		p.problem = condition.New(v1alpha1.ReasonUnreadable, "the target cannot be read; see its conditions")
	case !p.config.Scope().IsValid():
		p.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the target has no valid scope")
	case rival != nil:
		p.problem = condition.State{Reason: v1alpha1.ReasonTargetTaken, Message: autoscaler.YieldsTo(rival)}
	default:
		p.applyMoves(t.moves.of(p.autoscaler))
	}
	return p, nil
}

func (t *Tracker) readTarget(ctx context.Context, key targetKey, p *scaledPool) error {
	if key.kind == v1alpha1.KindRunnerSet {
		set := &v1alpha1.RunnerSet{}
		if err := t.Client.Get(ctx, key.NamespacedName, set, client.UnsafeDisableDeepCopy); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.target, p.config, p.replicas, p.targetStatus = set, configOf(set),
			ptr.Deref(set.Spec.Replicas, 1), &set.Status
		p.isSuspended = set.Spec.Suspend
		return nil
	}
	deployment := &v1alpha1.RunnerDeployment{}
	if err := t.Client.Get(ctx, key.NamespacedName, deployment, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.target, p.config, p.replicas, p.targetStatus = deployment, configOf(deployment),
		ptr.Deref(deployment.Spec.Replicas, 1), &deployment.Status
	p.isSuspended = deployment.Spec.IsSuspended()
	return nil
}

// configOf takes a RunnerSet or a RunnerDeployment.
func configOf(target client.Object) *v1alpha1.RunnerConfig {
	if set, ok := target.(*v1alpha1.RunnerSet); ok {
		return set.Config()
	}
	deployment, _ := target.(*v1alpha1.RunnerDeployment)
	return deployment.Spec.Template.Spec.OfPool(deployment.Name)
}

// hasSet is true of a pool that hears of its jobs from a scale set alone. A target that is missing has no config.
func (p *scaledPool) hasSet() bool { return p.config != nil && p.config.InScaleSet() }

func (p *scaledPool) followsEvents() bool {
	_, follows := p.Spec.JobTrigger()
	return follows && !p.hasSet()
}

func (p *scaledPool) pollsQueue() bool {
	return p.Spec.Metric(v1alpha1.MetricQueuedJobs) != nil && !p.hasSet()
}

// targetReason is the target's latest word, even if it has been scaled since.
func (p *scaledPool) targetReason() v1alpha1.Reason {
	return condition.Get(p.targetStatus.Conditions, p.targetStatus.ObservedGeneration).Reason
}

// anyCredential is for the reads that nobody asked for in the spec, where the target's credential is better than none.
func (p *scaledPool) anyCredential() *v1alpha1.CredentialsFrom {
	return cmp.Or(p.Spec.GitHubAPICredentialsFrom, p.config.GitHubAPICredentialsFrom)
}
