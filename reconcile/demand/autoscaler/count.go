// Package autoscaler implements HorizontalRunnerAutoscaler and a RunnerSet's spec.autoscaling. It adds up a pool's
// sources of demand, of which the tracker's count of jobs is one, and sets the pool's size.
package autoscaler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/schedule"
)

// demand is everything that decides a count.
type demand struct {
	min, max int32
	// readings are those of its sources, the first of which gives the minimum if nothing else.
	readings []reading

	// previous is the last count, or the target's size if there is none. It holds until holdUntil.
	previous  int32
	holdUntil time.Time
}

// evaluation is one autoscaler's count at one moment.
type evaluation struct {
	// reading is the sum of its sources, before bounds and delay. Its problem takes the place of why in the status.
	reading
	replicas int32
	// isStopped says that there is only a problem, and no count.
	isHeld, isStopped bool
}

func stopped(problem condition.State) evaluation {
	return evaluation{reading: reading{problem: problem}, isStopped: true}
}

func (r *reading) add(part reading) {
	if part.count != 0 {
		r.why += " + " + part.why
	}
	r.count, r.queued, r.running = r.count+part.count, r.queued+part.queued, r.running+part.running
	r.isUnknown, r.mayBeLow = r.isUnknown || part.isUnknown, r.mayBeLow || part.mayBeLow
	r.problem, r.next = cmp.Or(r.problem, part.problem), schedule.Earliest(r.next, part.next)
}

func sum(d demand, now time.Time) evaluation {
	result := evaluation{reading: d.readings[0]}
	for _, part := range d.readings[1:] {
		result.add(part)
	}
	if now.Before(d.holdUntil) {
		result.next = schedule.Earliest(result.next, d.holdUntil)
	}
	if result.replicas = result.count; result.replicas < d.min {
		result.replicas, result.why = d.min, result.why+", raised to the minimum"
	}
	if result.replicas > d.max {
		result.replicas, result.why = d.max, result.why+", capped at the maximum"
	}
	if held := min(d.previous, d.max); result.replicas < held && (result.mayBeLow || now.Before(d.holdUntil)) {
		cause := "until GitHub has answered"
		if now.Before(d.holdUntil) {
			cause = "by the scale-down delay until " + d.holdUntil.UTC().Format(time.RFC3339)
		}
		result.why += fmt.Sprintf(", held above %d %s", result.replicas, cause)
		result.replicas, result.isHeld = held, true
	}
	result.why = plural.Count(result.replicas, "runner") + ": " + result.why
	return result
}
