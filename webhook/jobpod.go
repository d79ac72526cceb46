package webhook

import (
	"context"
	"errors"

	"gomodules.xyz/jsonpatch/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/inject"
	"github.com/paddock/paddock/webhook/jobpod"
)

// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list

// mutateJobPod sees the pods and Jobs that the container hooks make. It never refuses one, since that would fail a job.
func (a *Admission) mutateJobPod(ctx context.Context, request admission.Request) admission.Response {
	patches, err := a.fitJobObject(ctx, request)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job's pod may not fit its namespace")
	}
	return admission.Patched("", patches...)
}

func (a *Admission) fitJobObject(ctx context.Context, request admission.Request) ([]jsonpatch.Operation, error) {
	var object metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &object); err != nil || v1alpha1.AsksToBeRunner(object.Labels) {
		return nil, err
	}
	// The cache has only a part of the runner's spec.
	runner, key := &corev1.Pod{},
		client.ObjectKey{Namespace: request.Namespace, Name: object.Labels[v1alpha1.LabelRunnerPod]}
	if key.Name == "" {
		return nil, nil
	}
	if err := a.Live.Get(ctx, key, runner); err != nil || !a.Injector.Installation.Injected(runner) {
		return nil, client.IgnoreNotFound(err)
	}
	if request.Kind.Kind == "Job" {
		return labelStepPod(request.Object.Raw, runner.Name)
	}
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil || len(pod.Spec.Containers) == 0 {
		return nil, err
	}
	surroundings, readErr := a.surroundings(ctx, runner)
	patches := Patch(request.Object.Raw, pod, func(pod *corev1.Pod) {
		defaults := a.Injector.Defaults.Pod
		defaults.Label(&pod.ObjectMeta)
		for i := range pod.Spec.Containers {
			defaults.Connect(pod, &pod.Spec.Containers[i])
		}
		surroundings.Fit(&pod.Spec)
		inject.ShareCache(runner, pod)
		// It exists only during a job, so it is marked now, at no cost.
		runnerpod.Marks{HoldsNode: !runnerpod.AllowsDisruption(runner)}.SetOn(pod)
		metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelHasJob, "true")
	})
	return patches, readErr
}

// labelStepPod passes the label of a container step's Job on to its pod, which then comes through here too.
func labelStepPod(raw []byte, runner string) ([]jsonpatch.Operation, error) {
	job := &batchv1.Job{}
	if err := json.Unmarshal(raw, job); err != nil {
		return nil, err
	}
	template := &job.Spec.Template.ObjectMeta
	metav1.SetMetaDataLabel(template, v1alpha1.LabelRunnerPod, runner)
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/template/metadata", template)}, nil
}

// surroundings returns what it could read.
// Quotas are read live, since caching every namespace's would cost memory for few requests.
func (a *Admission) surroundings(ctx context.Context, runner *corev1.Pod) (jobpod.Surroundings, error) {
	var (
		quotas  corev1.ResourceQuotaList
		ranges  corev1.LimitRangeList
		secrets metav1.PartialObjectMetadataList
	)
	in := client.InNamespace(runner.Namespace)
	namespace, err := a.Policy.Read(ctx, a.Cache, runner.Namespace)
	err = errors.Join(err, a.Live.List(ctx, &quotas, in), a.Cache.List(ctx, &ranges, in))
	config := runnerpod.Config(runner.Annotations)
	if config != nil && config.JobPodTemplate != nil && len(config.JobPodTemplate.ImagePullSecrets) > 0 {
		secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
		err = errors.Join(err, a.Live.List(ctx, &secrets, in,
			client.MatchingLabels{v1alpha1.LabelRunnerPod: runner.Name},
			client.MatchingFields{"type": string(corev1.SecretTypeDockerConfigJson)}))
	}
	found := jobpod.Surroundings{
		Runner: &runner.Spec, PodSecurity: namespace.PodSecurity, Quotas: quotas.Items, LimitRanges: ranges.Items,
		Defaults: a.Injector.Defaults.Pod, KeepsPlace: config != nil && config.HasOwnTemplate(),
	}
	if size, isKnown := a.Injector.Defaults.Sizes[runner.Labels[v1alpha1.LabelSize]]; isKnown {
		found.Size = new(size.In(v1alpha1.ModeKubernetes)) // In another mode, the template has brought the hooks.
	}
	for _, secret := range secrets.Items {
		found.WorkflowPullSecrets = append(found.WorkflowPullSecrets, secret.Name)
	}
	return found, err
}

// fitReservation reads the quotas only for the few runner pods that reserve room for their job.
func (a *Admission) fitReservation(ctx context.Context, namespace string, runner *corev1.PodSpec) {
	if v1alpha1.FindContainer(runner.InitContainers, v1alpha1.ContainerReserve) == nil {
		return
	}
	var quotas corev1.ResourceQuotaList
	if err := a.Live.List(ctx, &quotas, client.InNamespace(namespace)); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A runner's reservation may not fit its namespace's quota")
	}
	jobpod.FitReservation(runner, quotas.Items)
}
