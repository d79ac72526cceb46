package inject

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

// addDockerSidecar runs dockerd as a native sidecar. Its startup probe holds
// the runner back until Docker works, and the kubelet stops it after the runner.
func (b builder) addDockerSidecar() {
	socketDir := "/run"
	if b.flavor == v1alpha1.FlavorOfficial {
		socketDir = "/var/run"
		b.copyExternals()
	}
	host := "unix://" + socketDir + "/docker.sock"

	b.addEmptyDir(v1alpha1.VolumeWork, corev1.EmptyDirVolumeSource{})
	b.addEmptyDir(v1alpha1.VolumeVarRun, corev1.EmptyDirVolumeSource{
		Medium:    corev1.StorageMediumMemory,
		SizeLimit: cmp.Or(b.config.DockerVarRunVolumeSizeLimit, resource.NewScaledQuantity(1, resource.Mega)),
	})
	docker := b.dockerSidecar()
	// dockerd resolves a job's bind mounts in its own file system, so both sides need the same paths.
	for _, container := range []*corev1.Container{b.runner(), docker} {
		mountOnce(container, v1alpha1.VolumeWork, b.workDir())
		mountOnce(container, v1alpha1.VolumeVarRun, socketDir)
	}
	b.mountRunnerVolume(docker)
	if b.flavor == v1alpha1.FlavorOfficial {
		mountOnce(docker, v1alpha1.VolumeExternals, officialHome+"/externals")
	}
	b.configureDockerd(docker, host)
	setEnv(b.runner(), textVar("DOCKER_HOST", host))
	b.propagateMTU()
}

// dockerSidecar moves the user's docker container, if any, behind their init containers, which may prepare for it.
func (b builder) dockerSidecar() *corev1.Container {
	spec := &b.pod.Spec
	if own := v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerDocker); own != nil {
		spec.InitContainers = append(spec.InitContainers, *own)
		spec.Containers = withoutDocker(spec.Containers)
	}
	docker := b.initContainer(v1alpha1.ContainerDocker)
	docker.Image = cmp.Or(docker.Image, b.defaults.DockerImage)
	docker.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	if docker.SecurityContext == nil {
		seLinux := b.seLinuxOptions()
		docker.SecurityContext = &corev1.SecurityContext{Privileged: new(seLinux == nil), SELinuxOptions: seLinux.DeepCopy()}
	}
	return docker
}

func (b builder) configureDockerd(docker *corev1.Container, host string) {
	defaultEnv(docker, textVar("DOCKER_GROUP_GID", b.dockerGID()))
	if len(docker.Args) == 0 || docker.Args[0] != "dockerd" {
		docker.Args = slices.Insert(docker.Args, 0, "dockerd")
	}
	if !slices.Contains(docker.Args, "--host="+host) {
		docker.Args = slices.Insert(docker.Args, 1, "--host="+host)
	}
	defaultFlag(docker, "--group", "--group=$(DOCKER_GROUP_GID)")
	if mtu := b.mtu(); mtu != "" {
		defaultFlag(docker, "--mtu", "--mtu", mtu)
		setEnv(docker, textVar("DOCKERD_ROOTLESS_ROOTLESSKIT_MTU", mtu))
		// This flag needs Docker 24. Summerwind users may pin older ones, and their image has its own way.
		if b.flavor == v1alpha1.FlavorOfficial {
			defaultFlag(docker, "--default-network-opt", "--default-network-opt=bridge=com.docker.network.driver.mtu="+mtu)
		}
	}
	if mirror := "--registry-mirror=" + literal(b.mirror()); b.mirror() != "" && !slices.Contains(docker.Args, mirror) {
		docker.Args = append(docker.Args, mirror)
	}
	if docker.StartupProbe == nil {
		docker.StartupProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"docker", "--host=" + host, "info"}}},
			PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 120,
		}
	}
}

// defaultFlag appends args unless the flag is there already.
func defaultFlag(container *corev1.Container, flag string, args ...string) {
	if !slices.ContainsFunc(container.Args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") }) {
		container.Args = append(container.Args, args...)
	}
}

// dockerGID is the group that the runner's user is in, which differs between images.
func (b builder) dockerGID() string {
	switch image := b.runner().Image; {
	case b.flavor == v1alpha1.FlavorOfficial:
		return "123"
	case strings.Contains(image, "22.04"), strings.Contains(image, "24.04"):
		return "121"
	case strings.Contains(image, "20.04"):
		return "1001"
	default:
		return b.defaults.DockerGID
	}
}

func (b builder) allowDockerInRunner() {
	runner := b.runner()
	if b.seLinuxOptions() == nil && !b.isWindows() {
		runner.SecurityContext = cmp.Or(runner.SecurityContext, &corev1.SecurityContext{})
		runner.SecurityContext.Privileged = new(true)
	}
	if mtu := b.mtu(); mtu != "" {
		setEnv(runner, textVar("MTU", mtu))
	}
	if mirror := b.mirror(); mirror != "" {
		setEnv(runner, textVar("DOCKER_REGISTRY_MIRROR", mirror))
	}
	b.propagateMTU()
}

func (b builder) propagateMTU() {
	if b.mtu() != "" && b.flavor == v1alpha1.FlavorSummerwind {
		defaultEnv(b.runner(), textVar("ARC_DOCKER_MTU_PROPAGATION", "true"))
	}
}

func (b builder) mtu() string {
	if b.config.DockerMTU == nil {
		return ""
	}
	return strconv.FormatInt(*b.config.DockerMTU, 10)
}

func (b builder) mirror() string {
	return ptr.Deref(b.config.DockerRegistryMirror, b.defaults.DockerRegistryMirror)
}

// seLinuxOptions, where set, take the place of privilege.
func (b builder) seLinuxOptions() *corev1.SELinuxOptions {
	if b.pod.Spec.SecurityContext == nil {
		return nil
	}
	return b.pod.Spec.SecurityContext.SELinuxOptions
}
