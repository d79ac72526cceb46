package kubesim

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func (c *Cluster) delete(ctx context.Context, ask call, options metav1.DeleteOptions) (*object, error) {
	if ask.resource == namespaces {
		return nil, apierrors.NewMethodNotSupported(ask.groupResource(), "delete")
	}
	ask.isDryRun = ask.isDryRun || len(options.DryRun) > 0
	for {
		before, err := c.existing(ask)
		if err != nil {
			return nil, err
		}
		if !meets(before, options.Preconditions) {
			return nil, apierrors.NewConflict(ask.groupResource(), ask.Name, errors.New("a precondition has failed"))
		}
		after := markedForDeletion(ask.resource, before, options)
		if ask.subresource == "" { // An eviction has been admitted as such.
			err = c.validate(ctx, ask, review{operation: "DELETE", before: before, options: &options})
		}
		if err != nil || ask.isDryRun || reflect.DeepEqual(before.Object, after.Object) ||
			c.commit(ask.resource, change{before: before, after: after, isDeletion: isDue(after)}) {
			return after, err
		}
	}
}

func meets(o *object, p *metav1.Preconditions) bool {
	return p == nil || ptr.Deref(p.UID, o.GetUID()) == o.GetUID() &&
		ptr.Deref(p.ResourceVersion, o.GetResourceVersion()) == o.GetResourceVersion()
}

func markedForDeletion(r *resource, before *object, options metav1.DeleteOptions) *object {
	after, grace := before.clone(), int64(0)
	if r == pods && as[corev1.Pod](before).Spec.NodeName != "" && !hasEnded(as[corev1.Pod](before)) {
		grace = *cmp.Or(options.GracePeriodSeconds, as[corev1.Pod](before).Spec.TerminationGracePeriodSeconds)
	}
	if earlier := before.GetDeletionGracePeriodSeconds(); earlier != nil && *earlier <= grace {
		return after
	}
	after.SetDeletionTimestamp(new(metav1.NewTime(time.Now().Add(time.Duration(grace) * time.Second))))
	after.SetDeletionGracePeriodSeconds(&grace)
	after.SetGeneration(before.GetGeneration() + 1)
	finalizer, isNeeded := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
	}[ptr.Deref(options.PropagationPolicy, "")]
	if isNeeded && !slices.Contains(after.GetFinalizers(), finalizer) {
		after.SetFinalizers(append(after.GetFinalizers(), finalizer))
	}
	return after
}

// isDue reports whether nothing keeps a deleted object any longer.
func isDue(o *object) bool {
	return o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 && *o.GetDeletionGracePeriodSeconds() == 0
}

func (c *Cluster) evict(ctx context.Context, ask call, eviction *policyv1.Eviction) error {
	options := ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	sent := from(&resource{kind: policyv1.SchemeGroupVersion.WithKind("Eviction")}, eviction)
	if err := c.validate(ctx, ask, review{operation: "CREATE", after: sent}); err != nil {
		return err
	}
	if o := c.get(pods, ask.NamespacedName); o != nil && meets(o, options.Preconditions) && len(options.DryRun) == 0 {
		if err := c.setCondition(ctx, as[corev1.Pod](o), corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI",
			Message: "Eviction API: evicting",
		}); err != nil {
			return err
		}
	}
	_, err := c.delete(ctx, ask, options)
	return err
}
