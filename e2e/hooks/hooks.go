// Package hooks stands in for GitHub's container hooks for Kubernetes, which are in no package.
// It makes the objects that versions 0.7 and 0.8 make, and leaves behind what they leave.
package hooks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Version is a line of releases.
type Version string

// The two lines that the runner images carry.
const (
	// SharedVolume runs job pods on the runner's node, with its work claim, and container steps as Jobs.
	SharedVolume Version = "0.7"
	// NoVolume runs job pods anywhere and copies files to them.
	NoVolume Version = "0.8"
)

// Hooks are those of one runner.
type Hooks struct {
	Version Version
	// Cluster acts as the runner pod's service account.
	Cluster   kubernetes.Interface
	Namespace string
	Env       map[string]string
	// Template is the content of the file that ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE names.
	Template []byte
}

// Container is a job's container, a service or a container step, as the agent describes it.
type Container struct {
	Image                string
	EntryPoint           string
	EntryPointArgs       []string
	WorkingDirectory     string
	EnvironmentVariables map[string]string
}

func (h *Hooks) runnerName() string { return h.Env["ACTIONS_RUNNER_POD_NAME"] }

// meta has the label and no owner.
func (h *Hooks) meta(suffix string) metav1.ObjectMeta {
	name := h.runnerName()
	return metav1.ObjectMeta{
		Name: name[:min(len(name), 63-len(suffix))] + suffix, Labels: map[string]string{"runner-pod": name},
	}
}

func randomSuffix(kind string) string { return "-" + kind + "-" + strings.ToLower(rand.Text()[:8]) }

// CheckAccess asks for each verb, whether or not the job will need it.
func (h *Hooks) CheckAccess(ctx context.Context) error {
	const manage = "get list create delete"
	needed := map[authorizationv1.ResourceAttributes]string{
		{Resource: "pods"}: manage, {Resource: "secrets"}: manage,
		{Resource: "pods", Subresource: "exec"}: "get create", {Resource: "pods", Subresource: "log"}: "get list watch",
	}
	if h.Version == SharedVolume {
		needed[authorizationv1.ResourceAttributes{Group: "batch", Resource: "jobs"}] = manage
	}
	for attributes, verbs := range needed {
		for verb := range strings.FieldsSeq(verbs) {
			attributes.Namespace, attributes.Verb = h.Namespace, verb
			review, err := h.Cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
				&authorizationv1.SelfSubjectAccessReview{
					Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes},
				}, metav1.CreateOptions{})
			if err != nil || !review.Status.Allowed {
				return errors.Join(err, fmt.Errorf("the service account may not %s %s", verb, attributes.Resource))
			}
		}
	}
	return nil
}

// PrepareJob starts the job pod, and returns its name once it runs.
func (h *Hooks) PrepareJob(ctx context.Context, job Container, services []Container) (string, error) {
	if err := errors.Join(h.CheckAccess(ctx), h.deletePods(ctx)); err != nil {
		return "", err
	}
	pod, err := h.jobPod(ctx, job, services)
	if err != nil {
		return "", err
	}
	if _, err := h.Cluster.CoreV1().Pods(h.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return "", fmt.Errorf("failed to create job pod: %w", err)
	}
	return h.await(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
}

// StartContainerStep starts a step's pod, and returns its name once it has started.
func (h *Hooks) StartContainerStep(ctx context.Context, step Container) (string, error) {
	pod, err := h.stepPod(ctx, step)
	if err != nil {
		return "", err
	}
	if h.Version == NoVolume {
		if _, err := h.Cluster.CoreV1().Pods(h.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return "", err
		}
		return h.await(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + pod.Name})
	}
	secret := &corev1.Secret{ObjectMeta: h.meta(randomSuffix("secret")), StringData: step.EnvironmentVariables}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}}},
	}
	job := &batchv1.Job{ObjectMeta: *pod.ObjectMeta.DeepCopy(), Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(300)),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec,
		},
	}}
	delete(job.Spec.Template.Labels, "runner-pod") // Only the Job has it.
	_, secretErr := h.Cluster.CoreV1().Secrets(h.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	_, jobErr := h.Cluster.BatchV1().Jobs(h.Namespace).Create(ctx, job, metav1.CreateOptions{})
	if err := errors.Join(secretErr, jobErr); err != nil {
		return "", err
	}
	return h.await(ctx, metav1.ListOptions{LabelSelector: "job-name=" + job.Name})
}

// await returns the name of the selected pod once it is past Pending.
func (h *Hooks) await(ctx context.Context, selected metav1.ListOptions) (name string, err error) {
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 10*time.Minute, false,
		func(ctx context.Context) (bool, error) {
			pods, err := h.Cluster.CoreV1().Pods(h.Namespace).List(ctx, selected)
			if err != nil || len(pods.Items) == 0 {
				return false, err
			}
			pod := &pods.Items[0]
			if name = pod.Name; pod.Status.Phase == corev1.PodFailed {
				return false, fmt.Errorf("pod %s failed to come online: %s %s", name, pod.Status.Reason,
					pod.Status.Message)
			}
			return pod.Status.Phase != corev1.PodPending, nil
		})
	return name, err
}

func (h *Hooks) own() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: "runner-pod=" + h.runnerName()}
}

// CleanupJob deletes the pods and Secrets. It leaves the Jobs.
func (h *Hooks) CleanupJob(ctx context.Context) error {
	secrets, err := h.Cluster.CoreV1().Secrets(h.Namespace).List(ctx, h.own())
	for i := 0; err == nil && i < len(secrets.Items); i++ {
		err = h.Cluster.CoreV1().Secrets(h.Namespace).Delete(ctx, secrets.Items[i].Name, metav1.DeleteOptions{})
	}
	return errors.Join(err, h.deletePods(ctx))
}

func (h *Hooks) deletePods(ctx context.Context) error {
	pods, err := h.Cluster.CoreV1().Pods(h.Namespace).List(ctx, h.own())
	for i := 0; err == nil && i < len(pods.Items); i++ {
		err = h.DeletePod(ctx, pods.Items[i].Name)
	}
	return err
}

// DeletePod deletes a pod by force, as the hooks always do.
func (h *Hooks) DeletePod(ctx context.Context, name string) error {
	return h.Cluster.CoreV1().Pods(h.Namespace).Delete(ctx, name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}
