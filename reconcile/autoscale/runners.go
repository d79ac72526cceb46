package autoscale

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

const indexRunnerName = "autoscale.runnerName"

func (t *Tracker) runnerNameOf(object client.Object) []string {
	if pod, ok := object.(*corev1.Pod); ok && t.Installation.Injected(pod) {
		return []string{t.Installation.RunnerName(pod)}
	}
	return nil
}

// targetWith finds the pool that has a runner. It returns the zero key for another's runner, or one whose pod is gone.
func (t *Tracker) targetWith(ctx context.Context, runnerName string) targetKey {
	var pods corev1.PodList
	if !t.Installation.Named(runnerName) ||
		t.Client.List(ctx, &pods, client.MatchingFields{indexRunnerName: runnerName},
			client.UnsafeDisableDeepCopy) != nil || len(pods.Items) == 0 {
		return targetKey{}
	}
	pod := &pods.Items[0]
	switch pool := runnerpod.PoolOf(pod); pool.Kind {
	case v1alpha1.KindStatefulSet:
		return targetKey{v1alpha1.KindRunnerSet, types.NamespacedName{Namespace: pod.Namespace, Name: pool.Name}}
	case v1alpha1.KindRunnerReplicaSet:
		name := pod.Labels[v1alpha1.LabelRunnerDeploymentName]
		return targetKey{v1alpha1.KindRunnerDeployment, types.NamespacedName{Namespace: pod.Namespace, Name: name}}
	default:
		return targetKey{}
	}
}
