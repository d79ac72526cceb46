package pool

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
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
		QueuedSince: p.queuedSince(),
	}
	if p.spec.NewPod != nil {
		s.Template.Object = p.spec.NewPod(0)
		s.Template.Config = p.config(s, s.Template.Object)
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
	for config, pod := range s.Waiting() {
		// Reviews are writes, so they are made only when a pod waits for one.
		if mayStart && config.HasToken && !config.Denial.IsSet() && config.Mode() == v1alpha1.ModeKubernetes {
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
		WasReady: spec.WasReady,
	}
	if owner.Exists && spec.Owner.GetDeletionTimestamp() != nil {
		owner.DeletedAt = spec.Owner.GetDeletionTimestamp().Time
	}
	return owner
}

// queuedSince asks about the object that an autoscaler would name for this pool.
func (p *pass) queuedSince() time.Time {
	if p.engine.QueuedSince == nil || p.spec.Owner == nil {
		return time.Time{}
	}
	kind, name := p.memory.owner.Kind, client.ObjectKeyFromObject(p.spec.Owner)
	if above := metav1.GetControllerOfNoCopy(p.spec.Owner); above != nil && kind == v1alpha1.KindRunnerReplicaSet {
		kind, name.Name = above.Kind, above.Name
	}
	return p.engine.QueuedSince(kind, name)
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
		pod.Config = p.config(s, object)
	}
	phase := runnerpod.PhaseOf(object)
	if pod.Config != nil && (phase == runnerpod.Started || isWanted && !pod.Outdated && !pod.Config.Denial.IsSet()) {
		seen := p.runnerList(pod.Config).Sighting(pod.RunnerName)
		pod.Sighting = decide.Sighting{
			Listed: seen.Listed, Online: seen.Online, Busy: seen.Busy, At: seen.At, Host: seen.Host,
		}
	}
	if phase >= runnerpod.Started {
		news := p.engine.Jobs.NewsOf(ctx, pod.RunnerName)
		pod.HasJobByEvent = news == jobs.JustStarted || news != jobs.NoNews && phase == runnerpod.Over
	}
	pod.IsOnLeavingNode = p.engine.Nodes.Marks(object.Spec.NodeName).Repel(object) && hasSuccessor(object)
	if watch := p.memory.watches[object.UID]; watch != nil {
		pod.Watch = decide.Watch{IsActive: watch.Active(), SawOnline: watch.SawOnline()}
	}
	if phase == runnerpod.Over {
		pod.Words, pod.IsBeingRead = p.memory.inquest.Words(object.UID)
	}
	return pod
}

// hasSuccessor is false for a bare pod, and for a Job's, whose exit would complete it. Those are left to the drain.
func hasSuccessor(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind != "Job"
}

// config adds a pod's config to the snapshot, once. It returns nil for one that is unreadable.
func (p *pass) config(s *decide.Snapshot, pod *corev1.Pod) *decide.Config {
	text := pod.Annotations[v1alpha1.AnnotationConfig]
	if known, ok := p.configs[text]; ok {
		return known
	}
	parsed, namespace := p.memory.parseConfig(pod), p.spec.Pool.Namespace
	if parsed == nil {
		return nil
	}
	config := &decide.Config{
		RunnerConfig: parsed, URLProblem: github.RegistrationProblem(p.engine.Tokens.GitHubURL(namespace, parsed)),
	}
	config.HasToken, config.TokenProblem = p.engine.Tokens.State(namespace, parsed)
	if denial := p.namespace.ScopeDenial(parsed.Scope(), parsed.GitHubAPICredentialsFrom.SecretName()); denial != "" {
		config.Denial = condition.State{Reason: v1alpha1.ReasonScopeNotAllowed, Message: denial}
	}
	p.configs[text], s.Configs = config, append(s.Configs, config)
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
