package podtemplate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
)

// EnvStatusUpdateHook makes the Summerwind image report on its Runner object.
const EnvStatusUpdateHook = "RUNNER_STATUS_UPDATE_HOOK"

// ForRunner is a Runner's pod. Its hash covers the spec and not the Runner's own
// metadata, so that a tool which labels the Runner does not replace the pod.
func ForRunner(runner *v1alpha1.Runner, defaults Defaults) corev1.PodTemplateSpec {
	config := &runner.Spec.RunnerConfig
	template := &corev1.PodTemplateSpec{Spec: runnerPodSpec(runner.Spec.DeepCopy(), defaults.StatusUpdateHook)}
	finish(template, config, defaults, nil)
	sum := hash.Strings(10, specHash(template, config, defaults), runner.Annotations[v1alpha1.AnnotationMetadataHash])

	if restartedAt := runner.Annotations[v1alpha1.AnnotationRestartedAt]; restartedAt != "" {
		sum = hash.Strings(10, sum, restartedAt)
	}
	if defaults.StatusUpdateHook && template.Spec.ServiceAccountName == "" {
		template.Spec.ServiceAccountName = runner.Name
	}
	own := metav1.ObjectMeta{Labels: withoutTracking(runner.Labels), Annotations: withoutTracking(runner.Annotations)}
	delete(own.Labels, v1alpha1.LabelReplicaSet)
	if set := ReplicaSetOf(runner); set != "" {
		// These come from a template, where the user wrote them for the pod.
		own.Labels = labels.Merge(runner.Labels, labels.Set{v1alpha1.LabelReplicaSet: set})
		own.Annotations = runner.Annotations
	}
	template.Labels = labels.Merge(own.Labels, template.Labels)
	template.Annotations = labels.Merge(own.Annotations, template.Annotations)
	delete(template.Annotations, v1alpha1.AnnotationServedBy)
	template.Labels[v1alpha1.LabelTemplateHash], template.Labels[v1alpha1.LabelPodTemplateHash] = sum, sum
	return *template
}

// ReplicaSetOf names the RunnerReplicaSet that controls a Runner, or is empty.
func ReplicaSetOf(runner *v1alpha1.Runner) string {
	if owner := metav1.GetControllerOfNoCopy(runner); owner != nil && owner.Kind == v1alpha1.KindRunnerReplicaSet {
		return owner.Name
	}
	return ""
}

func runnerPodSpec(s *v1alpha1.RunnerSpec, statusHook bool) corev1.PodSpec {
	runner := ensureRunner(&s.Containers)
	fillContainer(runner, s.Env, s.Resources)
	runner.ImagePullPolicy = cmp.Or(runner.ImagePullPolicy, s.ImagePullPolicy)
	runner.EnvFrom = orList(runner.EnvFrom, s.EnvFrom)
	for _, mount := range s.VolumeMounts {
		if !slices.ContainsFunc(runner.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.MountPath == mount.MountPath
		}) {
			runner.VolumeMounts = append(runner.VolumeMounts, mount)
		}
	}
	if statusHook {
		putLast(runner, corev1.EnvVar{Name: EnvStatusUpdateHook, Value: "true"})
	}
	if s.Mode() == v1alpha1.ModeDockerSidecar {
		if v1alpha1.FindContainer(s.Containers, v1alpha1.ContainerDocker) == nil {
			s.Containers = append(s.Containers, corev1.Container{Name: v1alpha1.ContainerDocker})
		}
		docker := v1alpha1.FindContainer(s.Containers, v1alpha1.ContainerDocker)
		fillContainer(docker, s.DockerEnv, s.DockerdContainerResources)
		docker.VolumeMounts = orList(docker.VolumeMounts, s.DockerVolumeMounts)
	}
	return corev1.PodSpec{
		Containers:                    append(s.Containers, s.SidecarContainers...),
		InitContainers:                s.InitContainers,
		Volumes:                       s.Volumes,
		Affinity:                      s.Affinity,
		AutomountServiceAccountToken:  s.AutomountServiceAccountToken,
		DNSConfig:                     s.DNSConfig,
		DNSPolicy:                     s.DNSPolicy,
		EnableServiceLinks:            s.EnableServiceLinks,
		HostAliases:                   s.HostAliases,
		ImagePullSecrets:              s.ImagePullSecrets,
		NodeSelector:                  s.NodeSelector,
		PriorityClassName:             s.PriorityClassName,
		RuntimeClassName:              s.RuntimeClassName,
		SecurityContext:               s.SecurityContext,
		TerminationGracePeriodSeconds: s.TerminationGracePeriodSeconds,
		Tolerations:                   s.Tolerations,
		TopologySpreadConstraints:     s.TopologySpreadConstraints,
	}
}

// fillContainer applies the flat fields where the container's own are empty. Lists are not merged.
func fillContainer(container *corev1.Container, env []corev1.EnvVar, resources *corev1.ResourceRequirements) {
	container.Env = orList(container.Env, env)
	if resources == nil {
		return
	}
	if len(container.Resources.Requests) == 0 {
		container.Resources.Requests = resources.Requests
	}
	if len(container.Resources.Limits) == 0 {
		container.Resources.Limits = resources.Limits
	}
}

// putLast gives a container a variable, in place of any of its name.
func putLast(container *corev1.Container, variable corev1.EnvVar) {
	others := slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name })
	container.Env = append(others, variable)
}

func orList[T any](own, fallback []T) []T {
	if len(own) > 0 {
		return own
	}
	return fallback
}

// ReplicaName names a set's Runner at an ordinal. It is fixed, so a stale cache cannot cause a second one.
func ReplicaName(set *v1alpha1.RunnerReplicaSet, ordinal int) string {
	return hash.Shorten(set.Name, v1alpha1.MaxKubernetesModeSetName) + "-" + strconv.Itoa(ordinal)
}

// ReplicaRunner is the Runner that a set has at an ordinal.
func ReplicaRunner(set *v1alpha1.RunnerReplicaSet, ordinal int) *v1alpha1.Runner {
	template := set.Spec.Template.DeepCopy()
	template.Spec.Suspend, template.Spec.FollowUp = false, v1alpha1.FollowUp{} // The set's pool sees to those.
	// A missing map must hash as an empty one.
	sum := hash.Value([]map[string]string{labels.Merge(template.Labels, nil), labels.Merge(template.Annotations, nil)})
	return &v1alpha1.Runner{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			Name:            ReplicaName(set, ordinal),
			Labels:          labels.Merge(template.Labels, labels.Set{v1alpha1.LabelReplicaSet: set.Name}),
			Annotations:     labels.Merge(template.Annotations, labels.Set{v1alpha1.AnnotationMetadataHash: sum}),
			OwnerReferences: controlledBy(set, v1alpha1.GroupVersion, v1alpha1.KindRunnerReplicaSet),
		},
		Spec: template.Spec,
	}
}

// DeploymentReplicaSet is the RunnerReplicaSet for a deployment's current template.
func DeploymentReplicaSet(deployment *v1alpha1.RunnerDeployment) *v1alpha1.RunnerReplicaSet {
	spec := deployment.Spec.RunnerReplicaSetSpec.DeepCopy()
	spec.Suspend, spec.Template.Spec.Suspend = spec.IsSuspended(), false
	spec.FollowUp, spec.Template.Spec.FollowUp = v1alpha1.FollowUp{}, v1alpha1.FollowUp{} // Read from the deployment.
	spec.Template.Spec.RunnerConfig = *spec.Template.Spec.OfPool(deployment.Name)
	sum := hash.Value(spec.Template)
	own := map[string]string{v1alpha1.LabelRunnerDeploymentName: deployment.Name, v1alpha1.LabelTemplateHash: sum}
	spec.Template.Labels = labels.Merge(spec.Template.Labels, own)
	spec.Selector, spec.EffectiveTime = &metav1.LabelSelector{MatchLabels: own}, nil
	// The UID keeps a recreated deployment clear of the sets that its predecessor is still draining.
	suffix := hash.Strings(7, sum, string(deployment.UID))
	return &v1alpha1.RunnerReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: deployment.Namespace,
			Name: hash.Shorten(deployment.Name, v1alpha1.MaxKubernetesModeSetName-len(suffix)-1) +
				"-" + suffix,
			Labels: labels.Merge(withoutTracking(spec.Template.Labels),
				map[string]string{v1alpha1.LabelDeployment: deployment.Name}),
			OwnerReferences: controlledBy(deployment, v1alpha1.GroupVersion, v1alpha1.KindRunnerDeployment),
		},
		Spec: *spec,
	}
}

// withoutTracking copies labels or annotations, less those by which GitOps tools
// recognize their own objects. A child that carried them would be pruned.
func withoutTracking(metadata map[string]string) map[string]string {
	prefixes := []string{
		"argocd.argoproj.io/", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
		"kustomize.toolkit.fluxcd.io/",
		"helm.toolkit.fluxcd.io/", "meta.helm.sh/", "applyset.kubernetes.io/", "kapp.k14s.io/",
		"config.k8s.io/owning-inventory",
		corev1.LastAppliedConfigAnnotation,
	}
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return kept
}
