// Package inject turns a plain pod into a runner. It is a pure function of the
// pod, its config and the operator's defaults, and applying it twice changes nothing.
package inject

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Injector makes runners for one installation.
type Injector struct {
	Installation runnerpod.Installation
	Defaults     Defaults
}

// Inject changes pod in place. The pod and its config must have passed validation.
func (i Injector) Inject(pod *corev1.Pod, config *v1alpha1.RunnerConfig) {
	i.Defaults.Complete(&pod.Spec, config)
	b := builder{
		pod:         pod,
		config:      config,
		defaults:    i.Defaults,
		tokenSecret: i.Installation.TokenSecretName(config),
		flavor:      config.Flavor(config.RunnerImage(&pod.Spec, "")),
	}
	i.mark(pod, config)
	b.makeOneShot()
	b.addRunnerVolume()
	b.setRunnerEnv()
	switch config.Mode() {
	case v1alpha1.ModeDockerSidecar:
		b.addDockerSidecar()
	case v1alpha1.ModeDockerInRunner:
		b.allowDockerInRunner()
	case v1alpha1.ModeKubernetes:
		b.addContainerHooks()
	case v1alpha1.ModeNoDocker:
	}
	if b.flavor == v1alpha1.FlavorOfficial {
		b.registerInInitContainer()
	} else {
		b.registerInRunner()
	}
}

func (i Injector) mark(pod *corev1.Pod, config *v1alpha1.RunnerConfig) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelInstallation, i.Installation.Mark)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelOptIn, i.Installation.OptIn)
	if pod.Labels[v1alpha1.LabelTemplateHash] == "" {
		pod.Labels[v1alpha1.LabelTemplateHash] = i.Defaults.RevisionHash(pod.Labels[appsv1.StatefulSetRevisionLabel], config)
	}
	// A pod copied from another must not inherit what was recorded about that one.
	delete(pod.Annotations, v1alpha1.AnnotationRunnerName)
	delete(pod.Annotations, v1alpha1.AnnotationUnregistered)
	delete(pod.Annotations, v1alpha1.AnnotationRemovalRequested)
	if config.Mode() == v1alpha1.ModeKubernetes {
		controllerutil.AddFinalizer(pod, v1alpha1.FinalizerJobObjects)
	}
}

// builder holds what every step of one injection needs.
type builder struct {
	pod         *corev1.Pod
	config      *v1alpha1.RunnerConfig
	defaults    Defaults
	tokenSecret string
	flavor      v1alpha1.ImageFlavor
}

// runner is looked up on each use, since steps move containers around.
func (b builder) runner() *corev1.Container {
	return v1alpha1.FindContainer(b.pod.Spec.Containers, v1alpha1.ContainerRunner)
}

func (b builder) workDir() string { return b.config.WorkDirectory(b.flavor) }

func (b builder) makeOneShot() {
	b.pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	Gate(&b.pod.Spec)
	// The pod is deleted as soon as it ends, so its last words must be in its status.
	b.runner().TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
}

// Gate adds the scheduling gate that the reconciler lifts.
func Gate(spec *corev1.PodSpec) {
	if !runnerpod.IsGated(spec) {
		spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
	}
}

const runnerHome = "/runner"

func (b builder) addRunnerVolume() {
	if b.config.HasRunnerVolume() {
		source := corev1.EmptyDirVolumeSource{SizeLimit: b.config.VolumeSizeLimit}
		if b.config.VolumeStorageMedium != nil {
			source.Medium = corev1.StorageMedium(*b.config.VolumeStorageMedium)
		}
		b.addEmptyDir(v1alpha1.VolumeRunner, source)
	}
	b.mountRunnerVolume(b.runner())
}

func (b builder) mountRunnerVolume(container *corev1.Container) {
	if v1alpha1.FindVolume(&b.pod.Spec, v1alpha1.VolumeRunner) != nil {
		mountAt(container, corev1.VolumeMount{Name: v1alpha1.VolumeRunner, MountPath: runnerHome})
	}
}

// isWindows is true for pods that may have neither privilege nor Linux group ids.
func (b builder) isWindows() bool {
	spec := &b.pod.Spec
	return spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) || spec.OS != nil && spec.OS.Name == corev1.Windows
}

// Volumes names the volumes that injection may add for a config, which a template may therefore mount.
func Volumes(config *v1alpha1.RunnerConfig) []string {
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
