package v1alpha1

import (
	"time"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"
)

// zones saves reading a zone's file for each window.
var zones = lru.New(1024)

// keepOffsets gives each startTime the offset in which the spec's JSON has it, which metav1.Time drops.
func (s *HorizontalRunnerAutoscalerSpec) keepOffsets(data []byte) {
	var written struct {
		Overrides []struct {
			StartTime string `json:"startTime"`
		} `json:"scheduledOverrides"`
	}
	if len(s.ScheduledOverrides) == 0 || json.Unmarshal(data, &written) != nil {
		return
	}
	for i, override := range written.Overrides[:min(len(written.Overrides), len(s.ScheduledOverrides))] {
		if start, err := time.Parse(time.RFC3339, override.StartTime); err == nil {
			s.ScheduledOverrides[i].StartTime.Time = start
		}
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
	return o.RecurrenceRule.Frequency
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
