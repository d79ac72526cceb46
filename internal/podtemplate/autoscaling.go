package podtemplate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/runnerpod"
)

// ForAutoscalingSet is the template of an AutoscalingRunnerSet's pods. Its hash leaves out the
// object's own labels, so that a new version of the chart, which is among them, replaces no runner.
func ForAutoscalingSet(set *githubv1alpha1.AutoscalingRunnerSet, defaults Defaults) *corev1.PodTemplateSpec {
	template, config := &corev1.PodTemplateSpec{Spec: *set.Spec.Template.Spec.DeepCopy()}, set.Config()
	for _, extra := range []*githubv1alpha1.ResourceMeta{
		set.Spec.EphemeralRunnerSetMetadata, set.Spec.EphemeralRunnerMetadata,
		{Labels: set.Spec.Template.Labels, Annotations: set.Spec.Template.Annotations},
	} {
		if extra != nil {
			template.Labels = merged(template.Labels, extra.Labels)
			template.Annotations = merged(template.Annotations, extra.Annotations)
		}
	}
	defaults.Complete(&template.Spec, config)
	Gate(&template.Spec)
	takeProxy(v1alpha1.FindContainer(template.Spec.Containers, v1alpha1.ContainerRunner), set.Spec.Proxy)
	sum := hash.Strings(10, specHash(template, config, defaults), hash.Value(config.Route), hash.Value(set.Spec.Proxy))

	template.Labels = merged(merged(set.Labels, arcLabels(set, config)), template.Labels)
	maps.Copy(template.Labels, map[string]string{v1alpha1.LabelRunner: "true", v1alpha1.LabelTemplateHash: sum})
	template.Annotations[v1alpha1.AnnotationConfig] = config.Annotation()
	return template
}

// takeProxy has the runner read its proxy, which may have a password, from the Secret of
// its JIT config. Injection puts that Secret's name in place of the one here.
func takeProxy(runner *corev1.Container, proxy *githubv1alpha1.Proxy) {
	for _, name := range proxy.Variables() {
		runner.Env = slices.DeleteFunc(runner.Env, func(v corev1.EnvVar) bool { return v.Name == name })
		runner.Env = append(runner.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: runnerpod.JITSecretPrefix + "unnamed"},
				Key:                  name,
			},
		}})
	}
}

func arcLabels(set *githubv1alpha1.AutoscalingRunnerSet, config *v1alpha1.RunnerConfig) map[string]string {
	labels := map[string]string{
		githubv1alpha1.LabelEphemeralRunner: "True", "app.kubernetes.io/component": "runner",
		"app.kubernetes.io/part-of": "gha-runner-scale-set",
	}
	owner, repository, _ := strings.Cut(config.Organization+config.Repository, "/")
	for key, value := range map[string]string{
		githubv1alpha1.LabelSetName: set.Name, githubv1alpha1.LabelSetNamespace: set.Namespace,
		githubv1alpha1.LabelEnterprise: config.Enterprise, githubv1alpha1.LabelOrganization: owner,
		githubv1alpha1.LabelRepository: repository,
	} {
		if value = strings.Trim(hash.Shorten(value, validation.LabelValueMaxLength), "-_."); value != "" {
			labels[key] = value
		}
	}
	return labels
}

// AutoscalingSetPod is the pod in one of the set's slots. Its name is fixed, so a stale cache cannot cause a second.
func AutoscalingSetPod(
	set *githubv1alpha1.AutoscalingRunnerSet, template *corev1.PodTemplateSpec, slot int,
) *corev1.Pod {
	const infix = "-runner"
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = set.Namespace
	// A slot can have five digits, since those of the pods that are leaving are passed over.
	pod.Name = hash.Shorten(set.Name, v1alpha1.MaxKubernetesModeSetName-len(infix)-1) + infix + "-" + strconv.Itoa(slot)
	if set.UID != "" {
		pod.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(set, githubv1alpha1.GroupVersion.WithKind(v1alpha1.KindAutoscalingRunnerSet)),
		}
	}
	return pod
}
