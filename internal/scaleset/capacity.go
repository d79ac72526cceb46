package scaleset

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/placement"
)

// CannotStart reports whether a pool's last word is that it gets no more runners. A want of nodes counts after wait.
// The troubles of the set itself do not count, and neither does the cap, whose room goes to pools that have jobs.
func CannotStart(status *v1alpha1.PoolStatus, wait time.Duration, now time.Time) bool {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return false
	}
	switch reason := v1alpha1.Reason(ready.Reason); reason {
	case v1alpha1.ReasonQuotaExceeded, v1alpha1.ReasonUnschedulable:
		return placement.StandingOf(status, wait, now) == placement.Stalled
	default:
		return reason.NeedsAction() && reason != v1alpha1.ReasonScaleSetTaken
	}
}

// Pool is what decides how many jobs a set asks for.
type Pool struct {
	// Most is the pool's maximum, and Cap its namespace's, if it has one.
	Most                     int32
	Cap                      *int
	IsSuspended, CannotStart bool
	// Available counts its runners that are online.
	Available int32
}

// Capacity is how many jobs to ask GitHub for. A job that is assigned waits for this set alone,
// so a pool that cannot start runners asks for no more than it has.
func (p Pool) Capacity() int32 {
	most := min(max(p.Most, 0), v1alpha1.MaxReplicas)
	if p.Cap != nil {
		most = min(most, int32(*p.Cap))
	}
	switch {
	case p.IsSuspended:
		return 0
	case p.CannotStart:
		return min(most, p.Available)
	default:
		return most
	}
}
