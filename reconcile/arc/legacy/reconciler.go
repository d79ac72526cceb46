package legacy

import (
	"context"
	"errors"
	"slices"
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
	"github.com/paddock/paddock/internal/github/arcpod"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// Reconciler works a namespace at a time. ARC's pods are not cached, so it polls while any are left.
type Reconciler struct {
	*pool.Engine
	// Policy, unlike the engine's, does not look at the other namespaces.
	Policy namespaces.Reader
	// InstalledAt bounds whose names are trusted: anyone can make a later pod with the name of another team's runner.
	InstalledAt time.Time
	Interval    time.Duration
	// Cleaner removes what the jobs of ARC's pods have left.
	Cleaner *pod.Reconciler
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

// Reconcile retires the pods that have no job, and then the owners that have no pod.
// In a namespace that this installation does not serve, it only frees what has been deleted.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	namespace, err := r.Policy.Read(ctx, r.Client, request.Name)
	if err != nil || namespace.Unwatched {
		return reconcile.Result{}, err
	}
	// One list serves both steps, or a set could go whose pod was not known to be ARC's.
	var sets appsv1.StatefulSetList
	if err := r.Client.List(ctx, &sets, client.InNamespace(request.Name)); err != nil {
		return reconcile.Result{}, err
	}
	pods, err := r.pods(ctx, request.Name, sets.Items)
	if err != nil {
		return reconcile.Result{}, err
	}
	var done []*corev1.Pod
	held := map[types.UID]*corev1.Pod{}
	for i := range pods {
		switch legacyPod := &pods[i]; {
		case r.isDone(ctx, namespace, legacyPod):
			done = append(done, legacyPod)
		case metav1.GetControllerOfNoCopy(legacyPod) != nil:
			held[metav1.GetControllerOfNoCopy(legacyPod).UID] = legacyPod
		}
	}
	if err := controller.Each(done, func(p *corev1.Pod) error { return arcpod.LetGo(ctx, r.Client, p) }); err != nil {
		return reconcile.Result{}, err
	}
	// Owners go first, or a StatefulSet would bring its pod back.
	err = errors.Join(r.removeOwners(ctx, namespace, sets.Items, held),
		controller.Each(done, func(p *corev1.Pod) error { return r.removePod(ctx, p) }))
	if err != nil || len(pods) == 0 {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: r.Interval}, nil
}

func (r *Reconciler) pods(ctx context.Context, namespace string, sets []appsv1.StatefulSet) ([]corev1.Pod, error) {
	selector, _ := labels.Parse(podSelector) // It is a constant.
	var pods corev1.PodList
	err := r.Live.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector})
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return !isPod(&p, sets) }), err
}

// isDone unregisters the runner if it may, and reports whether the pod can have no job.
func (r *Reconciler) isDone(ctx context.Context, namespace policy.Namespace, legacyPod *corev1.Pod) bool {
	runner := arcpod.Legacy(legacyPod, namespace, r.InstalledAt, r.Settings.StartDeadline)
	switch {
	case legacyPod.DeletionTimestamp != nil:
		return runnerpod.HasEnded(legacyPod) || time.Now().After(legacyPod.DeletionTimestamp.Time)
	case !namespace.OptedIn:
		return false
	case arcpod.HasNoToken(legacyPod):
		return true
	case runner == nil:
		return runnerpod.HasEnded(legacyPod) || arcpod.IsBetweenCrashes(legacyPod)
	}
	runner.Veto = r.Witness.Veto(legacyPod, false)
	verdict, err := r.Examiner.Retire(ctx, r.Registry.Scope(runner.Key), legacyPod, runner.Retirement)
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("One of ARC's runners cannot be unregistered yet", "pod", legacyPod.Name,
			"error", err.Error())
	}
	return runnerpod.HasEnded(legacyPod) || verdict.MayGo()
}

func (r *Reconciler) removePod(ctx context.Context, legacyPod *corev1.Pod) error {
	if _, err := r.Cleaner.DeleteJobObjects(ctx, legacyPod); err != nil {
		return err
	}
	if err := controller.RemoveFinalizers(ctx, r.Client, legacyPod, arcpod.FinalizerPod,
		arcpod.FinalizerLinkedResources); err != nil {
		return err
	}
	return controller.Delete(ctx, r.Client, legacyPod, runnerpod.ShortGrace(legacyPod, r.Settings.RemovalGrace))
}

func (r *Reconciler) removeOwners(
	ctx context.Context, namespace policy.Namespace, sets []appsv1.StatefulSet, held map[types.UID]*corev1.Pod,
) error {
	var runners v1alpha1.RunnerList
	err := r.Client.List(ctx, &runners, client.InNamespace(namespace.Namespace))
	for i := range sets {
		if set := &sets[i]; namespace.OptedIn && isStatefulSet(set) && held[set.UID] == nil {
			err = errors.Join(err,
				controller.Delete(ctx, r.Client, set, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
	}
	for i := range runners.Items {
		runner := &runners.Items[i]
		if !IsRunner(runner) || r.mustStay(ctx, namespace, runner, held[runner.UID]) {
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

// mustStay reports whether it is too early to let go of a Runner, which takes its pod along. That pod may be nil.
func (r *Reconciler) mustStay(
	ctx context.Context, namespace policy.Namespace, runner *v1alpha1.Runner, legacyPod *corev1.Pod,
) bool {
	switch deletedAt := runner.DeletionTimestamp; {
	case !namespace.OptedIn && deletedAt == nil:
		return true
	case legacyPod == nil:
		return false
	case namespace.Foreign: // Whoever serves it may be waiting for the job, with a limit of their own.
		return true
	case deletedAt != nil && time.Since(deletedAt.Time) >= r.Settings.BusyWaitLimit:
		return false
	case namespace.OptedIn:
		return true
	case runnerpod.RunningSince(legacyPod).IsZero():
		return false
	}
	// The namespace may be about to opt in. Until then GitHub cannot be asked, so a log that is silent or unreadable
	// counts as a job.
	log, err := r.Witness.Ask(ctx, legacyPod)
	return err != nil || log.HasJob || !log.WasOnline
}
