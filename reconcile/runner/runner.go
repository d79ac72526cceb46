// Package runner has the controllers of Runner, RunnerReplicaSet and RunnerDeployment.
// They only make plain pods and objects; package pool does the rest, as for every other runner pod.
package runner

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/internal/owner"
	"github.com/paddock/paddock/reconcile/legacy"
	"github.com/paddock/paddock/reconcile/plan"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners/status,verbs=get;update;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners/finalizers,verbs=update

// Reconciler keeps each Runner's pod. A Runner outside a set is also its own pool.
type Reconciler struct {
	*pool.Engine

	refusals *refusals
}

// Setup registers the controller.
func (r Reconciler) Setup(manager ctrl.Manager) error {
	r.refusals = newRefusals(r.longestPause(), func(runner types.NamespacedName) {
		r.Wake(runnerpod.Pool{Namespace: runner.Namespace, Kind: v1alpha1.KindRunner, Name: runner.Name})
	})
	podGone := handler.Funcs{DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ controller.Queue) {
		pod, _ := e.Object.(*corev1.Pod)
		r.refusals.freed(runnerpod.PoolOf(pod))
	}}
	return r.Controller(manager, "runner", v1alpha1.KindRunner).
		For(&v1alpha1.Runner{}).
		Owns(&corev1.Pod{}).
		Watches(&corev1.Pod{}, podGone).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerList{})).
		Complete(r)
}

// longestPause is how long a Runner goes without a pod before it is tried again, if no event tells of room.
func (r Reconciler) longestPause() time.Duration { return min(r.Settings.Patience, 5*time.Second) }

// Reconcile keeps one Runner's pod and status.
func (r Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := runnerpod.Pool{Namespace: request.Namespace, Kind: v1alpha1.KindRunner, Name: request.Name}
	runner, runnerErr := controller.Get[v1alpha1.Runner](ctx, r.Client, request.NamespacedName)
	pod, podErr := controller.Get[corev1.Pod](ctx, r.Client, request.NamespacedName)
	namespace, namespaceErr := r.Namespace(ctx, poolOf(key, runner))
	if err := errors.Join(runnerErr, podErr, namespaceErr); err != nil {
		return reconcile.Result{}, err
	}
	o := &runnerOwner{Reconciler: r, key: key, namespace: namespace, runner: runner, pod: pod}
	if runner == nil || legacy.IsRunner(runner) {
		o.runner = nil
	} else if pod != nil && !metav1.IsControlledBy(pod, runner) {
		o.pod, o.nameIsTaken = nil, true
	}
	if !o.needsPod() {
		r.refusals.leave(request.NamespacedName)
	}
	subject := owner.Subject{Engine: r.Engine, Pool: key, Namespace: namespace}
	if set := poolOf(key, runner); set != key {
		subject.Parent = set
	}
	return owner.Run(ctx, subject, o.runner, o)
}

// runnerOwner is one reconcile of a Runner.
type runnerOwner struct {
	Reconciler
	key       runnerpod.Pool
	namespace policy.Namespace
	runner    *v1alpha1.Runner
	// pod is nil if the Runner has none, and refusal then says why it could not be created.
	pod     *corev1.Pod
	refusal condition.State
	// nameIsTaken is true while the cache holds another owner's pod of this name.
	nameIsTaken bool
}

func poolOf(own runnerpod.Pool, runner *v1alpha1.Runner) runnerpod.Pool {
	if runner != nil && podtemplate.ReplicaSetOf(runner) != "" {
		return replicaSetPool(own.Namespace, podtemplate.ReplicaSetOf(runner))
	}
	return own
}

func (o *runnerOwner) Describe(ctx context.Context) pool.Spec {
	runner := o.runner
	o.refusal = o.ensurePod(ctx)
	if set := poolOf(o.key, runner); set != o.key {
		return pool.Spec{Pool: set}
	}
	template := podtemplate.RunnerPod(runner, o.Defaults)
	hash := template.Labels[v1alpha1.LabelTemplateHash]
	return pool.Spec{
		Pool: o.key, Owner: runner, Desired: 1, Hash: hash, IsSuspended: runner.Spec.Suspend,
		Problem:  condition.FromFindings(runner.Validate(o.namespace.Policy)),
		WasReady: condition.Get(runner.Status.Conditions, runner.Generation).IsReady(),
		NewPod:   func(int) *corev1.Pod { return template.DeepCopy() },
		Place: func(pod *corev1.Pod) plan.Pod {
			stray := !metav1.IsControlledBy(pod, runner)
			return plan.Pod{Outdated: stray || pod.Labels[v1alpha1.LabelTemplateHash] != hash, Unwanted: stray}
		},
	}
}

// Apply writes the status. A Runner in a set takes its word from the set, until its own pod is ready.
func (o *runnerOwner) Apply(ctx context.Context, report *pool.Report) error {
	switch set := poolOf(o.key, o.runner); {
	case set == o.key:
	case o.isInLine():
		// It is woken in its turn. Thousands may wait, so they do not follow the set's every word.
	case o.pod != nil && runnerpod.IsReady(o.pod):
		report.State = condition.New(v1alpha1.ReasonRunnersOnline, "the pod is ready")
	default:
		report.State, report.RequeueAfter = o.State(set), o.Settings.Patience
		if !report.State.IsSet() || report.State.IsReady() {
			report.State = condition.New(v1alpha1.ReasonStarting, "the pod is not ready yet")
		}
	}
	if o.refusal.IsSet() && !o.isInLine() {
		report.WakeWithin(o.longestPause())
	}
	if o.runner.Spec.Suspend && o.pod != nil && runnerpod.PhaseOf(o.pod) == runnerpod.Gated {
		// No controller would remove it, and it counts against quota.
		return errors.Join(controller.IgnoreStale(o.Client.Delete(ctx, o.pod,
			client.Preconditions{UID: &o.pod.UID, ResourceVersion: &o.pod.ResourceVersion})), o.Publish(ctx, report))
	}
	return o.Publish(ctx, report)
}

func (o *runnerOwner) Conditions() []metav1.Condition { return o.runner.Status.Conditions }

func (o *runnerOwner) IsDrained(context.Context, *pool.Report) bool { return !owner.IsReleased(o.pod) }
