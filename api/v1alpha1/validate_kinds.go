package v1alpha1

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var specPath = field.NewPath("spec")

// Validate checks a RunnerSet.
func (s *RunnerSet) Validate(policy Policy) Findings {
	if s.Unreadable != nil {
		return s.Unreadable.Findings()
	}
	if s.HasSizes() {
		return s.validateWithSizes(policy)
	}
	var f Findings
	f.check(subject{s.Config(), specPath, &s.Spec.Template.Spec, specPath.Child("template", "spec"), stageAuthored},
		policy)
	f.checkSet(s.Name, s.Spec.Replicas, &s.Spec.RunnerConfig)
	f.checkAutoscaling(&s.Spec)
	if claimsWorkVolumeTwice(&s.Spec.RunnerConfig, s.Spec.VolumeClaimTemplates) {
		f.warn(specPath.Child("workVolumeClaimTemplate"),
			"has no effect, since volumeClaimTemplates has one named work; remove one of them")
	}
	f.checkConfigSize(&s.Spec.RunnerConfig, specPath)
	f.checkCap(s.Spec.Replicas, policy)
	if s.Spec.PodManagementPolicy == appsv1.OrderedReadyPodManagement {
		f.warn(specPath.Child("podManagementPolicy"), "has no effect: runners always start in parallel")
	}
	if s.Spec.UpdateStrategy != nil && s.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		f.warn(specPath.Child("updateStrategy"), "has no effect: Paddock replaces runners between jobs")
	}
	return f
}

// ValidateStatefulSet checks a StatefulSet whose template has the runner label.
func ValidateStatefulSet(set *appsv1.StatefulSet, policy Policy) Findings {
	var f Findings
	template := &set.Spec.Template
	if config := f.checkAnnotated(&template.ObjectMeta, &template.Spec, specPath.Child("template"), stageTemplate,
		policy); config != nil {
		f.checkSet(set.Name, set.Spec.Replicas, config)
		if claimsWorkVolumeTwice(config, set.Spec.VolumeClaimTemplates) {
			f.fail(field.Forbidden(specPath.Child("volumeClaimTemplates").Key(VolumeWork), ownWorkVolume))
		}
		f.checkHeld(set, config, configPath(specPath.Child("template")))
	}
	f.checkCap(set.Spec.Replicas, policy)
	if set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		f.warn(specPath.Child("podManagementPolicy"),
			"is not Parallel, so one waiting runner holds up all the others; recreate the set with Parallel")
	}
	return f
}

// ValidatePod checks a pod with the runner label, before or after injection.
func ValidatePod(pod *corev1.Pod, policy Policy) (f Findings) {
	if config := f.checkAnnotated(&pod.ObjectMeta, &pod.Spec, nil, stagePod, policy); config != nil {
		f.checkSingle(pod, config, configPath(nil))
	}
	return f
}

// Validate checks a Runner.
func (r *Runner) Validate(policy Policy) Findings {
	if r.Unreadable != nil {
		return r.Unreadable.Findings()
	}
	f := r.Spec.validate(specPath, policy)
	f.checkSingle(r, &r.Spec.RunnerConfig, specPath)
	return f
}

// Validate checks a RunnerReplicaSet.
func (s *RunnerReplicaSet) Validate(policy Policy) Findings {
	if s.Unreadable != nil {
		return s.Unreadable.Findings()
	}
	f := s.Spec.validate(s.Name, policy)
	f.checkHeld(s, &s.Spec.Template.Spec.RunnerConfig, specPath.Child("template", "spec"))
	return f
}

// Validate checks a RunnerDeployment.
func (d *RunnerDeployment) Validate(policy Policy) Findings {
	if d.Unreadable != nil {
		return d.Unreadable.Findings()
	}
	return d.Spec.validate(d.Name, policy)
}

func (s *RunnerReplicaSetSpec) validate(name string, policy Policy) Findings {
	runner := s.Template.Spec
	runner.RunnerConfig = *runner.OfPool(name)
	f := runner.validate(specPath.Child("template", "spec"), policy)
	f.checkReplicas(s.Replicas, specPath.Child("replicas"))
	f.checkCap(s.Replicas, policy)
	f.checkNameLength(name, validation.LabelValueMaxLength, "it becomes a label value")
	return f
}

func (s *RunnerSpec) validate(at *field.Path, policy Policy) Findings {
	var f Findings
	spec := &corev1.PodSpec{Containers: s.Containers, Volumes: s.Volumes, EphemeralContainers: s.EphemeralContainers}
	if hooks := FindEnv(&corev1.Container{Env: s.Env}, EnvContainerHooks); hooks != nil &&
		FindContainer(s.Containers, ContainerRunner) == nil {
		spec.Containers = append(slices.Clip(s.Containers),
			corev1.Container{Name: ContainerRunner, Env: []corev1.EnvVar{*hooks}})
	}
	runner := subject{&s.RunnerConfig, at, spec, at, stageAuthored}
	f.check(runner, policy)
	f.checkConfigSize(&s.RunnerConfig, at)
	f.checkRunnerEnv(s.Env, at.Child("env"))
	f.checkRunnerMounts(runner, runner.flavor(policy), s.VolumeMounts, at.Child("volumeMounts"))
	for i, sidecar := range s.SidecarContainers {
		if sidecar.Image == "" {
			f.fail(field.Required(at.Child("sidecarContainers").Index(i).Child("image"), "name the sidecar's image"))
		}
	}
	if s.Mode() == ModeDockerSidecar {
		return f
	}
	const noSidecar = "has no effect: this mode has no Docker sidecar"
	if len(s.DockerEnv) > 0 {
		f.warn(at.Child("dockerEnv"), noSidecar)
	}
	if len(s.DockerVolumeMounts) > 0 {
		f.warn(at.Child("dockerVolumeMounts"), noSidecar)
	}
	if r := s.DockerdContainerResources; r != nil && len(r.Limits)+len(r.Requests) > 0 {
		f.warn(at.Child("dockerdContainerResources"), noSidecar)
	}
	return f
}

func configPath(pod *field.Path) *field.Path {
	return pod.Child("metadata", "annotations").Key(AnnotationConfig)
}

func (f *Findings) checkAnnotated(
	meta *metav1.ObjectMeta, spec *corev1.PodSpec, at *field.Path, stage stage, policy Policy,
) *RunnerConfig {
	configAt := configPath(at)
	config, err := ParseConfig(meta.Annotations[AnnotationConfig])
	if err != nil {
		f.fail(field.Invalid(configAt, field.OmitValueType{}, err.Error()))
		return nil
	}
	f.check(subject{config, configAt, spec, at.Child("spec"), stage}, policy)
	return config
}

// checkSingle holds the rules for an object that is one runner, and gives its pod its name.
func (f *Findings) checkSingle(object metav1.Object, config *RunnerConfig, at *field.Path) {
	f.checkHeld(object, config, at)
	if config.Mode() != ModeKubernetes {
		return
	}
	name := object.GetName()
	f.checkNameLength(name, validation.LabelValueMaxLength, "in kubernetes mode it becomes a label value")
	if len(name) > MaxKubernetesModePodName && len(name) <= validation.LabelValueMaxLength {
		f.warn(field.NewPath("metadata", "name"), "the hooks name a job's pod after the first %d characters, "+
			"so no other runner's name may begin with the same", MaxKubernetesModePodName)
	}
}

func (f *Findings) checkSet(name string, replicas *int32, config *RunnerConfig) {
	f.checkReplicas(replicas, specPath.Child("replicas"))
	if strings.Contains(name, ".") {
		f.fail(field.Invalid(field.NewPath("metadata", "name"), name,
			"it becomes a host name; replace the dots with dashes"))
	}
	if config.Mode() != ModeKubernetes {
		f.checkNameLength(name, MaxSetNameLength, "a StatefulSet with a longer name cannot create pods")
		return
	}
	f.checkNameLength(name, MaxKubernetesModeSetName,
		"in kubernetes mode longer names make the names of job pods collide")
}

func (f *Findings) checkReplicas(replicas *int32, at *field.Path) {
	if replicas != nil && (*replicas < 0 || *replicas > MaxReplicas) {
		f.fail(field.Invalid(at, *replicas, validation.InclusiveRangeError(0, MaxReplicas)))
	}
}

func (f *Findings) checkCap(replicas *int32, policy Policy) {
	if replicas != nil && policy.MaxRunners != nil && int(*replicas) > *policy.MaxRunners {
		f.warn(specPath.Child("replicas"), "namespace %s may have only %d runners, so the others will wait",
			policy.Namespace, *policy.MaxRunners)
	}
}

func (f *Findings) checkNameLength(name string, limit int, why string) {
	if len(name) > limit {
		f.fail(field.Invalid(field.NewPath("metadata", "name"), name,
			fmt.Sprintf("shorten it to %d characters: %s", limit, why)))
	}
}

func (f *Findings) checkConfigSize(config *RunnerConfig, at *field.Path) {
	if size := len(config.Annotation()); size > MaxConfigBytes {
		f.fail(field.Invalid(at, field.OmitValueType{},
			fmt.Sprintf("the runner fields take %d bytes; shorten them to %d", size, MaxConfigBytes)))
	}
}
