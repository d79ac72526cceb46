package advice

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/webhook/layout"
)

// checkSize finds the resources that a size takes the place of. A sidecar's own limits still count.
func (r *review) checkSize() {
	if r.Config.Size == "" {
		return
	}
	const decided = "has no effect, since the size decides; remove it, or pick another size"
	check := func(at *field.Path, own *corev1.ResourceRequirements, isLost func(corev1.ResourceName) bool) {
		if own != nil && (len(own.Claims) > 0 || slices.ContainsFunc(resourceNames(own), isLost)) {
			r.warn(at, decided)
		}
	}
	allButStorage := func(name corev1.ResourceName) bool { return name != corev1.ResourceEphemeralStorage }
	for _, container := range layout.Containers(r.Spec) {
		isLost := allButStorage
		if r.sharesSize(container) {
			isLost = sizes.IsDevice
		}
		check(r.resourcesAt(container.Name), &container.Resources, isLost)
	}
	check(r.specAt.Child("resources"), r.Spec.Resources, allButStorage)
	if template := r.Config.JobPodTemplate; template != nil && r.Mode == v1alpha1.ModeKubernetes {
		check(r.configAt.Child("jobPodTemplate", "resources"), template.Resources, allButStorage)
	}
}

func resourceNames(resources *corev1.ResourceRequirements) []corev1.ResourceName {
	return slices.AppendSeq(slices.Collect(maps.Keys(resources.Requests)), maps.Keys(resources.Limits))
}

// sharesSize is true of a sidecar of the team's own.
func (r *review) sharesSize(container *corev1.Container) bool {
	isSidecar := container.RestartPolicy != nil || v1alpha1.FindContainer(r.Spec.Containers, container.Name) != nil
	return isSidecar && container.Name != v1alpha1.ContainerRunner && container.Name != v1alpha1.ContainerDocker
}

func (r *review) resourcesAt(container string) *field.Path {
	switch {
	case r.flat != nil && container == v1alpha1.ContainerRunner && r.flat.Resources != nil:
		return r.specAt.Child("resources")
	case r.flat != nil && container == v1alpha1.ContainerDocker && r.flat.DockerdContainerResources != nil:
		return r.specAt.Child("dockerdContainerResources")
	default:
		return r.containerAt(container).Child("resources")
	}
}
