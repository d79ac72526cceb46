package inject

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/confine"
)

// Namespace is what a runner pod must fit.
type Namespace struct {
	// PodSecurity is the level that it enforces.
	PodSecurity string
	LimitRanges []corev1.LimitRange
}

// The requests of containers that name none. Without any, nodes overfill and the kubelet evicts running jobs first.
var (
	runnerRequests = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("512Mi"),
	}
	dockerRequests = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi"),
	}
)

// fitNamespace comes before the steps that add init containers, which take after the runner.
func (b builder) fitNamespace() {
	b.request(b.Runner(), runnerRequests)
	if !runnerpod.HasHooks(b.pod) {
		confine.DropAccountToken(b.Spec)
	}
	hasDocker := !b.Config.HasOwnTemplate() &&
		(b.Mode == v1alpha1.ModeDockerSidecar || b.Mode == v1alpha1.ModeDockerInRunner)
	isRestricted := b.Namespace.PodSecurity == confine.Restricted && !b.IsWindows() && !hasDocker
	if isRestricted {
		confine.Restrict(b.Spec, b.RunnerUser())
	}
	// The published images name their user, which runAsNonRoot cannot check.
	runner := b.Runner()
	isNonRootByDefault := b.Defaults.Pod.SecurityContext.RunAsNonRoot != nil && b.KeepsFromRoot(runner)
	if (isRestricted || isNonRootByDefault) && b.User(runner) == nil && b.Image().IsStock() {
		runner.SecurityContext = cmp.Or(runner.SecurityContext, &corev1.SecurityContext{})
		runner.SecurityContext.RunAsUser = new(b.RunnerUser())
	}
}

// request leaves to a LimitRange the resources that it speaks of. The API server applies its defaults once more
// after injection, and ours could contradict them.
func (b builder) request(container *corev1.Container, amounts corev1.ResourceList) {
	unruled := corev1.ResourceList{}
	for name, amount := range amounts {
		if !b.Namespace.hasRuleFor(name) {
			unruled[name] = amount
		}
	}
	poddefaults.Defaults{Resources: corev1.ResourceRequirements{Requests: unruled}}.Provide(b.Spec, container)
}

func (n Namespace) hasRuleFor(name corev1.ResourceName) bool {
	return slices.ContainsFunc(n.LimitRanges, func(limits corev1.LimitRange) bool {
		return slices.ContainsFunc(limits.Spec.Limits, func(rule corev1.LimitRangeItem) bool {
			// The API server derives this from the rule's default limit, maximum or minimum.
			_, isGiven := rule.DefaultRequest[name]
			return isGiven
		})
	})
}
