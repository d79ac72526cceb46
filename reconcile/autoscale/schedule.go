package autoscale

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

// schedule is the minimum now, and what comes next.
type schedule struct {
	min int32
	// next is the next start or end of a window, or zero.
	next    time.Time
	summary string
}

func evaluateSchedule(spec *v1alpha1.HorizontalRunnerAutoscalerSpec, now time.Time) (schedule, error) {
	minimum, next, err := minimumAt(spec, now)
	if err != nil || next.IsZero() {
		return schedule{min: minimum}, err
	}
	then, _, err := minimumAt(spec, next)
	return schedule{min: minimum, next: next, summary: fmt.Sprintf("min=%d time=%s", then, next.UTC())}, err
}

// minimumAt applies the first active override. Those after it cannot matter until it ends.
func minimumAt(spec *v1alpha1.HorizontalRunnerAutoscalerSpec, at time.Time) (minimum int32, next time.Time, err error) {
	minimum = spec.Minimum()
	for i := range spec.ScheduledOverrides {
		override := &spec.ScheduledOverrides[i]
		activeUntil, nextStart, err := windows(override, at)
		if err != nil {
			return 0, time.Time{}, fmt.Errorf("spec.scheduledOverrides[%d]: %w", i, err)
		}
		if !activeUntil.IsZero() {
			return ptr.Deref(override.MinReplicas, minimum), earliest(next, activeUntil), nil
		}
		next = earliest(next, nextStart)
	}
	return minimum, next, nil
}

// windows returns the end of the window that holds at, and the start of the next. Either may be zero.
// Its work does not depend on how far off the dates are.
func windows(override *v1alpha1.ScheduledOverride, at time.Time) (activeUntil, nextStart time.Time, err error) {
	location, err := override.Location()
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	first, firstEnd := override.StartTime.In(location), override.EndTime.In(location)
	period, recurs := periods[override.Frequency()]
	switch {
	case at.Before(first):
		return time.Time{}, first, nil
	case !recurs && at.Before(firstEnd):
		return firstEnd, time.Time{}, nil
	case !recurs:
		return time.Time{}, time.Time{}, nil
	}
	until := override.RecurrenceRule.UntilTime
	for n := max((at.Unix()-first.Unix())/period.seconds()-2, 0); ; n++ {
		day := wallClock(first).AddDate(0, int(n)*period.months, int(n)*period.days)
		if period.months > 0 && day.Day() != first.Day() {
			continue // The month is too short.
		}
		start := inZone(day, location)
		if until != nil && start.After(until.Time) {
			return activeUntil, time.Time{}, nil
		}
		if start.After(at) {
			return activeUntil, start, nil
		}
		// The length is measured on the wall clock, so that a window which spans a
		// change of daylight saving keeps its end too.
		if end := inZone(day.Add(wallClock(firstEnd).Sub(wallClock(first))), location); at.Before(end) {
			activeUntil = end
		}
	}
}

type period struct{ months, days int }

var periods = map[string]period{"Daily": {days: 1}, "Weekly": {days: 7}, "Monthly": {months: 1}, "Yearly": {months: 12}}

// seconds is the period's mean length in the Gregorian calendar.
func (p period) seconds() int64 { return int64(p.months)*2629746 + int64(p.days)*86400 }

func wallClock(t time.Time) time.Time { return inZone(t, time.UTC) }

// inZone is the time that a clock in the zone shows as t.
func inZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
