package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// JobPodTemplate is what job pods get beyond what the container hooks give them.
type JobPodTemplate struct {
	// Resources are those of the job container.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// Tolerations are the job pod's, besides the runner's.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// ServiceAccountName is the account that job code runs as.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// AutomountServiceAccountToken gives job code that account's token. Defaults to true only if one is named.
	AutomountServiceAccountToken *bool `json:"automountServiceAccountToken,omitempty"`
	// NodeSelector chooses the job pod's node, with hooks 0.8. Without this and a node affinity, the runner's apply.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity is the job pod's, with hooks 0.8.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// SecurityContext is the job pod's.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// ContainerSecurityContext is that of the job container.
	ContainerSecurityContext *corev1.SecurityContext `json:"containerSecurityContext,omitempty"`
	// Labels are added to the job pod.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to the job pod.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Env is added to the job container.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// Volumes are added to the job pod. The hooks use the names work, externals and github.
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// VolumeMounts are added to the job container.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// ImagePullSecrets are the job pod's, besides the credentials that a workflow gives.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// checkJobPodTemplate finds the mistakes that would otherwise show only as every job failing.
func (f *Findings) checkJobPodTemplate(t *JobPodTemplate, at *field.Path) {
	if t == nil {
		return
	}
	f.fail(slices.Concat(metav1validation.ValidateLabels(t.Labels, at.Child("labels")),
		metav1validation.ValidateLabels(t.NodeSelector, at.Child("nodeSelector")),
		validation.ValidateAnnotations(t.Annotations, at.Child("annotations")))...)
	for _, key := range []string{LabelRunnerPod, LabelRunner} {
		if _, set := t.Labels[key]; set {
			f.fail(field.Forbidden(at.Child("labels").Key(key),
				"Paddock tells runners and their job pods apart by it; remove it"))
		}
	}
	for i, variable := range t.Env {
		if variable.Name == "" {
			f.fail(field.Required(at.Child("env").Index(i).Child("name"), "name the variable"))
		}
	}
	volumes := []string{VolumeWork, "externals", "github"}
	for i, volume := range t.Volumes {
		if slices.Contains(volumes, volume.Name) || len(validation.NameIsDNSLabel(volume.Name, false)) > 0 {
			f.fail(field.Invalid(at.Child("volumes").Index(i).Child("name"), volume.Name,
				"give a name of lower-case letters, digits and dashes, other than work, externals, "+
					"github and those of the other volumes"))
		}
		volumes = append(volumes, volume.Name)
	}
	for i, mount := range t.VolumeMounts {
		if !slices.Contains(volumes, mount.Name) {
			f.fail(field.Invalid(at.Child("volumeMounts").Index(i).Child("name"), mount.Name,
				"add a volume of that name to "+at.Child("volumes").String()))
		}
	}
}
