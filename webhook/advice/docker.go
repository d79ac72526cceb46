package advice

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/webhook/layout"
)

const useOwnDaemon = "to use a daemon of your own, set dockerEnabled: false"

func (r *review) checkDocker() {
	switch r.Mode {
	case v1alpha1.ModeDockerSidecar:
		r.checkOtherDaemons()
		r.checkSidecarMounts()
		r.checkSidecarUser()
		r.checkRootless()
		r.checkSidecarSettings()
	case v1alpha1.ModeDockerInRunner:
		if r.Image().IsSummerwind("") && len(r.Runner().Command) == 0 {
			r.warn(r.configAt.Child("dockerdWithinRunnerContainer"),
				"%s starts no dockerd; set image: summerwind/actions-runner-dind, "+
					"or remove this field to get a Docker sidecar", r.Image())
		}
		r.warnOfDockerFields(r.Flavor == v1alpha1.FlavorOfficial, "only the Summerwind image passes it to its daemon")
	case v1alpha1.ModeNoDocker, v1alpha1.ModeKubernetes:
		r.warnOfDockerFields(true, "Paddock starts no Docker in this pod")
	}
	if r.Mode != v1alpha1.ModeDockerInRunner && r.Image().StartsDocker() {
		r.warn(r.imageAt(),
			"starts a dockerd of its own; set dockerdWithinRunnerContainer: true, or use summerwind/actions-runner")
	}
	const noSidecar = "has no effect: this pod has no Docker sidecar"
	if r.Mode != v1alpha1.ModeDockerSidecar && r.Config.DockerVarRunVolumeSizeLimit != nil {
		r.warn(r.configAt.Child("dockerVarRunVolumeSizeLimit"), noSidecar)
	}
	if r.Mode != v1alpha1.ModeDockerSidecar && r.Config.DockerDaemon != "" {
		r.warn(r.configAt.Child("dockerDaemon"), noSidecar)
	}
}

func (r *review) warnOfDockerFields(areUnused bool, why string) {
	if areUnused && r.Config.MTU() != 0 {
		r.warn(r.configAt.Child("dockerMTU"), "has no effect: %s", why)
	}
	if areUnused && ptr.Deref(r.Config.DockerRegistryMirror, "") != "" {
		r.warn(r.configAt.Child("dockerRegistryMirror"), "has no effect: %s", why)
	}
}

func (r *review) checkOtherDaemons() {
	for _, container := range slices.Concat(r.Spec.InitContainers, r.Spec.Containers) {
		if container.Name != v1alpha1.ContainerDocker && container.Name != v1alpha1.ContainerRunner &&
			podtemplate.RunsDockerd(&container) {
			r.warn(r.containerAt(container.Name), "runs dockerd, and Paddock adds a second, privileged one; %s",
				useOwnDaemon)
		}
	}
	runner := r.Runner()
	if mount := layout.MountAt(runner, r.SocketDir()+"/docker.sock"); mount != nil {
		r.warn(r.mountsAt(runner.Name).Key(mount.MountPath),
			"hides the socket of the privileged sidecar that Paddock adds; %s", useOwnDaemon)
	}
	if host := v1alpha1.FindEnv(runner, "DOCKER_HOST"); host != nil &&
		strings.Replace(host.Value, "/var/run/", "/run/", 1) != "unix:///run/docker.sock" {
		r.warn(r.envAt(host.Name), "is overridden with the sidecar's socket; %s", useOwnDaemon)
	}
	if verify := v1alpha1.FindEnv(runner, "DOCKER_TLS_VERIFY"); verify != nil && verify.Value != "" {
		r.warn(r.envAt(verify.Name), "the sidecar's socket has no TLS; remove this variable, or %s", useOwnDaemon)
	}
}

// checkSidecarMounts finds the folders that the runner and the sidecar would not see alike.
func (r *review) checkSidecarMounts() {
	runner, docker := r.Runner(), r.docker()
	for _, mount := range r.MountsForDocker() {
		own := layout.MountAt(docker, mount.MountPath)
		if _, shared := r.CanShare(mount); own == nil && !shared {
			r.warn(r.mountsAt(runner.Name).Key(mount.MountPath),
				"does not reach the Docker sidecar; repeat it in %s, or %s", r.mountsAt(docker.Name), useOwnDaemon)
		}
	}
	injected := map[string]string{
		r.WorkDir: v1alpha1.VolumeWork, r.SocketDir(): v1alpha1.VolumeVarRun, layout.RunnerDir: v1alpha1.VolumeRunner,
	}
	for _, mount := range docker.VolumeMounts {
		theirs, isShared := corev1.VolumeMount{}, layout.Within(mount.MountPath, r.WorkDir)
		for dir, volume := range injected {
			if layout.MountAt(docker, dir) == layout.MountAt(docker, mount.MountPath) {
				theirs.Name, isShared = volume, true
			}
		}
		theirs = ptr.Deref(layout.MountAt(runner, mount.MountPath), theirs)
		if isShared &&
			(theirs.Name != mount.Name || theirs.SubPath != mount.SubPath || theirs.SubPathExpr != mount.SubPathExpr) {
			r.warn(r.mountsAt(docker.Name).Key(mount.MountPath),
				"differs from what the runner has there; move it to %s, and Paddock gives it to both",
				r.mountsAt(runner.Name))
		}
	}
}

func (r *review) checkSidecarUser() {
	docker := r.docker()
	image := v1alpha1.Image(docker.Image)
	own, at := layout.Security(docker), r.containerAt(docker.Name).Child("securityContext")
	isMended := own.RunAsUser == nil && image.Is("docker")
	if r.KeepsFromRoot(docker) && !isMended && !image.IsRootless() && r.daemon != v1alpha1.DockerRootless {
		r.warn(
			at, "dockerd must run as root, unless its image is rootless; set runAsUser: 0 and runAsNonRoot: false here")
	}
	needsNoPrivilege := r.Spec.RuntimeClassName != nil || r.PodSecurity().SELinuxOptions != nil ||
		own.SELinuxOptions != nil || !ptr.Deref(r.Spec.HostUsers, true)
	if docker.SecurityContext != nil && own.Privileged == nil && !needsNoPrivilege {
		r.warn(at, "takes the place of Paddock's, and dockerd does not start without privilege; add privileged: true")
	}
	if ptr.Deref(own.ReadOnlyRootFilesystem, false) {
		r.warn(at.Child("readOnlyRootFilesystem"),
			"dockerd writes to /etc/docker and /tmp; mount volumes there, or remove this field")
	}
}

const orRoot = "or set dockerDaemon: Root, which makes jobs root on their nodes"

func (r *review) checkRootless() {
	docker := r.docker()
	at, image, hasOwnImage := r.containerAt(docker.Name), v1alpha1.Image(docker.Image), docker.Image != r.sidecarImage
	if r.daemon == v1alpha1.DockerRoot && image.IsRootless() ||
		r.daemon == v1alpha1.DockerRootless && hasOwnImage && image.Is("docker") && !image.IsRootless() {
		r.warn(at.Child("image"), "is not made for dockerDaemon: %s; remove one of the two", r.daemon)
	}
	if r.daemon != v1alpha1.DockerRootless {
		return
	}
	if user := layout.Security(docker).RunAsUser; user != nil && (*user == 0 || *user != r.RunnerUser()) {
		r.warn(at.Child("securityContext", "runAsUser"),
			"is overridden, since rootless Docker runs as the runner's user; remove it, %s", orRoot)
	}
	if r.RunnerUser() == 0 {
		r.warn(r.containerAt(v1alpha1.ContainerRunner).Child("securityContext", "runAsUser"),
			"rootless Docker's containers cannot write to a workspace of root's; give another user, %s", orRoot)
	}
	if len(docker.Command) > 0 && path.Base(docker.Command[0]) == "dockerd" {
		r.warn(at.Child("command"),
			"skips the entrypoint that starts dockerd without root; move its flags to args, %s", orRoot)
	}
}

var smallVarRun = resource.MustParse("4Mi")

func (r *review) checkSidecarSettings() {
	docker := r.docker()
	if size := r.Config.DockerVarRunVolumeSizeLimit; size != nil && size.Sign() > 0 && size.Cmp(smallVarRun) < 0 {
		r.warn(r.configAt.Child("dockerVarRunVolumeSizeLimit"),
			"dockerd keeps its containers' state there, and 1M holds about 14; remove this field, or raise it")
	}
	if r.Config.MTU() != 0 && layout.HasFlag(docker, "--mtu") {
		r.warn(r.configAt.Child("dockerMTU"), "gives way to --mtu in %s; set only one",
			r.containerAt(docker.Name).Child("args"))
	}
	if len(docker.Command) > 0 && !strings.HasPrefix(path.Base(docker.Command[0]), "dockerd") {
		r.warn(r.containerAt(docker.Name).Child("command"),
			"must pass its arguments to dockerd, since they carry the socket, its group, "+
				"dockerMTU and dockerRegistryMirror; prefer args")
	}
}
