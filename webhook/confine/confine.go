// Package confine takes from runner pods and job pods what nobody has asked for. It is pure and idempotent.
package confine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/webhook/layout"
)

// Restricted is the strictest level of Pod Security.
const Restricted = "restricted"

// Restrict fills in what that level demands. A value that someone has set stays, even if it is refused.
// A container that names no user runs as the given one.
func Restrict(spec *corev1.PodSpec, user int64) {
	pod := ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{})
	for _, container := range layout.Containers(spec) {
		DropCapability(container, "ALL")
		own := container.SecurityContext
		if own.RunAsNonRoot == nil && pod.RunAsNonRoot == nil {
			own.RunAsNonRoot = new(true)
			if own.RunAsUser == nil && pod.RunAsUser == nil {
				own.RunAsUser = new(user)
			}
		}
		if own.SeccompProfile == nil && pod.SeccompProfile == nil {
			own.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		}
		if !ptr.Deref(own.Privileged, false) {
			own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
		}
	}
}

// DropCapability takes a capability from a container, unless that asks for it by name.
func DropCapability(container *corev1.Container, name corev1.Capability) {
	container.SecurityContext = cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	own := cmp.Or(container.SecurityContext.Capabilities, &corev1.Capabilities{})
	if container.SecurityContext.Capabilities = own; !slices.Contains(slices.Concat(own.Add, own.Drop), name) &&
		!slices.Contains(own.Drop, "ALL") {
		own.Drop = append(own.Drop, name)
	}
}

// DropAccountToken keeps the token of the namespace's default account from a pod that has neither named an account
// nor asked for one's token. The API server has mounted it by the time that a webhook sees the pod.
func DropAccountToken(spec *corev1.PodSpec) {
	if spec.AutomountServiceAccountToken != nil || cmp.Or(spec.ServiceAccountName, "default") != "default" {
		return
	}
	spec.AutomountServiceAccountToken = new(false)
	isToken := func(volume string) bool { return strings.HasPrefix(volume, "kube-api-access-") }
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return isToken(v.Name) })
	for _, container := range layout.Containers(spec) {
		container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts,
			func(m corev1.VolumeMount) bool { return isToken(m.Name) })
	}
}
