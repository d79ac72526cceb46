package runner

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/legacy"
	"github.com/paddock/paddock/reconcile/pool"
)

// rollout is a deployment's sets. Its methods are pure.
type rollout struct {
	desired     int32
	isSuspended bool
	// current has the deployment's template. It is nil until it has been created.
	current *v1alpha1.RunnerReplicaSet
	old     []*v1alpha1.RunnerReplicaSet
}

// currentState is what the current set says of the size that it should have, or the zero State.
func (r rollout) currentState() condition.State {
	if r.current == nil || ptr.Deref(r.current.Spec.Replicas, 1) != r.desired ||
		r.current.Spec.Suspend != r.isSuspended {
		return condition.State{}
	}
	return condition.Get(r.current.Status.Conditions, r.current.Generation)
}

// stop is what the sets say if no installation serves any of them, or else the zero State.
func (r rollout) stop() (state condition.State) {
	for _, set := range append(slices.Clip(r.old), r.current) {
		if set == nil {
			continue
		}
		if state = condition.Get(set.Status.Conditions, set.Generation); state.Reason != v1alpha1.ReasonNotOptedIn {
			return condition.State{}
		}
	}
	return state
}

// oldSizes shrinks the old sets by one for each new runner that is online, so capacity never drops.
// They keep no more than limit runners.
func (r rollout) oldSizes(limit int32) []int32 {
	needed := r.desired
	if r.currentState().IsReady() {
		needed = 0 // On a full queue its runners are never all online at one moment.
	} else if r.current != nil {
		needed = max(min(needed-r.current.Status.AvailableReplicas, limit), 0)
	}
	sizes := make([]int32, len(r.old))
	for i, set := range r.old {
		if !legacy.IsReplicaSet(set) {
			sizes[i] = min(ptr.Deref(set.Spec.Replicas, 1), needed)
			needed -= sizes[i]
		}
	}
	return sizes
}

func isEmpty(set *v1alpha1.RunnerReplicaSet) bool {
	return ptr.Deref(set.Spec.Replicas, 1) == 0 && set.Status.ObservedGeneration == set.Generation &&
		set.Status.Replicas == 0
}

// summarize adds up the sets. A state that the report has already stays.
func (r rollout) summarize(deployment *v1alpha1.RunnerDeployment, report *pool.Report) {
	status := &report.Status
	status.DesiredReplicas, status.Selector = r.desired, v1alpha1.LabelRunnerDeploymentName+"="+deployment.Name
	add := func(set *v1alpha1.RunnerReplicaSet) {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		status.AvailableReplicas += set.Status.AvailableReplicas
		status.BusyReplicas += set.Status.BusyReplicas
	}
	for _, set := range r.old {
		add(set)
	}
	if r.current != nil {
		add(r.current)
		status.UpdatedReplicas = r.current.Status.UpdatedReplicas
	}
	status.OutdatedReplicas = status.Replicas - status.UpdatedReplicas

	state := cmp.Or(r.currentState(),
		condition.New(v1alpha1.ReasonStarting, "waiting for runners to come online at GitHub"))
	if r.isSuspended && status.Replicas > 0 && state.IsReady() {
		state = condition.New(v1alpha1.ReasonDraining,
			"the pool is suspended, and its last runners go when their jobs have ended")
	} else if len(r.old) > 0 && (state.IsReady() || state.Reason == v1alpha1.ReasonStarting) {
		state = condition.New(v1alpha1.ReasonRollingOut,
			"old runners are removed as new ones come online, when idle or after their job")
	}
	report.State = cmp.Or(report.State, state)
}
