package autoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// Setup registers the controller. Its requests are the autoscalers' keys.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	sameTarget := handler.EnqueueRequestsFromMapFunc(r.withSameTarget)
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	// A pool with a scale set gets its trial runner when it stalls.
	hasSet := predicate.NewPredicateFuncs(func(target client.Object) bool {
		return kinds.Of(target).Config.InScaleSet()
	})
	targetChanged := builder.WithPredicates(predicate.Or(hasSet, predicate.GenerationChangedPredicate{}))
	definition := controller.New(manager, "autoscaler").
		For(&v1alpha1.HorizontalRunnerAutoscaler{}).
		Watches(&v1alpha1.RunnerSet{}, handler.EnqueueRequestsFromMapFunc(builtInto)).
		Watches(&v1alpha1.HorizontalRunnerAutoscaler{}, sameTarget, specChanged).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(r.inNamespace)).
		WatchesRawSource(r.Tracker.Wakes())
	for _, kind := range tracker.ScaleTargets() {
		definition.Watches(kind.New(), sameTarget, targetChanged)
	}
	return definition.Complete(r)
}

func builtInto(_ context.Context, set client.Object) []reconcile.Request {
	if autoscaler := kinds.AutoscalerIn(set); autoscaler != nil {
		return []reconcile.Request{{NamespacedName: autoscaler.Key()}}
	}
	return nil
}

// withSameTarget maps a pool, or an autoscaler that names one, to all the autoscaler objects that name it.
func (r *Reconciler) withSameTarget(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	target := object.GetName()
	if rival, ok := object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		target = rival.Spec.ScaleTargetRef.Name
	}
	// The next sync makes up for a failure.
	all, _ := tracker.AutoscalerObjectsIn(ctx, r.Tracker.Client, object.GetNamespace())
	for _, autoscaler := range all {
		if autoscaler.Spec.ScaleTargetRef.Name == target {
			requests = append(requests, reconcile.Request{NamespacedName: autoscaler.Key()})
		}
	}
	return requests
}

func (r *Reconciler) inNamespace(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	// It fails for a namespace that the installation does not watch.
	all, _ := tracker.AutoscalersIn(ctx, r.Tracker.Client, namespace.GetName())
	for _, autoscaler := range all {
		requests = append(requests, reconcile.Request{NamespacedName: autoscaler.Key()})
	}
	return requests
}
