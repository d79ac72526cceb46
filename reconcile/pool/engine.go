// Package pool runs a group of runner pods, whatever owns them. Each pass reads a snapshot,
// has package decide choose the actions, carries them out and publishes the outcome.
package pool

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/disruption"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/jit"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/nodes"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/postmortem"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/allowance"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/token"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Settings are the limits on a runner's life.
type Settings = decide.Settings

// Report is the result of a pass.
type Report = decide.Report

// Engine is shared by the controllers of every kind that owns runner pods.
type Engine struct {
	Client       client.Client
	Live         client.Reader
	Events       events.EventRecorder
	Registry     *registry.Hub
	Tokens       *token.Keeper
	Accounts     *account.Checker
	Policy       policy.Settings
	Installation runnerpod.Installation
	Defaults     podtemplate.Defaults
	Settings     Settings
	Logs         podlog.Reader
	Witness      *podlog.Witness
	Nodes        *nodes.Watch
	Budgets      *disruption.Budgets
	// Jobs, if set, tells what events have said of a runner.
	Jobs *jobs.Store
	// QueuedSince, if set, says since when a job has waited for a RunnerSet or RunnerDeployment.
	QueuedSince func(kind string, name types.NamespacedName) time.Time
	// Demand, if set, gives the jobs that count for a RunnerSet or RunnerDeployment, and its priority.
	Demand func(kind string, name types.NamespacedName) (jobs int, priority int32)
	// JIT makes the configs of pods that have no token, at most JITPerMinute for each credential.
	JIT          *jit.Issuer
	JITPerMinute int
	// Sets holds the scale sets.
	Sets *scaleset.Keeper
	// Journal and Examiner, if set, record how jobs end.
	Journal  *history.Journal
	Examiner *postmortem.Examiner
	// JobLink gives the address of the job on a runner, if it is known.
	JobLink func(runnerName string) string

	caps allowance.Caps
	pace allowance.Pace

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
	// IsSuspended drains the pool, whatever its count.
	IsSuspended bool
	// Asked is the count that the user wants, if the pool is to plan for fewer for now.
	Asked int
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
	// TakesAnySlot is for an owner that makes and deletes each pod itself.
	TakesAnySlot bool
	// JITSecret, if set, gives more labels, annotations and keys for the Secret of a pod's JIT config.
	JITSecret func(context.Context) (*corev1.Secret, error)
}

// pass is one look at one pool.
type pass struct {
	engine    *Engine
	spec      Spec
	namespace policy.Namespace
	memory    *memory
	now       time.Time
	configs   map[configKey]*decide.Config
	// lists holds the runner list of each config for which this pass may ask GitHub.
	lists map[*decide.Config]*registry.Scope
	// isLimited is set once GitHub's budget has stopped a removal.
	isLimited atomic.Bool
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
	p := &pass{
		engine: e, spec: spec, namespace: namespace, memory: m, now: time.Now(),
		configs: map[configKey]*decide.Config{}, lists: map[*decide.Config]*registry.Scope{},
	}
	p.loadRecord(ctx)
	snapshot, err := p.snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	decision := decide.Step(m.core, snapshot, p.now)
	trial := p.act(ctx, decision.Actions)
	outcome := decision.Conclude(trial)
	p.warnOfLastDay(ctx, snapshot, &outcome)
	p.publish(ctx, outcome)
	p.recordJobs(ctx, outcome)
	p.saveRecord(ctx, &outcome)
	p.tidy(outcome)
	return outcome.Report, nil
}
