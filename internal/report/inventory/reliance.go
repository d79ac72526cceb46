package inventory

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

// This file tells what a pool's jobs had unasked, under ARC and in earlier releases, and how its manifest asks for it.
// Each method needs a pool that has a Config.

// PoolOf is what an object's manifest alone says of its pool. It is false for one that yields no readable runner.
func PoolOf(object client.Object) (Pool, bool) {
	adapter := kinds.Of(object)
	if adapter == nil {
		return Pool{}, false
	}
	p := describe(adapter, record.Record{}, nil)
	return p, p.Config != nil
}

func (p Pool) runner() *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(p.Pod.Spec.Containers, v1alpha1.ContainerRunner), &corev1.Container{})
}

func (p Pool) isWindows() bool { return slices.Contains(p.Describe().Labels, "windows") }

// HasSidecar reports whether Paddock runs Docker beside the pool's runners.
func (p Pool) HasSidecar() bool {
	return p.Config.Mode() == v1alpha1.ModeDockerSidecar && !p.isWindows()
}

// TakesDefaultDaemon reports whether the installation decides if that sidecar is root. A bare pod has passed
// admission, and so has the installation's Docker image without having named it.
func (p Pool) TakesDefaultDaemon(defaultImage string) bool {
	docker := podtemplate.FindDocker(&p.Pod.Spec)
	return p.HasSidecar() && p.Config.DockerDaemon == "" &&
		(docker == nil || docker.Image == "" || p.Adapter.Key().IsLoose() && docker.Image == defaultImage)
}

// HadRegistrationToken reports whether the pool's runner container used to get the token, and has not asked for it.
func (p Pool) HadRegistrationToken(defaultImage string) bool {
	return p.Config.UsesToken() && p.Config.PodFlavor(&p.Pod.Spec, defaultImage) == v1alpha1.FlavorSummerwind
}

// MayStallWithoutToken says when such a pool cannot start its runners without it. It is empty if the pool surely can.
func (p Pool) MayStallWithoutToken(defaultImage string) string {
	const unless = "the pool stalls unless %s starts Summerwind's entrypoint"
	switch image := p.Config.RunnerImage(&p.Pod.Spec, defaultImage); {
	case !p.HadRegistrationToken(defaultImage):
		return ""
	case p.isWindows():
		return "on Windows the pool then stalls"
	case len(p.runner().Command)+len(p.runner().Args) > 0:
		return fmt.Sprintf(unless, "the container's own command")
	case image != "" && !v1alpha1.Image(image).IsStock():
		return fmt.Sprintf(unless, "image "+image)
	default:
		return ""
	}
}

// HadAccountToken reports whether the pool's jobs ran with the token of the account default, and have not asked for it.
func (p Pool) HadAccountToken() bool {
	if p.Config.Mode() == v1alpha1.ModeKubernetes {
		job := cmp.Or(p.Config.JobPodTemplate, &v1alpha1.JobPodTemplate{})
		return cmp.Or(job.ServiceAccountName, "default") == "default" && job.AutomountServiceAccountToken == nil
	}
	return p.Config.NamedServiceAccount(&p.Pod.Spec) == "" && p.Pod.Spec.AutomountServiceAccountToken == nil &&
		v1alpha1.FindEnv(p.runner(), v1alpha1.EnvContainerHooks) == nil
}

// Edit is a change to a pool's manifest.
type Edit struct {
	// Field is a key with its value, as JSON.
	Field string
	// IsConfig is true of a runner field, and false of a pod's.
	IsConfig bool
}

// The edits by which a pool asks for what is less safe.
var (
	AskForRoot              = Edit{`"dockerDaemon": "Root"`, true}
	AskForRegistrationToken = Edit{`"imageFlavor": "SelfRegistering"`, true}
	askForJobPodsToken      = Edit{`"jobPodTemplate": {"automountServiceAccountToken": true}`, true}
)

// AskForAccountToken goes where the pool's jobs run.
func (p Pool) AskForAccountToken() Edit {
	if p.Config.Mode() == v1alpha1.ModeKubernetes {
		return askForJobPodsToken
	}
	return Edit{`"automountServiceAccountToken": true`, false}
}

func (p Pool) hasOwnJobPodTemplate() bool {
	return p.Config.HasOwnTemplate() ||
		p.Config.JobPodTemplate == nil && v1alpha1.FindEnv(p.runner(), v1alpha1.EnvHookTemplate) != nil
}

// Command makes the edit with that kubectl. Where no patch can, it is a comment that says what to write.
func (p Pool) Command(kubectl string, edit Edit) string {
	patch := p.Adapter.Kind.PatchPod(`"spec": {` + edit.Field + "}")
	if edit.IsConfig {
		patch = p.Adapter.Kind.PatchConfig(edit.Field)
	}
	switch {
	case edit == askForJobPodsToken && p.hasOwnJobPodTemplate(): // A jobPodTemplate would take its place.
		return fmt.Sprintf("# for %s, set automountServiceAccountToken: true in the pod template that %s names",
			p.Manifest(), v1alpha1.EnvHookTemplate)
	case patch == "":
		return fmt.Sprintf("# in the manifest of %s, add to the annotation %s: %s", p.Reference(),
			v1alpha1.AnnotationConfig, edit.Field)
	case p.Adapter.Key().IsLoose(): // A pod's spec cannot change.
		return fmt.Sprintf("# in the manifest of %s, add to the spec: %s", p.Reference(), edit.Field)
	default:
		return fmt.Sprintf("%s -n %s patch %s --type=merge -p '%s'", kubectl, p.Namespace, p.Manifest(), patch)
	}
}
