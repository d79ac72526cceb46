package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jit"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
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
	switch {
	case config.UsesToken():
		return byToken{p}
	case config.InScaleSet():
		return inSet{byJIT{p}}
	default:
		return byJIT{p}
	}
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
	return j.issueIn(ctx, pod, 0)
}

func (j byJIT) issueIn(ctx context.Context, pod *decide.Pod, setID int64) (runnerpod.Changes, error) {
	order := jit.Order{Namespace: j.namespace, Pod: pod.Object, Config: pod.Config.RunnerConfig, SetID: setID}
	if j.spec.JITSecret != nil {
		var err error
		if order.Secret, err = j.spec.JITSecret(ctx); err != nil {
			return nil, err
		}
	}
	issued, err := j.engine.JIT.Issue(ctx, order)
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

// inSet registers each pod's runner in the scale set of the pool's owner.
type inSet struct{ byJIT }

// set is zero unless the owner holds the very set that the config names.
func (s inSet) set(config *decide.Config) scaleset.Status {
	if s.spec.Owner == nil {
		return scaleset.Status{}
	}
	set := s.engine.Sets.Status(scaleset.OwnerOf(s.scaleTarget()))
	if set.Address == scaleset.AddressOf(config.RunnerConfig) {
		return set
	}
	return scaleset.Status{}
}

func (s inSet) prepare(config *decide.Config) {
	set := s.set(config)
	config.SetProblem = condition.State{Reason: set.Reason, Message: set.Message}
	if config.HasToken = set.ID != 0; config.HasToken || s.spec.Owner == nil {
		return
	}
	config.TokenProblem = cmp.Or(config.SetProblem,
		condition.New(v1alpha1.ReasonWaitingForToken, "asking GitHub for the scale set %q", config.ScaleSetName))
	if kind, _ := s.scaleTarget(); !slices.Contains([]string{
		v1alpha1.KindRunnerSet, v1alpha1.KindRunnerDeployment, v1alpha1.KindAutoscalingRunnerSet,
	}, kind) {
		config.TokenProblem = condition.State{Reason: v1alpha1.ReasonInvalidSpec, Message: v1alpha1.NeedsPool}
	}
}

func (s inSet) issue(ctx context.Context, pod *decide.Pod) (runnerpod.Changes, error) {
	set := s.set(pod.Config)
	if set.ID == 0 {
		return nil, &github.Error{Reason: v1alpha1.ReasonWaitingForToken, Message: "the scale set is being replaced"}
	}
	return s.issueIn(ctx, pod, set.ID)
}

// inheritRunners has every pod's runner looked up in a leader's first pass. The last leader may have registered one
// for a pod that is still gated, and once that pod has gone, no list would show the sweeper its name.
func (s inSet) inheritRunners(config *decide.Config, pods []decide.Pod) {
	if !s.memory.passedAt.IsZero() || !s.namespace.OptedIn || config.Denial.IsSet() || config.IsStale {
		return
	}
	list := s.engine.Registry.Scope(registry.KeyOf(s.spec.Pool.Namespace, config.RunnerConfig))
	for i := range pods {
		if pods[i].Config == config {
			list.Follow(pods[i].RunnerName, false)
		}
	}
}

// doubtRunners has the idle runners looked up now and then, while the set counts fewer than the pool does.
// GitHub sometimes drops a runner whose agent then polls for ever, and no list would show that.
func (s inSet) doubtRunners(config *decide.Config, pods []decide.Pod) {
	set, listed := s.set(config), int32(0)
	var unconfirmed []string
	for i := range pods {
		if pod := &pods[i]; pod.Config == config && pod.Sighting.Listed {
			if listed++; !pod.Sighting.Busy && s.now.Sub(pod.Sighting.At) > 4*s.engine.Settings.Patience {
				unconfirmed = append(unconfirmed, pod.RunnerName)
			}
		}
	}
	if set.IsCounted && listed > set.Runners {
		for _, name := range unconfirmed {
			s.lists[config].Doubt(name)
		}
	}
}
