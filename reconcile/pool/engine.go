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
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/followup"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/meter"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/disruption"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/account"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
	"github.com/paddock/paddock/reconcile/pool/limits"
	"github.com/paddock/paddock/reconcile/pool/token"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Demand is all that a pass hears of the jobs that count for a pool. It answers from memory,
// and with zero values for a pool that it does not follow.
type Demand interface {
	// Demand gives the queued and running jobs, and the pool's priority.
	Demand(poolkey.Pool) (jobs int, priority int32)
	// KnowsDemand is false if jobs may wait of which that says nothing.
	KnowsDemand(poolkey.Pool) bool
	// QueuedSince says since when the oldest of them has waited.
	QueuedSince(poolkey.Pool) time.Time
	// Link gives the address of the job on a runner.
	Link(runnerName string) string
}

// Engine is shared by the controllers of every kind that owns runner pods.
type Engine struct {
	Client       client.Client
	Live         client.Reader
	Events       events.EventRecorder
	Registry     *registry.Hub
	Tokens       *token.Keeper
	Accounts     *account.Checker
	Policy       namespaces.Reader
	Installation runnerpod.Installation
	Defaults     podtemplate.Defaults
	Settings     decide.Settings
	Logs         podlog.Reader
	Witness      *podlog.Witness
	Nodes        *nodes.Watch
	Budgets      *disruption.Budgets
	// Jobs tells what events have said of a runner.
	Jobs   *view.View
	Demand Demand
	// JIT makes the configs of pods that have no token, at most JITPerMinute for each credential.
	JIT          *jit.Issuer
	JITPerMinute int
	// Sets holds the scale sets.
	Sets *scaleset.Keeper
	// Journal and Examiner record how jobs end.
	Journal  *history.Journal
	Examiner *postmortem.Examiner
	// Follower knows what keeps a pool's jobs from being run again or reported.
	Follower *followup.Follower
	// Meter books the runners' time.
	Meter *meter.Meter
	// Refusals is the pause of every owner that creates pods. Setup makes it.
	Refusals *limits.Refusals

	caps limits.Caps
	pace limits.Pace
	// recentStatus holds the UIDs of the owners whose status has just been written.
	recentStatus *cache.Expiring

	mu       sync.Mutex
	memories map[poolkey.Group]*memory
	wakers   map[string]*controller.Waker
}

// Spec is what an owner wants of its group.
type Spec struct {
	Group poolkey.Group
	// Owner gets the events and owns the group's record. Nil means that it is gone, and its pods drain.
	Owner   client.Object
	Desired int
	// IsSuspended drains the group, whatever its count.
	IsSuspended bool
	// Asked is the count that the user wants, if the group is to plan for fewer for now.
	Asked int
	// Slots is the size of the StatefulSet that makes the pods, if one does.
	Slots int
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

// pass is one look at one group.
type pass struct {
	engine    *Engine
	spec      Spec
	namespace policy.Namespace
	memory    *memory
	last      Summary
	now       time.Time
	configs   map[configKey]*decide.Config
	// lists holds the runner list of each config for which this pass may ask GitHub.
	lists map[*decide.Config]*registry.Scope
	// deadline is that of the removals, and isLimited is set once GitHub's budget has stopped one.
	deadline  time.Time
	isLimited atomic.Bool
}

// Namespace is the standing of a group's namespace. One that has opted out is
// foreign for as long as the installation that served it still has pods in the group.
func (e *Engine) Namespace(ctx context.Context, group poolkey.Group) (policy.Namespace, error) {
	namespace, err := e.Policy.Read(ctx, e.Client, group.Namespace)
	if err != nil || namespace.OptedIn || namespace.Foreign {
		return namespace, err
	}
	pods, err := e.Pods(ctx, group)
	namespace.Foreign = slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Labels[v1alpha1.LabelInstallation] != "" && !e.Installation.Injected(&pod)
	})
	return namespace, err
}

// Sync makes one pass. A write that fails is logged and tried again, and does not keep the others from being made.
func (e *Engine) Sync(ctx context.Context, spec Spec, namespace policy.Namespace) (decide.Report, error) {
	m := e.memory(spec.Group)
	p := &pass{
		engine: e, spec: spec, namespace: namespace, memory: m, last: e.Last(spec.Group), now: time.Now(),
		configs: map[configKey]*decide.Config{}, lists: map[*decide.Config]*registry.Scope{},
	}
	p.loadRecord(ctx)
	snapshot, err := p.snapshot(ctx)
	if err != nil {
		return decide.Report{}, err
	}
	decision := decide.Step(m.core, snapshot, p.now)
	actions := decision.Choose(p.allowance(ctx, decision.Bid))
	outcome := decision.Conclude(p.act(ctx, actions))
	p.askLogForVersion(ctx, &outcome)
	p.warnOfLastDay(ctx, &outcome)
	p.warnOfLack(ctx, &outcome)
	p.warnOfDroppedLabels(ctx, &outcome)
	p.publish(ctx, outcome)
	p.recordJobs(ctx, outcome)
	p.meterRunners(ctx, outcome)
	p.saveRecord(ctx, &outcome)
	p.tidy(outcome)
	return outcome.Report, nil
}
