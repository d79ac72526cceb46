package guard

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// isForced tells --force from a pod whose own grace period is zero, which the API server copies into the options.
func isForced(r removal) bool {
	return ptr.Deref(r.options.GracePeriodSeconds, 1) == 0 &&
		ptr.Deref(r.pod.Spec.TerminationGracePeriodSeconds, 1) != 0
}

// mayHaveJob is false where the pod's own fields show that there is nothing, or nothing more, to protect.
func (g *Guard) mayHaveJob(pod *corev1.Pod) bool {
	return !isOutOfReach(pod) && !g.hasWaited(pod) && !runnerpod.AllowsDisruption(pod)
}

// isOutOfReach includes disrupted pods, since the taint controller and preemption do not retry for long.
func isOutOfReach(pod *corev1.Pod) bool {
	return runnerpod.PhaseOf(pod) != runnerpod.Started || runnerpod.IsDisrupted(pod)
}

func (g *Guard) hasWaited(pod *corev1.Pod) bool {
	requested, err := time.Parse(time.RFC3339, pod.Annotations[v1alpha1.AnnotationRemovalRequested])
	return g.WaitLimit == 0 || err == nil && time.Since(runnerpod.WaitStart(pod, requested)) >= g.WaitLimit
}

// exemption reports whether a removal is let through without asking GitHub, and what it does to a job if there is one.
func (g *Guard) exemption(ctx context.Context, r removal) (isExempt bool, cost history.Failure) {
	because := func(cause history.Cause, format string, args ...any) (bool, history.Failure) {
		return true, history.Failure{Cause: cause, Detail: fmt.Sprintf(format, args...)}
	}
	switch {
	// The hooks delete a job's pods themselves.
	case isOutOfReach(r.runner), isOutOfReach(r.pod), r.pod != r.runner && !r.isEviction:
		return true, history.Failure{}
	case isForced(r):
		return because(history.Forced, "%s deleted pod %s by force", r.user, r.pod.Name)
	case runnerpod.AllowsDisruption(r.runner), runnerpod.AllowsDisruption(r.pod):
		return because(history.Forced, "%s removed pod %s, which the annotation %s allows", r.user, r.pod.Name,
			v1alpha1.AnnotationAllowDisruption)
	case g.hasWaited(r.runner), g.hasWaited(r.pod):
		return because(history.WaitLimit, "%s removed pod %s, and the wait limit is %s", r.user, r.pod.Name,
			g.WaitLimit)
	case g.isBeyondSaving(ctx, r):
		return because(history.Evicted, "%s removed pod %s, since its node or its namespace is being deleted", r.user,
			r.pod.Name)
	default:
		return false, history.Failure{}
	}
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
