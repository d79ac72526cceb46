package runner

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/owners/owner"
)

// podlessLimit is how many of a set's Runners may be without a pod before it makes no more.
// A set therefore doubles while its pods come, and stops soon after the cluster has refused one.
func podlessLimit(pods int) int { return min(max(pods, 16), 100) }

// creations make the Runners of the lowest wanted slots. Each new pod brings another pass.
func (o *replicaSetOwner) creations(ctx context.Context, wanted []int) (writes []func() error) {
	hasPod := make(map[string]bool, len(o.pods))
	for i := range o.pods {
		hasPod[o.pods[i].Name] = true
	}
	room, missing := podlessLimit(len(o.pods)), []int(nil)
	for _, slot := range wanted {
		if name := podtemplate.ReplicaName(o.set, slot); o.runners[name] == nil {
			missing = append(missing, slot)
		} else if !hasPod[name] && o.runners[name].DeletionTimestamp == nil {
			room--
		}
	}
	for _, slot := range missing {
		if len(writes) >= room {
			break
		}
		// An earlier set of this name may still be draining some slots, which must not hold up the others.
		key := client.ObjectKey{Namespace: o.set.Namespace, Name: podtemplate.ReplicaName(o.set, slot)}
		if other, _ := controller.Get[v1alpha1.Runner](ctx, o.Client, key); other != nil {
			if metav1.IsControlledBy(other, o.set) { // It has reached the cache since the list was made.
				room--
			}
			continue
		}
		writes = append(writes, func() error {
			runner := podtemplate.ReplicaRunner(o.set, slot)
			owner.Hold(runner, o.Installation)
			return client.IgnoreAlreadyExists(o.Client.Create(ctx, runner))
		})
	}
	return writes
}

// updates bring the Runners of wanted slots up to the set's template.
func (o *replicaSetOwner) updates(ctx context.Context, wanted []int) (writes []func() error) {
	for _, current := range o.runners {
		if current.DeletionTimestamp != nil || !isWanted(current, wanted) || o.isCurrent(current) {
			continue
		}
		writes = append(writes, func() error {
			runner, model := current.DeepCopy(), o.model.DeepCopy()
			runner.Labels, runner.Annotations, runner.Spec = model.Labels, model.Annotations, model.Spec
			owner.Hold(runner, o.Installation)
			return o.Client.Update(ctx, runner)
		})
	}
	return writes
}

// deletions remove the Runners of empty slots. The pool has unregistered their pods first.
func (o *replicaSetOwner) deletions(ctx context.Context, wanted []int) (writes []func() error) {
	mustStay := func(runner *v1alpha1.Runner) bool {
		pod, err := controller.Get[corev1.Pod](ctx, o.Client, client.ObjectKeyFromObject(runner))
		return err != nil || owner.IsUngated(pod)
	}
	for _, runner := range o.runners {
		if runner.DeletionTimestamp == nil && !isWanted(runner, wanted) && !mustStay(runner) {
			writes = append(writes, func() error { return controller.Delete(ctx, o.Client, runner) })
		}
	}
	return writes
}

func isWanted(runner *v1alpha1.Runner, wanted []int) bool {
	slot, _ := runnerpod.Ordinal(runner.Name)
	_, found := slices.BinarySearch(wanted, slot)
	return found
}
