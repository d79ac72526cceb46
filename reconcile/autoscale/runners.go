package autoscale

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/history"
)

const indexRunnerName = "autoscale.runnerName"

func (t *Tracker) runnerNameOf(object client.Object) []string {
	if pod, ok := object.(*corev1.Pod); ok && t.Installation.Injected(pod) {
		return []string{t.Installation.RunnerName(pod)}
	}
	return nil
}

// PodOf finds a runner's pod, which must not be changed. It is nil for another's runner, or one whose pod is gone.
func (t *Tracker) PodOf(ctx context.Context, runnerName string) *corev1.Pod {
	var pods corev1.PodList
	if !t.Installation.Named(runnerName) ||
		t.Client.List(ctx, &pods, client.MatchingFields{indexRunnerName: runnerName},
			client.UnsafeDisableDeepCopy) != nil || len(pods.Items) == 0 {
		return nil
	}
	return &pods.Items[0]
}

// targetWith finds the pool that has a runner, or returns the zero key.
func (t *Tracker) targetWith(ctx context.Context, runnerName string) targetKey {
	pod := t.PodOf(ctx, runnerName)
	if pod == nil {
		return targetKey{}
	}
	pool := history.PoolOf(pod)
	return targetKey{pool.Kind, types.NamespacedName{Namespace: pool.Namespace, Name: pool.Name}}
}
