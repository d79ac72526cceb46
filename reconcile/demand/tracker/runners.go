package tracker

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const indexRunnerName = "tracker.runnerName"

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
