package runner

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Where its namespace's cap has no room for one more runner, a deployment lets an old one go first, and the next
// once that one's successor is online. If the room has gone to a job or with a lower cap, no successor comes,
// so the wait for one is limited.

// headcount is how many runners a deployment had when an old one was last asked to make room.
type headcount struct {
	set     types.UID
	runners int32
	// shortSince is since when it has had fewer for want of room, or zero.
	shortSince time.Time
}

// keptUnderCap is how many old runners may stay, and when to look again if no event will tell.
func (r DeploymentReconciler) keptUnderCap(
	deployment *v1alpha1.RunnerDeployment, sets rollout,
) (kept int32, wait time.Duration) {
	name := client.ObjectKeyFromObject(deployment)
	if sets.current == nil || len(sets.old) == 0 {
		r.headcounts.Delete(name)
		return sets.desired, 0
	}
	entry, _ := r.headcounts.LoadOrStore(name, &headcount{})
	last, _ := entry.(*headcount)
	if r.Engine == nil {
		return last.step(sets, time.Now(), 0, false)
	}
	isFreeingRoom := func(set *v1alpha1.RunnerReplicaSet) bool {
		return r.Engine.IsFreeingRoom(replicaSetPool(set.Namespace, set.Name))
	}
	mustWait := slices.ContainsFunc(sets.old, isFreeingRoom) ||
		r.Engine.HasFailures(replicaSetPool(sets.current.Namespace, sets.current.Name))
	return last.step(sets, time.Now(), r.Engine.Settings.Patience, mustWait)
}

// step decides for keptUnderCap. mustWait says that a missing successor has another cause than a lack of room.
func (h *headcount) step(
	sets rollout, now time.Time, patience time.Duration, mustWait bool,
) (kept int32, wait time.Duration) {
	old, isHeld := sets.atCap()
	runners := old + sets.current.Status.Replicas
	switch {
	case h.set != sets.current.UID || runners >= h.runners:
		h.shortSince = time.Time{}
	case mustWait:
		h.shortSince, wait = time.Time{}, patience
	default:
		h.shortSince = cmp.Or(h.shortSince, now)
		wait = max(patience-now.Sub(h.shortSince), 0)
	}
	if !isHeld || wait > 0 {
		return sets.desired, wait
	}
	*h = headcount{set: sets.current.UID, runners: runners}
	return old - 1, 0
}

// atCap counts the old runners, and reports whether only the namespace's cap keeps the next new one back.
func (r rollout) atCap() (old int32, isHeld bool) {
	isHeld = r.currentState().Reason == v1alpha1.ReasonCapped &&
		r.current.Status.AvailableReplicas >= r.current.Status.Replicas
	for _, set := range r.old {
		old, isHeld = old+set.Status.Replicas, isHeld && set.Status.ObservedGeneration == set.Generation
	}
	return old, isHeld && old > 0
}
