package layout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// canonical spells a folder one way. In the runner and Docker images, /var/run is a link to /run.
func canonical(dir string) string {
	if dir = path.Clean(dir); strings.HasPrefix(dir+"/", "/var/run/") {
		return strings.TrimPrefix(dir, "/var")
	}
	return dir
}

// Within reports whether a path is the folder or lies in it.
func Within(file, dir string) bool {
	return strings.HasPrefix(canonical(file)+"/", strings.TrimSuffix(canonical(dir), "/")+"/")
}

// MountAt returns the container's mount at exactly that path, or nil.
func MountAt(container *corev1.Container, dir string) *corev1.VolumeMount {
	isThere := func(mount corev1.VolumeMount) bool { return canonical(mount.MountPath) == canonical(dir) }
	return v1alpha1.Find(container.VolumeMounts, isThere)
}

// MountHolding returns the innermost of the container's mounts that a path lies in, or nil.
func MountHolding(container *corev1.Container, file string) (innermost *corev1.VolumeMount) {
	for i, mount := range container.VolumeMounts {
		if Within(file, mount.MountPath) && (innermost == nil || Within(mount.MountPath, innermost.MountPath)) {
			innermost = &container.VolumeMounts[i]
		}
	}
	return innermost
}

// HasWorkVolume reports whether the volume named work goes at the work directory, if the user has nothing there.
// Where no other container needs it, it is added only for a runner that could not
// write there, since it hides what the image has.
func (l Layout) HasWorkVolume() bool {
	if l.Mode == v1alpha1.ModeDockerSidecar || l.Mode == v1alpha1.ModeKubernetes {
		return true
	}
	return !l.CanCreateWorkDir() && !l.WorkDirHoldsAgent() && (l.Image().IsStock() || l.HasReadOnlyRoot())
}

// HasRunnerVolume reports whether Paddock adds the volume named runner. The Summerwind flavor gets its registration
// through /runner, so it cannot do without one.
func (l Layout) HasRunnerVolume() bool {
	return l.Config.HasRunnerVolume() || l.Flavor == v1alpha1.FlavorSummerwind &&
		MountAt(l.Runner(), RunnerDir) == nil && v1alpha1.FindVolume(l.Spec, v1alpha1.VolumeRunner) == nil
}

// WorkDirHoldsAgent reports whether a volume at the work directory would hide the agent.
func (l Layout) WorkDirHoldsAgent() bool { return Within(l.Flavor.Home(), l.WorkDir) }

// CanCreateWorkDir reports whether the work directory is in a place where the
// runner is known, or meant, to have access.
func (l Layout) CanCreateWorkDir() bool {
	runner := l.Runner()
	if l.IsWindows() || MountAt(runner, l.WorkDir) != nil {
		return true
	}
	// The parents of a mount are created for root. Summerwind's entrypoint takes them over.
	if l.Flavor == v1alpha1.FlavorOfficial && !l.WorkDirHoldsAgent() && slices.ContainsFunc(runner.VolumeMounts,
		func(m corev1.VolumeMount) bool { return Within(m.MountPath, l.WorkDir) }) {
		return false
	}
	writable := []string{l.Flavor.Home(), "/tmp"}
	if !l.HasReadOnlyRoot() {
		writable = append(writable, "/home/runner")
	}
	if l.HasRunnerVolume() {
		writable = append(writable, RunnerDir)
	}
	return MountHolding(runner, l.WorkDir) != nil || slices.ContainsFunc(writable, func(dir string) bool {
		return Within(l.WorkDir, dir)
	})
}

// SocketDir is where the Docker sidecar listens.
func (l Layout) SocketDir() string {
	if l.Flavor == v1alpha1.FlavorOfficial {
		return "/var/run"
	}
	return "/run"
}

// DockerHost is the sidecar's address.
func (l Layout) DockerHost() string { return "unix://" + l.SocketDir() + "/docker.sock" }

// MountsForDocker are the runner's mounts that the sidecar needs too: those at and in the work
// directory, at the socket's folder and at /runner.
func (l Layout) MountsForDocker() (mounts []corev1.VolumeMount) {
	for _, mount := range l.Runner().VolumeMounts {
		if dir := canonical(mount.MountPath); Within(dir, l.WorkDir) || dir == canonical(l.SocketDir()) ||
			dir == RunnerDir {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

var variableReference = regexp.MustCompile(`\$\(([^)]*)\)`)

// CanShare reports whether one of the runner's mounts can be repeated in the sidecar, and
// which variables its subPathExpr needs there.
func (l Layout) CanShare(mount corev1.VolumeMount) (variables []corev1.EnvVar, ok bool) {
	if canonical(mount.MountPath) == canonical(l.SocketDir()) && mount.Name != v1alpha1.VolumeVarRun &&
		!l.isPrivate(mount.Name) {
		return nil, false // Another daemon may have its socket there, even the node's.
	}
	for _, reference := range variableReference.FindAllStringSubmatch(mount.SubPathExpr, -1) {
		variable := v1alpha1.FindEnv(l.Runner(), reference[1])
		if variable == nil || variableReference.MatchString(variable.Value) {
			return nil, false
		}
		variables = append(variables, *variable.DeepCopy())
	}
	return variables, true
}

// isPrivate reports whether a volume is an emptyDir that none of the user's other containers mounts.
func (l Layout) isPrivate(name string) bool {
	others := slices.DeleteFunc(slices.Concat(l.Spec.InitContainers, l.Spec.Containers), func(c corev1.Container) bool {
		return slices.Contains([]string{
			v1alpha1.ContainerRunner, v1alpha1.ContainerDocker, v1alpha1.ContainerRegister, v1alpha1.ContainerPrepare,
		}, c.Name)
	})
	volume := v1alpha1.FindVolume(l.Spec, name)
	return volume != nil && volume.EmptyDir != nil && !v1alpha1.IsMounted(&corev1.PodSpec{Containers: others}, name)
}
