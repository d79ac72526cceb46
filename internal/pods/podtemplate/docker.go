package podtemplate

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Daemon is how Paddock sets up the Docker sidecar, before or after its image has been filled in.
// It is empty for an image of the pool's own of which neither its name nor the config says that.
func (d Defaults) Daemon(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) v1alpha1.DockerDaemon {
	switch docker := FindDocker(spec); {
	case config.DockerDaemon != "":
		return config.DockerDaemon
	case docker == nil || docker.Image == "":
		return d.DockerDaemon
	case docker.Image == d.RootlessDockerImage, v1alpha1.Image(docker.Image).IsRootless():
		return v1alpha1.DockerRootless
	case docker.Image == d.DockerImage:
		return v1alpha1.DockerRoot
	default:
		return ""
	}
}

// SidecarImage is the image of a Docker sidecar that names none.
func (d Defaults) SidecarImage(config *v1alpha1.RunnerConfig) string {
	if cmp.Or(config.DockerDaemon, d.DockerDaemon) == v1alpha1.DockerRootless {
		return d.RootlessDockerImage
	}
	return d.DockerImage
}

// FindDocker returns the container that runs dockerd, wherever the spec has it, or nil.
func FindDocker(spec *corev1.PodSpec) *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerDocker),
		v1alpha1.FindContainer(spec.InitContainers, v1alpha1.ContainerDocker))
}

// RunsDockerd reports whether a container's image or command line shows that it starts a Docker daemon.
func RunsDockerd(container *corev1.Container) bool {
	isDockerd := func(arg string) bool { return strings.HasPrefix(path.Base(arg), "dockerd") }
	return hasDaemonImage(container) && len(container.Command) == 0 ||
		slices.ContainsFunc(slices.Concat(container.Command, container.Args), isDockerd)
}

func hasDaemonImage(container *corev1.Container) bool {
	return v1alpha1.Image(container.Image).Is("docker") && strings.Contains(container.Image, "dind")
}

// OwnDaemons are the Docker daemons that run beside the runner, other than the sidecar that Paddock completes.
func OwnDaemons(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) (daemons []*corev1.Container) {
	const ofChart = "dind" // ARC's scale-set chart names it so.
	add := func(container *corev1.Container) {
		isPaddocks := container.Name == v1alpha1.ContainerRunner ||
			container.Name == v1alpha1.ContainerDocker && config.Mode() == v1alpha1.ModeDockerSidecar
		if !isPaddocks && (container.Name == ofChart || hasDaemonImage(container) || RunsDockerd(container)) {
			daemons = append(daemons, container)
		}
	}
	for i := range spec.InitContainers {
		if spec.InitContainers[i].RestartPolicy != nil {
			add(&spec.InitContainers[i])
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return daemons
}

// WithoutDocker removes the container named docker from a list.
func WithoutDocker(containers []corev1.Container) []corev1.Container {
	return slices.DeleteFunc(containers, func(c corev1.Container) bool { return c.Name == v1alpha1.ContainerDocker })
}
