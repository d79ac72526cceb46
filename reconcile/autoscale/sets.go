package autoscale

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/controller"
)

// SetReconciler tells the keeper of scale sets what each RunnerSet and RunnerDeployment
// wants, and deletes the sets that they no longer do. Its requests name both kinds at once.
type SetReconciler struct {
	Tracker *Tracker
}

// Setup registers the controller.
func (r *SetReconciler) Setup(manager ctrl.Manager) error {
	reader := r.Tracker.Client
	toTarget := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		switch object := object.(type) {
		case *v1alpha1.HorizontalRunnerAutoscaler:
			return []reconcile.Request{{NamespacedName: targetOf(object).NamespacedName}}
		case *corev1.ConfigMap:
			if claim := scaleset.ReadClaim(object); claim != nil {
				return []reconcile.Request{controller.Request(claim.Owner.Namespace, claim.Owner.Name)}
			}
		}
		return nil
	})
	hasSet := predicate.NewPredicateFuncs(func(object client.Object) bool { return configOf(object).InScaleSet() })
	matters := builder.WithPredicates(predicate.Or(hasSet, predicate.GenerationChangedPredicate{}))
	return controller.New(manager, "scale-set").
		Watches(&v1alpha1.RunnerSet{}, &handler.EnqueueRequestForObject{}, matters).
		Watches(&v1alpha1.RunnerDeployment{}, &handler.EnqueueRequestForObject{}, matters).
		Watches(&v1alpha1.HorizontalRunnerAutoscaler{}, toTarget,
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.ConfigMap{}, toTarget).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(reader, &v1alpha1.RunnerSetList{})).
		Watches(&corev1.Namespace{}, controller.AllInNamespace(reader, &v1alpha1.RunnerDeploymentList{})).
		Complete(r)
}

// Reconcile keeps the sets of the pools of one name.
func (r *SetReconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	for _, kind := range []string{v1alpha1.KindRunnerSet, v1alpha1.KindRunnerDeployment} {
		lookAgain, kindErr := r.keep(ctx, targetKey{kind, request.NamespacedName})
		if err = errors.Join(err, kindErr); lookAgain && err == nil {
			result.RequeueAfter = 2 * time.Second
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (r *SetReconciler) keep(ctx context.Context, key targetKey) (lookAgain bool, _ error) {
	t, owner, p := r.Tracker, key.owner(), &scaledPool{}
	var namespaceErr error
	p.namespace, namespaceErr = t.Policy.Read(ctx, t.Client, key.Namespace)
	if err := errors.Join(namespaceErr, t.readTarget(ctx, key, p)); err != nil {
		return false, err
	}
	switch {
	case p.target != nil && v1alpha1.UnreadableOf(p.target) != nil:
		return false, nil
	case !p.hasSet() || p.target.GetDeletionTimestamp() != nil:
		isDone, err := t.Sets.Dissolve(ctx, owner)
		return !isDone, err
	case !p.namespace.OptedIn || p.namespace.Terminating || len(p.namespace.Denials(p.config)) > 0:
		return !t.Sets.Drop(owner), nil // The set stays, with its id, for when the pool may run again.
	case len(validate(p.target, p.namespace.Policy).Errors) > 0:
		return false, nil // Its runners keep their last good template, and so the set its last good wish.
	}
	wish, err := r.wish(ctx, key, p)
	if err != nil {
		return false, err
	}
	t.Sets.Keep(owner, wish)
	isPruned, err := t.Sets.Prune(ctx, owner)
	return !isPruned || p.targetReason() == v1alpha1.ReasonUnschedulable, err // Time alone makes that a stall.
}

func validate(target client.Object, policy v1alpha1.Policy) v1alpha1.Findings {
	if set, ok := target.(*v1alpha1.RunnerSet); ok {
		return set.Validate(policy)
	}
	deployment, _ := target.(*v1alpha1.RunnerDeployment)
	return deployment.Validate(policy)
}

func (r *SetReconciler) wish(ctx context.Context, key targetKey, p *scaledPool) (scaleset.Wish, error) {
	t := r.Tracker
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if err := t.Client.List(ctx, &list, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return scaleset.Wish{}, err
	}
	wish, most := scaleset.Wish{Config: p.namespace.Bind(p.config).DeepCopy(), Policy: p.namespace.Policy}, p.replicas
	wish.Notify = func() {}
	for i := range list.Items {
		if autoscaler := &list.Items[i]; targetOf(autoscaler) == key && autoscaler.DeletionTimestamp == nil &&
			autoscaler.Rival(list.Items) == nil {
			request := controller.Request(autoscaler.Namespace, autoscaler.Name)
			most, wish.Notify = ptr.Deref(autoscaler.Spec.MaxReplicas, most), func() { t.notify.Wake(request, 0) }
		}
	}
	wish.Capacity = scaleset.Pool{
		Most: most, Cap: p.namespace.MaxRunners, IsSuspended: p.isSuspended,
		CannotStart: scaleset.CannotStart(p.targetStatus, t.OverflowAfter, time.Now()),
		Available:   p.targetStatus.AvailableReplicas,
	}.Capacity()
	return wish, nil
}
