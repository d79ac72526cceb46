package podtemplate

import (
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// ForAutoscalingSet is the template of an AutoscalingRunnerSet's pods. Its hash leaves out the
// object's own labels, so that a new version of the chart, which is among them, replaces no runner.
func ForAutoscalingSet(set *githubv1alpha1.AutoscalingRunnerSet, defaults Defaults) *corev1.PodTemplateSpec {
	template, config := &corev1.PodTemplateSpec{Spec: *set.Spec.Template.Spec.DeepCopy()}, set.Config()
	own := set.Spec.Template.ObjectMeta
	ofSet := ptr.Deref(set.Spec.EphemeralRunnerSetMetadata, githubv1alpha1.ResourceMeta{})
	ofRunner := ptr.Deref(set.Spec.EphemeralRunnerMetadata, githubv1alpha1.ResourceMeta{})
	// Only the hash has them in this order.
	template.Labels = merge(ofSet.Labels, ofRunner.Labels, own.Labels)
	template.Annotations = merge(ofSet.Annotations, ofRunner.Annotations, own.Annotations)
	defaults.Complete(&template.Spec, config)
	Gate(&template.Spec)
	takeProxy(v1alpha1.FindContainer(template.Spec.Containers, v1alpha1.ContainerRunner), set.Spec.Proxy)
	sum := hash.Strings(10, specHash(template, config, defaults), hash.Value(config.Route), hash.Value(set.Spec.Proxy))

	template.Labels = merge(ofRunner.Labels, ofSet.Labels, inheritedLabels(set), arcLabels(set, config), own.Labels,
		map[string]string{
			githubv1alpha1.LabelEphemeralRunner: "True", v1alpha1.LabelRunner: "true",
			v1alpha1.LabelTemplateHash: sum, v1alpha1.LabelPodTemplateHash: sum,
		})
	template.Annotations = merge(ofRunner.Annotations, ofSet.Annotations, githubv1alpha1.Annotations(config),
		own.Annotations, map[string]string{v1alpha1.AnnotationConfig: config.Annotation()})
	return template
}

// merge lets each layer beat those before it.
func merge(layers ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// inheritedLabels are the object's own, less those of GitOps tools. The chart writes two of the keys that such tools
// use, and teams select their pods by them, so those stay while they have the chart's values.
func inheritedLabels(set *githubv1alpha1.AutoscalingRunnerSet) map[string]string {
	const prefix = "app.kubernetes.io/"
	kept := withoutTracking(set.Labels)
	for key, ofChart := range map[string]string{
		prefix + "instance": set.Labels[prefix+"name"], prefix + "managed-by": "Helm",
	} {
		if ofChart != "" && set.Labels[key] == ofChart {
			kept[key] = ofChart
		}
	}
	return kept
}

// takeProxy has the runner read its proxy, which may have a password, from the Secret of
// its JIT config. Injection puts that Secret's name in place of the one here.
func takeProxy(runner *corev1.Container, proxy *githubv1alpha1.Proxy) {
	for _, name := range proxy.Variables() {
		putLast(runner, runnerpod.SecretVar(name, runnerpod.JITSecretPrefix+"unnamed", name))
	}
}

func arcLabels(set *githubv1alpha1.AutoscalingRunnerSet, config *v1alpha1.RunnerConfig) map[string]string {
	own := map[string]string{
		"app.kubernetes.io/component": "runner", "app.kubernetes.io/part-of": "gha-runner-scale-set",
	}
	owner, repository, _ := strings.Cut(config.Organization+config.Repository, "/")
	for key, value := range map[string]string{
		githubv1alpha1.LabelSetName: set.Name, githubv1alpha1.LabelSetNamespace: set.Namespace,
		githubv1alpha1.LabelEnterprise: config.Enterprise, githubv1alpha1.LabelOrganization: owner,
		githubv1alpha1.LabelRepository: repository,
	} {
		if ending := "-trim"; len(value) > validation.LabelValueMaxLength { // A team's selector has it as ARC cut it.
			value = value[:validation.LabelValueMaxLength-len(ending)] + ending
		}
		if value = strings.Trim(value, "-_."); value != "" {
			own[key] = value
		}
	}
	return own
}

// PodStem is how the names of the set's pods begin.
func PodStem(set *githubv1alpha1.AutoscalingRunnerSet) string { return set.Name + "-runner" }

// AutoscalingSetPod is the pod in one of the set's slots. Its name does for a dry run. A real pod gets a new one.
func AutoscalingSetPod(
	set *githubv1alpha1.AutoscalingRunnerSet, template *corev1.PodTemplateSpec, slot int,
) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = set.Namespace
	pod.Name = hash.Shorten(PodStem(set), v1alpha1.MaxKubernetesModeSetName) + "-" + strconv.Itoa(slot)
	pod.Annotations[v1alpha1.AnnotationSlot] = strconv.Itoa(slot)
	if set.UID != "" {
		pod.OwnerReferences = controlledBy(set, githubv1alpha1.GroupVersion, v1alpha1.KindAutoscalingRunnerSet)
	}
	return pod
}
