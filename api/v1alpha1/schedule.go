package v1alpha1

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"
)

// zones saves reading a zone's file for each window.
var zones = lru.New(1024)

// weekdayNames are in the order of time.Weekday.
var weekdayNames = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}

// writtenStarts has each startTime as the JSON has it, with the offset that metav1.Time drops.
// +kubebuilder:object:generate=false
type writtenStarts struct {
	Overrides []struct {
		StartTime string `json:"startTime"`
	} `json:"scheduledOverrides"`
	PerSize map[string]writtenStarts `json:"perSize"`
}

func (w writtenStarts) restore(overrides []ScheduledOverride) {
	for i, override := range w.Overrides[:min(len(w.Overrides), len(overrides))] {
		if start, err := time.Parse(time.RFC3339, override.StartTime); err == nil {
			overrides[i].StartTime.Time = start
		}
	}
}

// keepOffsets gives each startTime the offset that it has in the spec's JSON.
func (s *HorizontalRunnerAutoscalerSpec) keepOffsets(spec []byte) {
	var written writtenStarts
	if len(s.ScheduledOverrides) > 0 && json.Unmarshal(spec, &written) == nil {
		written.restore(s.ScheduledOverrides)
	}
}

// keepOffsets does the same with the JSON of a RunnerSet's spec.
func (a *Autoscaling) keepOffsets(spec []byte) {
	var written struct {
		Autoscaling writtenStarts `json:"autoscaling"`
	}
	if a == nil || len(a.ScheduledOverrides)+len(a.PerSize) == 0 || json.Unmarshal(spec, &written) != nil {
		return
	}
	written.Autoscaling.restore(a.ScheduledOverrides)
	for size, own := range a.PerSize {
		written.Autoscaling.PerSize[size].restore(own.ScheduledOverrides)
	}
}

// Location is the zone in which the override recurs: its timeZone, or else the offset of its startTime.
func (o *ScheduledOverride) Location() (*time.Location, error) {
	if o.TimeZone == "" {
		_, offset := o.StartTime.Zone()
		return time.FixedZone("", offset), nil
	}
	entry, _ := zones.Get(o.TimeZone)
	if zone, ok := entry.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(o.TimeZone)
	if err == nil {
		zones.Add(o.TimeZone, zone)
	}
	return zone, err
}

// Frequency is how often the override recurs, or empty if it happens once.
func (o *ScheduledOverride) Frequency() string {
	if o.RecurrenceRule == nil {
		return ""
	}
	if o.RecurrenceRule.Frequency == "" && len(o.RecurrenceRule.Weekdays) > 0 {
		return "Weekly"
	}
	return o.RecurrenceRule.Frequency
}

// Weekdays are the days to which the override keeps, from Sunday on. Without any, its frequency alone decides.
func (o *ScheduledOverride) Weekdays() (days []time.Weekday) {
	for day, name := range weekdayNames {
		if o.RecurrenceRule != nil && slices.Contains(o.RecurrenceRule.Weekdays, name) {
			days = append(days, time.Weekday(day))
		}
	}
	return days
}

// isOver reports whether every window has surely ended, or is empty.
func (o *ScheduledOverride) isOver(now time.Time) bool {
	if !o.StartTime.Before(&o.EndTime) {
		return true
	}
	if o.Frequency() == "" {
		return !now.Before(o.EndTime.Time)
	}
	until := o.RecurrenceRule.UntilTime
	return until != nil && now.After(until.Add(o.EndTime.Sub(o.StartTime.Time)))
}
