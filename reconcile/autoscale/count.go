// Package autoscale implements HorizontalRunnerAutoscaler. The tracker gives each job
// to one pool, the healer corrects it from GitHub, and the reconciler sets the pool's size.
package autoscale

import (
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
)

// demand is everything that decides a count.
type demand struct {
	min, max int32
	// readings are those of its sources, the first of which gives the minimum if nothing else.
	readings []reading

	// previous is the last count, which holds until holdUntil.
	previous  *int32
	holdUntil time.Time
}

// decision is a count and its explanation.
type decision struct {
	// necessary is the count before bounds and delay.
	necessary, replicas int32
	why                 string
}

func decide(d demand, now time.Time) decision {
	var result decision
	for i, part := range d.readings {
		if i == 0 {
			result.why = part.why
		} else if part.count > 0 {
			result.why += " + " + part.why
		}
		result.necessary += part.count
	}
	switch result.replicas = result.necessary; {
	case result.replicas < d.min:
		result.replicas, result.why = d.min, result.why+", raised to the minimum"
	case result.replicas > d.max:
		result.replicas, result.why = d.max, result.why+", capped at the maximum"
	}
	if d.previous != nil && result.replicas < *d.previous && now.Before(d.holdUntil) {
		result.why += fmt.Sprintf(", held above %d by the scale-down delay until %s", result.replicas,
			d.holdUntil.UTC().Format(time.RFC3339))
		result.replicas = *d.previous
	}
	result.why = fmt.Sprintf("%d runners: %s", result.replicas, result.why)
	return result
}

// busyReading applies PercentageRunnersBusy to a pool's asked size and its busy runners.
func busyReading(rule v1alpha1.BusyRule, replicas, busy int32) reading {
	// Products such as 10 × 1.1 come out a hair above the whole number that they are.
	const hair = 1e-9
	count := replicas
	switch share := float64(busy) / float64(replicas); {
	case replicas == 0 && busy == 0:
	case share >= rule.UpThreshold && rule.UpAdjustment > 0:
		count += rule.UpAdjustment
	case share >= rule.UpThreshold:
		count = int32(math.Ceil(float64(replicas)*rule.UpFactor - hair))
	case share < rule.DownThreshold && rule.DownAdjustment > 0:
		count -= rule.DownAdjustment
	case share < rule.DownThreshold:
		count = int32(math.Floor(float64(replicas)*rule.DownFactor + hair))
	}
	count = max(count, 0)
	return reading{count: count, why: fmt.Sprintf("%d for %d of %d runners busy", count, busy, replicas)}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
