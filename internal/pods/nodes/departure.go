// Package nodes tells which nodes are about to go, from the taints that drains, autoscalers and clouds put on them.
package nodes

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
)

// removalTaints announce a drain. Karpenter never cordons, and cluster-autoscaler does so only since 1.34.
var removalTaints = []string{"karpenter.sh/disrupted", "karpenter.sh/disruption", "ToBeDeletedByClusterAutoscaler"}

// eksUpgrade is on every old node of an EKS node group that is being upgraded.
var eksUpgrade = corev1.Taint{Key: "eks.amazonaws.com/nodegroup", Value: "unschedulable"}

// Interruptions are the keys of the taints that say that a node will go within minutes, whatever anyone does.
type Interruptions []string

// DefaultInterruptions are those of AWS's termination handler and of GKE.
func DefaultInterruptions() Interruptions {
	return Interruptions{"aws-node-termination-handler/spot-itn", "cloud.google.com/impending-node-termination"}
}

// Affect reports whether the node is being interrupted.
func (i Interruptions) Affect(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(i, taint.Key) })
}

// Departure is the taints by which a node is known to be leaving. A cordon counts as the taint that follows it.
type Departure []corev1.Taint

// DepartureOf is empty for a node that stays.
func DepartureOf(node *corev1.Node, interruptions Interruptions) (taints Departure) {
	if node.Spec.Unschedulable {
		taints = Departure{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	}
	for _, taint := range node.Spec.Taints {
		if slices.Contains(removalTaints, taint.Key) || slices.Contains(interruptions, taint.Key) ||
			taint.Key == eksUpgrade.Key && taint.Value == eksUpgrade.Value {
			taints = append(taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return taints
}

// Repels reports whether the scheduler would keep such a pod off the node.
// If it would not, replacing the pod could bring it straight back, again and again.
func (d Departure) Repels(pod *corev1.Pod) bool {
	return slices.ContainsFunc(d, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!slices.ContainsFunc(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
				return toleration.ToleratesTaint(logr.Discard(), &taint, false)
			})
	})
}
