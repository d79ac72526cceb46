package statefulset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/owners/sizes"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// runnerSetOwner is one reconcile of a RunnerSet.
type runnerSetOwner struct {
	owner.Subject
	runnerSet *v1alpha1.RunnerSet
	memory    *memory
	sizes     *sizes.Family
	// set is the StatefulSet as it is, or nil, and desired as it should be.
	set, desired *appsv1.StatefulSet
	problem      condition.State
	// templateErr is a failure to store the template or the sizes, which must not keep the pool from its pass.
	templateErr error
	// planned is the count that the pool was given.
	planned int
	// hasUnsettledClaims keeps the StatefulSet and the RunnerSet from going.
	hasUnsettledClaims bool
}

func (o *runnerSetOwner) isDeleted() bool { return o.runnerSet.DeletionTimestamp != nil }

// replicas counts the runners of the RunnerSet's own StatefulSet.
func (o *runnerSetOwner) replicas() int32 {
	if o.runnerSet.HasSizes() {
		return 0
	}
	return o.runnerSet.DesiredReplicas()
}

// mustRecreate reports whether the StatefulSet must go, for another or for those of the sizes.
func (o *runnerSetOwner) mustRecreate() bool {
	return o.set != nil && (o.set.DeletionTimestamp != nil || o.runnerSet.HasSizes() ||
		o.problem.Reason != v1alpha1.ReasonInvalidSpec && o.runnerSet.Unreadable == nil &&
			o.set.Annotations[annotationLayout] != o.desired.Annotations[annotationLayout])
}

// Describe follows the StatefulSet as it is, so a RunnerSet with a bad edit keeps running its last good template.
func (o *runnerSetOwner) Describe(ctx context.Context) pool.Spec {
	o.catchUp()
	tooMany := owner.CapReplicas(o.runnerSet.Spec.Replicas)
	o.templateErr = errors.Join(o.applyTemplate(ctx), o.sizes.Keep(ctx, o.Namespace))
	o.memory.sizes = o.sizes.Memory()
	set := cmp.Or(o.set, o.desired)
	hash := podtemplate.Hash(&set.Spec.Template)
	spec := specOf(o.Group, set, v1alpha1.MaxReplicas, func(pod *corev1.Pod, _ int) bool {
		return pod.Labels[v1alpha1.LabelTemplateHash] != hash
	})
	spec.Hash, spec.Problem, spec.IsSuspended = hash, cmp.Or(o.problem, tooMany), o.runnerSet.Spec.Suspend
	owner.Want(&spec, o.CachedPods(ctx), o.replicas())
	if o.runnerSet.HasSizes() {
		spec.NewPod, spec.Problem = nil, o.sizes.Problem()
	} else if o.mustRecreate() {
		spec.Desired = 0
		spec.Problem = condition.New(v1alpha1.ReasonRecreating, "the StatefulSet must be replaced, as for a change of "+
			"volumeClaimTemplates, serviceName or ordinals; the runners drain first, "+
			"and new ones start after the last job")
	}
	o.planned = spec.Desired
	return spec
}

func (o *runnerSetOwner) Apply(ctx context.Context, report *decide.Report) error {
	metrics.RunnerSetReplicas.WithLabelValues(o.runnerSet.Name, o.runnerSet.Namespace).Set(float64(o.replicas()))
	isSettled, claimsErr := o.settleClaims(ctx, report)
	if o.hasUnsettledClaims = !isSettled; claimsErr != nil && (o.mustRecreate() || o.isDeleted()) {
		report.State.Message = fmt.Sprintf("the StatefulSet stays until its claims are safe: %v", claimsErr)
	}
	return errors.Join(o.templateErr, claimsErr, o.resize(ctx, *report), o.Publish(ctx, report))
}

func (o *runnerSetOwner) Publish(ctx context.Context, report *decide.Report) error {
	report.Status.DesiredReplicas, report.Status.Selector = o.replicas(), v1alpha1.LabelRunnerSet+"="+o.runnerSet.Name
	if o.sizes.AddTo(report); o.sizes.IsWaiting() {
		report.WakeWithin(o.Settings.Look())
	}
	o.reportAutoscaling(report)
	return o.WriteStatus(ctx, o.runnerSet, &o.runnerSet.Status.PoolStatus, report)
}

// reportAutoscaling keeps a pool that no job can reach from being called ready, and drops a count that no longer holds.
func (o *runnerSetOwner) reportAutoscaling(report *decide.Report) {
	switch own := kinds.AutoscalerIn(o.runnerSet); {
	case own == nil && o.runnerSet.Status.Autoscaling != nil:
		o.runnerSet.Status.Autoscaling, report.HasOtherChanges = nil, true
	case own != nil && own.State().Reason == v1alpha1.ReasonNeverScalesUp && report.State.IsReady():
		report.State = own.State()
	}
}

func (o *runnerSetOwner) resize(ctx context.Context, report decide.Report) error {
	switch mustGo := o.mustRecreate() || o.isDeleted(); {
	case o.set == nil || o.set.DeletionTimestamp != nil || o.Namespace.Terminating:
		return nil
	case o.isDeleted() && !o.setMustGoFirst():
		return nil // Shrinking would apply the claims' whenScaled policy, where whenDeleted is meant.
	case mustGo && (report.Size > 0 || o.hasUnsettledClaims):
		return nil // The set does not shrink meanwhile, for the same reason.
	case mustGo:
		return controller.Delete(ctx, o.Client, o.set, client.PropagationPolicy(metav1.DeletePropagationForeground))
	}
	switch size := o.nextSize(report, func(slot int) bool { return o.isRefused(ctx, slot) }); {
	case int(ptr.Deref(o.set.Spec.Replicas, 1)) != size:
		return o.patch(ctx, controller.Field("/spec/replicas", size))
	case report.Unblocked:
		// After refusals the StatefulSet controller waits up to 1,000 s, unless its object changes.
		return o.patch(ctx, setAnnotation(annotationRetried, time.Now().UTC().Format(time.RFC3339)))
	default:
		return nil
	}
}

// nextSize is the planner's, unless shrinking deletes claims. The StatefulSet controller deletes an ordinal's
// claims only together with its pod, so the set then shrinks only over pods that are back and parked.
func (o *runnerSetOwner) nextSize(report decide.Report, isRefused func(slot int) bool) int {
	replicas, current := int(o.replicas()), min(int(ptr.Deref(o.set.Spec.Replicas, 1)), v1alpha1.MaxReplicas)
	size := min(report.Size, v1alpha1.MaxReplicas)
	if size >= o.planned {
		size = max(size, replicas) // The pool plans only so far beyond its pods.
	}
	switch {
	case !deletesWhenScaled(o.set.Spec.PersistentVolumeClaimRetentionPolicy):
		return size
	case !deletesWhenScaled(o.runnerSet.Spec.PersistentVolumeClaimRetentionPolicy):
		return max(size, current) // The set has yet to get the policy that keeps them.
	case o.runnerSet.Spec.Suspend:
		return max(size, current)
	}
	// A pool that policy has drained still declares its claims.
	size = max(size, min(current, replicas))
	for current > size && slices.Contains(report.Parked, current-1) {
		current--
	}
	if current > size && report.IsLongParked && isRefused(current-1) {
		return size // That pod will not come, and the parked ones would hold their quota for good.
	}
	return max(size, current)
}

// isRefused reports whether a slot has no pod, and the cluster would take none.
func (o *runnerSetOwner) isRefused(ctx context.Context, slot int) bool {
	pod := podtemplate.StatefulSetPod(o.set, slot)
	existing, err := controller.Get[corev1.Pod](ctx, o.Client, client.ObjectKeyFromObject(pod))
	return existing == nil && err == nil && apierrors.IsForbidden(o.Client.Create(ctx, pod, client.DryRunAll))
}

// IsDrained also waits for the claims, the sizes, and the pods of actions-runner-controller's StatefulSets.
func (o *runnerSetOwner) IsDrained(ctx context.Context, report *decide.Report) bool {
	report.WakeWithin(o.Settings.Look()) // No event tells of those sets' end.
	var sets appsv1.StatefulSetList
	if report.Size > 0 ||
		o.Client.List(ctx, &sets, client.InNamespace(o.Group.Namespace), client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	isLegacy := func(set appsv1.StatefulSet) bool {
		return set.Name != o.runnerSet.Name && metav1.IsControlledBy(&set, o.runnerSet)
	}
	mayBeServed := o.Namespace.OptedIn || o.Namespace.Foreign && o.isDeleted()
	mustWait := o.hasUnsettledClaims || o.setMustGoFirst() || !o.Namespace.Foreign && o.sizes.HasSets() ||
		mayBeServed && slices.ContainsFunc(sets.Items, isLegacy)
	return !mustWait || time.Since(o.runnerSet.DeletionTimestamp.Time) >= o.Settings.BusyWaitLimit
}

func (r *Reconciler) reportConflict(ctx context.Context, runnerSet *v1alpha1.RunnerSet) error {
	if runnerSet.DeletionTimestamp != nil {
		return controller.RemoveFinalizers(ctx, r.Client, runnerSet, v1alpha1.FinalizerDrain)
	}
	return r.WriteStatus(ctx, runnerSet, &runnerSet.Status.PoolStatus, &decide.Report{
		Status: v1alpha1.PoolStatus{DesiredReplicas: runnerSet.DesiredReplicas()},
		State: condition.New(v1alpha1.ReasonNameConflict,
			"StatefulSet %s is not this RunnerSet's; give the RunnerSet another name, or ask whoever made that "+
				"StatefulSet to remove it", runnerSet.Name),
	})
}
