package agent

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Hooks stands in for version 0.7 of the container hooks. It never cleans up, as the real ones do not when a job is cut short.
type Hooks struct {
	// Cluster acts as the runner pod's service account.
	Cluster kubernetes.Interface
	Env     Env
	// Image is the job's container.
	Image string
	// Template is the content of the hooks' template file.
	Template corev1.PodTemplateSpec
}

// PrepareJob creates the job pod, and the Job and Secret of one container step.
func (h Hooks) PrepareJob(ctx context.Context) error {
	namespace, name := h.Env["ACTIONS_RUNNER_JOB_NAMESPACE"], h.Env["ACTIONS_RUNNER_POD_NAME"]
	runner, err := h.Cluster.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// They get the label and no owner. The step's pod gets neither.
	meta := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name + suffix, Labels: map[string]string{"runner-pod": name}}
	}
	spec := corev1.PodSpec{
		NodeName: runner.Spec.NodeName, RestartPolicy: corev1.RestartPolicyNever,
		Tolerations: h.Template.Spec.Tolerations, ServiceAccountName: h.Template.Spec.ServiceAccountName,
		Containers: []corev1.Container{{
			Name: "job", Image: h.Image, ImagePullPolicy: corev1.PullIfNotPresent, VolumeMounts: []corev1.VolumeMount{{Name: "work", MountPath: "/__w"}},
		}},
		Volumes: []corev1.Volume{{Name: "work", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-work"},
		}}},
	}
	for _, container := range h.Template.Spec.Containers {
		if container.Name == "$job" {
			spec.Containers[0].Resources = container.Resources
		}
	}
	create := metav1.CreateOptions{}
	_, podErr := h.Cluster.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta("-workflow"), Spec: spec}, create)
	_, secretErr := h.Cluster.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: meta("-secret-1")}, create)
	_, jobErr := h.Cluster.BatchV1().Jobs(namespace).Create(ctx, &batchv1.Job{
		ObjectMeta: meta("-step-1"), Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: spec}},
	}, create)
	return errors.Join(podErr, secretErr, jobErr)
}
