package autoscale

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/condition"
)

func (k targetKey) owner() scaleset.Owner { return scaleset.OwnerOf(k.kind, k.NamespacedName) }

// cannotStart reports whether the pool's last word is that it gets no more runners. The troubles
// of the set itself do not count, and neither does the cap, whose room goes to pools that have jobs.
func (p *scaledPool) cannotStart(wait time.Duration, now time.Time) bool {
	switch reason := p.targetReason(); reason {
	case v1alpha1.ReasonQuotaExceeded, v1alpha1.ReasonUnschedulable:
		return placement.StandingOf(p.targetStatus, wait, now) == placement.Stalled
	default:
		return reason.NeedsAction() && reason != v1alpha1.ReasonScaleSetTaken
	}
}

// capacity is how many jobs to ask GitHub for. A job that is assigned waits for this set alone,
// so a pool that cannot start runners asks for no more than it has.
func (p *scaledPool) capacity(most int32, wait time.Duration, now time.Time) int32 {
	if limit := p.namespace.MaxRunners; limit != nil {
		most = min(most, int32(*limit))
	}
	switch {
	case p.isSuspended:
		return 0
	case p.cannotStart(wait, now):
		return min(most, p.targetStatus.AvailableReplicas)
	default:
		return min(max(most, 0), v1alpha1.MaxReplicas)
	}
}

// setSources are those of a pool that has a scale set. Its minimum is spare runners, as with events.
func setSources(p *scaledPool, set scaleset.Status, wait time.Duration, now time.Time) []reading {
	minimum := p.schedule.min
	jobs := reading{
		count: minimum + set.Jobs, queued: set.Jobs - set.Running, running: set.Running, mayBeLow: !set.IsCounted,
		why:     fmt.Sprintf("minimum %d + %d jobs assigned to scale set %s", minimum, set.Jobs, p.config.ScaleSetName),
		problem: condition.State{Reason: set.Reason, Message: set.Message},
	}
	// It asks for no job meanwhile, so nothing else would make it try again.
	trial := probe(counts{isMissed: p.cannotStart(wait, now), queued: jobs.queued + minimum})
	return []reading{jobs, trial, reserved(p, now)}
}
