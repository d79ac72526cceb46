package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/github/arcpod"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups=actions.github.com,resources=autoscalinglisteners,verbs=list;patch;delete,roleName=scale-sets-cluster
// +kubebuilder:rbac:groups=actions.github.com,resources=ephemeralrunnersets;ephemeralrunners,verbs=list;patch;delete,roleName=scale-sets
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=list;delete,roleName=scale-sets

// leftover is one of the objects that ARC makes. Paddock has no types for them, and reads only a few fields.
type leftover struct{ *unstructured.Unstructured }

func (l leftover) text(path ...string) string {
	value, _, _ := unstructured.NestedString(l.Object, path...)
	return value
}

// list finds nothing of a kind whose CRD is absent.
func (r *Reconciler) list(
	ctx context.Context, kind schema.GroupVersionKind, keep func(leftover) bool, options ...client.ListOption,
) (found []leftover, _ error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := r.Live.List(ctx, list, options...); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("list ARC's %ss: %w", kind.Kind, err)
	}
	for i := range list.Items {
		if item := (leftover{&list.Items[i]}); keep(item) {
			found = append(found, item)
		}
	}
	return found, nil
}

// remove takes ARC's finalizers off an object, and deletes it. The garbage collector then ends its pod gracefully.
func (r *Reconciler) remove(ctx context.Context, l leftover) error {
	err := controller.PatchMetadata(ctx, r.Client, l.Unstructured, func() bool {
		before := l.GetFinalizers()
		l.SetFinalizers(slices.DeleteFunc(l.GetFinalizers(), func(finalizer string) bool {
			return strings.Contains(finalizer, "."+v1alpha1.ScaleSetGroup+"/")
		}))
		return len(before) != len(l.GetFinalizers())
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return controller.Delete(ctx, r.Client, l.Unstructured,
		client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// windDown removes all that can go now, and says what is left.
func (r *Reconciler) windDown(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) (Progress, error) {
	in := client.InNamespace(set.Namespace)
	sets, setsErr := r.list(ctx, githubv1alpha1.GroupVersion.WithKind("EphemeralRunnerSet"),
		func(l leftover) bool { return metav1.IsControlledBy(l, set) }, in)
	runners, runnersErr := r.list(ctx, githubv1alpha1.GroupVersion.WithKind("EphemeralRunner"), func(l leftover) bool {
		return slices.ContainsFunc(sets, func(owner leftover) bool { return metav1.IsControlledBy(l, owner) })
	}, in)
	if err := errors.Join(setsErr, runnersErr); err != nil {
		return Progress{}, err
	}

	var staying atomic.Int32
	err := errors.Join(r.removeListeners(ctx, set), controller.Each(runners, func(runner leftover) error {
		isGone, err := r.retire(ctx, set, runner)
		if !isGone {
			staying.Add(1)
		}
		return err
	}))
	now := Progress{uid: set.UID, isNeeded: true, HasBegun: true, Runners: staying.Load()}
	if err == nil && now.Runners == 0 { // Deleted any earlier, a set would take its busy pods along.
		err = controller.Each(sets, func(l leftover) error { return r.remove(ctx, l) })
	}
	if err != nil {
		now.WaitsFor = "what actions-runner-controller has left cannot be removed: " + err.Error()
	} else if now.Runners > 0 {
		now.WaitsFor = fmt.Sprintf("actions-runner-controller has left %s; each goes once GitHub "+
			"confirms that it has no job", plural.Count(now.Runners, "runner"))
	}
	return now, err
}

// removeListeners frees the set's session, which a listener closes as it stops. Its Secret, with a
// copy of the credential, goes with it. Its Role and RoleBinding have no owner, and so go first.
func (r *Reconciler) removeListeners(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) error {
	listeners, err := r.list(ctx, githubv1alpha1.GroupVersion.WithKind("AutoscalingListener"), func(l leftover) bool {
		return l.text("spec", "autoscalingRunnerSetNamespace") == set.Namespace &&
			l.text("spec", "autoscalingRunnerSetName") == set.Name
	})
	return errors.Join(err, controller.Each(listeners, func(listener leftover) error {
		isIts := func(l leftover) bool { return l.GetLabels()["auto-scaling-listener-name"] == listener.GetName() }
		for _, kind := range []string{"RoleBinding", "Role"} {
			grants, err := r.list(ctx, rbacv1.SchemeGroupVersion.WithKind(kind), isIts,
				client.InNamespace(set.Namespace))
			err = errors.Join(err, controller.Each(grants, func(l leftover) error { return r.remove(ctx, l) }))
			if err != nil {
				return err
			}
		}
		return r.remove(ctx, listener)
	}))
}

// retire removes one of ARC's runners, unless it may have a job.
func (r *Reconciler) retire(
	ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet, runner leftover,
) (isGone bool, _ error) {
	its, err := controller.Get[corev1.Pod](ctx, r.Live, client.ObjectKeyFromObject(runner))
	if err != nil || !r.mayGo(ctx, set, runner, its) {
		return false, err
	}
	if its != nil {
		_, err := r.Cleaner.DeleteJobObjects(ctx, its)
		if err = errors.Join(err, arcpod.LetGo(ctx, r.Client, its)); err != nil {
			return false, err
		}
	}
	err = r.remove(ctx, runner)
	return err == nil, err
}

// mayGo unregisters the runner if it can. The pod may be nil.
func (r *Reconciler) mayGo(
	ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet, runner leftover, its *corev1.Pod,
) bool {
	isOver := its == nil || runnerpod.HasEnded(its)
	hasWaited := set.DeletionTimestamp != nil && time.Since(set.DeletionTimestamp.Time) > r.Settings.BusyWaitLimit
	registered := arcpod.InScaleSet(set, cmp.Or(runner.text("status", "runnerName"), runner.GetName()))
	switch {
	case !isOver && runner.text("status", "jobId") != "":
		return hasWaited
	case registered == nil:
		return isOver || hasWaited
	case !isOver:
		registered.Veto = r.Witness.Veto(its, false)
	}
	verdict, err := r.Examiner.Retire(ctx, r.Registry.Scope(registered.Key), its, registered.Retirement)
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("One of ARC's runners cannot be unregistered yet", "runner", registered.Name,
			"error", err.Error())
	}
	return verdict.MayGo() || isOver || hasWaited
}
