// Package autoscale implements HorizontalRunnerAutoscaler. The tracker gives each job
// to one pool, the healer corrects it from GitHub, and the reconciler sets the pool's size.
package autoscale

import (
	"fmt"
	"slices"
	"time"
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

// decision is a count and its explanation.
type decision struct {
	// necessary is the count before bounds and delay.
	necessary, replicas int32
	isHeld              bool
	why                 string
}

func decide(d demand, now time.Time) decision {
	var (
		result   decision
		mayBeLow bool
	)
	for i, part := range d.readings {
		if i == 0 {
			result.why = part.why
		} else if part.count != 0 {
			result.why += " + " + part.why
		}
		result.necessary, mayBeLow = result.necessary+part.count, mayBeLow || part.mayBeLow
	}
	switch result.replicas = result.necessary; {
	case result.replicas < d.min:
		result.replicas, result.why = d.min, result.why+", raised to the minimum"
	case result.replicas > d.max:
		result.replicas, result.why = d.max, result.why+", capped at the maximum"
	}
	if held := min(d.previous, d.max); result.replicas < held && (mayBeLow || now.Before(d.holdUntil)) {
		cause := "until GitHub has answered"
		if now.Before(d.holdUntil) {
			cause = "by the scale-down delay until " + d.holdUntil.UTC().Format(time.RFC3339)
		}
		result.why += fmt.Sprintf(", held above %d %s", result.replicas, cause)
		result.replicas, result.isHeld = held, true
	}
	result.why = fmt.Sprintf("%d runners: %s", result.replicas, result.why)
	return result
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
