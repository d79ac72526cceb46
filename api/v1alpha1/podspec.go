package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Find returns the first item that matches, in its place in the list, or nil.
func Find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// FindContainer returns the named container, or nil.
func FindContainer(containers []corev1.Container, name string) *corev1.Container {
	return Find(containers, func(c corev1.Container) bool { return c.Name == name })
}

// FindEnv returns the variable of that name that is in effect in a container, or nil. The container may be nil.
func FindEnv(container *corev1.Container, name string) *corev1.EnvVar {
	if container != nil {
		for i, variable := range slices.Backward(container.Env) {
			if variable.Name == name {
				return &container.Env[i]
			}
		}
	}
	return nil
}

// FindVolume returns the named volume, or nil.
func FindVolume(spec *corev1.PodSpec, name string) *corev1.Volume {
	return Find(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// IsMounted reports whether any container mounts the named volume.
func IsMounted(spec *corev1.PodSpec, volume string) bool {
	mounts := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
	}
	return slices.ContainsFunc(spec.Containers, mounts) || slices.ContainsFunc(spec.InitContainers, mounts)
}

// IsPlaceholder reports whether a volume only stands in for one that is
// injected later. A StatefulSet's template may not mount an undeclared volume.
func IsPlaceholder(spec *corev1.PodSpec, volume *corev1.Volume) bool {
	return volume.EmptyDir != nil && *volume.EmptyDir == corev1.EmptyDirVolumeSource{} && IsMounted(spec, volume.Name)
}

// AsksToBeRunner reports whether the labels of a pod or template have the runner label.
func AsksToBeRunner(labels map[string]string) bool { return labels[LabelRunner] == "true" }
