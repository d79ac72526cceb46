package runnerscaleset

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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/arcpod"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pod"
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
func (t *takeover) list(
	ctx context.Context, kind schema.GroupVersionKind, keep func(leftover) bool, options ...client.ListOption,
) (found []leftover, _ error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := t.Live.List(ctx, list, options...); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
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
func (t *takeover) remove(ctx context.Context, l leftover) error {
	err := controller.PatchMetadata(ctx, t.Client, l.Unstructured, func() bool {
		before := l.GetFinalizers()
		l.SetFinalizers(slices.DeleteFunc(l.GetFinalizers(), func(finalizer string) bool {
			return strings.Contains(finalizer, "."+v1alpha1.ScaleSetGroup+"/")
		}))
		return len(before) != len(l.GetFinalizers())
	})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return controller.Delete(ctx, t.Client, l.Unstructured,
		client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// windDown removes all that can go now, and says what is left.
func (t *takeover) windDown(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) (progress, error) {
	in := client.InNamespace(set.Namespace)
	sets, setsErr := t.list(ctx, githubv1alpha1.GroupVersion.WithKind("EphemeralRunnerSet"),
		func(l leftover) bool { return metav1.IsControlledBy(l, set) }, in)
	runners, runnersErr := t.list(ctx, githubv1alpha1.GroupVersion.WithKind("EphemeralRunner"), func(l leftover) bool {
		return slices.ContainsFunc(sets, func(owner leftover) bool { return metav1.IsControlledBy(l, owner) })
	}, in)
	if err := errors.Join(setsErr, runnersErr); err != nil {
		return progress{}, err
	}

	var staying atomic.Int32
	err := errors.Join(t.removeListeners(ctx, set), controller.Each(runners, func(runner leftover) error {
		isGone, err := t.retire(ctx, set, runner)
		if !isGone {
			staying.Add(1)
		}
		return err
	}))
	now := progress{uid: set.UID, isNeeded: true, hasBegun: true, runners: staying.Load()}
	if err == nil && now.runners == 0 { // Deleted any earlier, a set would take its busy pods along.
		err = controller.Each(sets, func(l leftover) error { return t.remove(ctx, l) })
	}
	if err != nil {
		now.waitsFor = "what actions-runner-controller has left cannot be removed: " + err.Error()
	} else if now.runners > 0 {
		now.waitsFor = fmt.Sprintf("actions-runner-controller has left %d runners, which go once GitHub "+
			"confirms that they have no job", now.runners)
	}
	return now, err
}

// removeListeners frees the set's session, which a listener closes as it stops. Its Secret, with a
// copy of the credential, goes with it. Its Role and RoleBinding have no owner, and so go first.
func (t *takeover) removeListeners(ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet) error {
	listeners, err := t.list(ctx, githubv1alpha1.GroupVersion.WithKind("AutoscalingListener"), func(l leftover) bool {
		return l.text("spec", "autoscalingRunnerSetNamespace") == set.Namespace &&
			l.text("spec", "autoscalingRunnerSetName") == set.Name
	})
	return errors.Join(err, controller.Each(listeners, func(listener leftover) error {
		isIts := func(l leftover) bool { return l.GetLabels()["auto-scaling-listener-name"] == listener.GetName() }
		for _, kind := range []schema.GroupVersionKind{bindingKind, roleKind} {
			grants, err := t.list(ctx, kind, isIts, client.InNamespace(set.Namespace))
			err = errors.Join(err, controller.Each(grants, func(l leftover) error { return t.remove(ctx, l) }))
			if err != nil {
				return err
			}
		}
		return t.remove(ctx, listener)
	}))
}

// retire removes one of ARC's runners, unless it may have a job.
func (t *takeover) retire(
	ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet, runner leftover,
) (isGone bool, _ error) {
	its, err := controller.Get[corev1.Pod](ctx, t.Live, client.ObjectKeyFromObject(runner))
	if err != nil || !t.mayGo(ctx, set, runner, its) {
		return false, err
	}
	if its != nil {
		_, err := pod.DeleteJobObjects(ctx, t.Client, t.Live, its, t.cleanup.LostNodeWait)
		if err = errors.Join(err, arcpod.LetGo(ctx, t.Client, its)); err != nil {
			return false, err
		}
	}
	err = t.remove(ctx, runner)
	return err == nil, err
}

// mayGo unregisters the runner if it can. The pod may be nil.
func (t *takeover) mayGo(
	ctx context.Context, set *githubv1alpha1.AutoscalingRunnerSet, runner leftover, its *corev1.Pod,
) bool {
	isOver := its == nil || runnerpod.HasEnded(its)
	hasWaited := set.DeletionTimestamp != nil && time.Since(set.DeletionTimestamp.Time) > t.Settings.BusyWaitLimit
	registered := arcpod.InScaleSet(set, cmp.Or(runner.text("status", "runnerName"), runner.GetName()))
	switch {
	case !isOver && runner.text("status", "jobId") != "":
		return hasWaited
	case registered == nil:
		return isOver || hasWaited
	case !isOver:
		registered.Veto = t.Witness.Veto(its, false)
	}
	verdict, err := t.Registry.Scope(registered.Key).Retire(ctx, registered.Retirement)
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("One of ARC's runners cannot be unregistered yet", "runner", registered.Name,
			"error", err.Error())
	}
	return verdict.MayGo() || isOver || hasWaited
}
