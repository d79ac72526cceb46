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
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/webhook/confine"
	"github.com/paddock/paddock/webhook/layout"
)

// Surroundings are what a job pod must fit.
type Surroundings struct {
	// Runner is the spec of the pod whose job it is.
	Runner *corev1.PodSpec
	// KeepsPlace says that nothing of the runner's may change where the job pod can be scheduled.
	// An AutoscalingRunnerSet's team has chosen that in its hook template, which ARC leaves as it is.
	KeepsPlace bool
	// PodSecurity is the level that the namespace enforces.
	PodSecurity string
	Quotas      []corev1.ResourceQuota
	LimitRanges []corev1.LimitRange
	// WorkflowPullSecrets hold the workflow's registry credentials, which the
	// hooks drop if their template names others.
	WorkflowPullSecrets []string
	// Defaults are the administrator's.
	Defaults poddefaults.Defaults
	// Size is the runner's, if it has one that is still defined.
	Size *sizes.Size
}

// Fit changes a job pod's spec in place.
func (s Surroundings) Fit(spec *corev1.PodSpec) {
	s.takePullSecrets(spec)
	s.followRunner(spec)
	s.useReservation(spec)
	s.takeDefaults(spec)
	s.takeSize(spec)
	s.meetQuotas(spec)
	s.meetPodSecurity(spec)
	confine.DropAccountToken(spec)
}

// sharesWorkClaim tells the pods of hooks 0.7, which run on the runner's node.
func sharesWorkClaim(spec *corev1.PodSpec) bool {
	work := v1alpha1.FindVolume(spec, v1alpha1.VolumeWork)
	return work != nil && work.PersistentVolumeClaim != nil
}

// takePullSecrets lets a job pod pull the workflow's images and, with hooks 0.8, the runner's.
func (s Surroundings) takePullSecrets(spec *corev1.PodSpec) {
	for _, name := range s.WorkflowPullSecrets {
		spec.ImagePullSecrets = appendMissing(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	if !sharesWorkClaim(spec) {
		spec.ImagePullSecrets = appendMissing(spec.ImagePullSecrets, s.Runner.ImagePullSecrets...)
	}
}

// followRunner keeps a job on the kind of node that its runner was meant for.
func (s Surroundings) followRunner(spec *corev1.PodSpec) {
	if s.KeepsPlace && spec.NodeName == "" { // Tolerations cannot move a pod that has its node.
		return
	}
	for _, toleration := range s.Runner.Tolerations {
		// A pod has had its own tolerations for an unready node from the API server already.
		if !slices.ContainsFunc(spec.Tolerations, func(own corev1.Toleration) bool {
			return own.MatchToleration(&toleration)
		}) {
			spec.Tolerations = append(spec.Tolerations, *toleration.DeepCopy())
		}
	}
	if sharesWorkClaim(spec) || len(spec.NodeSelector) > 0 || spec.NodeName != "" ||
		spec.Affinity != nil && spec.Affinity.NodeAffinity != nil || needsDevice(spec) {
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

func (s Surroundings) meetPodSecurity(spec *corev1.PodSpec) {
	if s.PodSecurity != "baseline" && s.PodSecurity != confine.Restricted {
		return
	}
	for _, container := range layout.Containers(spec) {
		// A workflow's "5432:5432" becomes a host port. The job reaches the service on localhost without it.
		for i, port := range container.Ports {
			if port.HostPort == port.ContainerPort {
				container.Ports[i].HostPort = 0
			}
		}
	}
	if s.PodSecurity == confine.Restricted {
		confine.Restrict(spec, s.runnerUser())
	}
}

// runnerUser is for a pod that may not be root, as most images are. That user can write to the work directory.
func (s Surroundings) runnerUser() int64 {
	runner := layout.Layout{Spec: s.Runner}
	return cmp.Or(ptr.Deref(runner.User(runner.Runner()), 0), layout.RunnerUID)
}
