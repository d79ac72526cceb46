package autoscale

import (
	"fmt"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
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
	minimum = ptr.Deref(spec.MinReplicas, 0)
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
func windows(override *v1alpha1.ScheduledOverride, at time.Time) (activeUntil, nextStart time.Time, err error) {
	location, err := override.Location()
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	first, firstEnd := override.StartTime.In(location), override.EndTime.In(location)
	options := rrule.ROption{Dtstart: first, Freq: rrule.DAILY, Count: 1}
	if frequency := override.Frequency(); frequency != "" {
		if options.Freq, err = rrule.StrToFreq(strings.ToUpper(frequency)); err != nil {
			return time.Time{}, time.Time{}, err
		}
		if options.Count = 0; override.RecurrenceRule.UntilTime != nil {
			options.Until = override.RecurrenceRule.UntilTime.Time
		}
	}
	rule, err := rrule.NewRRule(options)
	if err != nil {
		return time.Time{}, time.Time{}, err
	}
	if start := rule.Before(at, true); !start.IsZero() {
		// The length is measured on the wall clock, so that a window which spans a
		// change of daylight saving keeps its end too.
		end := inZone(wallClock(start).Add(wallClock(firstEnd).Sub(wallClock(first))), location)
		if at.Before(end) {
			activeUntil = end
		}
	}
	return activeUntil, rule.After(at, false), nil
}

func wallClock(t time.Time) time.Time { return inZone(t, time.UTC) }

// inZone is the time that a clock in the zone shows as t.
func inZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}
