package advice

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/layout"
)

func (r *review) checkWorkDir() {
	runner, mountsAt := r.Runner(), r.mountsAt(v1alpha1.ContainerRunner)
	holder, isOwn := layout.MountHolding(runner, r.WorkDir), layout.MountAt(runner, r.WorkDir) != nil
	isAbove := holder != nil && !isOwn && !layout.Within(r.Flavor.Home(), holder.MountPath)
	switch {
	case r.Flavor == v1alpha1.FlavorOfficial && r.HasWorkVolume() && r.WorkDirHoldsAgent():
		r.warn(r.configAt.Child("workDir"), "a volume there hides the agent in %s; remove this field", r.Flavor.Home())
	case isAbove && r.HasWorkVolume():
		r.warn(mountsAt.Key(holder.MountPath), "does not hold the work directory, "+
			"where Paddock mounts the volume named work; mount yours at %s", r.WorkDir)
	case holder != nil && (isOwn || !r.HasWorkVolume()) && r.isReadOnly(holder):
		r.warn(mountsAt.Key(holder.MountPath),
			"is read-only, so every job would fail in %s; change this mount or workDir", r.WorkDir)
	case !r.HasWorkVolume() && !r.CanCreateWorkDir():
		r.warn(r.configAt.Child("workDir"), "every job fails unless the image lets its user write to %s; "+
			"mount a volume there in %s", r.WorkDir, mountsAt)
	}
	isUnused := !r.HasWorkVolume() &&
		!v1alpha1.IsMounted(&corev1.PodSpec{Containers: []corev1.Container{*runner}}, v1alpha1.VolumeWork)
	if isUnused && v1alpha1.FindVolume(r.Spec, v1alpha1.VolumeWork) != nil && r.Mode == r.Config.Mode() {
		r.warn(r.specAt.Child("volumes").Key(v1alpha1.VolumeWork),
			"is not the work directory in this mode; mount it at %s in %s", r.WorkDir, mountsAt)
	}
}

func (r *review) isReadOnly(mount *corev1.VolumeMount) bool {
	volume := v1alpha1.FindVolume(r.Spec, mount.Name)
	return mount.ReadOnly || volume != nil &&
		(volume.ConfigMap != nil || volume.Secret != nil || volume.Projected != nil || volume.Image != nil)
}

// checkOwnVolumes finds the fields that shape a volume which the user's own has replaced.
func (r *review) checkOwnVolumes() {
	replaced := func(isSet bool, field, volume, dir string) {
		own, mount := v1alpha1.FindVolume(r.Spec, volume), layout.MountAt(r.Runner(), dir)
		if mount != nil && mount.Name != volume {
			volume = mount.Name
		} else if own == nil || own.EmptyDir != nil && *own.EmptyDir == (corev1.EmptyDirVolumeSource{}) {
			return
		}
		if isSet {
			r.warn(r.configAt.Child(field), "has no effect, since your own volume is at %s; set it in %s", dir,
				r.specAt.Child("volumes").Key(volume))
		}
	}
	config := r.Config
	replaced(config.VolumeSizeLimit != nil &&
		config.HasRunnerVolume(), "volumeSizeLimit", v1alpha1.VolumeRunner, layout.RunnerDir)
	replaced(config.VolumeStorageMedium != nil, "volumeStorageMedium", v1alpha1.VolumeRunner, layout.RunnerDir)
	replaced(config.DockerVarRunVolumeSizeLimit != nil &&
		r.Mode == v1alpha1.ModeDockerSidecar, "dockerVarRunVolumeSizeLimit", v1alpha1.VolumeVarRun, r.SocketDir())

	lacksVolume := !config.HasRunnerVolume() && v1alpha1.FindVolume(r.Spec, v1alpha1.VolumeRunner) == nil &&
		layout.MountAt(r.Runner(), layout.RunnerDir) == nil
	if lacksVolume && r.HasRunnerVolume() {
		r.warn(r.configAt.Child("volumeSizeLimit"), "has no effect: the runner gets its registration through a "+
			"volume at %s; give a size, or mount one of your own there", layout.RunnerDir)
	} else if lacksVolume && (r.Image().IsStock() || r.Flavor == v1alpha1.FlavorOfficial) {
		r.warn(r.configAt.Child("volumeSizeLimit"),
			"the runner does not start without a volume at %s; give a size, or mount one of your own there",
			layout.RunnerDir)
	}
}

// checkSharedDisks finds a disk that every pod of a pool would use, where only one can.
func (r *review) checkSharedDisks() {
	const dockerData = layout.DockerDataDir
	check := func(container *corev1.Container, dir, what string) {
		mount := layout.MountHolding(container, dir)
		if mount != nil && mount.SubPathExpr == "" && r.isShared(mount.Name) {
			r.warn(r.mountsAt(container.Name).Key(mount.MountPath),
				"gives every runner the same %s, which only one %s can use; %s", dir, what, r.ownDiskHint())
		}
	}
	switch r.Mode {
	case v1alpha1.ModeDockerSidecar:
		check(r.docker(), dockerData, "daemon")
		if layout.MountAt(r.Runner(), dockerData) != nil && layout.MountAt(r.docker(), dockerData) == nil {
			r.warn(r.mountsAt(v1alpha1.ContainerRunner).Key(dockerData),
				"has no effect, since dockerd runs in the sidecar; move it to %s", r.mountsAt(v1alpha1.ContainerDocker))
		}
	case v1alpha1.ModeDockerInRunner:
		check(r.Runner(), dockerData, "daemon")
	case v1alpha1.ModeNoDocker, v1alpha1.ModeKubernetes:
	}
	if !r.HasWorkVolume() || layout.MountAt(r.Runner(), r.WorkDir) != nil {
		check(r.Runner(), r.WorkDir, "job")
	}
	// Injection mounts these two by their names.
	for _, mount := range []corev1.VolumeMount{
		{Name: v1alpha1.VolumeWork, MountPath: r.WorkDir}, {Name: v1alpha1.VolumeRunner, MountPath: layout.RunnerDir},
	} {
		isUsed := layout.MountAt(r.Runner(), mount.MountPath) == nil &&
			(mount.Name != v1alpha1.VolumeWork || r.HasWorkVolume())
		if isUsed && r.isShared(mount.Name) {
			r.warn(r.specAt.Child("volumes").Key(mount.Name),
				"gives every runner the same %s, which only one can use; %s", mount.MountPath, r.ownDiskHint())
		}
	}
}

func (r *review) ownDiskHint() string {
	if r.flat != nil {
		return "give each its own with an ephemeral volume, or use a RunnerSet, which can keep one for each runner"
	}
	return "give each its own with spec.volumeClaimTemplates"
}

// isShared reports whether other pods of the pool would get the same files in a volume.
func (r *review) isShared(name string) bool {
	volume := v1alpha1.FindVolume(r.Spec, name)
	return r.isPool && volume != nil &&
		(volume.PersistentVolumeClaim != nil || volume.HostPath != nil || volume.NFS != nil)
}
