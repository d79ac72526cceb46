package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/autoscaler"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments,verbs=get;list;watch
// +kubebuilder:rbac:groups=actions.summerwind.dev,resources=runnerdeployments/status;runnerdeployments/finalizers,verbs=update

// DeploymentReconciler keeps one RunnerReplicaSet per template.
// It needs no finalizer, since its sets drain by themselves.
type DeploymentReconciler struct {
	*pool.Engine
	// Policy, unlike the engine's, does not look at the other namespaces.
	Policy namespaces.Reader

	headcounts *controller.Memories[headcount]
	firstCount *autoscaler.FirstCount
}

// Setup registers the controller.
func (r DeploymentReconciler) Setup(ctx context.Context, manager ctrl.Manager) error {
	if err := controller.IndexByController(ctx, manager, &v1alpha1.RunnerReplicaSet{}); err != nil {
		return err
	}
	r.headcounts, r.firstCount = &controller.Memories[headcount]{}, autoscaler.NewFirstCount(r.Client)
	return controller.New(manager, "runnerdeployment").
		For(&v1alpha1.RunnerDeployment{}).
		Owns(&v1alpha1.RunnerReplicaSet{}).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &v1alpha1.RunnerDeploymentList{})).
		Complete(r)
}

// Reconcile moves one deployment towards its current template.
func (r DeploymentReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, namespaceErr := r.Policy.Read(ctx, r.Client, request.Namespace)
	deployment, err := controller.Get[v1alpha1.RunnerDeployment](ctx, r.Client, request.NamespacedName)
	if err = errors.Join(err, namespaceErr); err != nil || deployment == nil || deployment.DeletionTimestamp != nil {
		metrics.RunnerDeploymentReplicas.DeleteLabelValues(request.Name, request.Namespace)
		r.headcounts.Forget(request.NamespacedName)
		return reconcile.Result{}, err
	}
	if wait := r.firstCount.Wait(ctx, namespace, deployment); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	tooMany := owner.CapReplicas(deployment.Spec.Replicas)
	sets, err := r.sets(ctx, deployment)
	if err != nil {
		return reconcile.Result{}, err
	}
	if namespace.Foreign && !namespace.Uninstalling {
		metrics.RunnerDeploymentReplicas.DeleteLabelValues(request.Name, request.Namespace)
		return r.reportStop(ctx, deployment, sets)
	}
	report := decide.Report{State: condition.FromFindings(deployment.Validate(namespace.Policy))}
	switch {
	case !namespace.OptedIn:
		report.State = condition.State{Reason: v1alpha1.ReasonNotOptedIn, Message: namespace.OptInHint}
	case !report.State.IsSet() && !namespace.Terminating:
		if err = r.keepLastGood(ctx, deployment, sets); err == nil {
			report.RequeueAfter, err = r.rollOut(ctx, deployment, sets)
		}
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			report.State = condition.New(v1alpha1.ReasonInvalidSpec,
				"the API server refuses the RunnerReplicaSet: %v", err)
			report.RequeueAfter, err = time.Minute, nil
		}
	}
	report.State = cmp.Or(report.State, tooMany)
	sets.summarize(deployment, &report)
	metrics.RunnerDeploymentReplicas.WithLabelValues(request.Name, request.Namespace).Set(float64(sets.desired))
	err = errors.Join(err, r.WriteStatus(ctx, deployment, &deployment.Status, &report))
	return pool.Result(report, err)
}

// reportStop is for a namespace that asks for another installation. The sets tell whether one has come.
func (r DeploymentReconciler) reportStop(
	ctx context.Context, deployment *v1alpha1.RunnerDeployment, sets replicaSets,
) (reconcile.Result, error) {
	report := decide.Report{State: sets.stop()}
	if !report.State.IsSet() {
		return reconcile.Result{}, nil
	}
	sets.summarize(deployment, &report)
	err := r.WriteStatus(ctx, deployment, &deployment.Status, &report)
	return pool.Result(report, err)
}

func (r DeploymentReconciler) sets(ctx context.Context, deployment *v1alpha1.RunnerDeployment) (replicaSets, error) {
	var list v1alpha1.RunnerReplicaSetList
	err := controller.ListControlled(ctx, r.Client, deployment, &list)
	sets := replicaSets{desired: ptr.Deref(deployment.Spec.Replicas, 1), isSuspended: deployment.Spec.IsSuspended()}
	name := podtemplate.DeploymentReplicaSet(deployment).Name
	for i := range list.Items {
		if set := &list.Items[i]; set.Name == name {
			sets.current = set
		} else {
			sets.old = append(sets.old, set)
		}
	}
	// The oldest set is the one that has been seen to work, so it keeps its runners longest.
	slices.SortFunc(sets.old, func(a, b *v1alpha1.RunnerReplicaSet) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return sets, err
}

// rollOut sizes the sets, and says when to look again if no event will tell.
func (r DeploymentReconciler) rollOut(
	ctx context.Context, deployment *v1alpha1.RunnerDeployment, sets replicaSets,
) (wait time.Duration, err error) {
	if hadOrphans, err := r.adoptSets(ctx, deployment); hadOrphans || err != nil {
		return time.Second, controller.IgnoreStale(err) // The sets in hand lack them.
	}
	if sets.current == nil {
		err = client.IgnoreAlreadyExists(r.Client.Create(ctx, podtemplate.DeploymentReplicaSet(deployment)))
	} else {
		err = r.scale(ctx, sets.current, sets.desired, sets.isSuspended)
	}
	last := r.headcounts.Of(client.ObjectKeyFromObject(deployment))
	step := sets.next(last, r.mustWait(sets), r.Settings.Successor(), time.Now())
	for i, size := range step.Sizes {
		if set := sets.old[i]; size == 0 && isEmpty(set) {
			err = errors.Join(err, controller.Delete(ctx, r.Client, set))
		} else {
			err = errors.Join(err, r.scale(ctx, set, int32(size), sets.isSuspended))
		}
	}
	return step.Wait, err
}

// mustWait reports whether an old runner still holds its place on its way out, or new ones have been failing.
func (r DeploymentReconciler) mustWait(sets replicaSets) bool {
	last := func(set *v1alpha1.RunnerReplicaSet) pool.Summary {
		return r.Last(replicaSetGroup(set.Namespace, set.Name))
	}
	return sets.current != nil && last(sets.current).HasFailures ||
		slices.ContainsFunc(sets.old, func(set *v1alpha1.RunnerReplicaSet) bool { return last(set).IsFreeingRoom })
}

func (r DeploymentReconciler) scale(
	ctx context.Context, set *v1alpha1.RunnerReplicaSet, replicas int32, suspend bool,
) error {
	if ptr.Deref(set.Spec.Replicas, 1) == replicas && set.Spec.Suspend == suspend || set.DeletionTimestamp != nil {
		return nil
	}
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d,"suspend":%t}}`, replicas, suspend)
	return controller.IgnoreStale(r.Client.Patch(ctx, set.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
}
