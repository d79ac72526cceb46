package sizes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Schedule gives a pod the node selector, the tolerations and the runtime class.
func (s Size) Schedule(spec *corev1.PodSpec) {
	// A pod that names its node skips the scheduler, and the kubelet fails it over a selector.
	if len(s.NodeSelector) > 0 && spec.NodeName == "" {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, s.NodeSelector)
	}
	for _, toleration := range s.Tolerations {
		isSame := func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) }
		if !slices.ContainsFunc(spec.Tolerations, isSame) {
			spec.Tolerations = append(spec.Tolerations, *toleration.DeepCopy())
		}
	}
	if s.RuntimeClassName != "" && ptr.Deref(spec.RuntimeClassName, "") != s.RuntimeClassName {
		// The API server fills in the overhead of a class. It looks again after a change, and refuses a mismatch.
		spec.RuntimeClassName, spec.Overhead = new(s.RuntimeClassName), nil
	}
}

// Bound gives every container of a pod its resources. The container named main gets steps, and so does each init
// container that ends before it starts. All others share beside, but for those in spared, which are left alone.
func Bound(spec *corev1.PodSpec, main string, steps, beside corev1.ResourceRequirements, spared ...string) {
	spec.Resources, spec.ResourceClaims = nil, nil
	var others []*corev1.Container
	give := func(container *corev1.Container, runsAlone bool) {
		switch {
		case slices.Contains(spared, container.Name):
		case runsAlone:
			container.Resources = Over(container.Resources, steps)
		default:
			others = append(others, container)
		}
	}
	for i := range spec.InitContainers {
		give(&spec.InitContainers[i], spec.InitContainers[i].RestartPolicy == nil)
	}
	for i := range spec.Containers {
		give(&spec.Containers[i], spec.Containers[i].Name == main)
	}
	share(beside, others)
}

// Over puts a size's resources in the place of a container's own.
// Only storage is left to the container, where the size does not speak of it.
func Over(own, given corev1.ResourceRequirements) corev1.ResourceRequirements {
	const storage = corev1.ResourceEphemeralStorage
	result := *given.DeepCopy()
	if _, isGiven := given.Requests[storage]; isGiven {
		return result
	}
	if request, isSet := own.Requests[storage]; isSet {
		set(&result.Requests, storage, request)
	}
	if limit, isSet := own.Limits[storage]; isSet {
		set(&result.Limits, storage, limit)
	}
	return result
}

// share divides a budget. A device cannot be divided, and goes to Docker.
func share(budget corev1.ResourceRequirements, containers []*corev1.Container) {
	given := make([]corev1.ResourceRequirements, len(containers))
	for name, request := range budget.Requests {
		limit, hasLimit := budget.Limits[name]
		limits := divideLimit(name, limit, containers)
		for i, container := range containers {
			switch {
			case !IsDevice(name) && hasLimit:
				set(&given[i].Requests, name, smaller(part(name, request, len(containers)), limits[i]))
				set(&given[i].Limits, name, limits[i])
			case !IsDevice(name):
				set(&given[i].Requests, name, part(name, request, len(containers)))
			case container.Name == v1alpha1.ContainerDocker:
				set(&given[i].Requests, name, request)
				set(&given[i].Limits, name, limit)
			}
		}
	}
	for i, container := range containers {
		container.Resources = Over(container.Resources, given[i])
	}
}

// divideLimit gives equal parts. A container that asks for less keeps its own limit, which leaves more to the others.
func divideLimit(name corev1.ResourceName, limit resource.Quantity, among []*corev1.Container) []resource.Quantity {
	limits, left := make([]resource.Quantity, len(among)), limit.DeepCopy()
	open := map[int]*corev1.Container{}
	maps.Insert(open, slices.All(among))
	for len(open) > 0 {
		equal, before := part(name, left, len(open)), len(open)
		for i, container := range open {
			limits[i] = equal
			// To Kubernetes a limit of zero is none. Docker's own may be a default's, which would shrink the size.
			if own := container.Resources.Limits[name]; own.Sign() > 0 && own.Cmp(equal) < 0 &&
				container.Name != v1alpha1.ContainerDocker {
				limits[i] = own
				left.Sub(own)
				delete(open, i)
			}
		}
		if len(open) == before {
			break
		}
	}
	return limits
}

// part is one of n equal parts, rounded down, but never to zero.
func part(name corev1.ResourceName, whole resource.Quantity, n int) resource.Quantity {
	switch {
	case n == 1 || whole.IsZero():
		return whole.DeepCopy()
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(max(whole.MilliValue()/int64(n), 1), whole.Format)
	default:
		return *resource.NewQuantity(max(whole.Value()/int64(n), 1), whole.Format)
	}
}

// IsDevice is true of a resource, such as a GPU, whose request must equal its limit.
func IsDevice(name corev1.ResourceName) bool {
	return name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage
}

func set(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount.DeepCopy()
}
