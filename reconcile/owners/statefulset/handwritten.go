package statefulset

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
)

// syncHandWritten also says why the runners go when the namespace asks for another installation.
func syncHandWritten(ctx context.Context, subject owner.Subject, set *appsv1.StatefulSet) (reconcile.Result, error) {
	spec, before := handWritten(ctx, subject, set), subject.Last(subject.Group).State
	isHandedOver := subject.Namespace.Foreign && !subject.Namespace.Uninstalling // The pool tells of an uninstall.
	if isHandedOver && spec.Owner != nil && before.IsSet() && before.Reason != v1alpha1.ReasonDraining {
		subject.Announce(set)
	}
	return pool.Result(subject.Sync(ctx, spec, subject.Namespace))
}

// handWritten describes the pool of a StatefulSet that Paddock does not own, and never writes to.
func handWritten(ctx context.Context, subject owner.Subject, set *appsv1.StatefulSet) pool.Spec {
	if set == nil || !v1alpha1.AsksToBeRunner(set.Spec.Template.Labels) || ownedByRunnerSet(set) {
		return pool.Spec{Group: subject.Group}
	}
	// A pod's own label wins at admission, so a template that sets one can only be compared by revision.
	hash, comparesHash := set.Status.UpdateRevision, false
	if config := runnerpod.Config(set.Spec.Template.Annotations); config != nil &&
		set.Spec.Template.Labels[v1alpha1.LabelTemplateHash] == "" {
		hash, comparesHash = subject.Defaults.RevisionHash(set.Status.UpdateRevision, config), true
	}
	problem := owner.CapReplicas(set.Spec.Replicas)
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	// The StatefulSet controller gives up on a surplus pod for minutes once the busy guard has refused it.
	spec := specOf(subject.Group, set, int(replicas), func(pod *corev1.Pod, slot int) bool {
		if !comesBackUpdated(set, slot) || !subject.Installation.Injected(pod) {
			return false
		}
		return pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision ||
			comparesHash && pod.Labels[v1alpha1.LabelTemplateHash] != hash
	})
	spec.Owner, spec.Hash, spec.Problem = set, hash, problem
	owner.Want(&spec, subject.CachedPods(ctx), replicas)
	return spec
}

// comesBackUpdated reports whether a deleted pod would be created from the newest template.
// If not, replacing it would never end.
func comesBackUpdated(set *appsv1.StatefulSet, slot int) bool {
	strategy := set.Spec.UpdateStrategy
	switch {
	case set.Status.ObservedGeneration != set.Generation:
		return false
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType ||
		set.Status.CurrentRevision == set.Status.UpdateRevision:
		return true
	default:
		return strategy.RollingUpdate != nil && slot >= int(ptr.Deref(strategy.RollingUpdate.Partition, 0))
	}
}
