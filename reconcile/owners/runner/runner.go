// Package runner has the controllers of Runner, RunnerReplicaSet and RunnerDeployment.
// They only make plain pods and objects; package pool does the rest, as for every other runner pod.
package runner

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/arc/legacy"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners/status,verbs=get;update;patch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runners/finalizers,verbs=update

// Reconciler keeps each Runner's pod. A Runner outside a set is also its own pool.
type Reconciler struct {
	*pool.Engine
}

// Setup registers the controller.
func (r Reconciler) Setup(manager ctrl.Manager) error {
	return r.Controller(manager, "runner", v1alpha1.KindRunner).
		For(&v1alpha1.Runner{}).
		Owns(&corev1.Pod{}).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerList{})).
		Complete(r)
}

// Reconcile keeps one Runner's pod and status.
func (r Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := poolkey.Group{Namespace: request.Namespace, Kind: v1alpha1.KindRunner, Name: request.Name}
	runner, runnerErr := controller.Get[v1alpha1.Runner](ctx, r.Client, request.NamespacedName)
	pod, podErr := controller.Get[corev1.Pod](ctx, r.Client, request.NamespacedName)
	var parent poolkey.Group
	if runner != nil && podtemplate.ReplicaSetOf(runner) != "" {
		parent = replicaSetGroup(key.Namespace, podtemplate.ReplicaSetOf(runner))
	}
	namespace, namespaceErr := r.Namespace(ctx, cmp.Or(parent, key))
	if err := errors.Join(runnerErr, podErr, namespaceErr); err != nil {
		return reconcile.Result{}, err
	}
	if pod != nil && poolkey.GroupOf(pod) == key && (runner == nil || !metav1.IsControlledBy(pod, runner)) &&
		owner.IsJustOrphaned(ctx, r.Engine, pod) {
		return reconcile.Result{}, nil
	}
	subject := owner.Subject{Engine: r.Engine, Group: key, Namespace: namespace, Parent: parent}
	o := &runnerOwner{Subject: subject, runner: runner, pod: pod}
	if runner == nil || legacy.IsRunner(runner) {
		o.runner = nil
	} else if pod != nil && !metav1.IsControlledBy(pod, runner) {
		o.pod, o.nameIsTaken = nil, true
		podErr = o.adoptPod(ctx, pod)
	}
	if !o.needsPod() {
		r.Refusals.Leave(key)
	}
	result, err := owner.Run(ctx, subject, o.runner, o)
	return controller.After(result.RequeueAfter, errors.Join(err, podErr))
}

// runnerOwner is one reconcile of a Runner.
type runnerOwner struct {
	owner.Subject
	runner *v1alpha1.Runner
	// pod is nil if the Runner has none, and refusal then says why it could not be created.
	pod     *corev1.Pod
	refusal condition.State
	// nameIsTaken is true while the cache holds another owner's pod of this name.
	nameIsTaken bool
}

func (o *runnerOwner) Describe(ctx context.Context) pool.Spec {
	runner := o.runner
	if o.refusal = o.ensurePod(ctx); o.HasParent() {
		return pool.Spec{Group: o.Parent}
	}
	template := podtemplate.RunnerPod(runner, o.Defaults)
	hash := template.Labels[v1alpha1.LabelTemplateHash]
	return pool.Spec{
		Group: o.Group, Desired: 1, Hash: hash, IsSuspended: runner.Spec.Suspend,
		Problem: condition.FromFindings(runner.Validate(o.Namespace.Policy)),
		NewPod:  func(int) *corev1.Pod { return template.DeepCopy() },
		Place: func(pod *corev1.Pod) plan.Pod {
			stray := !metav1.IsControlledBy(pod, runner)
			return plan.Pod{Outdated: stray || pod.Labels[v1alpha1.LabelTemplateHash] != hash, Unwanted: stray}
		},
	}
}

// Apply writes the status. A Runner in a set takes its word from the set, until its own pod is ready.
func (o *runnerOwner) Apply(ctx context.Context, report *decide.Report) error {
	switch {
	case !o.HasParent():
	case o.isInLine():
		// It is woken in its turn. Thousands may wait, so they do not follow the set's every word.
	case o.pod != nil && runnerpod.IsReady(o.pod):
		report.State = condition.New(v1alpha1.ReasonRunnersOnline, "the pod is ready")
	default:
		report.State, report.RequeueAfter = o.Last(o.Parent).State, o.Settings.Look()
		if !report.State.IsSet() || report.State.IsReady() {
			report.State = condition.New(v1alpha1.ReasonStarting, "the pod is not ready yet")
		}
	}
	if o.refusal.IsSet() && !o.isInLine() {
		report.WakeWithin(o.Settings.RefusedPod())
	}
	if o.runner.Spec.Suspend && o.pod != nil && runnerpod.PhaseOf(o.pod) == runnerpod.Gated {
		// No controller would remove it, and it counts against quota.
		return errors.Join(controller.DeleteGated(ctx, o.Client, o.pod), o.Publish(ctx, report))
	}
	return o.Publish(ctx, report)
}

func (o *runnerOwner) IsDrained(context.Context, *decide.Report) bool { return !owner.IsUngated(o.pod) }
