package autoscale

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/condition"
)

func (k targetKey) owner() scaleset.Owner { return scaleset.OwnerOf(k.kind, k.NamespacedName) }

// setSources are those of a pool that has a scale set. Its minimum is spare runners, as with events.
func setSources(p *scaledPool, set scaleset.Status, wait time.Duration, now time.Time) []reading {
	minimum := p.schedule.min
	jobs := reading{
		count: minimum + set.Jobs, queued: set.Jobs - set.Running, running: set.Running, mayBeLow: !set.IsCounted,
		why:     fmt.Sprintf("minimum %d + %d jobs assigned to scale set %s", minimum, set.Jobs, p.config.ScaleSetName),
		problem: condition.State{Reason: set.Reason, Message: set.Message},
	}
	// It asks for no job meanwhile, so nothing else would make it try again.
	trial := probe(counts{isMissed: scaleset.CannotStart(p.targetStatus, wait, now), queued: jobs.queued + minimum})
	return []reading{jobs, trial, reserved(p, now)}
}
