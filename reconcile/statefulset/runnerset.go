package statefulset

import (
	"context"
	"errors"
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

// runnerSetPass is one reconcile of a RunnerSet.
type runnerSetPass struct {
	*Reconciler
	namespace policy.Namespace
	runnerSet *v1alpha1.RunnerSet
	// set is the StatefulSet as it is, or nil, and desired as it should be.
	set, desired *appsv1.StatefulSet
	problem      condition.State
}

func (r *Reconciler) syncRunnerSet(
	ctx context.Context, key runnerpod.Pool, namespace policy.Namespace, runnerSet *v1alpha1.RunnerSet, set *appsv1.StatefulSet,
) (pool.Report, error) {
	p := &runnerSetPass{Reconciler: r, namespace: namespace, runnerSet: runnerSet, set: set}
	if namespace.OptedIn {
		if err := controller.AddFinalizer(ctx, r.Client, runnerSet, v1alpha1.FinalizerDrain); err != nil {
			return pool.Report{}, controller.IgnoreStale(err)
		}
	}
	p.catchUp()
	applyErr := p.applyTemplate(ctx)
	report, err := r.Sync(ctx, p.spec(key), namespace)
	if err != nil {
		return report, err
	}
	err = errors.Join(applyErr, p.resize(ctx, report), p.writeStatus(ctx, &report), p.finalize(ctx, &report))
	return report, err
}

func (p *runnerSetPass) isDeleted() bool { return p.runnerSet.DeletionTimestamp != nil }

func (p *runnerSetPass) replicas() int32 { return ptr.Deref(p.runnerSet.Spec.Replicas, 1) }

func (p *runnerSetPass) mustRecreate() bool {
	return p.set != nil && (p.set.DeletionTimestamp != nil ||
		p.problem.Reason != v1alpha1.ReasonInvalidSpec && p.set.Annotations[annotationLayout] != p.desired.Annotations[annotationLayout])
}

// spec follows the StatefulSet as it is, so a RunnerSet with a bad edit keeps running its last good template.
func (p *runnerSetPass) spec(key runnerpod.Pool) pool.Spec {
	set := p.set
	if set == nil {
		set = p.desired
	}
	hash := podtemplate.Hash(&set.Spec.Template)
	spec := specOf(key, set, func(pod *corev1.Pod, _ int) bool { return pod.Labels[v1alpha1.LabelTemplateHash] != hash })
	spec.Owner, spec.Hash, spec.Desired, spec.Problem = p.runnerSet, hash, int(p.replicas()), p.problem
	spec.WasReady = condition.Get(p.runnerSet.Status.Conditions, p.runnerSet.Generation).IsReady()
	if p.mustRecreate() {
		spec.Desired = 0
		spec.Problem = condition.New(v1alpha1.ReasonRecreating, "the StatefulSet must be replaced, as for a change of "+
			"volumeClaimTemplates, serviceName or ordinals; the runners drain first, and new ones start after the last job")
	}
	return spec
}

func (p *runnerSetPass) resize(ctx context.Context, report pool.Report) error {
	switch {
	case p.set == nil || p.set.DeletionTimestamp != nil || p.namespace.Terminating:
		return nil
	case p.isDeleted():
		return nil // Shrinking would apply the claims' whenScaled policy, where whenDeleted is meant.
	case p.mustRecreate() && report.Size > 0:
		return nil
	case p.mustRecreate():
		return controller.Delete(ctx, p.Client, p.set, client.PropagationPolicy(metav1.DeletePropagationForeground))
	case int(ptr.Deref(p.set.Spec.Replicas, 1)) != nextSize(p.set, report):
		return p.patch(ctx, setField("/spec/replicas", nextSize(p.set, report)))
	case report.Unblocked:
		// After refusals the StatefulSet controller waits up to 1,000 s, unless its object changes.
		return p.patch(ctx, setAnnotation(annotationRetried, time.Now().UTC().Format(time.RFC3339)))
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

func (p *runnerSetPass) writeStatus(ctx context.Context, report *pool.Report) error {
	metrics.RunnerSetReplicas.WithLabelValues(p.runnerSet.Name, p.runnerSet.Namespace).Set(float64(p.replicas()))
	report.Status.DesiredReplicas, report.Status.Selector = p.replicas(), v1alpha1.LabelRunnerSet+"="+p.runnerSet.Name
	return p.Status.Write(ctx, p.runnerSet, &p.runnerSet.Status, report)
}

// finalize lets a deleted RunnerSet go once no pod of it, or of actions-runner-controller's StatefulSets, can have a job.
func (p *runnerSetPass) finalize(ctx context.Context, report *pool.Report) error {
	if !p.isDeleted() || report.Size > 0 {
		return nil
	}
	var sets appsv1.StatefulSetList
	if err := p.Client.List(ctx, &sets, client.InNamespace(p.runnerSet.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	isLegacy := func(set appsv1.StatefulSet) bool {
		return set.Name != p.runnerSet.Name && metav1.IsControlledBy(&set, p.runnerSet)
	}
	if p.namespace.OptedIn && time.Since(p.runnerSet.DeletionTimestamp.Time) < p.Settings.BusyWaitLimit && slices.ContainsFunc(sets.Items, isLegacy) {
		report.RequeueAfter = min(report.RequeueAfter, p.Settings.Patience)
		return nil
	}
	return controller.RemoveFinalizers(ctx, p.Client, p.runnerSet, v1alpha1.FinalizerDrain)
}

func (r *Reconciler) reportConflict(ctx context.Context, runnerSet *v1alpha1.RunnerSet) error {
	if runnerSet.DeletionTimestamp != nil {
		return controller.RemoveFinalizers(ctx, r.Client, runnerSet, v1alpha1.FinalizerDrain)
	}
	return r.Status.Write(ctx, runnerSet, &runnerSet.Status, &pool.Report{
		Status: v1alpha1.PoolStatus{DesiredReplicas: ptr.Deref(runnerSet.Spec.Replicas, 1)},
		State:  condition.New(v1alpha1.ReasonNameConflict, "StatefulSet %s is not this RunnerSet's; delete it, or give the RunnerSet another name", runnerSet.Name),
	})
}
