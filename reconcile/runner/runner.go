// Package runner has the controllers of Runner, RunnerReplicaSet and RunnerDeployment.
// They only make plain pods and objects; package pool does the rest, as for every other runner pod.
package runner

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/account"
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
	key := runnerpod.Pool{Namespace: request.Namespace, Kind: v1alpha1.KindRunner, Name: request.Name}
	runner, runnerErr := controller.Get[v1alpha1.Runner](ctx, r.Client, request.NamespacedName)
	pod, podErr := controller.Get[corev1.Pod](ctx, r.Client, request.NamespacedName)
	namespace, namespaceErr := r.Namespace(ctx, poolOf(key, runner))
	if err := errors.Join(runnerErr, podErr, namespaceErr); err != nil {
		return reconcile.Result{}, err
	}
	if runner == nil || legacy.IsRunner(runner) {
		runner = nil
	} else if pod != nil && !metav1.IsControlledBy(pod, runner) {
		pod = nil
	}
	return owner.Run(ctx, owner.Subject{Engine: r.Engine, Pool: key, Namespace: namespace}, runner,
		&runnerOwner{Reconciler: r, key: key, namespace: namespace, runner: runner, pod: pod})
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
}

func poolOf(own runnerpod.Pool, runner *v1alpha1.Runner) runnerpod.Pool {
	if runner != nil && podtemplate.ReplicaSetOf(runner) != "" {
		return runnerpod.Pool{
			Namespace: own.Namespace, Kind: v1alpha1.KindRunnerReplicaSet, Name: podtemplate.ReplicaSetOf(runner),
		}
	}
	return own
}

// ensurePod creates a missing pod, and returns why it could not.
func (o *runnerOwner) ensurePod(ctx context.Context) condition.State {
	if o.pod != nil || o.runner.DeletionTimestamp != nil || !o.namespace.OptedIn || o.namespace.Terminating {
		return condition.State{}
	}
	pod := podtemplate.RunnerPod(o.runner, o.Defaults)
	if o.Defaults.StatusUpdateHook {
		if err := o.statusGrant(o.runner, pod).Ensure(ctx, o.Client); err != nil {
			ctrl.LoggerFrom(ctx).Info("The status hook may lack access", "error", err.Error())
		}
	}
	switch err := o.Client.Create(ctx, pod); {
	case err == nil:
		return condition.State{}
	case apierrors.IsAlreadyExists(err):
		return condition.New(v1alpha1.ReasonStarting, "waiting for the previous pod of this name to go")
	default:
		return pool.Refusal(err)
	}
}

// statusGrant lets the image's hook patch this Runner's status, and no other's.
func (r Reconciler) statusGrant(runner *v1alpha1.Runner, pod *corev1.Pod) account.Grant {
	return account.Grant{
		Meta: metav1.ObjectMeta{
			Namespace: runner.Namespace, Name: runner.Name, OwnerReferences: pod.OwnerReferences,
			Labels: map[string]string{v1alpha1.LabelInstallation: r.Installation.Mark},
		},
		Account: pod.Spec.ServiceAccountName,
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{v1alpha1.GroupVersion.Group}, Resources: []string{"runners/status"},
			ResourceNames: []string{runner.Name}, Verbs: []string{"get", "update", "patch"},
		}},
	}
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
		Pool: o.key, Owner: runner, Desired: 1, Hash: hash,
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
	case o.pod != nil && runnerpod.IsReady(o.pod):
		report.State = condition.New(v1alpha1.ReasonRunnersOnline, "the pod is ready")
	default:
		report.State, report.RequeueAfter = o.State(set), o.Settings.Patience
		if !report.State.IsSet() || report.State.IsReady() {
			report.State = condition.New(v1alpha1.ReasonStarting, "the pod is not ready yet")
		}
	}
	if o.refusal.IsSet() {
		report.WakeWithin(min(o.Settings.Patience, 5*time.Second))
	}
	return o.writeStatus(ctx, report.State)
}

func (o *runnerOwner) IsDrained(context.Context, *pool.Report) bool { return !isReleased(o.pod) }

// isReleased reports whether the pod has left its gate and is not over, so that only its pool may remove it.
func isReleased(pod *corev1.Pod) bool {
	return pod != nil && runnerpod.PhaseOf(pod) != runnerpod.Gated && runnerpod.PhaseOf(pod) != runnerpod.Over
}
