package inject

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/confine"
	"github.com/paddock/paddock/webhook/layout"
)

// varRunSize has room for the state of thousands of containers. It is a limit, and reserves nothing.
var varRunSize = resource.MustParse("256Mi")

// addDockerSidecar runs dockerd as a native sidecar. Its startup probe holds
// the runner back until Docker works, and the kubelet stops it after the runner.
func (b builder) addDockerSidecar() {
	if b.isRootless() {
		// With the image's sudo a job could make a device file for the node's disk, and open it through the sidecar.
		confine.DropCapability(b.Runner(), "MKNOD")
	}
	if b.Flavor == v1alpha1.FlavorOfficial {
		// This gives dockerd the Node runtimes that the runner bind-mounts into job containers.
		b.copyToVolume(v1alpha1.ContainerExternals, officialHome+"/externals", v1alpha1.VolumeExternals,
			officialHome+"/tmpDir")
	}
	b.addEmptyDir(v1alpha1.VolumeVarRun, corev1.EmptyDirVolumeSource{
		Medium:    corev1.StorageMediumMemory,
		SizeLimit: cmp.Or(b.Config.DockerVarRunVolumeSizeLimit, new(varRunSize.DeepCopy())),
	})
	mountVolume(b.Runner(), v1alpha1.VolumeVarRun, b.SocketDir())
	docker := b.dockerSidecar()
	b.shareDirectories(docker)
	b.Defaults.Pod.ServeDocker(b.Spec, docker)
	b.request(docker, dockerRequests)
	b.configureDockerd(docker, b.DockerHost())
	if b.isRootless() {
		awaitDaemon(docker, b.runDockerRootless(docker))
		b.prepareDockerData()
	} else {
		b.runDockerAsRoot(docker)
		b.joinDockerGroup(docker)
		awaitDaemon(docker, b.DockerHost())
	}
	setEnv(b.Runner(), textVar("DOCKER_HOST", b.DockerHost()))
	b.propagateMTU()
}

func (b builder) isRootless() bool {
	return b.Mode == v1alpha1.ModeDockerSidecar && b.Defaults.Daemon(b.Spec, b.Config) == v1alpha1.DockerRootless
}

// shareDirectories gives dockerd what the runner has at the same paths, since it resolves
// a job's bind mounts in its own file system.
func (b builder) shareDirectories(docker *corev1.Container) {
	for _, mount := range b.MountsForDocker() {
		if variables, ok := b.CanShare(mount); ok {
			mount.MountPropagation = nil
			mountAt(docker, mount)
			defaultEnv(docker, variables...)
		}
	}
	mountVolume(docker, v1alpha1.VolumeWork, b.WorkDir)
	mountVolume(docker, v1alpha1.VolumeVarRun, b.SocketDir())
	b.mountRunnerVolume(docker)
	if b.Flavor == v1alpha1.FlavorOfficial {
		mountVolume(docker, v1alpha1.VolumeExternals, officialHome+"/externals")
	}
}

// runDockerAsRoot sets up a daemon that is known to need root. Any other image is left as it is made.
func (b builder) runDockerAsRoot(docker *corev1.Container) {
	image := v1alpha1.Image(docker.Image)
	if b.Defaults.Daemon(b.Spec, b.Config) != v1alpha1.DockerRoot && !image.Is("docker") || image.IsRootless() {
		return
	}
	// A relative parent keeps a job's containers in the pod's cgroup, where they would otherwise be beside all pods.
	defaultFlag(docker, "--cgroup-parent", "--cgroup-parent=docker")
	if own := docker.SecurityContext; own.RunAsUser == nil && b.KeepsFromRoot(docker) {
		own.RunAsUser, own.RunAsGroup, own.RunAsNonRoot = new(int64(0)),
			cmp.Or(own.RunAsGroup, new(int64(0))), new(false)
	}
}

// joinDockerGroup opens the socket to whichever user the runner has. Only the image's own is in the group already.
func (b builder) joinDockerGroup(docker *corev1.Container) {
	group, err := strconv.ParseInt(v1alpha1.FindEnv(docker, envDockerGroup).Value, 10, 32)
	if err != nil || group <= 0 {
		return
	}
	if pod := b.podSecurityContext(); !slices.Contains(pod.SupplementalGroups, group) {
		pod.SupplementalGroups = append(pod.SupplementalGroups, group)
	}
}

func (b builder) podSecurityContext() *corev1.PodSecurityContext {
	b.Spec.SecurityContext = cmp.Or(b.Spec.SecurityContext, &corev1.PodSecurityContext{})
	return b.Spec.SecurityContext
}

// dropDefaultDocker removes from a Windows pod the Linux sidecar that its template was completed with.
func (b builder) dropDefaultDocker() {
	if docker := podtemplate.FindDocker(b.Spec); b.Config.Mode() == v1alpha1.ModeDockerSidecar && docker != nil &&
		docker.Image == b.Defaults.SidecarImage(b.Config) {
		b.Spec.Containers, b.Spec.InitContainers = podtemplate.WithoutDocker(b.Spec.Containers),
			podtemplate.WithoutDocker(b.Spec.InitContainers)
	}
}

// dockerSidecar moves the user's docker container, if any, behind their init containers, which may prepare for it.
func (b builder) dockerSidecar() *corev1.Container {
	spec := b.Spec
	if own := v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerDocker); own != nil {
		spec.InitContainers = append(spec.InitContainers, *own)
		spec.Containers = podtemplate.WithoutDocker(spec.Containers)
	}
	docker := b.initContainer(v1alpha1.ContainerDocker)
	docker.Image = cmp.Or(docker.Image, b.Defaults.SidecarImage(b.Config))
	docker.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	if docker.SecurityContext == nil {
		seLinux := b.PodSecurity().SELinuxOptions // Where set, they take the place of privilege.
		docker.SecurityContext = &corev1.SecurityContext{
			Privileged: new(seLinux == nil), SELinuxOptions: seLinux.DeepCopy(),
		}
	}
	return docker
}

const envDockerGroup = "DOCKER_GROUP_GID"

func (b builder) configureDockerd(docker *corev1.Container, host string) {
	defaultEnv(docker, textVar(envDockerGroup, b.dockerGID()))
	firstFlag := 0
	if len(docker.Command) == 0 || path.Base(docker.Command[0]) != "dockerd" {
		if firstFlag = 1; len(docker.Args) == 0 || docker.Args[0] != "dockerd" {
			docker.Args = slices.Insert(docker.Args, 0, "dockerd")
		}
	}
	if !slices.Contains(slices.Concat(docker.Command, docker.Args), "--host="+host) {
		docker.Args = slices.Insert(docker.Args, firstFlag, "--host="+host)
	}
	defaultFlag(docker, "--group", "--group=$(DOCKER_GROUP_GID)")
	if mtu := b.mtu(); mtu != "" {
		defaultFlag(docker, "--mtu", "--mtu", mtu)
		setEnv(docker, textVar("DOCKERD_ROOTLESS_ROOTLESSKIT_MTU", mtu))
		// This flag needs Docker 24. Summerwind users may pin older ones, and their image has its own way.
		if b.Flavor == v1alpha1.FlavorOfficial {
			defaultFlag(docker, "--default-network-opt",
				"--default-network-opt=bridge=com.docker.network.driver.mtu="+mtu)
		}
	}
	mirror := "--registry-mirror=" + runnerpod.Literal(b.mirror())
	if b.mirror() != "" && !slices.Contains(docker.Args, mirror) {
		docker.Args = append(docker.Args, mirror)
	}
}

// awaitDaemon adds the startup probe. It reads no settings and no plugins, since a job could have left some.
func awaitDaemon(docker *corev1.Container, host string) {
	docker.StartupProbe = cmp.Or(docker.StartupProbe, &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{
			Exec: &corev1.ExecAction{Command: []string{"docker", "--config=/nonexistent", "--host=" + host, "version"}},
		},
		PeriodSeconds: 1, TimeoutSeconds: 5, FailureThreshold: 120,
	})
}

// defaultFlag appends args unless the flag is there already.
func defaultFlag(container *corev1.Container, flag string, args ...string) {
	if !layout.HasFlag(container, flag) {
		container.Args = append(container.Args, args...)
	}
}

// dockerGID is the group that the runner's user is in, which differs between images.
func (b builder) dockerGID() string {
	switch image := b.Runner().Image; {
	case b.Flavor == v1alpha1.FlavorOfficial:
		return "123"
	case strings.Contains(image, "22.04"), strings.Contains(image, "24.04"):
		return "121"
	case strings.Contains(image, "20.04"):
		return "1001"
	default:
		return b.Defaults.DockerGID
	}
}

func (b builder) allowDockerInRunner() {
	runner := b.Runner()
	if b.PodSecurity().SELinuxOptions == nil && !b.IsWindows() {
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
	if b.mtu() != "" && b.Flavor != v1alpha1.FlavorOfficial {
		defaultEnv(b.Runner(), textVar("ARC_DOCKER_MTU_PROPAGATION", "true"))
	}
}

func (b builder) mtu() string {
	if b.Config.MTU() == 0 {
		return ""
	}
	return strconv.FormatInt(b.Config.MTU(), 10)
}

func (b builder) mirror() string {
	return ptr.Deref(b.Config.DockerRegistryMirror, b.Defaults.DockerRegistryMirror)
}
