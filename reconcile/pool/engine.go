// Package pool runs a group of runner pods, whatever owns them. Each pass looks
// at the pods and at GitHub, has package plan decide, carries that out and reports.
package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/token"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Settings are the limits on a runner's life.
type Settings struct {
	// StartDeadline is how long a bound pod may go without being online.
	StartDeadline time.Duration
	// BusyWaitLimit is how long a drain waits for a job.
	BusyWaitLimit time.Duration
	// RemovalGrace is the longest grace period for a pod that has no job.
	RemovalGrace time.Duration
	// Patience is how long a passing state, such as an unscheduled pod, goes unreported.
	Patience time.Duration
	// StablePeriod is how long a runner must stay online to end a back-off without a job.
	StablePeriod time.Duration
	Backoff      plan.BackoffPolicy
}

// Engine is shared by the controllers of every kind that owns runner pods.
type Engine struct {
	Client       client.Client
	Events       events.EventRecorder
	Registry     *registry.Hub
	Tokens       *token.Keeper
	Accounts     *account.Checker
	Policy       policy.Settings
	Installation runnerpod.Installation
	Defaults     podtemplate.Defaults
	Settings     Settings
	Logs         podlog.Reader
	// JobLink gives the address of the job on a runner, if it is known.
	JobLink func(runnerName string) string

	mu       sync.Mutex
	memories map[runnerpod.Pool]*memory
	wakers   map[string]*controller.Waker
}

// Spec is what an owner wants of its pool.
type Spec struct {
	Pool runnerpod.Pool
	// Owner gets the events and owns the pool's record. Nil means that it is gone, and its pods drain.
	Owner   client.Object
	Desired int
	// NewPod is the pod that the owner would create in a slot. It may be nil.
	NewPod func(slot int) *corev1.Pod
	// Pods, if the owner has listed them already, are the ones that it has placed.
	Pods []corev1.Pod
	// Hash is the spec hash that pods should have.
	Hash string
	// Place gives a pod's slot, and says whether it is outdated or unwanted.
	Place func(*corev1.Pod) plan.Pod
	// Problem is the owner's own, if it has one. It is reported first, and holds a rollout.
	Problem condition.State
	// WasReady carries readiness across a restart of the operator.
	WasReady bool
}

// Report is the result of a pass.
type Report struct {
	// Size and Wanted are the planner's.
	Size   int
	Wanted []int
	// Parked are the slots beyond Size that hold a gated pod.
	Parked []int
	// Status has the counts.
	Status v1alpha1.PoolStatus
	State  condition.State
	// Unblocked is true when a pod that has long been missing could be created now.
	Unblocked bool
	// RequeueAfter is when the next pass is due, if no event comes first.
	RequeueAfter time.Duration
}

// pass is one look at one pool.
type pass struct {
	*Engine
	Spec
	memory    *memory
	namespace policy.Namespace
	now       time.Time
	// draining is true when all pods must go, within the busy wait limit.
	draining bool

	// template is what new pods would be, and config its config. Either may be nil.
	template *corev1.Pod
	config   *v1alpha1.RunnerConfig
	// problems holds what keeps the pool from its goal, most pressing first.
	problems []condition.State
	pods     []*member
	scopes   map[*v1alpha1.RunnerConfig]*registry.Scope
	plan     plan.Plan
	report   Report
}

// Namespace is the standing of a pool's namespace. One that has opted out is
// foreign for as long as the installation that served it still has pods in the pool.
func (e *Engine) Namespace(ctx context.Context, pool runnerpod.Pool) (policy.Namespace, error) {
	namespace, err := e.Policy.Read(ctx, e.Client, pool.Namespace)
	if err != nil || namespace.OptedIn || namespace.Foreign {
		return namespace, err
	}
	pods, err := e.Pods(ctx, pool)
	namespace.Foreign = slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Labels[v1alpha1.LabelInstallation] != "" && !e.Installation.Injected(&pod)
	})
	return namespace, err
}

// Sync makes one pass. A write that fails is logged and tried again, and does not keep the others from being made.
func (e *Engine) Sync(ctx context.Context, spec Spec, namespace policy.Namespace) (Report, error) {
	m := e.memory(spec.Pool)
	m.mu.Lock()
	defer m.mu.Unlock()
	pods := spec.Pods
	if pods == nil {
		var err error
		if pods, err = e.Pods(ctx, spec.Pool); err != nil {
			return Report{}, err
		}
	}
	if namespace.Foreign {
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !e.Installation.Injected(&pod) })
	}
	p := &pass{
		Engine: e, Spec: spec, memory: m, namespace: namespace, now: time.Now(),
		scopes: map[*v1alpha1.RunnerConfig]*registry.Scope{}, report: Report{RequeueAfter: time.Minute},
	}
	p.applyPolicy()
	p.loadRecord(ctx)
	p.observe(pods)
	p.judge()
	p.plan = plan.Decide(p.admit(ctx))
	p.act(ctx)
	p.diagnose(ctx)
	p.summarize()
	p.announce(ctx)
	p.saveRecord(ctx)
	p.finish()
	return p.report, nil
}

// applyPolicy empties a pool that may no longer have runners.
func (p *pass) applyPolicy() {
	if p.NewPod != nil {
		p.template = p.NewPod(0)
		p.config = p.memory.config(p.template)
	}
	var withdrawn condition.State
	switch {
	case p.Owner == nil || p.Owner.GetDeletionTimestamp() != nil || p.namespace.Terminating || p.namespace.Foreign:
		withdrawn = condition.New(v1alpha1.ReasonDraining, "waiting for running jobs to end before the runners are removed")
	case !p.namespace.OptedIn:
		withdrawn = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: p.namespace.OptInHint}
	case p.config != nil:
		withdrawn = p.denial(p.config)
	}
	p.report.Status.DesiredReplicas = int32(p.Desired)
	if withdrawn.IsSet() {
		p.Desired, p.draining = 0, true
	}
	p.complain(withdrawn)
	p.complain(p.Problem)
}

func (p *pass) denial(config *v1alpha1.RunnerConfig) condition.State {
	if denial := p.namespace.ScopeDenial(config.Scope(), config.GitHubAPICredentialsFrom.SecretName()); denial != "" {
		return condition.State{Reason: v1alpha1.ReasonScopeNotAllowed, Message: denial}
	}
	return condition.State{}
}

func (p *pass) complain(problem condition.State) {
	if problem.IsSet() {
		p.problems = append(p.problems, problem)
	}
}

// scope is the view of GitHub for a config. The pool gets another pass after its next list.
func (p *pass) scope(config *v1alpha1.RunnerConfig) *registry.Scope {
	if p.scopes[config] == nil {
		p.scopes[config] = p.Registry.Scope(registry.KeyOf(p.Pool.Namespace, config))
		p.scopes[config].AfterNextList(p.Pool, p.waker(p.Pool))
	}
	return p.scopes[config]
}

// lookAgainAt makes sure of a pass no later than that.
func (p *pass) lookAgainAt(at time.Time) {
	p.report.RequeueAfter = min(p.report.RequeueAfter, max(at.Sub(p.now), time.Millisecond))
}

// hasLasted reports whether that long has passed since start, and otherwise asks for a pass when it has.
func (p *pass) hasLasted(start time.Time, duration time.Duration) bool {
	if p.now.Sub(start) >= duration {
		return true
	}
	p.lookAgainAt(start.Add(duration))
	return false
}
