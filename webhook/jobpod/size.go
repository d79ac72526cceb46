package jobpod

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/webhook/layout"
)

// takeSize gives the job container the size's resources for a job, and has the services share those for Docker.
func (s Surroundings) takeSize(spec *corev1.PodSpec) {
	if s.Size == nil {
		return
	}
	size, isPlaced := *s.Size, sharesWorkClaim(spec)
	if isPlaced {
		size.NodeSelector = nil // It must run beside its runner, which may be from before the size changed.
	}
	size.Schedule(spec)
	sizes.Bound(spec, jobOf(spec).Name, size.Job, size.Docker)
	for _, container := range layout.Containers(spec) {
		own := &container.Resources
		for name, request := range own.Requests {
			switch least := s.leastRequest(name, own.Limits[name]); {
			case sizes.IsDevice(name):
			case isPlaced: // Its runner has reserved the room, or else nobody has looked for any.
				own.Requests[name] = least
			default:
				own.Requests[name] = larger(request, least)
			}
		}
	}
}
