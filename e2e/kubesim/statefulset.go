package kubesim

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

func (c *Cluster) syncStatefulSets(ctx context.Context) (err error) {
	for _, o := range c.list(statefulSets, "") {
		set := as[appsv1.StatefulSet](o)
		template, _ := json.Marshal(set.Spec.Template)
		revision := fmt.Sprintf("%s-%.4x", set.Name, sha256.Sum256(template))
		var syncErr error
		if set.DeletionTimestamp == nil {
			syncErr = c.syncPods(ctx, set, revision)
		}
		err = errors.Join(err, syncErr, c.syncStatus(ctx, set, revision))
	}
	return err
}

// podsOf are a set's pods, by ordinal.
func (c *Cluster) podsOf(set *appsv1.StatefulSet) map[int]*corev1.Pod {
	own := map[int]*corev1.Pod{}
	for _, o := range c.list(pods, set.Namespace) {
		if pod := as[corev1.Pod](o); metav1.IsControlledBy(pod, set) {
			ordinal, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
			own[ordinal] = pod
		}
	}
	return own
}

// syncPods is that of the Parallel policy. As in Kubernetes, the first refusal ends the sync.
func (c *Cluster) syncPods(ctx context.Context, set *appsv1.StatefulSet, revision string) error {
	ask := call{
		resource: pods, NamespacedName: types.NamespacedName{Namespace: set.Namespace},
		user: controller("statefulset-controller"),
	}
	remove := func(pod *corev1.Pod) (err error) {
		if ask.Name = pod.Name; pod.DeletionTimestamp == nil {
			_, err = c.delete(ctx, ask, metav1.DeleteOptions{})
		}
		return err
	}
	own, count := c.podsOf(set), int(*set.Spec.Replicas)
	for ordinal := range count {
		var err error
		if pod := own[ordinal]; pod == nil {
			_, err = c.create(ctx, ask, from(pods, podAt(set, ordinal, revision)))
		} else if hasEnded(pod) {
			err = remove(pod)
		}
		if err != nil {
			return err
		}
	}
	for _, ordinal := range slices.Backward(slices.Sorted(maps.Keys(own))) {
		if ordinal >= count {
			if err := remove(own[ordinal]); err != nil {
				return err
			}
		}
	}
	for ordinal := count - 1; ordinal >= 0 && set.Spec.UpdateStrategy.Type == "RollingUpdate"; ordinal-- {
		switch pod := own[ordinal]; {
		case pod != nil && pod.Labels[appsv1.StatefulSetRevisionLabel] != revision:
			return remove(pod)
		case pod == nil || !isReady(pod):
			return nil
		}
	}
	return nil
}

func podAt(set *appsv1.StatefulSet, ordinal int, revision string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Name, pod.GenerateName = fmt.Sprint(set.Name, "-", ordinal), set.Name+"-"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, statefulSets.kind)}
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal),
		appsv1.StatefulSetRevisionLabel: revision,
	})
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	return pod
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (c *Cluster) syncStatus(ctx context.Context, set *appsv1.StatefulSet, revision string) error {
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, UpdateRevision: revision, CurrentRevision: set.Status.CurrentRevision,
	}
	for _, pod := range c.podsOf(set) {
		if status.Replicas++; isReady(pod) {
			status.ReadyReplicas++
		}
		if pod.Labels[appsv1.StatefulSetRevisionLabel] == revision {
			status.UpdatedReplicas++
		}
	}
	if count := *set.Spec.Replicas; status.CurrentRevision == "" ||
		status.Replicas == count && status.UpdatedReplicas == count && status.ReadyReplicas == count {
		status.CurrentRevision = revision
	}
	if status.String() == set.Status.String() {
		return nil
	}
	return edit(ctx, c, statefulSets, set, "status", func(set *appsv1.StatefulSet) { set.Status = status })
}
