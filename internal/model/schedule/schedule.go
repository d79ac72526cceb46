// Package schedule works out the bounds that an autoscaler's scheduledOverrides give a pool at a moment.
package schedule

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Bounds are the minimum and the maximum at one moment, and what comes next.
type Bounds struct {
	Min, Max int32
	// Next is the next start or end of a window, or zero. Summary says what holds from then on.
	Next    time.Time
	Summary string
}

// At gives the bounds at a moment.
func At(spec *v1alpha1.HorizontalRunnerAutoscalerSpec, now time.Time) Bounds {
	bounds := boundsAt(spec, now)
	if bounds.Next.IsZero() {
		return bounds
	}
	then, maximum := boundsAt(spec, bounds.Next), ""
	if then.Max != bounds.Max {
		maximum = fmt.Sprintf(" max=%d", then.Max)
	}
	bounds.Summary = fmt.Sprintf("min=%d%s time=%s", then.Min, maximum, bounds.Next.UTC())
	return bounds
}

// HaveLapsed reports whether a window has started or ended since the bounds were worked out.
func (b Bounds) HaveLapsed(now time.Time) bool { return !b.Next.IsZero() && !now.Before(b.Next) }

// boundsAt applies the first active override. Those after it cannot matter until it ends.
func boundsAt(spec *v1alpha1.HorizontalRunnerAutoscalerSpec, at time.Time) Bounds {
	bounds := Bounds{Min: spec.Minimum(), Max: spec.Maximum()}
	for i := range spec.ScheduledOverrides {
		override := &spec.ScheduledOverrides[i]
		zone, err := override.Location()
		if err != nil { // Validation reports it. Each search for a zone that does not exist is slow.
			break
		}
		activeUntil, nextStart := windows(override, zone, at)
		if !activeUntil.IsZero() {
			return Bounds{
				Min: ptr.Deref(override.MinReplicas, bounds.Min), Max: ptr.Deref(override.MaxReplicas, bounds.Max),
				Next: Earliest(bounds.Next, activeUntil),
			}
		}
		bounds.Next = Earliest(bounds.Next, nextStart)
	}
	return bounds
}

// windows returns the end of the window that holds at, and the start of the next. Either may be zero.
// Its work does not depend on how far off the dates are.
func windows(override *v1alpha1.ScheduledOverride, zone *time.Location, at time.Time) (activeUntil, next time.Time) {
	first, firstEnd := override.StartTime.In(zone), override.EndTime.In(zone)
	period, recurs := periods[override.Frequency()]
	switch {
	case !recurs && at.Before(first):
		return time.Time{}, first
	case !recurs && at.Before(firstEnd):
		return firstEnd, time.Time{}
	case !recurs:
		return time.Time{}, time.Time{}
	}
	until, weekdays, lookBack := override.RecurrenceRule.UntilTime, override.Weekdays(), int64(2)
	if len(weekdays) > 0 { // Each day is tried, and a window may have begun a week ago.
		period, lookBack = periods["Daily"], 9
	}
	for n := max((at.Unix()-first.Unix())/period.seconds()-lookBack, 0); ; n++ {
		day := wallClock(first).AddDate(0, int(n)*period.months, int(n)*period.days)
		isMonthTooShort := period.months > 0 && day.Day() != first.Day()
		if isMonthTooShort || len(weekdays) > 0 && !slices.Contains(weekdays, day.Weekday()) {
			continue
		}
		start := inZone(day, zone)
		if until != nil && start.After(until.Time) {
			return activeUntil, time.Time{}
		}
		if start.After(at) {
			return activeUntil, start
		}
		// The length is measured on the wall clock, so that a window which spans a
		// change of daylight saving keeps its end too.
		if end := inZone(day.Add(wallClock(firstEnd).Sub(wallClock(first))), zone); at.Before(end) {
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

// Earliest takes the zero time for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
