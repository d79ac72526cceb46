package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// platformOf is the system and the architecture with which a pod's runner labels itself.
// Where the pod allows several, a label of the pool that names one is believed.
func platformOf(pod *corev1.PodSpec, labels []string) (system, architecture string) {
	system = likeliest(pod, labels, corev1.LabelOSStable, "linux", "windows")
	if pod.OS != nil {
		system = string(pod.OS.Name)
	} else if slices.ContainsFunc(requirements(pod.NodeSelector, pod.Affinity), needsWindows) {
		system = "windows"
	}
	return system, likeliest(pod, labels, corev1.LabelArchStable, "amd64", "arm64", "arm")
}

// LabelsAtGitHub are those that a pod's runner would give itself, followed by the
// config's and the common ones. They are what to send where GitHub adds none.
func LabelsAtGitHub(config *v1alpha1.RunnerConfig, pod *corev1.PodSpec, common []string) []string {
	written, labels := slices.Concat(config.RunnerLabels(), common), []string{"self-hosted"}
	system, architecture := platformOf(pod, lowered(written))
	// Any other value is a pod author's text, which policy has not seen.
	for _, known := range []string{"Linux", "Windows", "X64", "ARM64", "ARM"} {
		if strings.EqualFold(known, system) || strings.EqualFold(known, architecture) {
			labels = append(labels, known)
		}
	}
	return withNew(labels, written)
}

// LabelsOfSet are those of a config's scale set, its name first.
func LabelsOfSet(config *v1alpha1.RunnerConfig, common []string) []string {
	return withNew([]string{config.ScaleSetName}, slices.Concat(config.RunnerLabels(), common))
}

// withNew adds the labels that are not there yet in any case of their letters.
func withNew(labels, more []string) []string {
	for _, label := range more {
		if !slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(other, label) }) {
			labels = append(labels, label)
		}
	}
	return labels
}

func lowered(labels []string) (lower []string) {
	for _, label := range labels {
		lower = append(lower, strings.ToLower(label))
	}
	return lower
}

func needsWindows(r corev1.NodeSelectorRequirement) bool {
	return r.Key == corev1.LabelWindowsBuild && isPositive(r)
}

// likeliest is the value that a label of the pod's node will have, in GitHub's spelling. The usual one comes first.
func likeliest(pod *corev1.PodSpec, labels []string, key string, usual ...string) string {
	spell := func(value string) string { return strings.Replace(value, "amd64", "x64", 1) }
	isKey := func(other string) bool { return strings.TrimPrefix(other, "beta.") == key }
	options := usual
	for _, r := range requirements(pod.NodeSelector, pod.Affinity) {
		if isKey(r.Key) && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) > 0 && len(options) == len(usual) {
			options = append(options, r.Values[0])
		}
	}
	permits := func(term corev1.NodeSelectorTerm, value string) bool {
		return !slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return isKey(r.Key) && (r.Operator == corev1.NodeSelectorOpIn && !slices.Contains(r.Values, value) ||
				r.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(r.Values, value))
		})
	}
	selector := corev1.NodeSelectorTerm{MatchExpressions: requirements(pod.NodeSelector, nil)}
	required, preferred := termsOf(pod.Affinity)
	best, bestScore := usual[0], int64(-1)
	for _, option := range options {
		permitsOption := func(term corev1.NodeSelectorTerm) bool { return permits(term, option) }
		if !permitsOption(selector) || len(required) > 0 && !slices.ContainsFunc(required, permitsOption) {
			continue
		}
		var score int64
		if slices.Contains(labels, spell(option)) {
			score = 1 << 62
		}
		for _, preference := range preferred {
			if permitsOption(preference.Preference) {
				score += int64(max(preference.Weight, 0))
			}
		}
		if score > bestScore {
			best, bestScore = option, score
		}
	}
	return spell(best)
}

func termsOf(affinity *corev1.Affinity) ([]corev1.NodeSelectorTerm, []corev1.PreferredSchedulingTerm) {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil, nil
	}
	preferred := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	if required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms, preferred
	}
	return nil, preferred
}

// requirements are all that a node selector and the terms of a required affinity ask of a node.
func requirements(selector map[string]string, affinity *corev1.Affinity) (all []corev1.NodeSelectorRequirement) {
	for key, value := range selector {
		all = append(all,
			corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	required, _ := termsOf(affinity)
	for _, term := range required {
		all = append(append(all, term.MatchExpressions...), term.MatchFields...)
	}
	return all
}

// isPositive is false for a requirement that only keeps a pod away from some nodes.
func isPositive(r corev1.NodeSelectorRequirement) bool {
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return slices.ContainsFunc(r.Values, func(value string) bool {
			return value != "false" && value != "0" && value != "none"
		})
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpGt:
		return true
	default:
		return false
	}
}
