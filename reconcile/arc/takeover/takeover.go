// Package takeover winds down what actions-runner-controller (ARC) has left of an AutoscalingRunnerSet that still has
// ARC's finalizer. None of that is cached, since ARC's other CRDs may be absent, so it polls until nothing is left.
package takeover

import (
	"cmp"
	"context"
	"errors"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list,roleName=scale-sets-cluster

// Reconciler is the controller.
type Reconciler struct {
	*pool.Engine
	// Cleaner removes what the jobs of ARC's pods have left.
	Cleaner *pod.Reconciler

	// known holds the progress of each object, by its name.
	known sync.Map
}

// Progress is how far a takeover has come. The zero value is for an object that needs none.
type Progress struct {
	uid types.UID
	// HasBegun is true once ARC has stopped, and what it has left has been counted.
	isNeeded, HasBegun bool
	// Runners counts ARC's pods that can still take a job.
	Runners int32
	// WaitsFor says what is left, and is empty if nothing is.
	WaitsFor string
}

// IsOver reports whether nothing of ARC's is left.
func (p Progress) IsOver() bool { return !p.isNeeded || p.HasBegun && p.WaitsFor == "" }

// IsNeeded reports whether an object still has ARC's finalizer.
func IsNeeded(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, githubv1alpha1.FinalizerARC)
}

// ProgressOf answers from memory.
func (r *Reconciler) ProgressOf(set *githubv1alpha1.AutoscalingRunnerSet) Progress {
	entry, _ := r.known.Load(client.ObjectKeyFromObject(set))
	if known, _ := entry.(Progress); known.uid == set.UID && IsNeeded(set) {
		return known
	}
	return Progress{isNeeded: IsNeeded(set)}
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	matters := predicate.NewPredicateFuncs(IsNeeded)
	matters.UpdateFunc = func(e event.UpdateEvent) bool { // The counts in the status change with every job.
		return IsNeeded(e.ObjectOld) != IsNeeded(e.ObjectNew) ||
			IsNeeded(e.ObjectNew) && e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
	}
	return controller.New(manager, "takeover").
		For(&githubv1alpha1.AutoscalingRunnerSet{}, builder.WithPredicates(matters)).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(r.Client, &githubv1alpha1.AutoscalingRunnerSetList{})).
		Complete(r)
}

// Reconcile takes one object a step further.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, namespaceErr := r.Policy.Read(ctx, r.Client, request.Namespace)
	set, setErr := controller.Get[githubv1alpha1.AutoscalingRunnerSet](ctx, r.Client, request.NamespacedName)
	if err := errors.Join(namespaceErr, setErr); err != nil {
		return reconcile.Result{}, err
	}
	if set == nil || !IsNeeded(set) || set.IsARCs() && !namespace.OptedIn || namespace.Foreign {
		r.known.Delete(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	again := reconcile.Result{RequeueAfter: r.Settings.Takeover()}
	if isServed, err := r.isServedByARC(ctx, set); err != nil {
		return reconcile.Result{}, err
	} else if isServed {
		return again, nil
	}
	now, err := r.windDown(ctx, set)
	if now.HasBegun {
		r.known.Store(request.NamespacedName, now)
		r.Wake(poolkey.Group{Namespace: set.Namespace, Kind: v1alpha1.KindAutoscalingRunnerSet, Name: set.Name})
	}
	if err != nil || now.IsOver() {
		return reconcile.Result{}, err
	}
	return again, nil
}

// isServedByARC reports whether ARC's controller still runs for the object's namespace, and says so on the object.
// Two controllers would fight over it, and over its session.
func (r *Reconciler) isServedByARC(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) (bool, error) {
	var list appsv1.DeploymentList
	controllers := client.MatchingLabels{"app.kubernetes.io/part-of": "gha-rs-controller"}
	if err := r.Live.List(ctx, &list, controllers); err != nil {
		return false, err
	}
	for i := range list.Items {
		arc := &list.Items[i]
		watched := cmp.Or(arc.Labels[v1alpha1.ScaleSetGroup+"/controller-watch-single-namespace"], set.Namespace)
		if arc.Labels["app.kubernetes.io/name"] != "paddock" && watched == set.Namespace && arc.Status.Replicas > 0 {
			r.Events.Eventf(set, nil, corev1.EventTypeWarning, string(v1alpha1.ReasonServedByARC), "TakeOver",
				"Paddock takes over once ARC's controller, Deployment %s/%s, is removed or scaled to zero",
				arc.Namespace, arc.Name)
			return true, nil
		}
	}
	return false, nil
}
