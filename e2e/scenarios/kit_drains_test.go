package scenarios

import (
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// nodeAutoscaler follows the published rules of one. The real Karpenter takes too long to build for every run.
type nodeAutoscaler struct {
	name, taint string
	// blocks reports whether a pod keeps its node from being chosen.
	blocks func(*corev1.Pod) bool
	// eviction is what a drain sends for a pod, or nil if it only waits for that pod.
	eviction func(*corev1.Pod) *policyv1.Eviction
}

const spotInterruption = "aws-node-termination-handler/spot-itn"

func isUndisruptable(pod *corev1.Pod) bool {
	return pod.Annotations["karpenter.sh/do-not-disrupt"] == "true"
}

func evictionByName(pod *corev1.Pod) *policyv1.Eviction {
	return &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
}

var karpenter = nodeAutoscaler{
	name: "Karpenter", taint: "karpenter.sh/disrupted", blocks: isUndisruptable,
	eviction: func(pod *corev1.Pod) *policyv1.Eviction {
		if isUndisruptable(pod) {
			return nil
		}
		eviction := evictionByName(pod)
		eviction.DeleteOptions = &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
		return eviction
	},
}

var clusterAutoscaler = nodeAutoscaler{
	name: "cluster-autoscaler", taint: "ToBeDeletedByClusterAutoscaler", eviction: evictionByName,
	blocks: func(pod *corev1.Pod) bool {
		if safe, isSet := pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"]; isSet {
			return safe == "false"
		}
		owner := metav1.GetControllerOf(pod)
		return owner == nil || !slices.Contains([]string{"ReplicaSet", "StatefulSet", "Job"}, owner.Kind) ||
			slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
			})
	},
}

// kubectlDrain cordons, where the others only taint.
var kubectlDrain = nodeAutoscaler{name: "kubectl", eviction: evictionByName}

// podsOn are the team's pods on a node, its job pods too.
func (tm *team) podsOn(node string) []corev1.Pod {
	var list corev1.PodList
	tm.list(&list, client.MatchingFields{"spec.nodeName": node})
	return list.Items
}

// blockers are the pods for which the autoscaler would not choose the node.
func (tm *team) blockers(a nodeAutoscaler, node string) (names []string) {
	for _, pod := range tm.podsOn(node) {
		if a.blocks(&pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (tm *team) changeNode(name string, change func(*corev1.Node)) {
	require.NoError(tm, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := &corev1.Node{}
		require.NoError(tm, tm.Client.Get(tm.ctx, client.ObjectKey{Name: name}, node))
		change(node)
		return tm.Client.Update(tm.ctx, node)
	}))
}

// deleteNode starts a deletion, which Karpenter's finalizer holds until the node is drained.
func (tm *team) deleteNode(name string) {
	tm.changeNode(name, func(node *corev1.Node) { node.Finalizers = []string{"karpenter.sh/termination"} })
	require.NoError(tm, tm.Client.Delete(tm.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// taint adds a taint without a cordon, and returns what removes it.
func (tm *team) taint(name, key string) (undo func()) {
	tm.changeNode(name, func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
	return func() {
		tm.changeNode(name, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		})
	}
}

// drain marks a node, and returns one round of evictions of the pods that were on it. That reports whether all are done.
func (tm *team) drain(a nodeAutoscaler, node string) (round func() bool, undo func()) {
	left := tm.podsOn(node)
	if a.taint == "" {
		tm.kubectl("cordon", node)
		undo = func() { tm.kubectl("uncordon", node) }
	} else {
		undo = tm.taint(node, a.taint)
	}
	return func() bool {
		left = slices.DeleteFunc(left, func(pod corev1.Pod) bool {
			if eviction := a.eviction(&pod); eviction != nil {
				err := tm.Clientset.PolicyV1().Evictions(pod.Namespace).Evict(tm.ctx, eviction)
				return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
			}
			return !slices.ContainsFunc(tm.podsOn(node), func(now corev1.Pod) bool { return now.UID == pod.UID })
		})
		return len(left) == 0
	}, undo
}
