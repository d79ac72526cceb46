package harness

import (
	"context"
	"fmt"
	"os/exec"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// UninstallHook is the pod of the chart's hook, or nil unless one is running.
func (i *Installation) UninstallHook(ctx context.Context) *corev1.Pod {
	var pods corev1.PodList
	_ = i.Client.List(ctx, &pods, client.InNamespace(i.Namespace),
		client.MatchingLabels{"job-name": i.Name + "-uninstall"})
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			return &pod
		}
	}
	return nil
}

// RunHook runs the program of that pod, which the simulated nodes do not, with its arguments and its account.
func (i *Installation) RunHook(ctx context.Context, pod *corev1.Pod) (output string, _ error) {
	if pod.Spec.ServiceAccountName != i.Name {
		return "", fmt.Errorf("there is no kubeconfig for the account %q", pod.Spec.ServiceAccountName)
	}
	command := exec.CommandContext(ctx, i.version.Program, pod.Spec.Containers[0].Args...)
	command.Env = []string{"KUBECONFIG=" + i.kubeconfig()}
	text, err := command.CombinedOutput()
	return string(text), err
}

// EndHook reports how the program has ended, as the kubelet would.
func (i *Installation) EndHook(ctx context.Context, pod *corev1.Pod, failure error) error {
	patch := client.MergeFrom(pod.DeepCopy())
	if pod.Status.Phase = corev1.PodSucceeded; failure != nil {
		pod.Status.Phase = corev1.PodFailed
	}
	return i.Client.Status().Patch(ctx, pod, patch)
}
