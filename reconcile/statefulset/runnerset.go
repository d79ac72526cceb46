package statefulset

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// runnerSetOwner is one reconcile of a RunnerSet.
type runnerSetOwner struct {
	*Reconciler
	key       runnerpod.Pool
	namespace policy.Namespace
	runnerSet *v1alpha1.RunnerSet
	// set is the StatefulSet as it is, or nil, and desired as it should be.
	set, desired *appsv1.StatefulSet
	problem      condition.State
	// templateErr is a failure to store the template, which must not keep the pool from its pass.
	templateErr error
}

func (o *runnerSetOwner) isDeleted() bool { return o.runnerSet.DeletionTimestamp != nil }

func (o *runnerSetOwner) replicas() int32 { return ptr.Deref(o.runnerSet.Spec.Replicas, 1) }

func (o *runnerSetOwner) mustRecreate() bool {
	return o.set != nil && (o.set.DeletionTimestamp != nil ||
		o.problem.Reason != v1alpha1.ReasonInvalidSpec &&
			o.set.Annotations[annotationLayout] != o.desired.Annotations[annotationLayout])
}

// Describe follows the StatefulSet as it is, so a RunnerSet with a bad edit keeps running its last good template.
func (o *runnerSetOwner) Describe(ctx context.Context) pool.Spec {
	o.catchUp()
	o.templateErr = o.applyTemplate(ctx)
	set := cmp.Or(o.set, o.desired)
	hash := podtemplate.Hash(&set.Spec.Template)
	spec := specOf(o.key, set, math.MaxInt, func(pod *corev1.Pod, _ int) bool {
		return pod.Labels[v1alpha1.LabelTemplateHash] != hash
	})
	spec.Owner, spec.Hash, spec.Desired, spec.Problem = o.runnerSet, hash, int(o.replicas()), o.problem
	spec.WasReady = condition.Get(o.runnerSet.Status.Conditions, o.runnerSet.Generation).IsReady()
	if o.mustRecreate() {
		spec.Desired = 0
		spec.Problem = condition.New(v1alpha1.ReasonRecreating, "the StatefulSet must be replaced, as for a change of "+
			"volumeClaimTemplates, serviceName or ordinals; the runners drain first, "+
			"and new ones start after the last job")
	}
	return spec
}

func (o *runnerSetOwner) Apply(ctx context.Context, report *pool.Report) error {
	metrics.RunnerSetReplicas.WithLabelValues(o.runnerSet.Name, o.runnerSet.Namespace).Set(float64(o.replicas()))
	report.Status.DesiredReplicas, report.Status.Selector = o.replicas(), v1alpha1.LabelRunnerSet+"="+o.runnerSet.Name
	return errors.Join(o.templateErr, o.resize(ctx, *report),
		o.Status.Write(ctx, o.runnerSet, &o.runnerSet.Status, report))
}

func (o *runnerSetOwner) resize(ctx context.Context, report pool.Report) error {
	switch {
	case o.set == nil || o.set.DeletionTimestamp != nil || o.namespace.Terminating:
		return nil
	case o.isDeleted():
		return nil // Shrinking would apply the claims' whenScaled policy, where whenDeleted is meant.
	case o.mustRecreate() && report.Size > 0:
		return nil
	case o.mustRecreate():
		return controller.Delete(ctx, o.Client, o.set, client.PropagationPolicy(metav1.DeletePropagationForeground))
	case int(ptr.Deref(o.set.Spec.Replicas, 1)) != nextSize(o.set, report):
		return o.patch(ctx, setField("/spec/replicas", nextSize(o.set, report)))
	case report.Unblocked:
		// After refusals the StatefulSet controller waits up to 1,000 s, unless its object changes.
		return o.patch(ctx, setAnnotation(annotationRetried, time.Now().UTC().Format(time.RFC3339)))
	default:
		return nil
	}
}

// nextSize is the planner's, with one exception. The StatefulSet controller deletes an ordinal's
// claims only together with its pod, so where it should, the set shrinks only over pods that are back and parked.
func nextSize(set *appsv1.StatefulSet, report pool.Report) int {
	retention := set.Spec.PersistentVolumeClaimRetentionPolicy
	if retention == nil || retention.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return report.Size
	}
	size := max(int(ptr.Deref(set.Spec.Replicas, 1)), report.Size)
	for slices.Contains(report.Parked, size-1) {
		size--
	}
	return size
}

// IsDrained also waits for the pods of actions-runner-controller's StatefulSets.
func (o *runnerSetOwner) IsDrained(ctx context.Context, report *pool.Report) bool {
	report.WakeWithin(o.Settings.Patience) // No event tells of those sets' end.
	var sets appsv1.StatefulSetList
	if report.Size > 0 ||
		o.Client.List(ctx, &sets, client.InNamespace(o.key.Namespace), client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	isLegacy := func(set appsv1.StatefulSet) bool {
		return set.Name != o.runnerSet.Name && metav1.IsControlledBy(&set, o.runnerSet)
	}
	return !o.namespace.OptedIn || !slices.ContainsFunc(sets.Items, isLegacy) ||
		time.Since(o.runnerSet.DeletionTimestamp.Time) >= o.Settings.BusyWaitLimit
}

func (r *Reconciler) reportConflict(ctx context.Context, runnerSet *v1alpha1.RunnerSet) error {
	if runnerSet.DeletionTimestamp != nil {
		return controller.RemoveFinalizers(ctx, r.Client, runnerSet, v1alpha1.FinalizerDrain)
	}
	return r.Status.Write(ctx, runnerSet, &runnerSet.Status, &pool.Report{
		Status: v1alpha1.PoolStatus{DesiredReplicas: ptr.Deref(runnerSet.Spec.Replicas, 1)},
		State: condition.New(v1alpha1.ReasonNameConflict,
			"StatefulSet %s is not this RunnerSet's; delete it, or give the RunnerSet another name", runnerSet.Name),
	})
}
