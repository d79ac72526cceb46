package legacy

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pod"
)

// Reconciler works a namespace at a time. ARC's pods are not cached, so it polls while any are left.
type Reconciler struct {
	Client   client.Client
	Live     client.Reader
	Registry *registry.Hub
	Policy   policy.Settings
	// InstalledAt bounds whose names are trusted: anyone can make a later pod with the name of another team's runner.
	InstalledAt time.Time
	Interval    time.Duration
	// StartDeadline is how long an unlisted pod may still be about to register.
	StartDeadline time.Duration
	Pods          pod.Settings
}

// Setup registers the controller.
func (r *Reconciler) Setup(manager ctrl.Manager) error {
	toNamespace := handler.EnqueueRequestsFromMapFunc(func(_ context.Context,
		object client.Object) []reconcile.Request {
		runner, isRunner := object.(*v1alpha1.Runner)
		set, isSet := object.(*appsv1.StatefulSet)
		if isRunner && IsRunner(runner) || isSet && isStatefulSet(set) {
			return []reconcile.Request{controller.Request("", object.GetNamespace())}
		}
		return nil
	})
	return controller.New(manager, "legacy").
		For(&corev1.Namespace{}).
		Watches(&v1alpha1.Runner{}, toNamespace).
		Watches(&appsv1.StatefulSet{}, toNamespace).
		Complete(r)
}

func isStatefulSet(set *appsv1.StatefulSet) bool {
	owner := metav1.GetControllerOfNoCopy(set)
	return owner != nil && owner.Kind == v1alpha1.KindRunnerSet && owner.Name != set.Name
}

// Reconcile retires the pods that have no job, and then the owners that have no pod.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, err := r.Policy.Read(ctx, r.Client, request.Name)
	if err != nil || namespace.Foreign || namespace.Unwatched {
		return reconcile.Result{}, err
	}
	selector, err := labels.Parse(podSelector)
	if err != nil {
		return reconcile.Result{}, err
	}
	var pods corev1.PodList
	if err := r.Live.List(ctx, &pods, client.InNamespace(request.Name),
		client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return reconcile.Result{}, err
	}
	var done []*corev1.Pod
	held := map[types.UID]bool{}
	for i := range pods.Items {
		switch legacyPod := &pods.Items[i]; {
		case r.isDone(ctx, namespace, legacyPod):
			done = append(done, legacyPod)
		case metav1.GetControllerOfNoCopy(legacyPod) != nil:
			held[metav1.GetControllerOfNoCopy(legacyPod).UID] = true
		}
	}
	// Owners go first, or a StatefulSet would bring its pod back.
	err = errors.Join(r.removeOwners(ctx, namespace, held), controller.Each(done, func(p *corev1.Pod) error {
		return r.removePod(ctx, p)
	}))
	if err != nil || len(pods.Items) == 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: r.Interval}, nil
}

// isDone unregisters the runner if it may, and reports whether the pod can have no job.
func (r *Reconciler) isDone(ctx context.Context, namespace policy.Namespace, legacyPod *corev1.Pod) bool {
	config, owner := configOf(legacyPod), metav1.GetControllerOfNoCopy(legacyPod)
	switch {
	case legacyPod.DeletionTimestamp != nil:
		return runnerpod.HasEnded(legacyPod) || time.Now().After(legacyPod.DeletionTimestamp.Time)
	case !namespace.OptedIn || owner == nil || !config.Scope().IsValid():
		return false
	case runnerEnv(legacyPod, "RUNNER_TOKEN") == "":
		return true // Its StatefulSet made it after ARC's webhook had gone.
	case !legacyPod.CreationTimestamp.Time.Before(r.InstalledAt), hasOwnName(legacyPod),
		namespace.ScopeDenial(config.Scope(), config.GitHubAPICredentialsFrom.SecretName()) != "":
		return runnerpod.HasEnded(legacyPod)
	}
	verdict, err := r.Registry.Scope(registry.KeyOf(namespace.Namespace, config)).Retire(ctx, registry.Retirement{
		Name:      legacyPod.Name,
		IsOverdue: legacyPod.Spec.NodeName == "" || time.Since(runnerpod.BoundAt(legacyPod)) > r.StartDeadline,
	})
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("One of ARC's runners cannot be unregistered yet", "pod", legacyPod.Name,
			"error", err.Error())
	}
	return runnerpod.HasEnded(legacyPod) || verdict.MayGo()
}

func (r *Reconciler) removePod(ctx context.Context, legacyPod *corev1.Pod) error {
	if _, err := pod.DeleteJobObjects(ctx, r.Client, r.Live, legacyPod, r.Pods.LostNodeWait); err != nil {
		return err
	}
	if err := controller.RemoveFinalizers(ctx, r.Client, legacyPod, finalizerPod,
		finalizerLinkedResources); err != nil {
		return err
	}
	return controller.Delete(ctx, r.Client, legacyPod, runnerpod.ShortGrace(legacyPod, r.Pods.RemovalGrace))
}

func (r *Reconciler) removeOwners(ctx context.Context, namespace policy.Namespace, held map[types.UID]bool) error {
	var (
		sets    appsv1.StatefulSetList
		runners v1alpha1.RunnerList
	)
	in := client.InNamespace(namespace.Namespace)
	err := errors.Join(r.Client.List(ctx, &sets, in), r.Client.List(ctx, &runners, in))
	for i := range sets.Items {
		if set := &sets.Items[i]; namespace.OptedIn && isStatefulSet(set) && !held[set.UID] {
			err = errors.Join(err,
				controller.Delete(ctx, r.Client, set, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
	}
	for i := range runners.Items {
		runner := &runners.Items[i]
		mayGo := namespace.OptedIn && !held[runner.UID] || !namespace.OptedIn && runner.DeletionTimestamp != nil
		if !IsRunner(runner) || !mayGo {
			continue
		}
		// Without the finalizer, a Runner that a user wrote gets its next pod from Paddock.
		err = errors.Join(err, controller.RemoveFinalizers(ctx, r.Client, runner, finalizerRunner))
		if IsReplica(runner) {
			err = errors.Join(err, controller.Delete(ctx, r.Client, runner))
		}
	}
	return err
}
