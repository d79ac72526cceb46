package v1alpha1

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// stage is how far a pod spec has come, which decides what it may say about the work volume.
type stage int

const (
	stageAuthored stage = iota // In one of Paddock's kinds: no work volume at all.
	stageTemplate              // In a StatefulSet: a placeholder is allowed.
	stagePod                   // In a pod: so is the result of injection.
)

// subject is a config and the pod spec that goes with it, wherever in an object they are.
// +kubebuilder:object:generate=false
type subject struct {
	config   *RunnerConfig
	configAt *field.Path
	spec     *corev1.PodSpec
	specAt   *field.Path
	stage    stage
}

// flavor takes no hint from the command, since a guess must never be the ground for a refusal.
func (s subject) flavor(policy Policy) ImageFlavor {
	return s.config.Flavor(s.config.RunnerImage(s.spec, policy.defaultImage(s.config)))
}

// check is the one set of rules for every kind.
func (f *Findings) check(s subject, policy Policy) {
	if s.config.HasOwnTemplate() {
		f.checkComplete(s, policy)
		f.checkPodFields(s)
		return
	}
	f.checkConfig(s.config, s.configAt, policy)
	f.checkPodFields(s)
	f.checkRegistration(s, s.flavor(policy))
	f.checkRunnerVolume(s, s.flavor(policy))
	f.checkContainers(s, s.flavor(policy))
	if s.config.Mode() == ModeKubernetes {
		f.checkWorkVolume(s, policy)
		f.checkServiceAccount(s, policy)
	}
}

func (f *Findings) checkPodFields(s subject) {
	if s.spec.NodeName != "" && s.stage == stageAuthored {
		f.warn(s.specAt.Child("nodeName"), "becomes a node affinity, since a pod with a node cannot wait at a "+
			"gate; the pod must tolerate that node's taints")
	} else if s.spec.NodeName != "" {
		f.fail(field.Forbidden(s.specAt.Child("nodeName"),
			"a pod with a node cannot wait at a gate; use nodeSelector with kubernetes.io/hostname"))
	}
	if len(s.spec.EphemeralContainers) > 0 {
		f.warn(s.specAt.Child("ephemeralContainers"), "is dropped: no pod can be created with them; use kubectl debug")
	}
}

func (f *Findings) checkRunnerVolume(s subject, flavor ImageFlavor) {
	if s.config.HasRunnerVolume() || FindVolume(s.spec, VolumeRunner) != nil {
		return
	}
	if s.config.Mode() == ModeDockerSidecar || flavor == FlavorOfficial && s.config.UsesToken() {
		f.fail(field.Invalid(s.configAt.Child("volumeSizeLimit"), "0",
			"the runner volume is shared with another container; give a size, or a volume of your own named runner"))
	}
}

func (f *Findings) checkContainers(s subject, flavor ImageFlavor) {
	for i := range s.spec.Containers {
		container, at := &s.spec.Containers[i], s.specAt.Child("containers").Index(i)
		switch {
		case container.Name == ContainerRunner:
			f.checkRunnerEnv(container.Env, at.Child("env"))
			f.checkRunnerMounts(s, flavor, container.VolumeMounts, at.Child("volumeMounts"))
		case container.Name == ContainerDocker && s.config.Mode() == ModeKubernetes:
			f.warn(at, noDockerInKubernetesMode)
		case container.Name == ContainerDocker && s.config.Mode() == ModeDockerSidecar:
		case container.Image == "":
			f.fail(field.Required(at.Child("image"), "only the runner and the Docker sidecar have a default image"))
		}
	}
	runner := FindContainer(s.spec.Containers, ContainerRunner)
	if flavor == FlavorOfficial && s.config.Mode() == ModeDockerInRunner &&
		(runner == nil || len(runner.Command) == 0) {
		f.fail(field.Forbidden(s.configAt.Child("dockerdWithinRunnerContainer"),
			"the official image does not start dockerd; remove this field to get a Docker sidecar, "+
				"or give the runner a command that starts both"))
	}
}

func (f *Findings) checkRunnerEnv(env []corev1.EnvVar, at *field.Path) {
	for i, variable := range env {
		if variable.Name == "RUNNER_NAME" || variable.Name == "RUNNER_TOKEN" {
			f.warn(at.Index(i), "%s is overridden: Paddock names and registers each runner", variable.Name)
		}
	}
}

func (f *Findings) checkRunnerMounts(s subject, flavor ImageFlavor, mounts []corev1.VolumeMount, at *field.Path) {
	if s.config.Mode() != ModeKubernetes || s.config.WorkVolumeClaimTemplate == nil {
		return
	}
	injected := corev1.VolumeMount{Name: VolumeWork, MountPath: s.config.WorkDirectory(flavor)}
	for i, mount := range mounts {
		if s.stage == stagePod &&
			equality.Semantic.DeepEqual(mount, corev1.VolumeMount{Name: VolumeWork, MountPath: mount.MountPath}) {
			continue
		}
		if mount.Name == VolumeWork || path.Clean(mount.MountPath) == path.Clean(injected.MountPath) {
			f.fail(field.Forbidden(at.Index(i), fmt.Sprintf(
				"in kubernetes mode Paddock mounts the work volume at %s; remove this mount, "+
					"and set workDir to move it", injected.MountPath)))
		}
	}
}

const ownWorkVolume = "in kubernetes mode the work volume comes from workVolumeClaimTemplate; remove or rename this one"

func (f *Findings) checkWorkVolume(s subject, policy Policy) {
	claim := s.config.WorkVolumeClaimTemplate
	if _, hooks := s.config.Hooks(s.spec, policy.defaultImage(s.config)); claim == nil && hooks == HooksSharedVolume {
		f.fail(field.Required(s.configAt.Child("workVolumeClaimTemplate"),
			"hooks 0.7 share the work directory with job pods; "+
				"add {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}, or use hooks 0.8, "+
				"from an image of version 2.329.0 or later"))
	}
	i := slices.IndexFunc(s.spec.Volumes, func(v corev1.Volume) bool { return v.Name == VolumeWork })
	if i < 0 || claim == nil {
		return
	}
	volume := &s.spec.Volumes[i]
	placeholder := s.stage >= stageTemplate && IsPlaceholder(s.spec, volume)
	injected := s.stage == stagePod && equality.Semantic.DeepEqual(*volume, claim.Volume())
	if !placeholder && !injected {
		f.fail(field.Forbidden(s.specAt.Child("volumes").Index(i), ownWorkVolume))
	}
}

// NoServiceAccount says what to do when kubernetes mode has no account and Paddock may not provide one.
const NoServiceAccount = "kubernetes mode needs a service account, other than default, that may create job pods; " +
	"name one, " +
	"or ask an administrator to set the chart value rbac.allowGrantingKubernetesContainerModePermissions"

func (f *Findings) checkServiceAccount(s subject, policy Policy) {
	if name := s.config.GitHubAPICredentialsFrom.SecretName(); name != "" {
		f.warn(s.configAt.Child("githubAPICredentialsFrom"),
			"in kubernetes mode the runner's service account can read every Secret in the namespace, %s included; "+
				"prefer the operator's credential", name)
	}
	if s.config.NamedServiceAccount(s.spec) == "" && !policy.ProvideServiceAccount {
		f.Denials = append(f.Denials, field.Required(s.specAt.Child("serviceAccountName"), NoServiceAccount))
	}
}
