package poddefaults

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Secure gives a pod the fields of the security context that it has not set.
func (d Defaults) Secure(spec *corev1.PodSpec) {
	given := d.SecurityContext.DeepCopy()
	if isForWindows(spec) { // The others are Linux's.
		given = &corev1.PodSecurityContext{WindowsOptions: given.WindowsOptions}
	}
	if asksForRoot(spec) {
		given.RunAsNonRoot = nil
	}
	from := reflect.ValueOf(given).Elem()
	if from.IsZero() {
		return
	}
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	own := reflect.ValueOf(spec.SecurityContext).Elem()
	for i := range own.NumField() {
		if own.Field(i).IsZero() {
			own.Field(i).Set(from.Field(i))
		}
	}
}

func isForWindows(spec *corev1.PodSpec) bool {
	return spec.OS != nil && spec.OS.Name == corev1.Windows ||
		spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
}

// asksForRoot is true of a pod that runAsNonRoot would keep from starting.
func asksForRoot(spec *corev1.PodSpec) bool {
	isRoot := func(container corev1.Container) bool {
		own := container.SecurityContext
		return own != nil && ptr.Deref(own.RunAsUser, -1) == 0 && own.RunAsNonRoot == nil
	}
	return spec.SecurityContext != nil && ptr.Deref(spec.SecurityContext.RunAsUser, -1) == 0 ||
		slices.ContainsFunc(spec.Containers, isRoot) || slices.ContainsFunc(spec.InitContainers, isRoot)
}
