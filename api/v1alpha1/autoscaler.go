package v1alpha1

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const defaultTriggerDuration = 10 * time.Minute

// TargetKind is the kind of the pool to scale.
func (s *HorizontalRunnerAutoscalerSpec) TargetKind() string {
	return cmp.Or(s.ScaleTargetRef.Kind, KindRunnerDeployment)
}

// JobTrigger reports whether the pool follows workflow_job events, and how long an unconfirmed job counts.
func (s *HorizontalRunnerAutoscalerSpec) JobTrigger() (duration time.Duration, ok bool) {
	for _, trigger := range s.ScaleUpTriggers {
		if trigger.GitHubEvent == nil || trigger.GitHubEvent.WorkflowJob == nil {
			continue
		}
		if trigger.Duration != nil && trigger.Duration.Duration > 0 {
			return trigger.Duration.Duration, true
		}
		return defaultTriggerDuration, true
	}
	return 0, false
}

// BusyRule is PercentageRunnersBusy with its numbers parsed and defaulted.
// +kubebuilder:object:generate=false
type BusyRule struct {
	UpThreshold, DownThreshold   float64
	UpFactor, DownFactor         float64
	UpAdjustment, DownAdjustment int32
}

// BusyRule parses the metric. A number that validation would refuse takes its default.
func (m *MetricSpec) BusyRule() BusyRule {
	number := func(text string, fallback float64) float64 {
		if value, err := parseRatio(text); err == nil {
			return value
		}
		return fallback
	}
	return BusyRule{
		UpThreshold: number(m.ScaleUpThreshold, 0.8), DownThreshold: number(m.ScaleDownThreshold, 0.3),
		UpFactor: number(m.ScaleUpFactor, 1.3), DownFactor: number(m.ScaleDownFactor, 0.7),
		UpAdjustment: m.ScaleUpAdjustment, DownAdjustment: m.ScaleDownAdjustment,
	}
}

func parseRatio(text string) (float64, error) {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > MaxReplicas {
		return 0, errors.New(`write a number from 0 to 10000 with a decimal point, such as "0.75"`)
	}
	return value, nil
}

// Location is the zone in which the override recurs.
func (o *ScheduledOverride) Location() (*time.Location, error) {
	if o.TimeZone == "" {
		return time.Local, nil
	}
	return time.LoadLocation(o.TimeZone)
}

// Frequency is how often the override recurs, or empty if it happens once.
func (o *ScheduledOverride) Frequency() string {
	if o.RecurrenceRule == nil {
		return ""
	}
	return o.RecurrenceRule.Frequency
}
