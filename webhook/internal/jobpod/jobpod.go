// Package jobpod fits the pods that the container hooks make to their runner and their namespace. It is pure and
// idempotent. Many job images need root, so a pod gets a user or resources only where it would otherwise be refused.
package jobpod

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/poddefaults"
	"github.com/paddock/paddock/webhook/internal/layout"
)

// Surroundings are what a job pod must fit.
type Surroundings struct {
	// Runner is the spec of the pod whose job it is.
	Runner *corev1.PodSpec
	// PodSecurity is the level that the namespace enforces.
	PodSecurity string
	Quotas      []corev1.ResourceQuota
	LimitRanges []corev1.LimitRange
	// WorkflowPullSecrets hold the workflow's registry credentials, which the
	// hooks drop if their template names others.
	WorkflowPullSecrets []string
	// Defaults are the administrator's.
	Defaults poddefaults.Defaults
}

// Fit changes a job pod's spec in place.
func (s Surroundings) Fit(spec *corev1.PodSpec) {
	s.followRunner(spec)
	s.useReservation(spec)
	s.takeDefaults(spec)
	s.meetQuotas(spec)
	s.meetPodSecurity(spec)
}

// sharesWorkClaim tells the pods of hooks 0.7, which run on the runner's node.
func sharesWorkClaim(spec *corev1.PodSpec) bool {
	work := v1alpha1.FindVolume(spec, v1alpha1.VolumeWork)
	return work != nil && work.PersistentVolumeClaim != nil
}

// followRunner keeps a job on the kind of node that its runner was meant for, and lets it pull the runner's image.
func (s Surroundings) followRunner(spec *corev1.PodSpec) {
	for _, toleration := range s.Runner.Tolerations {
		// A pod has had its own tolerations for an unready node from the API server already.
		if !slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool {
			return own.MatchToleration(&toleration)
		}) {
			spec.Tolerations = append(spec.Tolerations, *toleration.DeepCopy())
		}
	}
	for _, name := range s.WorkflowPullSecrets {
		spec.ImagePullSecrets = appendMissing(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if sharesWorkClaim(spec) {
		return
	}
	spec.ImagePullSecrets = appendMissing(spec.ImagePullSecrets, s.Runner.ImagePullSecrets...)
	if len(spec.NodeSelector) > 0 || spec.NodeName != "" || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil ||
		needsDevice(spec) {
		return
	}
	spec.NodeSelector = maps.Clone(s.Runner.NodeSelector)
	if s.Runner.Affinity != nil && s.Runner.Affinity.NodeAffinity != nil {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.NodeAffinity = s.Runner.Affinity.NodeAffinity.DeepCopy()
	}
}

// needsDevice reports whether a job asks for something such as a GPU, which its runner's nodes may well lack.
func needsDevice(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(spec.Containers[0].Resources.Limits)),
		func(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") })
}

func appendMissing[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// containers are the init containers and then the others.
func containers(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (s Surroundings) meetPodSecurity(spec *corev1.PodSpec) {
	if s.PodSecurity != "baseline" && s.PodSecurity != "restricted" {
		return
	}
	for _, container := range containers(spec) {
		// A workflow's "5432:5432" becomes a host port. The job reaches the service on localhost without it.
		for i, port := range container.Ports {
			if port.HostPort == port.ContainerPort {
				container.Ports[i].HostPort = 0
			}
		}
		if s.PodSecurity == "restricted" {
			s.restrict(container, ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{}))
		}
	}
}

// restrict fills in what the restricted level demands. A value that someone has set stays, even if it is refused.
func (s Surroundings) restrict(container *corev1.Container, pod corev1.PodSecurityContext) {
	container.SecurityContext = cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	own := container.SecurityContext
	if own.RunAsNonRoot == nil && pod.RunAsNonRoot == nil {
		own.RunAsNonRoot = new(true)
		if own.RunAsUser == nil && pod.RunAsUser == nil {
			// Most images name root. The runner's user can write to the work directory.
			runner := layout.Layout{Spec: s.Runner}
			own.RunAsUser = new(cmp.Or(ptr.Deref(runner.User(runner.Runner()), 0), layout.RunnerUID))
		}
	}
	if own.SeccompProfile == nil && pod.SeccompProfile == nil {
		own.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	if !ptr.Deref(own.Privileged, false) {
		own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
	}
	own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{})
	own.Capabilities.Drop = appendMissing(own.Capabilities.Drop, "ALL")
}
