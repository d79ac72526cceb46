package placement

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// hardware is how far a pool's pods are from plain ones, with what weighs most first.
type hardware struct {
	// devices counts GPUs and other extended resources. Nodes that are chosen for having some count as one.
	devices float64
	// isUnusual is true for any platform but Linux on x64.
	isUnusual bool
	// isDedicated is true for pods that ask for particular nodes, or may use those that are set aside.
	isDedicated bool
	cpu, memory float64
}

func (a hardware) compare(b hardware) int {
	return cmp.Or(cmp.Compare(a.devices, b.devices), falseFirst(a.isUnusual, b.isUnusual),
		falseFirst(a.isDedicated, b.isDedicated), cmp.Compare(a.cpu, b.cpu), cmp.Compare(a.memory, b.memory))
}

// accelerator matches the words by which clouds and device plugins name such nodes.
var accelerator = regexp.MustCompile(`(?i)gpu|accelerator|nvidia|neuron|fpga|\btpu`)

func hardwareOf(config *v1alpha1.RunnerConfig, pod *corev1.PodSpec) hardware {
	var h hardware
	for i := range pod.Containers {
		h.add(&pod.Containers[i].Resources)
	}
	for i := range pod.InitContainers {
		if init := &pod.InitContainers[i]; init.RestartPolicy != nil {
			h.add(&init.Resources)
		}
	}
	for i := range pod.InitContainers { // One that ends before the others start may need more than all of them.
		h.raiseTo(&pod.InitContainers[i].Resources)
	}
	h.raiseTo(pod.Resources)
	h.devices = max(h.devices, float64(len(pod.ResourceClaims)))

	nodes := nodeWords(pod.NodeSelector, pod.Affinity, pod.Tolerations)
	if pod.RuntimeClassName != nil {
		nodes = append(nodes, *pod.RuntimeClassName)
	}
	if job := config.JobPodTemplate; job != nil && config.Mode() == v1alpha1.ModeKubernetes {
		h.add(job.Resources)
		nodes = append(nodes, nodeWords(job.NodeSelector, job.Affinity, job.Tolerations)...)
	}
	if h.isDedicated = len(nodes) > 0; slices.ContainsFunc(nodes, accelerator.MatchString) {
		h.devices = max(h.devices, 1)
	}
	return h
}

// add takes each request, or else the limit, as Kubernetes does.
func (a *hardware) add(resources *corev1.ResourceRequirements) {
	if resources == nil {
		return
	}
	asked := corev1.ResourceList{}
	maps.Copy(asked, resources.Limits)
	maps.Copy(asked, resources.Requests)
	for name, quantity := range asked {
		switch amount := quantity.AsApproximateFloat64(); {
		case name == corev1.ResourceCPU:
			a.cpu += amount
		case name == corev1.ResourceMemory, strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
			a.memory += amount
		case strings.Contains(string(name), "/"):
			a.devices += amount
		}
	}
}

func (a *hardware) raiseTo(resources *corev1.ResourceRequirements) {
	var b hardware
	b.add(resources)
	a.devices, a.cpu, a.memory = max(a.devices, b.devices), max(a.cpu, b.cpu), max(a.memory, b.memory)
}

// nodeWords are the keys and values by which a pod picks nodes, without those that say nothing of their make.
func nodeWords(selector map[string]string, affinity *corev1.Affinity, tolerations []corev1.Toleration) []string {
	isNeutral := func(key string) bool {
		key = strings.TrimPrefix(key, "beta.")
		return key == corev1.LabelOSStable || key == corev1.LabelArchStable ||
			strings.HasPrefix(key, "topology.kubernetes.io/")
	}
	asked := requirements(selector, affinity)
	_, preferred := termsOf(affinity)
	for _, preference := range preferred {
		asked = append(asked, preference.Preference.MatchExpressions...)
	}
	var words []string
	for _, r := range asked {
		if isPositive(r) && !isNeutral(r.Key) {
			words = append(append(words, r.Key), r.Values...)
		}
	}
	for _, toleration := range tolerations {
		// Kubernetes' own taints tell of a node's health.
		if !isNeutral(toleration.Key) && !strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
			words = append(words, toleration.Key, toleration.Value)
		}
	}
	return words
}
