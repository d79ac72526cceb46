package pool

import (
	"cmp"
	"context"
	"strconv"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// registrar gives a pod the means to register.
type registrar interface {
	// prepare fills in the config's Registrar, and what it knows of those pods that have the config. It does not wait.
	prepare(config *decide.Config, pods []decide.Pod)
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
	return t.engine.Tokens.GitHubURL(t.spec.Group.Namespace, config.RunnerConfig)
}

// needTokens are those of the configs that the keeper must serve.
func needTokens(configs []*decide.Config) (needed []*v1alpha1.RunnerConfig) {
	for _, config := range configs {
		if config.UsesToken() {
			needed = append(needed, config.RunnerConfig)
		}
	}
	return needed
}

func (t byToken) prepare(config *decide.Config, _ []decide.Pod) {
	config.CanRegister, config.RegisterProblem = t.engine.Tokens.State(t.spec.Group.Namespace, config.RunnerConfig)
	config.URLProblem, config.DependsOnFlavor = github.RegistrationProblem(t.githubURL(config)), true
}

func (t byToken) issue(_ context.Context, pod *decide.Pod) (runnerpod.Changes, error) {
	return runnerpod.Changes{v1alpha1.AnnotationGitHubHost: t.githubURL(pod.Config)}, nil
}

func (byToken) revoke(context.Context, *decide.Pod) {}

// byJIT registers each pod's runner itself.
type byJIT struct{ *pass }

// prepare waits only for the credential to have been read, which tells whose turns the configs take.
func (j byJIT) prepare(config *decide.Config, pods []decide.Pod) {
	j.dateConfigs(config, pods)
	if list := j.lists[config]; list != nil && list.Account() != "" {
		config.CanRegister, config.PacedAs = true, list.Account()
		return
	}
	config.RegisterProblem = cmp.Or(config.ListProblem,
		condition.New(v1alpha1.ReasonWaitingForToken, "reading the GitHub credential for %s", config.Scope()))
}

func (byJIT) dateConfigs(config *decide.Config, pods []decide.Pod) {
	config.Issues, config.IssuedLife = "JIT config", runnerpod.JITLife
	for i := range pods {
		if pod := &pods[i]; pod.Config == config && !runnerpod.IsGated(&pod.Object.Spec) {
			pod.IssuedAt = runnerpod.JITIssuedAt(pod.Object)
		}
	}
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
	list := j.engine.Registry.Scope(registry.KeyOf(j.spec.Group.Namespace, pod.Config.RunnerConfig))
	runner := registry.Retirement{Name: pod.RunnerName, IsOverdue: true}
	go func() {
		if _, err := list.Retire(ctx, runner); err != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("A registration is left to the sweeper", "runner", runner.Name,
				"error", err.Error())
		}
	}()
}

// inSet registers each pod's runner in the scale set of the pool's owner.
type inSet struct{ byJIT }

// set is zero unless the group's pool holds the very set that the config names.
func (s inSet) set(config *decide.Config) scaleset.Status {
	set := s.engine.Sets.Status(s.pool())
	if s.spec.Owner == nil || set.Address != scaleset.AddressOf(config.RunnerConfig) {
		return scaleset.Status{}
	}
	return set
}

func (s inSet) prepare(config *decide.Config, pods []decide.Pod) {
	set := s.set(config)
	s.dateConfigs(config, pods)
	s.inheritRunners(config, pods)
	s.doubtRunners(set, config, pods)
	s.dismissFromFormerSets(config, pods)
	config.HasNotices, config.CanRegister, config.StandingProblem = true, set.ID != 0, set.State
	switch kind := kinds.Named(s.pool().Kind); {
	case config.CanRegister || s.spec.Owner == nil:
	case kind == nil || !kind.HoldsScaleSet:
		config.RegisterProblem = condition.State{Reason: v1alpha1.ReasonInvalidSpec, Message: v1alpha1.NeedsPool}
	default:
		config.RegisterProblem = cmp.Or(set.State,
			condition.New(v1alpha1.ReasonWaitingForToken, "asking GitHub for the scale set %q", config.ScaleSetName))
	}
}

func (s inSet) issue(ctx context.Context, pod *decide.Pod) (runnerpod.Changes, error) {
	set := s.set(pod.Config)
	if set.ID == 0 {
		return nil, &github.Error{Reason: v1alpha1.ReasonWaitingForToken, Message: "the scale set is being replaced"}
	}
	changes, err := s.issueIn(ctx, pod, set.ID)
	if err == nil {
		changes[v1alpha1.AnnotationScaleSetID] = strconv.FormatInt(set.ID, 10)
	}
	return changes, err
}

// inheritRunners has every pod's runner looked up in a leader's first pass. The last leader may have registered one
// for a pod that is still gated, and once that pod has gone, no list would show the sweeper its name.
func (s inSet) inheritRunners(config *decide.Config, pods []decide.Pod) {
	if !s.last.at.IsZero() || !s.namespace.OptedIn || config.Denial.IsSet() || config.IsStale {
		return
	}
	list := s.engine.Registry.Scope(registry.KeyOf(s.spec.Group.Namespace, config.RunnerConfig))
	for i := range pods {
		if pods[i].Config == config {
			list.Follow(pods[i].RunnerName, false)
		}
	}
}

// doubtRunners has the idle runners looked up now and then, while the set counts fewer than the pool does.
// GitHub sometimes drops a runner whose agent then polls for ever, and no list would show that.
func (s inSet) doubtRunners(set scaleset.Status, config *decide.Config, pods []decide.Pod) {
	var listed int32
	var unconfirmed []string
	for i := range pods {
		if pod := &pods[i]; pod.Config == config && pod.Sighting.Listed {
			if listed++; !pod.Sighting.Busy && s.now.Sub(pod.Sighting.At) > s.engine.Settings.Doubt() {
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
