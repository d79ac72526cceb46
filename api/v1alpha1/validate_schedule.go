package v1alpha1

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (f *Findings) checkOverrides(overrides []ScheduledOverride, maximum *int32, at *field.Path) {
	// Looking for a zone that does not exist is slow, and an object has room for thousands.
	for i := 0; i < len(overrides) && len(f.Errors) < maxErrors; i++ {
		f.checkOverride(&overrides[i], maximum, at.Index(i))
	}
}

func (f *Findings) checkOverride(override *ScheduledOverride, maximum *int32, at *field.Path) {
	f.checkMinimum(override.MinReplicas, cmp.Or(override.MaxReplicas, maximum), at.Child("minReplicas"))
	f.checkReplicas(override.MaxReplicas, at.Child("maxReplicas"))
	if _, err := override.Location(); err != nil {
		f.fail(field.Invalid(at.Child("timeZone"), override.TimeZone, "give an IANA zone, such as Europe/Berlin"))
	}
	if override.RecurrenceRule != nil {
		f.checkRecurrence(override.RecurrenceRule, at.Child("recurrenceRule"))
	}
	room, recurs := override.room()
	switch length := override.EndTime.Sub(override.StartTime.Time); {
	case length <= 0:
		f.warn(at.Child("endTime"), "the window is never open; give a time after startTime")
	case recurs && length > room:
		f.fail(field.Invalid(at.Child("endTime"), override.EndTime,
			"the window would overlap its next start; shorten it or lower the frequency"))
	case recurs && override.RecurrenceRule.UntilTime.Before(&override.StartTime):
		f.warn(at.Child("recurrenceRule", "untilTime"), "the window never opens; give a time after startTime")
	}
}

func (f *Findings) checkRecurrence(rule *RecurrenceRule, at *field.Path) {
	frequencies := []string{"Daily", "Weekly", "Monthly", "Yearly"}
	switch i := slices.Index(frequencies, rule.Frequency); {
	case i < 0 && rule.Frequency != "":
		f.fail(field.NotSupported(at.Child("frequency"), rule.Frequency, frequencies))
	case i > 1 && len(rule.Weekdays) > 0:
		f.fail(field.Forbidden(at.Child("frequency"), "weekdays recur each week; remove this field, or weekdays"))
	}
	for i, name := range rule.Weekdays {
		if !slices.Contains(weekdayNames, name) {
			f.fail(field.NotSupported(at.Child("weekdays").Index(i), name, weekdayNames))
		}
	}
}

// room is how long a window can be without reaching the next start.
func (o *ScheduledOverride) room() (_ time.Duration, recurs bool) {
	days, recurs := map[string]int{"Daily": 1, "Weekly": 7, "Monthly": 31, "Yearly": 366}[o.Frequency()]
	if weekdays := o.Weekdays(); len(weekdays) > 0 {
		days = int(weekdays[0] + 7 - weekdays[len(weekdays)-1])
		for i, day := range weekdays[1:] {
			days = min(days, int(day-weekdays[i]))
		}
	}
	return time.Duration(days) * 24 * time.Hour, recurs
}
