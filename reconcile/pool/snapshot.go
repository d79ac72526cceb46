package pool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/hooks"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// snapshot reads all that a step needs. It waits for nothing but the API server, and changes no pod.
func (p *pass) snapshot(ctx context.Context) (*decide.Snapshot, error) {
	pods, err := p.pods(ctx)
	if err != nil {
		return nil, err
	}
	pool := p.pool()
	s := &decide.Snapshot{
		Settings: p.engine.Settings, Group: p.spec.Group, Namespace: p.namespace, Owner: p.owner(),
		Pods: make([]decide.Pod, len(pods)), Secrets: p.engine.Tokens.Secrets(p.spec.Group.Namespace),
		QueuedSince: p.engine.Demand.QueuedSince(pool),
	}
	if p.namespace.MaxRunners != nil && p.engine.Demand.KnowsDemand(pool) {
		jobs, _ := p.engine.Demand.Demand(pool)
		s.Jobs = &jobs
	}
	if p.spec.NewPod != nil {
		s.Template.Object = p.spec.NewPod(0)
		s.Template.Config = p.config(s, s.Template.Object, p.namespace.Policy)
	}
	if !s.Withdrawal().IsSet() && s.Template.Config != nil {
		// Even an empty pool should report a bad credential, and be woken when its scale set changes.
		p.runnerList(s.Template.Config)
		if set := p.engine.Sets.Status(pool); set.IsStandingBy {
			s.Standby = set.State
		}
	}
	mayStart := !s.Withdrawal().IsSet()
	for i := range pods {
		s.Pods[i] = p.readPod(ctx, s, &pods[i], mayStart)
	}
	s.Agent = p.agent(s)
	for _, pod := range p.memory.takeEnded() {
		if p.spec.Place != nil {
			s.Ended = append(s.Ended, p.readPod(ctx, s, pod, true))
		}
	}
	for _, config := range s.Configs {
		p.registrar(config).prepare(config, s.Pods)
	}
	for config, pod := range s.Waiting() {
		// Reviews are writes, so they are made only when a pod waits for one.
		if mayStart && config.CanRegister && !config.Denial.IsSet() && config.Mode() == v1alpha1.ModeKubernetes &&
			!config.HasOwnTemplate() { // Such a pod may have hooks of its own, which need less.
			config.AccountProblem = p.checkAccount(ctx, config, pod)
		}
	}
	return s, nil
}

// pods are the pool's. In a namespace that another installation serves, only our own count.
func (p *pass) pods(ctx context.Context) (pods []corev1.Pod, err error) {
	if pods = p.spec.Pods; pods == nil {
		pods, err = p.engine.Pods(ctx, p.spec.Group)
	}
	isOthers := func(pod corev1.Pod) bool { return p.namespace.Foreign && !p.engine.Installation.Injected(&pod) }
	return slices.DeleteFunc(pods, isOthers), err
}

func (p *pass) owner() decide.Owner {
	spec := p.spec
	owner := decide.Owner{
		Exists: spec.Owner != nil, Desired: spec.Desired, Slots: spec.Slots, Hash: spec.Hash, Problem: spec.Problem,
		WasReady: spec.WasReady, IsSuspended: spec.IsSuspended, TakesAnySlot: spec.TakesAnySlot,
	}
	if owner.Exists && spec.Owner.GetDeletionTimestamp() != nil {
		owner.DeletedAt = spec.Owner.GetDeletionTimestamp().Time
	}
	if adapted := kinds.Of(spec.Owner); adapted != nil {
		owner.CanAddSlots = adapted.Status != nil // Paddock sizes the kinds whose status it keeps.
		for i := range adapted.Claims {
			owner.Claims = append(owner.Claims, adapted.Claims[i].Name)
		}
	}
	return owner
}

func (p *pass) pool() poolkey.Pool { return p.spec.Group.PoolUnder(p.spec.Owner, p.memory.owner.Kind) }

// readPod joins a pod to what else is known of it. GitHub is asked about a pod that has
// not started only if isWanted, so that no credential is used for a scope that policy forbids.
func (p *pass) readPod(ctx context.Context, s *decide.Snapshot, object *corev1.Pod, isWanted bool) decide.Pod {
	pod := decide.Pod{
		Pod: plan.Pod{Unwanted: true}, Object: object, RunnerName: p.engine.Installation.RunnerName(object),
	}
	if p.spec.Place != nil {
		pod.Pod = p.spec.Place(object)
	}
	if p.engine.Installation.Injected(object) {
		pod.Config = p.config(s, object, v1alpha1.AdmittedUnder(object.Annotations))
	}
	phase := runnerpod.PhaseOf(object)
	if pod.Config != nil && (phase == runnerpod.Started ||
		isWanted && !pod.Outdated && !pod.Config.Denial.IsSet() && !pod.Config.IsStale) {
		list := p.runnerList(pod.Config)
		// One that Paddock has removed is of no more interest.
		if phase != runnerpod.Gated && !runnerpod.WasStopped(object) {
			list.Follow(pod.RunnerName, runnerpod.HasEnded(object))
		}
		seen := list.Sighting(pod.RunnerName)
		pod.HasJobByEvent = seen.HadJob
		pod.Sighting = decide.Sighting{
			Listed: seen.Listed, Online: seen.Online, Busy: seen.Busy, At: seen.At, Host: seen.Host,
			HasStatus: seen.HasStatus, HasCustomLabels: seen.HasCustomLabels, WasRemoved: seen.WasRemoved,
		}
	}
	if phase >= runnerpod.Started {
		news := p.engine.Jobs.NewsOf(ctx, pod.RunnerName)
		pod.HasJobByEvent = pod.HasJobByEvent || news == store.JustStarted ||
			news != store.NoNews && phase == runnerpod.Over
	}
	pod.IsOnLeavingNode = p.engine.Nodes.Departure(object.Spec.NodeName).Repels(object) &&
		runnerpod.HasSuccessor(object)
	if watch := p.memory.watches[object.UID]; watch != nil {
		pod.Watch = decide.Watch{IsActive: watch.Active(), SawOnline: watch.SawOnline()}
	}
	if phase == runnerpod.Over {
		pod.Words, pod.IsBeingRead = p.memory.inquest.Words(object.UID)
	}
	return pod
}

// configKey is all that a pod's config is read from.
type configKey struct {
	text, credential, group string
	// lacksSize is true of a pod that was admitted while its size was not defined.
	lacksSize bool
}

// config adds a pod's config to the snapshot, once. It returns nil for one that is unreadable.
// admitted is the policy that the pod was admitted under, or would be.
func (p *pass) config(s *decide.Snapshot, pod *corev1.Pod, admitted v1alpha1.Policy) *decide.Config {
	key := configKey{text: pod.Annotations[v1alpha1.AnnotationConfig]}
	parsed := p.memory.parseConfig(key.text)
	if parsed == nil {
		return nil
	}
	parsed = admitted.Bind(parsed)
	key.lacksSize = p.engine.Installation.Injected(pod) && parsed.Size != "" && pod.Labels[v1alpha1.LabelSize] == ""
	if key.credential, key.group = parsed.SharedCredential, parsed.Group; p.configs[key] != nil {
		return p.configs[key]
	}
	config := &decide.Config{RunnerConfig: parsed}
	if denial := p.namespace.Denial(parsed); denial.Reason != "" {
		config.Denial = condition.State{Reason: denial.Reason, Message: denial.Message()}
	} else {
		config.IsStale = p.namespace.OptedIn && (p.namespace.Bind(parsed) != parsed || key.lacksSize)
	}
	p.configs[key], s.Configs = config, append(s.Configs, config)
	return config
}

// runnerList is the view of GitHub for a config. The pool gets another pass after its next list.
func (p *pass) runnerList(config *decide.Config) *registry.Scope {
	if p.lists[config] == nil {
		list := p.engine.Registry.Scope(registry.KeyOf(p.spec.Group.Namespace, config.RunnerConfig))
		list.AfterNextList(p.spec.Group, p.engine.waker(p.spec.Group))
		if failure, inARow := list.Failure(); failure != nil {
			config.ListProblem, config.ListFailures = github.StateOf(config.Scope(), failure), inARow
		}
		p.lists[config], config.Room = list, list.Registrations.Room(p.spec.Group.Namespace, p.spec.Desired, p.now)
	}
	return p.lists[config]
}

func (p *pass) checkAccount(ctx context.Context, config *decide.Config, pod *corev1.Pod) condition.State {
	problem, err := p.engine.Accounts.Check(ctx, hooks.NeedOf(p.spec.Group.Namespace, &pod.Spec, config.RunnerConfig))
	if err != nil {
		return condition.New(v1alpha1.ReasonStarting, "%v", err)
	}
	return problem
}
