package kubesim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (c *Cluster) livePods(namespace string) (live []*corev1.Pod) {
	for _, o := range c.list(pods, namespace) {
		if pod := as[corev1.Pod](o); !hasEnded(pod) {
			live = append(live, pod)
		}
	}
	return live
}

// admitPod checks what the API server's own plugins do: the account, and the quota on pods.
func (c *Cluster) admitPod(ask call, o *object) error {
	account := types.NamespacedName{Namespace: ask.Namespace, Name: convert[corev1.Pod](o).Spec.ServiceAccountName}
	if c.get(accounts, account) == nil {
		return apierrors.NewForbidden(ask.groupResource(), ask.Name,
			fmt.Errorf("error looking up service account %s: serviceaccount %q not found", account, account.Name))
	}
	return c.admitUnderQuota(ask, corev1.ResourcePods, func() int { return len(c.livePods(ask.Namespace)) })
}

func (c *Cluster) admitSecret(ask call) error {
	return c.admitUnderQuota(ask, corev1.ResourceSecrets, func() int { return len(c.list(secrets, ask.Namespace)) })
}

func (c *Cluster) admitUnderQuota(ask call, name corev1.ResourceName, used func() int) error {
	for _, quota := range c.list(quotas, ask.Namespace) {
		limit, isLimited := as[corev1.ResourceQuota](quota).Spec.Hard[name]
		if isLimited && int64(used()) >= limit.Value() {
			return apierrors.NewForbidden(ask.groupResource(), ask.Name, fmt.Errorf(
				"exceeded quota: %s, requested: %s=1, used: %[2]s=%d, limited: %[2]s=%[4]d",
				quota.GetName(), name, used(), limit.Value()))
		}
	}
	return nil
}

func (c *Cluster) countQuotas(ctx context.Context) (err error) {
	for _, o := range c.list(quotas, "") {
		used := *quantity.NewQuantity(int64(len(c.livePods(o.GetNamespace()))), quantity.DecimalSI)
		err = errors.Join(err, edit(ctx, c, quotas, o, "status", func(quota *corev1.ResourceQuota) {
			quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: corev1.ResourceList{"pods": used}}
		}))
	}
	return err
}

// edit changes an object, or its subresource, for a controller.
func edit[T any](
	ctx context.Context, c *Cluster, r *resource, o metav1.Object, subresource string, change func(*T),
) error {
	ask := call{
		resource: r, NamespacedName: types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()},
		user: controller("editor"), subresource: subresource,
	}
	_, err := c.update(ctx, ask, func(before *object) (*object, error) {
		typed := convert[T](before)
		change(typed)
		after := from(r, typed)
		after.SetUID(o.GetUID())
		return after, nil
	})
	return err
}

func (c *Cluster) setCondition(ctx context.Context, pod *corev1.Pod, condition corev1.PodCondition) error {
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition.Type && c.Status == condition.Status && c.Reason == condition.Reason
	}) {
		return nil
	}
	condition.LastTransitionTime = metav1.Now()
	return edit(ctx, c, pods, pod, "status", func(pod *corev1.Pod) {
		others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == condition.Type
		})
		pod.Status.Conditions = append(others, condition)
	})
}

// schedule binds pods by their gates, node selectors and tolerations. Every node has room.
func (c *Cluster) schedule(ctx context.Context) (err error) {
	for _, pod := range c.livePods("") {
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
			continue
		}
		result := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}
		switch node := c.nodeFor(pod); {
		case len(pod.Spec.SchedulingGates) > 0:
			result.Reason = corev1.PodReasonSchedulingGated
		case node == "":
			result.Reason = corev1.PodReasonUnschedulable
			result.Message = "no node is available: each is unschedulable, has an untolerated taint, " +
				"or didn't match Pod's node affinity/selector"
		default:
			result.Status = corev1.ConditionTrue
			bind := func(pod *corev1.Pod) { pod.Spec.NodeName = node }
			err = errors.Join(err, edit(ctx, c, pods, pod, "binding", bind))
		}
		err = errors.Join(err, c.setCondition(ctx, pod, result))
	}
	return err
}

func (c *Cluster) nodeFor(pod *corev1.Pod) string {
	repels := func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(logr.Discard(), &taint, false)
		})
	}
	best, load := "", map[string]int{}
	if len(pod.Spec.TopologySpreadConstraints) > 0 { // Whatever they say, the pod goes to the emptiest node.
		for _, other := range c.livePods("") {
			load[other.Spec.NodeName]++
		}
	}
	for _, o := range c.list(nodes, "") {
		if node := as[corev1.Node](o); !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, repels) &&
			labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) &&
			(best == "" || load[node.Name] < load[best]) {
			best = node.Name
		}
	}
	return best
}
