package sets

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/pods/kinds"
)

// CannotStart reports whether a pool's last word is that it gets no more runners. A want of nodes counts after wait.
// The troubles of the set itself do not count, and neither does the cap, whose room goes to pools that have jobs.
func CannotStart(status *v1alpha1.PoolStatus, wait time.Duration, now time.Time) bool {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return false
	}
	switch reason := v1alpha1.Reason(ready.Reason); {
	case reason.Is(v1alpha1.NoRoom):
		return placement.StandingOf(status, wait, now) == placement.Stalled
	case reason.Is(v1alpha1.BadSpec):
		return status.DesiredReplicas > 0 && status.Replicas == 0
	default:
		return reason.NeedsAction() && reason != v1alpha1.ReasonScaleSetTaken
	}
}

// Room is what decides how many jobs a set asks for.
type Room struct {
	// Most is the pool's maximum, and Available counts its runners that are online.
	Most, Available          int32
	IsSuspended, CannotStart bool
}

// RoomOf reads a pool's room. The wait is that of CannotStart.
func RoomOf(pool *kinds.Pool, wait time.Duration, now time.Time) Room {
	return Room{pool.Max, pool.Status.AvailableReplicas, pool.IsSuspended, CannotStart(pool.Status, wait, now)}
}

// capacity is how many jobs to ask GitHub for, within the namespace's cap if it has one. A job that is
// assigned waits for this set alone, so a pool that cannot start runners asks for no more than it has.
func (r Room) capacity(namespaceCap *int) int32 {
	most := min(max(r.Most, 0), v1alpha1.MaxReplicas)
	if namespaceCap != nil {
		most = min(most, int32(*namespaceCap))
	}
	if r.CannotStart {
		return min(most, r.Available)
	}
	return most
}

// Demand is what decides how many runners a set should have.
type Demand struct {
	Spare, Most int32
	Set         scaleset.Status
	// Over counts the jobs in Set whose pods have ended.
	Over int32
	// Live counts the ungated pods, and OfARC the runners that ARC has left, which still take the set's jobs.
	Live, OfARC int32
	CannotStart bool
}

// Size is how many runners Paddock should have: the spare ones, and one for each job. A pool that cannot start
// runners asks for no job, so nothing else would make it try again. It gets those on trial in addition.
func (d Demand) Size() (runners, onTrial int32) {
	runners = max(min(d.Spare+max(d.Set.Jobs-d.Over, 0), d.Most)-d.OfARC, 0)
	if !d.Set.IsCounted { // A count that is not known is never taken for zero.
		runners = max(runners, min(d.Live, d.Most))
	}
	if d.CannotStart {
		onTrial = max(min(min(d.Set.Running, d.Live)+1, d.Most)-runners, 0)
	}
	return runners, onTrial
}
