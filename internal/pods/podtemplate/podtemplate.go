// Package podtemplate makes the plain pod templates of Paddock's kinds. They
// carry the runner label and config, and leave the rest to admission.
package podtemplate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// ForRunnerSet is the template of a RunnerSet's StatefulSet.
func ForRunnerSet(set *v1alpha1.RunnerSet, defaults Defaults) corev1.PodTemplateSpec {
	template := set.Spec.Template.DeepCopy()
	template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}
	// A StatefulSet accepts nothing else. The webhook makes it Never.
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	config := set.Config()
	finish(template, config, defaults, set.Spec.VolumeClaimTemplates)
	template.Labels[v1alpha1.LabelTemplateHash] = specHash(template, config, defaults)
	template.Labels[v1alpha1.LabelRunnerSet] = set.Name
	template.Labels[v1alpha1.LabelRunnerSetName] = set.Name
	// The StatefulSet deletes a failed pod before its log can be read. What ends before any job may use the status.
	for i := range template.Spec.InitContainers {
		init := &template.Spec.InitContainers[i]
		if init.RestartPolicy == nil && init.Name != v1alpha1.ContainerDocker {
			init.TerminationMessagePolicy = cmp.Or(init.TerminationMessagePolicy,
				corev1.TerminationMessageFallbackToLogsOnError)
		}
	}
	return *template
}

// Hash is the spec hash of a template from this package.
func Hash(template *corev1.PodTemplateSpec) string {
	return template.Labels[v1alpha1.LabelTemplateHash]
}

func finish(
	template *corev1.PodTemplateSpec, config *v1alpha1.RunnerConfig, defaults Defaults,
	claims []corev1.PersistentVolumeClaim,
) {
	spec := &template.Spec
	defaults.Complete(spec, config)
	// Should the webhook not see the pod, it must still never start.
	Gate(spec)
	for _, name := range injectedVolumes(config) {
		claimed := slices.ContainsFunc(claims, func(c corev1.PersistentVolumeClaim) bool { return c.Name == name })
		if !claimed && v1alpha1.IsMounted(spec, name) && v1alpha1.FindVolume(spec, name) == nil {
			spec.Volumes = append(spec.Volumes,
				corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		}
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, v1alpha1.AnnotationConfig, config.Annotation())
	metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.LabelRunner, "true")
	maps.Copy(template.Labels, map[string]string{v1alpha1.LabelActionsRunner: "", v1alpha1.LabelInjectToken: "true"})
}

// specHash covers all that shapes a pod. The config is hashed as data rather
// than as the annotation's text, whose field order could change between versions.
func specHash(template *corev1.PodTemplateSpec, config *v1alpha1.RunnerConfig, defaults Defaults) string {
	annotations := maps.Clone(template.Annotations)
	delete(annotations, v1alpha1.AnnotationConfig)
	return hash.Value(struct {
		Labels      map[string]string      `json:"labels"`
		Annotations map[string]string      `json:"annotations"`
		Spec        *corev1.PodSpec        `json:"spec"`
		Config      *v1alpha1.RunnerConfig `json:"config"`
		Defaults    Defaults               `json:"defaults"`
	}{template.Labels, annotations, &template.Spec, config, defaults.inEffect(&template.Spec, config)})
}

// Gate adds the scheduling gate that the reconciler lifts.
func Gate(spec *corev1.PodSpec) {
	if !runnerpod.IsGated(spec) {
		spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
	}
}

// injectedVolumes names those that injection may add for a config, which a template may therefore mount.
func injectedVolumes(config *v1alpha1.RunnerConfig) []string {
	var names []string
	if config.HasRunnerVolume() {
		names = append(names, v1alpha1.VolumeRunner)
	}
	switch config.Mode() {
	case v1alpha1.ModeDockerSidecar:
		names = append(names, v1alpha1.VolumeWork, v1alpha1.VolumeVarRun, v1alpha1.VolumeExternals)
	case v1alpha1.ModeKubernetes:
		names = append(names, v1alpha1.VolumeWork)
	case v1alpha1.ModeDockerInRunner, v1alpha1.ModeNoDocker:
	}
	return names
}
