package pool

import (
	"cmp"
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// registrar gives a pod the means to register.
type registrar interface {
	// prepare fills in whether a pod with the config could register now. It does not wait.
	prepare(config *decide.Config)
	// issue runs just before the gate lifts, and may be repeated. It returns the annotations to write with that.
	issue(ctx context.Context, pod *decide.Pod) (runnerpod.Changes, error)
	// revoke takes back what was issued for a pod that has been deleted before it started. It does not wait.
	revoke(ctx context.Context, pod *decide.Pod)
}

func (p *pass) registrar(config *decide.Config) registrar {
	if config.UsesToken() {
		return byToken{p}
	}
	return byJIT{p}
}

// byToken leaves the work to the token keeper, whose one Secret serves every pod.
type byToken struct{ *pass }

func (t byToken) githubURL(config *decide.Config) string {
	return t.engine.Tokens.GitHubURL(t.spec.Pool.Namespace, config.RunnerConfig)
}

func (t byToken) prepare(config *decide.Config) {
	config.HasToken, config.TokenProblem = t.engine.Tokens.State(t.spec.Pool.Namespace, config.RunnerConfig)
	config.URLProblem = github.RegistrationProblem(t.githubURL(config))
}

func (t byToken) issue(_ context.Context, pod *decide.Pod) (runnerpod.Changes, error) {
	return runnerpod.Changes{v1alpha1.AnnotationGitHubHost: t.githubURL(pod.Config)}, nil
}

func (byToken) revoke(context.Context, *decide.Pod) {}

// byJIT registers each pod's runner itself.
type byJIT struct{ *pass }

// prepare waits only for the credential to have been read, which tells whose turns the configs take.
func (j byJIT) prepare(config *decide.Config) {
	if list := j.lists[config]; list != nil && list.Account() != "" {
		config.HasToken, config.PacedAs = true, list.Account()
		return
	}
	config.TokenProblem = cmp.Or(config.ListProblem,
		condition.New(v1alpha1.ReasonWaitingForToken, "reading the GitHub credential for %s", config.Scope()))
}

func (j byJIT) issue(ctx context.Context, pod *decide.Pod) (runnerpod.Changes, error) {
	issued, err := j.engine.JIT.Issue(ctx, j.namespace, pod.Object, pod.Config.RunnerConfig)
	return runnerpod.Changes{
		v1alpha1.AnnotationGitHubHost:  issued.Host,
		v1alpha1.AnnotationJITIssuedAt: issued.At.UTC().Format(time.RFC3339),
	}, err
}

// revoke tries once. What it leaves, the sweeper removes.
func (j byJIT) revoke(ctx context.Context, pod *decide.Pod) {
	if runnerpod.JITIssuedAt(pod.Object).IsZero() {
		return
	}
	list := j.engine.Registry.Scope(registry.KeyOf(j.spec.Pool.Namespace, pod.Config.RunnerConfig))
	runner := registry.Retirement{Name: pod.RunnerName, IsOverdue: true}
	go func() {
		if _, err := list.Retire(context.WithoutCancel(ctx), runner); err != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("A registration is left to the sweeper", "runner", runner.Name,
				"error", err.Error())
		}
	}()
}
