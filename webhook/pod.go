package webhook

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/webhook/internal/advice"
)

func (a *Admission) mutatePod(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return badRequest(err)
	}
	if !v1alpha1.AsksToBeRunner(pod.Labels) {
		return admission.Allowed("")
	}
	config, findings, err := a.checkPod(ctx, request.Namespace, pod)
	if err != nil {
		return internalError(err)
	}
	if a.Injector.Installation.Injected(pod) {
		findings.Warnings = nil // On a second call they would be about what was injected.
		// Any other pod's owner has had them.
	} else if len(findings.Errors) == 0 && runnerpod.PoolOf(pod).Kind == v1alpha1.KindPod {
		standing, _ := a.Policy.Read(ctx, a.Cache, request.Namespace)
		findings.Warnings = append(findings.Warnings, advice.For(pod, standing.Policy)...)
	}
	response := respond(request, pod, findings)
	if !response.Allowed {
		return response
	}
	response.Patches, err = Patch(request.Object.Raw, pod, func(pod *corev1.Pod) {
		a.Injector.NameJITSecret(pod, string(request.UID))
		a.Injector.Inject(pod, config)
		a.fitReservation(ctx, request.Namespace, &pod.Spec)
	})
	if err != nil {
		return internalError(err)
	}
	if len(response.Patches) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

func (a *Admission) checkPod(
	ctx context.Context, namespace string, pod *corev1.Pod,
) (config *v1alpha1.RunnerConfig, findings v1alpha1.Findings, err error) {
	findings, err = a.checkUnderPolicy(ctx, namespace, func(standing policy.Namespace) (findings v1alpha1.Findings) {
		if config, findings = validatePod(pod, standing.Policy); config != nil {
			config = standing.Bind(config)
		}
		return findings
	})
	return config, findings, err
}

func validatePod(pod *corev1.Pod, rules v1alpha1.Policy) (*v1alpha1.RunnerConfig, v1alpha1.Findings) {
	// The account must exist before the pod, which Paddock can arrange only for owners that it watches.
	if runnerpod.PoolOf(pod).Kind == v1alpha1.KindPod {
		rules.ProvideServiceAccount = false
	}
	return v1alpha1.ValidatePod(pod, rules)
}

// validateFinalPod sees a new pod after every mutating webhook, and any later change to a pod's identity.
func (a *Admission) validateFinalPod(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return badRequest(err)
	}
	if request.Operation == admissionv1.Update {
		old := &corev1.Pod{}
		if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
			return badRequest(err)
		}
		return refuseErrors(request, pod, changedIdentity(old, pod))
	}
	if !v1alpha1.AsksToBeRunner(pod.Labels) {
		return admission.Allowed("")
	}
	config, findings, err := a.checkPod(ctx, request.Namespace, pod)
	if err != nil {
		return internalError(err)
	}
	if len(findings.Errors) == 0 {
		findings.Errors = a.undoneInjection(pod, config)
	}
	findings.Warnings = nil // The mutating webhook has given them.
	return respond(request, pod, findings)
}

func refuseErrors(request admission.Request, pod *corev1.Pod, errs field.ErrorList) admission.Response {
	return respond(request, pod, v1alpha1.Findings{Errors: errs})
}

// undoneInjection finds what another webhook has removed that a runner cannot do without.
func (a *Admission) undoneInjection(pod *corev1.Pod, config *v1alpha1.RunnerConfig) (errs field.ErrorList) {
	const undone = "differs from what Paddock injects; find the mutating webhook that changes it, " +
		"and exempt runner pods from that"
	spec := field.NewPath("spec")
	runner := v1alpha1.FindContainer(pod.Spec.Containers, v1alpha1.ContainerRunner)
	if !a.Injector.Installation.Injected(pod) || runner == nil {
		return field.ErrorList{
			field.Forbidden(field.NewPath("metadata", "labels").Key(v1alpha1.LabelInstallation), undone),
		}
	}
	if !runnerpod.IsGated(&pod.Spec) {
		errs = append(errs, field.Forbidden(spec.Child("schedulingGates"), undone))
	}
	if pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		errs = append(errs, field.Forbidden(spec.Child("restartPolicy"), undone))
	}
	if config.Mode() == v1alpha1.ModeKubernetes && config.WorkVolumeClaimTemplate != nil {
		work, expected := v1alpha1.FindVolume(&pod.Spec, v1alpha1.VolumeWork), config.WorkVolumeClaimTemplate.Volume()
		mounted := v1alpha1.IsMounted(&corev1.PodSpec{Containers: []corev1.Container{*runner}}, v1alpha1.VolumeWork)
		if !mounted || !equality.Semantic.DeepEqual(work, &expected) {
			errs = append(errs, field.Forbidden(spec.Child("volumes").Key(v1alpha1.VolumeWork), undone))
		}
	}
	return errs
}

// changedIdentity keeps a runner pod findable: without these Paddock could neither drain it nor remove its finalizer.
func changedIdentity(old, pod *corev1.Pod) (errs field.ErrorList) {
	const fixed = "cannot change on an existing pod; change its template, or create a new pod"
	metadata := field.NewPath("metadata")
	for _, key := range []string{v1alpha1.LabelRunner, v1alpha1.LabelInstallation, v1alpha1.LabelOptIn} {
		if old.Labels[key] != pod.Labels[key] {
			errs = append(errs, field.Forbidden(metadata.Child("labels").Key(key), fixed))
		}
	}
	for _, key := range []string{v1alpha1.AnnotationConfig, v1alpha1.AnnotationCredential} {
		if old.Annotations[key] != pod.Annotations[key] {
			errs = append(errs, field.Forbidden(metadata.Child("annotations").Key(key), fixed))
		}
	}
	return errs
}
