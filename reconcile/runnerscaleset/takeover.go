package runnerscaleset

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
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pod"
	"github.com/paddock/paddock/reconcile/pool"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=list,roleName=scale-sets-cluster

// takeover winds down what ARC has left of an object that still has ARC's finalizer.
// None of that is cached, since ARC's other CRDs may be absent, so it polls until nothing is left.
type takeover struct {
	*pool.Engine
	cleanup pod.Settings

	// known holds the progress of each object, by its name.
	known sync.Map
}

// progress is how far a takeover has come. The zero value is for an object that needs none.
type progress struct {
	uid types.UID
	// hasBegun is true once ARC has stopped, and what it has left has been counted.
	isNeeded, hasBegun bool
	// runners counts ARC's pods that can still take a job.
	runners int32
	// waitsFor says what is left, and is empty if nothing is.
	waitsFor string
}

func (p progress) isOver() bool { return !p.isNeeded || p.hasBegun && p.waitsFor == "" }

func needsTakeover(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, githubv1alpha1.FinalizerARC)
}

func (t *takeover) progressOf(set *githubv1alpha1.AutoscalingRunnerSet) progress {
	entry, _ := t.known.Load(client.ObjectKeyFromObject(set))
	if known, _ := entry.(progress); known.uid == set.UID && needsTakeover(set) {
		return known
	}
	return progress{isNeeded: needsTakeover(set)}
}

func (t *takeover) setUp(manager ctrl.Manager) error {
	matters := predicate.NewPredicateFuncs(needsTakeover)
	matters.UpdateFunc = func(e event.UpdateEvent) bool { // The counts in the status change with every job.
		return needsTakeover(e.ObjectOld) != needsTakeover(e.ObjectNew) ||
			needsTakeover(e.ObjectNew) && e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration()
	}
	return controller.New(manager, "takeover").
		For(&githubv1alpha1.AutoscalingRunnerSet{}, builder.WithPredicates(matters)).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(t.Client, &githubv1alpha1.AutoscalingRunnerSetList{})).
		Complete(t)
}

// Reconcile takes one object a step further.
func (t *takeover) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, namespaceErr := t.Policy.Read(ctx, t.Client, request.Namespace)
	set, setErr := controller.Get[githubv1alpha1.AutoscalingRunnerSet](ctx, t.Client, request.NamespacedName)
	if err := errors.Join(namespaceErr, setErr); err != nil {
		return reconcile.Result{}, err
	}
	if set == nil || !needsTakeover(set) || set.IsARCs() && !namespace.OptedIn || namespace.Foreign {
		t.known.Delete(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	again := reconcile.Result{RequeueAfter: t.Settings.Patience / 3}
	if isServed, err := t.isServedByARC(ctx, set); err != nil {
		return reconcile.Result{}, err
	} else if isServed {
		return again, nil
	}
	now, err := t.windDown(ctx, set)
	if now.hasBegun {
		t.known.Store(request.NamespacedName, now)
		t.Wake(poolOf(request.NamespacedName))
	}
	if err != nil || now.isOver() {
		return reconcile.Result{}, err
	}
	return again, nil
}

// isServedByARC reports whether ARC's controller still runs for the object's namespace, and says so on the object.
// Two controllers would fight over it, and over its session.
func (t *takeover) isServedByARC(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) (bool, error) {
	var list appsv1.DeploymentList
	controllers := client.MatchingLabels{"app.kubernetes.io/part-of": "gha-rs-controller"}
	if err := t.Live.List(ctx, &list, controllers); err != nil {
		return false, err
	}
	for i := range list.Items {
		arc := &list.Items[i]
		watched := cmp.Or(arc.Labels[v1alpha1.ScaleSetGroup+"/controller-watch-single-namespace"], set.Namespace)
		if arc.Labels["app.kubernetes.io/name"] != "paddock" && watched == set.Namespace && arc.Status.Replicas > 0 {
			t.Events.Eventf(set, nil, corev1.EventTypeWarning, string(v1alpha1.ReasonServedByARC), "TakeOver",
				"Paddock takes over once ARC's controller, Deployment %s/%s, is removed or scaled to zero",
				arc.Namespace, arc.Name)
			return true, nil
		}
	}
	return false, nil
}
