// Package layout works out where things are in a runner pod: its flavor, its directories and its users.
// Injection builds by it and admission warns by it, so the two agree.
// Its answers are the same before and after injection.
package layout

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	// RunnerDir is where the volume named runner is mounted.
	RunnerDir = "/runner"
	// RunnerUID is the user of the current runner images.
	RunnerUID = 1001
	// DockerDataDir is where the sidecar keeps its images.
	DockerDataDir = "/var/lib/docker"
)

// Layout is one pod's.
type Layout struct {
	// Spec has a runner container, with its image.
	Spec   *corev1.PodSpec
	Config *v1alpha1.RunnerConfig
	Flavor v1alpha1.ImageFlavor
	// Mode is the config's, except that Windows has no sidecar.
	Mode      v1alpha1.Mode
	HooksPath string
	Hooks     v1alpha1.HooksVersion
	// WorkDir is the config's, unless no job could run there.
	WorkDir string
}

// Of reads a spec that has been completed with the operator's defaults.
func Of(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) Layout {
	l := Layout{Spec: spec, Config: config, Flavor: config.PodFlavor(spec, ""), Mode: config.Mode()}
	l.WorkDir = config.WorkDirectory(l.Flavor)
	if l.Mode == v1alpha1.ModeDockerSidecar && l.IsWindows() {
		l.Mode = v1alpha1.ModeNoDocker
	}
	if l.Mode == v1alpha1.ModeKubernetes {
		l.HooksPath, l.Hooks = config.Hooks(spec, "")
		l.WorkDir = l.hooksWorkDir()
	}
	return l
}

func (l Layout) hooksWorkDir() string {
	dir := l.WorkDir
	// Hooks 0.7 look for the Node runtimes beside the work directory.
	if l.Hooks == v1alpha1.HooksSharedVolume && path.Dir(path.Clean(dir)) != l.Flavor.Home() {
		dir = l.Flavor.Home() + "/_work"
	}
	if own := MountAt(l.Runner(), dir); own != nil && own.Name != v1alpha1.VolumeWork &&
		l.Config.WorkVolumeClaimTemplate != nil {
		// The claim must be mounted, and validation has kept this path free for it.
		return l.Config.WorkDirectory(l.Config.Flavor(l.Runner().Image))
	}
	return dir
}

// Runner is looked up on each use, since injection moves containers around.
func (l Layout) Runner() *corev1.Container {
	return v1alpha1.FindContainer(l.Spec.Containers, v1alpha1.ContainerRunner)
}

// Image is the runner's.
func (l Layout) Image() v1alpha1.Image { return v1alpha1.Image(l.Runner().Image) }

// IsWindows is true for pods that may have neither privilege nor Linux ids.
func (l Layout) IsWindows() bool {
	const windows = string(corev1.Windows)
	keys := []string{corev1.LabelOSStable, "beta." + corev1.LabelOSStable}
	if l.Spec.NodeSelector[keys[0]] == windows || l.Spec.NodeSelector[keys[1]] == windows ||
		l.Spec.OS != nil && l.Spec.OS.Name == corev1.Windows {
		return true
	}
	affinity := ptr.Deref(ptr.Deref(l.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	terms := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms
	admitsOthers := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return slices.Contains(keys, r.Key) && r.Operator == corev1.NodeSelectorOpIn &&
				slices.Equal(r.Values, []string{windows})
		})
	}
	return len(terms) > 0 && !slices.ContainsFunc(terms, admitsOthers)
}

// Security is a container's own security context, and PodSecurity the pod's. Either may be empty.
func Security(container *corev1.Container) corev1.SecurityContext {
	return ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
}

// PodSecurity is described with Security.
func (l Layout) PodSecurity() corev1.PodSecurityContext {
	return ptr.Deref(l.Spec.SecurityContext, corev1.PodSecurityContext{})
}

// User is the uid that the spec gives a container, or nil if it leaves that to the image.
func (l Layout) User(container *corev1.Container) *int64 {
	return cmp.Or(Security(container).RunAsUser, l.PodSecurity().RunAsUser)
}

// RunnerUser is the uid that the runner will have. Where the spec leaves that to an image that is not a published one,
// it is a guess.
func (l Layout) RunnerUser() int64 {
	const ubuntu20UID = 1000
	switch {
	case l.User(l.Runner()) != nil:
		return *l.User(l.Runner())
	case l.Flavor != v1alpha1.FlavorOfficial && strings.Contains(l.Runner().Image, "20.04"):
		return ubuntu20UID
	default:
		return RunnerUID
	}
}

// Containers are the init containers and then the others.
func Containers(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// KeepsFromRoot reports whether the spec forbids a container to run as root.
func (l Layout) KeepsFromRoot(container *corev1.Container) bool {
	return ptr.Deref(l.User(container), 0) != 0 ||
		ptr.Deref(cmp.Or(Security(container).RunAsNonRoot, l.PodSecurity().RunAsNonRoot), false)
}

// HasReadOnlyRoot reports whether the runner can write to nothing but its volumes.
func (l Layout) HasReadOnlyRoot() bool {
	return ptr.Deref(Security(l.Runner()).ReadOnlyRootFilesystem, false)
}

// HasFlag reports whether a container's command line has a flag.
func HasFlag(container *corev1.Container, flag string) bool {
	return slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(arg string) bool {
		return arg == flag || strings.HasPrefix(arg, flag+"=")
	})
}

// LacksCommand reports whether a container names no program, which matters if its image has no entrypoint.
func LacksCommand(container *corev1.Container) bool {
	args := container.Args
	return len(container.Command) == 0 && (len(args) == 0 || args[0] == "" || args[0][0] == '-')
}

// ReservedForJob is the part of the job container's requests that the runner pod must hold for it.
// Hooks 0.7 put a job pod on the runner's node unscheduled, and the kubelet fails one that does not fit.
func (l Layout) ReservedForJob() corev1.ResourceList {
	template := l.Config.JobPodTemplate
	maySkipScheduler := l.Hooks == v1alpha1.HooksSharedVolume && l.Config.WorkVolumeClaimTemplate != nil
	if template == nil || template.Resources == nil || !maySkipScheduler || l.Spec.Resources != nil || l.IsWindows() {
		return nil
	}
	reserved := corev1.ResourceList{}
	for _, name := range []corev1.ResourceName{
		corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
	} {
		amount, requested := template.Resources.Requests[name]
		if !requested {
			amount = template.Resources.Limits[name] // As the API server does.
		}
		if amount.Sign() > 0 {
			reserved[name] = amount.DeepCopy()
		}
	}
	return reserved
}
