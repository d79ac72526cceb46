// Package sizes has the shapes of runner that an administrator defines once, and that teams pick by name.
// Applying one is pure and idempotent, and beats whatever the pod has.
package sizes

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Size is one definition. The JSON names feed the spec hash and must not change.
type Size struct {
	// Runner is for the runner container, in which a job's steps run.
	Runner corev1.ResourceRequirements `json:"runner,omitzero"`
	// Docker is shared by all that runs beside the steps: Docker with its containers, other sidecars, and services.
	Docker corev1.ResourceRequirements `json:"docker,omitzero"`
	// Job is for the job container in kubernetes mode.
	Job corev1.ResourceRequirements `json:"job,omitzero"`

	NodeSelector     map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations      []corev1.Toleration `json:"tolerations,omitempty"`
	RuntimeClassName string              `json:"runtimeClassName,omitempty"`
	// Price is what an hour of one runner costs, in place of the prices of its resources.
	Price *float64 `json:"price,omitempty"`
}

// Catalog is an installation's sizes, by name.
type Catalog map[string]Size

// BuiltIn are the sizes that every installation starts with.
func BuiltIn() Catalog {
	return Catalog{
		"small":  {Runner: corev1.ResourceRequirements{Limits: amounts("1", "4Gi")}},
		"medium": {Runner: corev1.ResourceRequirements{Limits: amounts("2", "8Gi")}},
		"large":  {Runner: corev1.ResourceRequirements{Limits: amounts("4", "16Gi")}},
	}
}

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	}
}

// With returns the catalog with an administrator's definitions, of which nil removes a size.
// One that leaves out the CPU or the memory keeps what the size had, and a new one gets medium's.
func (c Catalog) With(definitions map[string]*Size) Catalog {
	merged := Catalog{}
	maps.Copy(merged, c)
	for name, definition := range definitions {
		if definition == nil {
			delete(merged, name)
			continue
		}
		size, usual := *definition, complete(c[name].Runner, BuiltIn()["medium"].Runner)
		if !isEmpty(size.Job) {
			size.Job = complete(size.Job, usual)
		}
		if !isEmpty(size.Runner) || isEmpty(size.Job) {
			size.Runner = complete(size.Runner, usual)
		}
		merged[name] = size
	}
	return merged
}

// complete adds the usual resources of which own names neither a request nor a limit.
func complete(own, usual corev1.ResourceRequirements) corev1.ResourceRequirements {
	result := *own.DeepCopy()
	for name, request := range withRequests(usual).Requests {
		if _, isNamed := withRequests(own).Requests[name]; isNamed {
			continue
		}
		set(&result.Requests, name, request)
		if limit, isSet := usual.Limits[name]; isSet {
			set(&result.Limits, name, limit)
		}
	}
	return result
}

// Names are sorted, and never nil.
func (c Catalog) Names() []string {
	names := slices.AppendSeq([]string{}, maps.Keys(c))
	slices.Sort(names)
	return names
}

// Of is the size that a config names, as In gives it. It is nil if the config names none, or one that is not here.
func (c Catalog) Of(config *v1alpha1.RunnerConfig) *Size {
	if size, isKnown := c[config.Size]; isKnown {
		return new(size.In(config.Mode()))
	}
	return nil
}

// In is all of the size that shapes the pods of one mode, with what the definition leaves out filled in.
// If that has only one of Runner and Job, it is for whichever container runs the steps.
func (s Size) In(mode v1alpha1.Mode) Size {
	switch hasBoth := !isEmpty(s.Runner) && !isEmpty(s.Job); {
	case mode == v1alpha1.ModeKubernetes && !hasBoth:
		relay := corev1.ResourceRequirements{Requests: amounts("100m", "512Mi"), Limits: amounts("1", "1Gi")}
		s.Runner, s.Job = relay, s.steps()
	case mode != v1alpha1.ModeKubernetes && !hasBoth:
		s.Runner, s.Job = s.steps(), corev1.ResourceRequirements{}
	case mode != v1alpha1.ModeKubernetes:
		s.Job = corev1.ResourceRequirements{}
	}
	s.Runner, s.Job, s.Price = withRequests(s.Runner), withRequests(s.Job), nil
	s.Docker = withRequests(complete(s.Docker, beside(s.steps())))
	return s
}

// steps are the job's resources, or else the runner's.
func (s Size) steps() corev1.ResourceRequirements {
	if isEmpty(s.Job) {
		return s.Runner
	}
	return s.Job
}

// beside lets a job that works in containers use as much as one that works in its steps. It requests little,
// since the scheduler and the kubelet's evictions go by the pod's sum, which has the steps' request already.
func beside(steps corev1.ResourceRequirements) corev1.ResourceRequirements {
	shared := corev1.ResourceRequirements{Requests: amounts("100m", "256Mi"), Limits: corev1.ResourceList{}}
	for name, little := range shared.Requests {
		if limit, isSet := steps.Limits[name]; isSet {
			shared.Limits[name], shared.Requests[name] = limit, smaller(little, limit)
		}
	}
	return shared
}

// withRequests takes the limit for a request that is left out, as Kubernetes does.
func withRequests(resources corev1.ResourceRequirements) corev1.ResourceRequirements {
	if isEmpty(resources) {
		return corev1.ResourceRequirements{}
	}
	requests := corev1.ResourceList{}
	maps.Copy(requests, resources.Limits)
	maps.Copy(requests, resources.Requests)
	return corev1.ResourceRequirements{Requests: requests, Limits: resources.Limits}
}

func isEmpty(resources corev1.ResourceRequirements) bool {
	return len(resources.Requests)+len(resources.Limits) == 0
}

func smaller(a, b resource.Quantity) resource.Quantity {
	if b.Cmp(a) < 0 {
		return b
	}
	return a
}

// Requests are all that one runner asks for while it has a job without services: CPU, memory and devices.
func (s Size) Requests(mode v1alpha1.Mode) corev1.ResourceList {
	s = s.In(mode)
	parts := []corev1.ResourceList{s.Runner.Requests, s.Job.Requests}
	if mode == v1alpha1.ModeDockerSidecar {
		parts = append(parts, s.Docker.Requests)
	}
	total := corev1.ResourceList{}
	for _, part := range parts {
		for name, amount := range part {
			sum := total[name]
			sum.Add(amount)
			total[name] = sum
		}
	}
	return total
}

// Room is what a job's steps can use: each resource's limit, or its request if it has none.
func (s Size) Room(mode v1alpha1.Mode) corev1.ResourceList {
	steps, room := s.In(mode).steps(), corev1.ResourceList{}
	maps.Copy(room, steps.Requests)
	maps.Copy(room, steps.Limits)
	return room
}
