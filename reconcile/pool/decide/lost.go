package decide

import (
	"fmt"
	"maps"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// losses are a slot's pods in a row that were lost before they had a job, through no fault of their spec.
// They slow that slot alone, so that a node that refuses every pod causes no hot loop.
type losses struct {
	count int
	last  time.Time
	what  condition.State
}

// pause is nothing after the first loss, and then doubles from a second to a minute.
func (l losses) pause() time.Duration {
	if l.count < 2 {
		return 0
	}
	return pause.Doubled(time.Second, l.count-2, time.Minute)
}

// countLoss reports a pod that a node or a job has ended. It is no failure to start, and feeds no back-off.
func (d *Decision) countLoss(pod *Pod, format string, args ...any) {
	loss := condition.New(v1alpha1.ReasonRunnerLost, "pod %s on node %s %s",
		pod.Object.Name, pod.Object.Spec.NodeName, fmt.Sprintf(format, args...))
	d.outcome.Events = append(d.outcome.Events, loss)
	d.outcome.Failures = append(d.outcome.Failures, loss.Reason)
	if m := d.memory; !pod.hadJob() {
		m.losses[pod.slot] = losses{count: m.losses[pod.slot].count + 1, last: d.now, what: loss}
		m.hasLostNewRunner = m.hasLostNewRunner || !pod.Outdated
		d.noteSetback(pod, setback{what: loss, count: 1, since: d.now})
	}
}

// forgetLosses clears the slots in which a runner has since worked or stayed up.
func (d *Decision) forgetLosses() {
	m := d.memory
	if len(m.losses) == 0 {
		return
	}
	for _, pod := range d.pods {
		if pod.State == plan.Busy ||
			pod.State == plan.Idle && !pod.isPresumed && d.hasLasted(pod.onlineSince, d.Settings.Steady()) {
			delete(m.losses, pod.Slot)
		}
	}
	maps.DeleteFunc(m.losses, func(_ int, l losses) bool { return d.now.Sub(l.last) > 2*d.Settings.StartDeadline })
}

// isPaused reports whether a gated pod must wait because of its slot's losses.
func (d *Decision) isPaused(pod *Pod) bool {
	lost, hasLost := d.memory.losses[pod.Slot]
	return hasLost && pod.State == plan.Gated && !d.hasLasted(lost.last, lost.pause())
}

func (d *Decision) whySlotKeepsLosing(slot int) condition.State {
	lost := d.memory.losses[slot]
	if lost.count < d.Settings.Backoff.Threshold {
		return condition.State{}
	}
	return condition.New(lost.what.Reason,
		"%s; that keeps happening, so its successors start after pauses of up to a minute", lost.what.Message)
}
