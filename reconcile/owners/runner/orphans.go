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

// adoptSets takes over the sets that an earlier deployment of this name was orphaned of, and reports if there were any.
// A rollout then replaces them, as it does any old set.
func (r DeploymentReconciler) adoptSets(ctx context.Context, deployment *v1alpha1.RunnerDeployment) (bool, error) {
	var (
		list    v1alpha1.RunnerReplicaSetList
		orphans []client.Object
	)
	if err := controller.ListUncontrolled(ctx, r.Client, deployment.Namespace, &list); err != nil {
		return false, err
	}
	for i := range list.Items {
		if set := &list.Items[i]; owner.IsOrphan(set) && set.Labels[v1alpha1.LabelDeployment] == deployment.Name {
			orphans = append(orphans, set.DeepCopy())
		}
	}
	return len(orphans) > 0, owner.Adopt(ctx, r.Engine, deployment, orphans...)
}

// replaceOrphans drains the Runners that an earlier set of this name was orphaned of, which hold this one's slots.
// They cannot be adopted: each has been a pool of its own since, and its pod is in that pool.
func (o *replicaSetOwner) replaceOrphans(ctx context.Context) error {
	var list v1alpha1.RunnerList
	err := controller.ListUncontrolled(ctx, o.Client, o.set.Namespace, &list)
	orphans := slices.DeleteFunc(list.Items, func(runner v1alpha1.Runner) bool {
		if runner.Labels[v1alpha1.LabelReplicaSet] != o.set.Name || !owner.IsOrphan(&runner) {
			return true
		}
		slot, _ := runnerpod.Ordinal(runner.Name)
		return runner.Name != podtemplate.ReplicaName(o.set, slot)
	})
	if len(orphans) == 0 {
		return err
	}
	return owner.AsHeir(ctx, o.Engine, o.set, func(metav1.OwnerReference) error {
		return controller.Each(orphans, func(runner v1alpha1.Runner) error {
			return controller.Delete(ctx, o.Client, runner.DeepCopy())
		})
	})
}

// adoptPod takes over the pod of the Runner's name, if an earlier Runner was orphaned of it.
func (o *runnerOwner) adoptPod(ctx context.Context, pod *corev1.Pod) error {
	hash := pod.Labels[v1alpha1.LabelPodTemplateHash]
	isOfRunner := hash != "" && hash == pod.Labels[v1alpha1.LabelTemplateHash] && o.Installation.Injected(pod)
	if !isOfRunner || !owner.IsOrphan(pod) || !o.Namespace.OptedIn || o.HasParent() {
		return nil
	}
	return controller.IgnoreStale(owner.Adopt(ctx, o.Engine, o.runner, pod))
}
