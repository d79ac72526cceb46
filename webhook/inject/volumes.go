package inject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/layout"
)

const (
	volumeTemp = "paddock-tmp"
	// volumeHome, which the init container of the same name fills, is a writable
	// copy of the official image's installation.
	volumeHome = "paddock-home"
)

func (b builder) addRunnerVolume() {
	if b.HasRunnerVolume() {
		source := corev1.EmptyDirVolumeSource{SizeLimit: b.Config.VolumeSizeLimit}
		if b.Config.VolumeStorageMedium != nil {
			source.Medium = corev1.StorageMedium(*b.Config.VolumeStorageMedium)
		}
		b.addEmptyDir(v1alpha1.VolumeRunner, source)
	}
	b.mountRunnerVolume(b.Runner())
}

func (b builder) mountRunnerVolume(container *corev1.Container) {
	if v1alpha1.FindVolume(b.Spec, v1alpha1.VolumeRunner) != nil {
		mountVolume(container, v1alpha1.VolumeRunner, layout.RunnerDir)
	}
}

func (b builder) addWorkVolume() {
	if !b.HasWorkVolume() {
		return
	}
	if claim := b.Config.WorkVolumeClaimTemplate; claim != nil && b.Mode == v1alpha1.ModeKubernetes {
		b.addVolume(claim.DeepCopy().Volume())
	} else {
		b.addEmptyDir(v1alpha1.VolumeWork, corev1.EmptyDirVolumeSource{})
	}
	mountVolume(b.Runner(), v1alpha1.VolumeWork, b.WorkDir)
}

// allowReadOnlyRoot puts volumes where the agent must write.
func (b builder) allowReadOnlyRoot() {
	if !b.HasReadOnlyRoot() {
		return
	}
	if layout.MountAt(b.Runner(), "/tmp") == nil {
		b.addEmptyDir(volumeTemp, corev1.EmptyDirVolumeSource{})
		mountVolume(b.Runner(), volumeTemp, "/tmp")
	}
	if b.Flavor == v1alpha1.FlavorOfficial && layout.MountAt(b.Runner(), officialHome) == nil {
		b.copyToVolume(volumeHome, officialHome, volumeHome, "/mnt/home")
		mountVolume(b.Runner(), volumeHome, officialHome)
	}
}
