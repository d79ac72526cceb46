package autoscale

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
)

// Catalog reads autoscalers together with their targets.
type Catalog struct {
	Client       client.Client
	Credentials  *credentials.Store
	Policy       policy.Settings
	CommonLabels []string
}

// scaledPool is an autoscaler and its target.
type scaledPool struct {
	candidate
	*v1alpha1.HorizontalRunnerAutoscaler
	namespace policy.Namespace
	// problem is why the autoscaler cannot work. If it is set, the fields below may not be.
	problem condition.State

	target       client.Object
	config       *v1alpha1.RunnerConfig
	replicas     int32
	targetStatus *v1alpha1.PoolStatus
	// schedule is known only while the autoscaler itself is reconciled.
	schedule schedule
}

func (c Catalog) read(ctx context.Context, autoscaler *v1alpha1.HorizontalRunnerAutoscaler) (*scaledPool, error) {
	p := &scaledPool{HorizontalRunnerAutoscaler: autoscaler}
	namespace, namespaceErr := c.Policy.Read(ctx, c.Client, autoscaler.Namespace)
	p.namespace = namespace
	if err := errors.Join(namespaceErr, c.readTarget(ctx, p)); err != nil {
		return nil, err
	}
	switch p.problem = condition.FromFindings(autoscaler.Validate(namespace.Policy)); {
	case !namespace.OptedIn:
		p.problem = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: namespace.OptInHint}
	case p.problem.IsSet():
	case p.target == nil || p.target.GetDeletionTimestamp() != nil:
		p.problem = condition.New(v1alpha1.ReasonTargetNotFound,
			"there is no %s named %s; create it, or correct spec.scaleTargetRef",
			autoscaler.Spec.TargetKind(), autoscaler.Spec.ScaleTargetRef.Name)
	case !p.config.Scope().IsValid():
		p.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the target has no valid scope")
	}
	return p, nil
}

func (c Catalog) readTarget(ctx context.Context, p *scaledPool) error {
	key := client.ObjectKey{Namespace: p.Namespace, Name: p.Spec.ScaleTargetRef.Name}
	var nodeSelector map[string]string
	if p.Spec.TargetKind() == v1alpha1.KindRunnerSet {
		set, err := controller.Get[v1alpha1.RunnerSet](ctx, c.Client, key)
		if set == nil {
			return err
		}
		p.target, p.config, p.replicas, p.targetStatus = set, &set.Spec.RunnerConfig,
			ptr.Deref(set.Spec.Replicas, 1), &set.Status
		nodeSelector = set.Spec.Template.Spec.NodeSelector
	} else {
		deployment, err := controller.Get[v1alpha1.RunnerDeployment](ctx, c.Client, key)
		if deployment == nil {
			return err
		}
		runner := &deployment.Spec.Template.Spec
		p.target, p.config, p.replicas, p.targetStatus = deployment, &runner.RunnerConfig,
			ptr.Deref(deployment.Spec.Replicas, 1), &deployment.Status
		nodeSelector = runner.NodeSelector
	}
	p.candidate = newCandidate(client.ObjectKeyFromObject(p.HorizontalRunnerAutoscaler), p.config, nodeSelector,
		c.CommonLabels)
	return nil
}

// pools are the working autoscalers that keep says yes to, in order of preference. A broken one is simply left out.
func (c Catalog) pools(ctx context.Context, keep func(*scaledPool) bool) ([]*scaledPool, error) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if err := c.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var pools []*scaledPool
	for i := range list.Items {
		p, err := c.read(ctx, &list.Items[i])
		if err != nil {
			return nil, err
		}
		if !p.problem.IsSet() && p.DeletionTimestamp == nil && keep(p) {
			pools = append(pools, p)
		}
	}
	slices.SortFunc(pools, func(a, b *scaledPool) int { return comparePreference(a.candidate, b.candidate) })
	return pools, nil
}

func (p *scaledPool) followsEvents() bool {
	_, follows := p.Spec.JobTrigger()
	return follows
}

// targetReason is the target's latest word, even if it has been scaled since.
func (p *scaledPool) targetReason() v1alpha1.Reason {
	return condition.Get(p.targetStatus.Conditions, p.targetStatus.ObservedGeneration).Reason
}

// mayRegister is false for a pool that can get no runners in its scope, and so must not take jobs from one that can.
func (p *scaledPool) mayRegister() bool {
	reason := p.targetReason()
	return p.namespace.ScopeDenial(p.scope, p.config.GitHubAPICredentialsFrom.SecretName()) == "" &&
		reason != v1alpha1.ReasonCredentialInvalid && reason != v1alpha1.ReasonGitHubRefused
}

// reader is the client with which a pool may read a repository that its scope covers.
func (c Catalog) reader(
	ctx context.Context, p *scaledPool, from *v1alpha1.CredentialsFrom, repository string,
) (*github.Client, condition.State) {
	scope := v1alpha1.NewScope(v1alpha1.ScopeRepository, repository)
	if denial := p.namespace.ScopeDenial(scope, from.SecretName()); denial != "" &&
		!p.namespace.AllowedScopes.Allows(p.scope) {
		return nil, condition.State{Reason: v1alpha1.ReasonScopeNotAllowed, Message: denial}
	}
	api, err := c.Credentials.Client(ctx, credentials.RefOf(p.Namespace, from))
	if err != nil {
		return nil, condition.FromGitHub(scope, err)
	}
	return api, condition.State{}
}

// anyCredential is for the reads that nobody asked for in the spec, where the target's credential is better than none.
func (p *scaledPool) anyCredential() *v1alpha1.CredentialsFrom {
	return cmp.Or(p.Spec.GitHubAPICredentialsFrom, p.config.GitHubAPICredentialsFrom)
}

// namedRepositories are those that the target or the metrics name.
func (p *scaledPool) namedRepositories() (names []string) {
	if p.scope.Kind == v1alpha1.ScopeRepository {
		return []string{p.scope.Name}
	}
	for _, metric := range p.Spec.Metrics {
		for _, name := range metric.RepositoryNames {
			if p.scope.Kind == v1alpha1.ScopeOrganization {
				names = append(names, v1alpha1.NewScope(v1alpha1.ScopeRepository, p.scope.Name+"/"+name).Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
