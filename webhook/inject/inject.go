// Package inject turns a plain pod into a runner. It is a pure function of the
// pod, its config and the operator's defaults, and applying it twice changes nothing.
package inject

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/webhook/internal/layout"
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
		Layout: layout.Of(&pod.Spec, config), pod: pod, defaults: i.Defaults,
		tokenSecret: i.Installation.TokenSecretName(config),
	}
	i.mark(pod, config)
	if config.IsComplete() {
		b.addOnlyTheCredential()
		return
	}
	b.addRunnerVolume()
	b.addWorkVolume()
	b.setRunnerEnv()
	switch b.Mode {
	case v1alpha1.ModeDockerSidecar:
		b.addDockerSidecar()
	case v1alpha1.ModeDockerInRunner:
		b.allowDockerInRunner()
	case v1alpha1.ModeKubernetes:
		b.addContainerHooks()
	case v1alpha1.ModeNoDocker:
		b.dropDefaultDocker()
	}
	b.allowReadOnlyRoot()
	b.connect()
	switch {
	case !config.UsesToken():
		b.takeJITConfig()
	case b.Flavor == v1alpha1.FlavorOfficial:
		b.registerInInitContainer()
	default:
		b.registerInRunner()
	}
	b.makeOneShot()
}

func (i Injector) mark(pod *corev1.Pod, config *v1alpha1.RunnerConfig) {
	i.Defaults.Pod.Label(&pod.ObjectMeta)
	if delete(pod.Annotations, v1alpha1.AnnotationCredential); config.SharedCredential != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationCredential, config.SharedCredential)
	}
	if config.UsesToken() {
		delete(pod.Annotations, v1alpha1.AnnotationJITSecret)
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelInstallation, i.Installation.Mark)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelOptIn, i.Installation.OptIn)
	if pod.Labels[v1alpha1.LabelTemplateHash] == "" {
		pod.Labels[v1alpha1.LabelTemplateHash] = i.Defaults.RevisionHash(pod.Labels[appsv1.StatefulSetRevisionLabel],
			config)
	}
	// A pod copied from another must not inherit what was recorded about that one.
	delete(pod.Annotations, v1alpha1.AnnotationRunnerName)
	delete(pod.Annotations, v1alpha1.AnnotationUnregistered)
	delete(pod.Annotations, v1alpha1.AnnotationRemovalRequested)
	delete(pod.Annotations, v1alpha1.AnnotationGitHubHost)
	delete(pod.Annotations, v1alpha1.AnnotationJITIssuedAt)
	runnerpod.Marks{}.SetOn(pod)
	if config.Mode() == v1alpha1.ModeKubernetes {
		controllerutil.AddFinalizer(pod, v1alpha1.FinalizerJobObjects)
	}
}

// addOnlyTheCredential is all that an AutoscalingRunnerSet's pod needs, beside the administrator's proxy and CAs.
func (b builder) addOnlyTheCredential() {
	b.identifyAgent()
	b.defaults.Pod.Connect(b.pod, b.Runner())
	if dind := v1alpha1.FindContainer(b.Spec.InitContainers, "dind"); dind != nil { // The chart's Docker sidecar.
		b.defaults.Pod.Connect(b.pod, dind)
	}
	b.referToJITSecret()
	b.makeOneShot()
}

// builder holds what every step of one injection needs.
type builder struct {
	layout.Layout
	pod         *corev1.Pod
	defaults    Defaults
	tokenSecret string
}

// connect gives the administrator's proxy and CAs to the containers that Paddock knows to need them.
func (b builder) connect() {
	b.defaults.Pod.Connect(b.pod, b.Runner())
	if b.Mode == v1alpha1.ModeDockerSidecar {
		b.defaults.Pod.Connect(b.pod, podtemplate.FindDocker(b.Spec))
	}
}

func (b builder) makeOneShot() {
	b.Spec.RestartPolicy = corev1.RestartPolicyNever
	podtemplate.Gate(b.Spec)
	// The pod is deleted as soon as it ends, so the last words of whatever can end it must be in its status.
	b.Runner().TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	for i := range b.Spec.InitContainers {
		b.Spec.InitContainers[i].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	}
}
