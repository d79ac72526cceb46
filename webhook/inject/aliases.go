package inject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
)

// The reconcilers share what follows with injection, so it is defined below both. These names are released API.

// Defaults are the operator's settings that shape a pod.
type Defaults = podtemplate.Defaults

// EnvStatusUpdateHook makes the Summerwind image report on its Runner object.
const EnvStatusUpdateHook = podtemplate.EnvStatusUpdateHook

// Gate adds the scheduling gate that the reconciler lifts.
func Gate(spec *corev1.PodSpec) { podtemplate.Gate(spec) }

// Volumes names the volumes that injection may add for a config, which a template may therefore mount.
func Volumes(config *v1alpha1.RunnerConfig) []string { return podtemplate.Volumes(config) }
