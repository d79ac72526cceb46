package jobpod

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/layout"
)

const jobContainer = "job"

// jobOf is the container in which the steps run.
func jobOf(spec *corev1.PodSpec) *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(spec.Containers, jobContainer), &spec.Containers[0])
}

// useReservation drops the requests that the runner pod holds for this one, which would otherwise need the room twice.
func (s Surroundings) useReservation(spec *corev1.PodSpec) {
	reserve, job := v1alpha1.FindContainer(s.Runner.InitContainers, v1alpha1.ContainerReserve),
		v1alpha1.FindContainer(spec.Containers, jobContainer)
	if reserve == nil || job == nil || !sharesWorkClaim(spec) {
		return
	}
	for name, reserved := range reserve.Resources.Requests {
		if request, ok := job.Resources.Requests[name]; ok && request.Cmp(reserved) <= 0 {
			job.Resources.Requests[name] = smaller(request, s.leastRequest(name, job.Resources.Limits[name]))
		}
	}
}

// takeDefaults fills in what neither the job's template nor its runner has given.
func (s Surroundings) takeDefaults(spec *corev1.PodSpec) {
	defaults := s.Defaults
	// A team's class for its runners holds for their jobs too.
	if defaults.PriorityClassName != "" && !s.KeepsPlace {
		defaults.PriorityClassName = cmp.Or(s.Runner.PriorityClassName, defaults.PriorityClassName)
	}
	if defaults.RuntimeClassName != "" && !s.KeepsPlace {
		defaults.RuntimeClassName = ptr.Deref(s.Runner.RuntimeClassName, defaults.RuntimeClassName)
	}
	if sharesWorkClaim(spec) {
		defaults.NodeSelector = nil // It must run beside its runner, wherever the team has put that.
	}
	if security := &defaults.SecurityContext; ptr.Deref(security.RunAsNonRoot, false) && security.RunAsUser == nil {
		security.RunAsUser = new(s.runnerUser())
	}
	defaults.Schedule(spec)
	defaults.Secure(spec)
	job := jobOf(spec)
	defaults.Export(job)
	for _, name := range defaults.Provide(spec, job) {
		if sharesWorkClaim(spec) { // Nobody has looked for room on that node.
			own := &job.Resources
			own.Requests = with(own.Requests, name, s.leastRequest(name, own.Limits[name]))
		}
	}
}

// FitReservation takes the reservation out of a runner pod under a quota on limits. The sidecar cannot
// have limits below its requests and the job keeps its own, so such a quota would count the job twice.
func FitReservation(runner *corev1.PodSpec, quotas []corev1.ResourceQuota) {
	isLimit := func(name corev1.ResourceName) bool { return strings.HasPrefix(string(name), "limits.") }
	if slices.ContainsFunc(demandedOf(runner, quotas), isLimit) {
		runner.InitContainers = slices.DeleteFunc(runner.InitContainers,
			func(c corev1.Container) bool { return c.Name == v1alpha1.ContainerReserve })
	}
}

func compare(a, b resource.Quantity) int { return a.Cmp(b) }

func smaller(amounts ...resource.Quantity) resource.Quantity { return slices.MinFunc(amounts, compare) }

func larger(amounts ...resource.Quantity) resource.Quantity { return slices.MaxFunc(amounts, compare) }

// leastRequest is the smallest request that the namespace's LimitRanges admit beside a limit.
func (s Surroundings) leastRequest(name corev1.ResourceName, limit resource.Quantity) (least resource.Quantity) {
	for _, limitRange := range s.LimitRanges {
		for _, rule := range limitRange.Spec.Limits {
			least = larger(least, rule.Min[name])
			if ratio := rule.MaxLimitRequestRatio[name]; ratio.Sign() > 0 {
				share := math.Ceil(float64(limit.MilliValue()) / ratio.AsApproximateFloat64())
				least = larger(least, *resource.NewMilliQuantity(int64(share), limit.Format))
			}
		}
	}
	if name != corev1.ResourceCPU {
		least.RoundUp(0) // Whole bytes.
	}
	return least
}

// fallback stands in for a runner that started before the quota came.
var fallback = corev1.ResourceRequirements{
	Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
	},
	Limits: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi"),
	},
}

// meetQuotas gives each container the requests and limits that a quota refuses it without.
// It takes the runner's values.
func (s Surroundings) meetQuotas(spec *corev1.PodSpec) {
	if spec.Resources != nil {
		return // Then a quota asks nothing of the containers.
	}
	demanded := demandedOf(spec, s.Quotas)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		needsLimit := slices.Contains(demanded, "limits."+name)
		if !needsLimit && !slices.Contains(demanded, name) && !slices.Contains(demanded, "requests."+name) {
			continue
		}
		model := v1alpha1.FindContainer(s.Runner.Containers, v1alpha1.ContainerRunner).Resources
		for i := range spec.Containers {
			s.fill(&spec.Containers[i].Resources, name, model, needsLimit, spec.NodeName != "")
		}
		// An init container that asks for no more than the first container adds nothing to the pod's total.
		for i := range spec.InitContainers {
			s.fill(&spec.InitContainers[i].Resources, name, spec.Containers[0].Resources, needsLimit,
				spec.NodeName != "")
		}
	}
}

func (s Surroundings) fill(
	own *corev1.ResourceRequirements, name corev1.ResourceName, model corev1.ResourceRequirements, needsLimit,
	isUnscheduled bool,
) {
	if _, set := own.Limits[name]; !set && needsLimit {
		own.Limits = with(own.Limits, name, larger(firstOf(name, model.Limits, fallback.Limits), own.Requests[name]))
	}
	if _, set := own.Requests[name]; set {
		return
	}
	request := firstOf(name, model.Requests, fallback.Requests)
	if isUnscheduled { // Nobody has looked for room on its node.
		request = s.leastRequest(name, own.Limits[name])
	}
	if limit, set := own.Limits[name]; set {
		request = smaller(request, limit)
	}
	own.Requests = with(own.Requests, name, request)
}

func firstOf(name corev1.ResourceName, first, second corev1.ResourceList) resource.Quantity {
	if amount, ok := first[name]; ok {
		return amount
	}
	return second[name]
}

func with(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) corev1.ResourceList {
	if list == nil {
		list = corev1.ResourceList{}
	}
	list[name] = amount.DeepCopy()
	return list
}

// demandedOf lists what is counted by the quotas whose scopes take in the pod.
func demandedOf(spec *corev1.PodSpec, quotas []corev1.ResourceQuota) (demanded []corev1.ResourceName) {
	excludes := func(scope corev1.ScopedResourceSelectorRequirement) bool { return !isInScope(scope, spec) }
	for _, quota := range quotas {
		scopes := slices.Clone(ptr.Deref(quota.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions)
		for _, name := range quota.Spec.Scopes {
			scopes = append(scopes,
				corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
		}
		if !slices.ContainsFunc(scopes, excludes) {
			demanded = slices.AppendSeq(demanded, maps.Keys(quota.Spec.Hard))
		}
	}
	return demanded
}

func isInScope(scope corev1.ScopedResourceSelectorRequirement, spec *corev1.PodSpec) bool {
	isNegated := strings.HasPrefix(string(scope.ScopeName), "Not")
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (spec.ActiveDeadlineSeconds == nil) == isNegated
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return slices.ContainsFunc(layout.Containers(spec), func(c *corev1.Container) bool {
			return len(c.Resources.Requests)+len(c.Resources.Limits) > 0
		}) == isNegated
	case corev1.ResourceQuotaScopePriorityClass:
		switch scope.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			return slices.Contains(scope.Values, spec.PriorityClassName) == (scope.Operator == corev1.ScopeSelectorOpIn)
		default:
			return (spec.PriorityClassName != "") == (scope.Operator == corev1.ScopeSelectorOpExists)
		}
	default:
		return false
	}
}
