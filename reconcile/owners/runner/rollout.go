package runner

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/arc/legacy"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/rollout"
)

// replicaSets is a deployment's sets. Its methods are pure.
type replicaSets struct {
	desired     int32
	isSuspended bool
	// current has the deployment's template. It is nil until it has been created.
	current *v1alpha1.RunnerReplicaSet
	old     []*v1alpha1.RunnerReplicaSet
}

// currentState is what the current set says of the size that it should have, or the zero State.
func (r replicaSets) currentState() condition.State {
	if r.current == nil || ptr.Deref(r.current.Spec.Replicas, 1) != r.desired ||
		r.current.Spec.Suspend != r.isSuspended {
		return condition.State{}
	}
	return condition.Get(r.current.Status.Conditions, r.current.Generation)
}

// stop is what the sets say if no installation serves any of them, or else the zero State.
func (r replicaSets) stop() (state condition.State) {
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

// headcount is how many runners a deployment had when an old one was last asked to make room under the cap.
type headcount struct {
	set     types.UID
	runners int32
	// shortSince is since when it has had fewer for want of room, or zero.
	shortSince time.Time
}

// next sizes the old sets, and updates last. mustWait says that a missing successor has another cause than a
// lack of room, and limit how long one is waited for otherwise.
func (r replicaSets) next(last *headcount, mustWait bool, limit time.Duration, now time.Time) rollout.Step {
	state := r.currentState()
	isShort := state.Reason == v1alpha1.ReasonCapped || state.Reason == v1alpha1.ReasonSparesCapped
	// A capped set that is ready has proved nothing.
	p := rollout.Pool{Desired: int(r.desired), StartsFirst: true, Works: state.IsReady() && !isShort}
	for _, set := range r.old {
		group := rollout.Group{Runners: int(set.Status.Replicas)}
		if !legacy.IsReplicaSet(set) {
			group.Size = int(ptr.Deref(set.Spec.Replicas, 1))
		}
		p.Outdated, isShort = append(p.Outdated, group), isShort && set.Status.ObservedGeneration == set.Generation
	}
	if r.current == nil || len(r.old) == 0 {
		*last = headcount{}
		return rollout.Next(p)
	}
	status, old := r.current.Status, int32(rollout.Sum(p.Outdated).Runners)
	p.Updated.Online, p.Shortage = int(status.AvailableReplicas), rollout.Shortage{
		IsShort:        isShort && old > 0 && status.AvailableReplicas >= status.Replicas,
		LacksSuccessor: last.set == r.current.UID && old+status.Replicas < last.runners, Limit: limit,
	}
	if last.shortSince = cmp.Or(last.shortSince, now); p.Shortage.LacksSuccessor && !mustWait {
		p.Shortage.ShutOutFor = now.Sub(last.shortSince)
	} else {
		last.shortSince = time.Time{}
	}
	step := rollout.Next(p)
	if step.MakesRoom {
		*last = headcount{set: r.current.UID, runners: old + status.Replicas}
	}
	return step
}

func isEmpty(set *v1alpha1.RunnerReplicaSet) bool {
	return ptr.Deref(set.Spec.Replicas, 1) == 0 && set.Status.ObservedGeneration == set.Generation &&
		set.Status.Replicas == 0
}

// summarize adds up the sets. A state that the report has already stays.
func (r replicaSets) summarize(deployment *v1alpha1.RunnerDeployment, report *decide.Report) {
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
