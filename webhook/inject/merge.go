package inject

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/layout"
)

func textVar(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: runnerpod.Literal(value)}
}

func fieldVar(name, fieldPath string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: fieldPath},
	}}
}

func envNamed(name string) func(corev1.EnvVar) bool {
	return func(v corev1.EnvVar) bool { return v.Name == name }
}

// setEnv overrides the user's variables in place, so that later ones which refer to them still resolve.
func setEnv(container *corev1.Container, variables ...corev1.EnvVar) {
	for _, variable := range variables {
		i := slices.IndexFunc(container.Env, envNamed(variable.Name))
		if i < 0 {
			container.Env = append(container.Env, variable)
			continue
		}
		container.Env = slices.Insert(slices.DeleteFunc(container.Env, envNamed(variable.Name)), i, variable)
	}
}

// defaultEnv adds the variables that the user has not set.
func defaultEnv(container *corev1.Container, variables ...corev1.EnvVar) {
	for _, variable := range variables {
		if v1alpha1.FindEnv(container, variable.Name) == nil {
			container.Env = append(container.Env, variable)
		}
	}
}

// mountAt adds a mount unless the user has put something at its path.
func mountAt(container *corev1.Container, mount corev1.VolumeMount) {
	if layout.MountAt(container, mount.MountPath) == nil {
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
}

func mountVolume(container *corev1.Container, volume, mountPath string) {
	mountAt(container, corev1.VolumeMount{Name: volume, MountPath: mountPath})
}

// addVolume adds a volume or replaces its placeholder. Any other volume of that name is the user's, and stays.
func (b builder) addVolume(volume corev1.Volume) {
	switch existing := v1alpha1.FindVolume(b.Spec, volume.Name); {
	case existing == nil:
		b.Spec.Volumes = append(b.Spec.Volumes, volume)
	case existing.EmptyDir != nil && *existing.EmptyDir == corev1.EmptyDirVolumeSource{}:
		*existing = volume
	}
}

func (b builder) addEmptyDir(name string, source corev1.EmptyDirVolumeSource) {
	b.addVolume(corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &source}})
}

// initContainer returns the named init container, appended if it is missing.
func (b builder) initContainer(name string) *corev1.Container {
	spec := b.Spec
	if v1alpha1.FindContainer(spec.InitContainers, name) == nil {
		spec.InitContainers = append(spec.InitContainers, corev1.Container{Name: name})
	}
	return v1alpha1.FindContainer(spec.InitContainers, name)
}
