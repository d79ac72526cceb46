package autoscale

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/podtemplate"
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
	targetStatus *v1alpha1.PoolStatus
	description
	// runners and polled also have the new names of the repositories that have moved, and moved tells of one.
	runners placement.Runners
	polled  []string
	moved   condition.State
	// schedule is known only while the autoscaler itself is reconciled.
	schedule schedule
}

// description is what follows from the two specs. A large spec takes a while, so it is worked out once for each.
type description struct {
	of      [2]version
	invalid condition.State
	written placement.Runners
	// named are the repositories that the target or the metrics name, sorted.
	named []string
}

type version struct {
	uid        types.UID
	generation int64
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
	if err := errors.Join(namespaceErr, t.readTarget(ctx, p)); err != nil {
		return nil, err
	}
	switch p.description = t.describe(p); {
	case p.invalid.IsSet():
		p.problem = p.invalid
	case p.target == nil || p.target.GetDeletionTimestamp() != nil:
		p.problem = condition.New(v1alpha1.ReasonTargetNotFound,
			"there is no %s named %s; create it, or correct spec.scaleTargetRef",
			autoscaler.Spec.TargetKind(), autoscaler.Spec.ScaleTargetRef.Name)
	case !p.config.Scope().IsValid():
		p.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the target has no valid scope")
	case rival != nil:
		p.problem = condition.State{Reason: v1alpha1.ReasonTargetTaken, Message: autoscaler.YieldsTo(rival)}
	default:
		p.applyMoves(t.moves.of(p.autoscaler))
	}
	return p, nil
}

func (t *Tracker) readTarget(ctx context.Context, p *scaledPool) error {
	key := targetOf(p.HorizontalRunnerAutoscaler)
	if key.kind == v1alpha1.KindRunnerSet {
		set := &v1alpha1.RunnerSet{}
		if err := t.Client.Get(ctx, key.NamespacedName, set, client.UnsafeDisableDeepCopy); err != nil {
			return client.IgnoreNotFound(err)
		}
		p.target, p.config, p.replicas, p.targetStatus = set, &set.Spec.RunnerConfig,
			ptr.Deref(set.Spec.Replicas, 1), &set.Status
		return nil
	}
	deployment := &v1alpha1.RunnerDeployment{}
	if err := t.Client.Get(ctx, key.NamespacedName, deployment, client.UnsafeDisableDeepCopy); err != nil {
		return client.IgnoreNotFound(err)
	}
	p.target, p.config, p.replicas, p.targetStatus = deployment, &deployment.Spec.Template.Spec.RunnerConfig,
		ptr.Deref(deployment.Spec.Replicas, 1), &deployment.Status
	return nil
}

func (t *Tracker) describe(p *scaledPool) description {
	d := description{of: [2]version{{p.UID, p.Generation}}}
	if p.target != nil {
		d.of[1] = version{p.target.GetUID(), p.target.GetGeneration()}
	}
	entry, _ := t.descriptions.Get(p.autoscaler)
	if known, ok := entry.(description); ok && known.of == d.of {
		return known
	}
	if d.invalid = condition.FromFindings(p.Validate(p.namespace.Policy)); p.target != nil {
		d.written = placement.Describe(p.config, podOf(p.target), t.CommonLabels)
		d.named = namedRepositories(d.written.Scope, p.Spec.Metrics)
	}
	t.descriptions.Add(p.autoscaler, d)
	return d
}

func podOf(target client.Object) *corev1.PodSpec {
	if set, ok := target.(*v1alpha1.RunnerSet); ok {
		return &set.Spec.Template.Spec
	}
	deployment, _ := target.(*v1alpha1.RunnerDeployment)
	runner := &v1alpha1.Runner{Spec: *deployment.Spec.Template.Spec.DeepCopy()}
	return new(podtemplate.ForRunner(runner, podtemplate.Defaults{}).Spec)
}

func namedRepositories(scope v1alpha1.Scope, metrics []v1alpha1.MetricSpec) (names []string) {
	if scope.Kind == v1alpha1.ScopeRepository {
		return []string{scope.Name}
	}
	for _, metric := range metrics {
		for _, name := range metric.RepositoryNames {
			if scope.Kind == v1alpha1.ScopeOrganization {
				names = append(names, v1alpha1.NewScope(v1alpha1.ScopeRepository, scope.Name+"/"+name).Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *scaledPool) followsEvents() bool {
	_, follows := p.Spec.JobTrigger()
	return follows
}

func (p *scaledPool) pollsQueue() bool { return p.Spec.Metric(v1alpha1.MetricQueuedJobs) != nil }

// targetReason is the target's latest word, even if it has been scaled since.
func (p *scaledPool) targetReason() v1alpha1.Reason {
	return condition.Get(p.targetStatus.Conditions, p.targetStatus.ObservedGeneration).Reason
}

// anyCredential is for the reads that nobody asked for in the spec, where the target's credential is better than none.
func (p *scaledPool) anyCredential() *v1alpha1.CredentialsFrom {
	return cmp.Or(p.Spec.GitHubAPICredentialsFrom, p.config.GitHubAPICredentialsFrom)
}
