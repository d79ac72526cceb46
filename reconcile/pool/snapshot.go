package pool

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

// snapshot reads all that a step needs. It waits for nothing but the API server, and changes no pod.
func (p *pass) snapshot(ctx context.Context) (*decide.Snapshot, error) {
	pods, err := p.pods(ctx)
	if err != nil {
		return nil, err
	}
	s := &decide.Snapshot{
		Settings: p.engine.Settings, Pool: p.spec.Pool, Namespace: p.namespace, Owner: p.owner(),
		Pods: make([]decide.Pod, len(pods)), Secrets: p.engine.Tokens.Secrets(p.spec.Pool.Namespace),
		QueuedSince: p.queuedSince(), Limits: limits{p, ctx},
	}
	if p.spec.NewPod != nil {
		s.Template.Object = p.spec.NewPod(0)
		s.Template.Config = p.config(s, s.Template.Object, p.namespace.Credential)
	}
	mayStart := !s.Withdrawal().IsSet()
	if mayStart && s.Template.Config != nil {
		p.runnerList(s.Template.Config) // Even an empty pool should report a bad credential.
	}
	for i := range pods {
		s.Pods[i] = p.readPod(ctx, s, &pods[i], mayStart)
	}
	for _, pod := range p.memory.takeEnded() {
		if p.spec.Place != nil {
			s.Ended = append(s.Ended, p.readPod(ctx, s, pod, true))
		}
	}
	for _, config := range s.Configs {
		if p.registrar(config).prepare(config); config.InScaleSet() {
			inSet{byJIT{p}}.inheritRunners(config, s.Pods)
			inSet{byJIT{p}}.doubtRunners(config, s.Pods)
		}
	}
	for config, pod := range s.Waiting() {
		// Reviews are writes, so they are made only when a pod waits for one.
		if mayStart && config.HasToken && !config.Denial.IsSet() && config.Mode() == v1alpha1.ModeKubernetes &&
			!config.IsComplete() { // Such a pod may have hooks of its own, which need less.
			config.AccountProblem = p.checkAccount(ctx, config, pod)
		}
	}
	return s, nil
}

// pods are the pool's. In a namespace that another installation serves, only our own count.
func (p *pass) pods(ctx context.Context) (pods []corev1.Pod, err error) {
	if pods = p.spec.Pods; pods == nil {
		pods, err = p.engine.Pods(ctx, p.spec.Pool)
	}
	isOthers := func(pod corev1.Pod) bool { return p.namespace.Foreign && !p.engine.Installation.Injected(&pod) }
	return slices.DeleteFunc(pods, isOthers), err
}

func (p *pass) owner() decide.Owner {
	spec := p.spec
	owner := decide.Owner{
		Exists: spec.Owner != nil, Desired: spec.Desired, Hash: spec.Hash, Problem: spec.Problem,
		WasReady: spec.WasReady, IsSuspended: spec.IsSuspended, TakesAnySlot: spec.TakesAnySlot,
	}
	if owner.Exists && spec.Owner.GetDeletionTimestamp() != nil {
		owner.DeletedAt = spec.Owner.GetDeletionTimestamp().Time
	}
	return owner
}

func (p *pass) queuedSince() time.Time {
	if p.engine.QueuedSince == nil || p.spec.Owner == nil {
		return time.Time{}
	}
	return p.engine.QueuedSince(p.scaleTarget())
}

// scaleTarget is the object that an autoscaler would name for this pool, which must have an owner.
func (p *pass) scaleTarget() (kind string, name types.NamespacedName) {
	kind, name = p.memory.owner.Kind, client.ObjectKeyFromObject(p.spec.Owner)
	if above := metav1.GetControllerOfNoCopy(p.spec.Owner); above != nil && kind == v1alpha1.KindRunnerReplicaSet {
		kind, name.Name = above.Kind, above.Name
	}
	return kind, name
}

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
		pod.Config = p.config(s, object, object.Annotations[v1alpha1.AnnotationCredential])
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
		}
	}
	if phase >= runnerpod.Started {
		news := p.engine.Jobs.NewsOf(ctx, pod.RunnerName)
		pod.HasJobByEvent = pod.HasJobByEvent || news == jobs.JustStarted ||
			news != jobs.NoNews && phase == runnerpod.Over
	}
	pod.IsOnLeavingNode = p.engine.Nodes.Marks(object.Spec.NodeName).Repel(object) && runnerpod.HasSuccessor(object)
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
	text, credential string
}

// config adds a pod's config to the snapshot, once. It returns nil for one that is unreadable.
// credential is the operator's Secret that the pod was admitted with, or would be.
func (p *pass) config(s *decide.Snapshot, pod *corev1.Pod, credential string) *decide.Config {
	key := configKey{pod.Annotations[v1alpha1.AnnotationConfig], credential}
	parsed := p.memory.parseConfig(key.text)
	if parsed == nil {
		return nil
	}
	parsed = v1alpha1.Policy{Credential: credential}.Bind(parsed)
	if key.credential = parsed.SharedCredential; p.configs[key] != nil {
		return p.configs[key]
	}
	config := &decide.Config{RunnerConfig: parsed}
	if denial := p.namespace.Denial(parsed); denial.Reason != "" {
		config.Denial = condition.State{Reason: denial.Reason, Message: denial.Message()}
	} else {
		config.IsStale = p.namespace.OptedIn && p.namespace.Bind(parsed) != parsed
	}
	p.configs[key], s.Configs = config, append(s.Configs, config)
	return config
}

// runnerList is the view of GitHub for a config. The pool gets another pass after its next list.
func (p *pass) runnerList(config *decide.Config) *registry.Scope {
	if p.lists[config] == nil {
		list := p.engine.Registry.Scope(registry.KeyOf(p.spec.Pool.Namespace, config.RunnerConfig))
		list.AfterNextList(p.spec.Pool, p.engine.waker(p.spec.Pool))
		if failure, inARow := list.Failure(); failure != nil {
			config.ListProblem, config.ListFailures = condition.FromGitHub(config.Scope(), failure), inARow
		}
		p.lists[config], config.Room = list, list.Registrations.Room(p.spec.Pool.Namespace, p.spec.Desired, p.now)
	}
	return p.lists[config]
}

func (p *pass) checkAccount(ctx context.Context, config *decide.Config, pod *corev1.Pod) condition.State {
	problem, err := p.engine.Accounts.Check(ctx, account.NeedOf(p.spec.Pool.Namespace, &pod.Spec, config.RunnerConfig))
	if err != nil {
		return condition.New(v1alpha1.ReasonStarting, "%v", err)
	}
	return problem
}
