package webhook

import (
	"context"
	"os"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/advice"
	"github.com/paddock/paddock/webhook/inject"
)

// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list;watch

// podHandler is a handler whose request's pod has been decoded.
type podHandler func(context.Context, admission.Request, *corev1.Pod) admission.Response

// forPods decodes the pod, and makes no runner of a new one once Paddock is leaving, since that could get a finalizer.
func (a *Admission) forPods(handle podHandler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		pod := &corev1.Pod{}
		if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
			return badRequest(err)
		}
		standing, err := a.Policy.Read(ctx, a.Cache, request.Namespace)
		switch {
		case err != nil || !standing.Uninstalling || request.Operation != admissionv1.Create:
			return handle(ctx, request, pod)
		// A pool's pod waits behind its gate, and a later installation replaces it. Nothing would replace any other.
		case poolkey.GroupOf(pod).IsLoose():
			return admission.Denied(standing.OptInHint)
		default: // By the time of the validating webhook each pod has its gate, so that one answers with no patch.
			return patched(request, pod, func(pod *corev1.Pod) { podtemplate.Gate(&pod.Spec) })
		}
	}
}

// patched admits a pod with a change.
func patched(request admission.Request, pod *corev1.Pod, change func(*corev1.Pod)) admission.Response {
	return admission.Patched("", Patch(request.Object.Raw, pod, change)...)
}

func (a *Admission) mutatePod(ctx context.Context, request admission.Request, pod *corev1.Pod) admission.Response {
	pool := kinds.Of(pod)
	if pool == nil {
		return admission.Allowed("")
	}
	standing, findings, err := a.checkUnderPolicy(ctx, request.Namespace, pool.Validate)
	if err != nil {
		return internalError(err)
	}
	if a.Injector.Installation.Injected(pod) {
		findings.Warnings = nil // On a second call they would be about what was injected.
	} else if len(findings.Errors) == 0 && poolkey.GroupOf(pod).IsLoose() { // Any other pod's owner has had them.
		findings.Warnings = append(findings.Warnings, advice.For(pool, standing.Policy)...)
	}
	if response := respond(request, pod, findings); !response.Allowed {
		return response
	}
	var ranges corev1.LimitRangeList
	if err := a.Cache.List(ctx, &ranges, client.InNamespace(request.Namespace)); err != nil {
		return internalError(err)
	}
	injector := a.Injector
	if a.CacheCAFile != "" {
		ca, _ := os.ReadFile(a.CacheCAFile) // Without it a step distrusts the server, says so, and uses GitHub's cache.
		injector.CacheCA = string(ca)
	}
	injector.Namespace = inject.Namespace{PodSecurity: standing.PodSecurity, LimitRanges: ranges.Items}
	return patched(request, pod, func(pod *corev1.Pod) {
		injector.NameJITSecret(pod, string(request.UID))
		injector.Inject(pod, standing.Bind(pool.Config))
		a.fitReservation(ctx, request.Namespace, &pod.Spec)
	}).WithWarnings(findings.Warnings...)
}

// validatePod sees a new pod after every mutating webhook, and any later change to a pod's identity.
func (a *Admission) validatePod(ctx context.Context, request admission.Request, pod *corev1.Pod) admission.Response {
	if request.Operation == admissionv1.Update {
		old := &corev1.Pod{}
		if err := json.Unmarshal(request.OldObject.Raw, old); err != nil {
			return badRequest(err)
		}
		return respond(request, pod, v1alpha1.Findings{Errors: changedIdentity(old, pod)})
	}
	pool := kinds.Of(pod)
	if pool == nil {
		return admission.Allowed("")
	}
	_, findings, err := a.checkUnderPolicy(ctx, request.Namespace, pool.Validate)
	if err != nil {
		return internalError(err)
	}
	if len(findings.Errors) == 0 {
		findings.Errors = a.undoneInjection(pod, pool.Config)
	}
	findings.Warnings = nil // The mutating webhook has given them.
	return respond(request, pod, findings)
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
	for _, key := range []string{
		v1alpha1.LabelRunner, v1alpha1.LabelInstallation, v1alpha1.LabelOptIn, v1alpha1.LabelSize,
	} {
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
