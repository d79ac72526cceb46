package webhook

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

// isForced tells --force from a pod whose own grace period is zero, which the API server copies into the options.
func isForced(r removal) bool {
	return ptr.Deref(r.options.GracePeriodSeconds, 1) == 0 &&
		ptr.Deref(r.pod.Spec.TerminationGracePeriodSeconds, 1) != 0
}

// mayHaveJob is false where the pod's own fields show that there is nothing, or nothing more, to protect.
func (g *Guard) mayHaveJob(pod *corev1.Pod) bool {
	requested, err := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationRemovalRequested])
	hasWaited := err == nil && time.Since(requested) >= g.WaitLimit
	return runnerpod.PhaseOf(pod) == runnerpod.Started && !hasWaited && !runnerpod.AllowsDisruption(pod) &&
		// The taint controller and preemption do not retry for long, and would leave the pod in limbo.
		!runnerpod.IsDisrupted(pod)
}

// isBeyondSaving reports whether the pod's namespace or node will go whatever the guard says.
// A runner that is signalled at least fails its job at once, where one that vanishes leaves it hanging.
func (g *Guard) isBeyondSaving(ctx context.Context, r removal) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	namespace, err := g.Policy.Read(ctx, g.Client, r.pod.Namespace)
	if err == nil && !namespace.OptedIn { // Then it is not in the cache.
		namespace, err = g.Policy.Read(ctx, g.Live, r.pod.Namespace)
	}
	if err == nil && namespace.Terminating {
		return true
	}
	node := &corev1.Node{}
	if err := g.Live.Get(ctx, client.ObjectKey{Name: r.pod.Spec.NodeName}, node); err != nil {
		return apierrors.IsNotFound(err)
	}
	return runnerpod.IsNodeLost(node) || g.Interruptions.Affect(node) || isNodesDeadline(r, node)
}

// isNodesDeadline recognizes how Karpenter ends a node's terminationGracePeriod. Until then it
// evicts, and from then on it deletes. A workload's controller deletes for reasons of its own.
func isNodesDeadline(r removal, node *corev1.Node) bool {
	const builtIn = "system:serviceaccount:kube-system:"
	return node.DeletionTimestamp != nil && !r.isEviction && !slices.Contains([]string{
		"system:kube-controller-manager", builtIn + "statefulset-controller", builtIn + "replicaset-controller",
		builtIn + "job-controller", builtIn + "generic-garbage-collector",
	}, r.user)
}
