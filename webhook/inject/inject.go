// Package inject turns a plain pod into a runner. It is a pure function of the
// pod, its config and the operator's defaults, and applying it twice changes nothing.
package inject

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/layout"
)

// Injector makes runners for one installation.
type Injector struct {
	Installation runnerpod.Installation
	Defaults     podtemplate.Defaults
	// Namespace is that of the pod at hand.
	Namespace Namespace
	// CacheCA is what the cache's certificate comes from. It is not hashed, so that renewing it replaces no runner.
	CacheCA string
}

// Inject changes pod in place. The pod and its config must have passed validation.
func (i Injector) Inject(pod *corev1.Pod, config *v1alpha1.RunnerConfig) {
	i.Defaults.Complete(&pod.Spec, config)
	if i.Defaults.Sizes.Of(config) != nil {
		pod.Spec.Resources = nil // The size takes its place, and some steps would go by it.
	}
	b := builder{Injector: i, Layout: layout.Of(&pod.Spec, config), pod: pod}
	i.mark(pod, config)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	podtemplate.Gate(&pod.Spec)
	b.fitNamespace()
	b.serveOwnDaemons()
	b.useCache()
	if config.HasOwnTemplate() {
		b.addOnlyTheCredential()
	} else {
		b.makeRunner()
	}
	b.applySize()
}

func (b builder) makeRunner() {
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
	case b.Flavor == v1alpha1.FlavorSummerwind:
		b.prepareSummerwind()
	case b.Flavor == v1alpha1.FlavorSelfRegistering:
		setEnv(b.Runner(), b.tokenVar(envToken, runnerpod.TokenKey))
	case b.Config.UsesToken():
		b.registerOfficial()
	default:
		b.takeJITConfig()
	}
}

func (i Injector) mark(pod *corev1.Pod, config *v1alpha1.RunnerConfig) {
	i.Defaults.Pod.Label(&pod.ObjectMeta)
	if delete(pod.Annotations, v1alpha1.AnnotationCredential); config.SharedCredential != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationCredential, config.SharedCredential)
	}
	if delete(pod.Annotations, v1alpha1.AnnotationGivenGroup); config.IsGroupGiven {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationGivenGroup, config.Group)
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
	delete(pod.Annotations, v1alpha1.AnnotationMuted)
	delete(pod.Annotations, v1alpha1.AnnotationJobStartedAt)
	delete(pod.Annotations, v1alpha1.AnnotationGitHubHost)
	delete(pod.Annotations, v1alpha1.AnnotationJITIssuedAt)
	delete(pod.Annotations, v1alpha1.AnnotationDockerUsers)
	runnerpod.Marks{}.SetOn(pod)
	// The hooks label what they make with the pod's name, so they can make nothing if that is too long for a label.
	if config.Mode() == v1alpha1.ModeKubernetes ||
		runnerpod.HasHooks(pod) && len(pod.Name) <= validation.LabelValueMaxLength {
		controllerutil.AddFinalizer(pod, v1alpha1.FinalizerJobObjects)
	}
}

// serveOwnDaemons gives the Docker daemons that a template has brought what Paddock's own sidecar gets by default.
func (b builder) serveOwnDaemons() {
	for _, daemon := range podtemplate.OwnDaemons(b.Spec, b.Config) {
		b.Defaults.Pod.Connect(b.pod, daemon)
		b.Defaults.Pod.ServeDocker(b.Spec, daemon)
		b.request(daemon, dockerRequests)
	}
}

// addOnlyTheCredential is all that an AutoscalingRunnerSet's pod needs, beside the defaults for all pods.
func (b builder) addOnlyTheCredential() {
	b.identifyAgent()
	b.Defaults.Pod.Connect(b.pod, b.Runner())
	b.referToJITSecret()
}

// builder holds what every step of one injection needs.
type builder struct {
	Injector
	layout.Layout
	pod *corev1.Pod
}

// connect gives the administrator's proxy and CAs to the containers that Paddock knows to need them.
func (b builder) connect() {
	b.Defaults.Pod.Connect(b.pod, b.Runner())
	if b.Mode == v1alpha1.ModeDockerSidecar {
		b.Defaults.Pod.Connect(b.pod, podtemplate.FindDocker(b.Spec))
	}
}
