package v1alpha1

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
)

const defaultTriggerDuration = 10 * time.Minute

// TargetKind is the kind of the pool to scale.
func (s *HorizontalRunnerAutoscalerSpec) TargetKind() string {
	return cmp.Or(s.ScaleTargetRef.Kind, KindRunnerDeployment)
}

// Minimum is minReplicas, of which a negative one counts as 1, as in ARC.
func (s *HorizontalRunnerAutoscalerSpec) Minimum() int32 {
	if minimum := ptr.Deref(s.MinReplicas, 0); minimum >= 0 {
		return minimum
	}
	return 1
}

// Maximum is maxReplicas, up to the size of the largest pool.
func (s *HorizontalRunnerAutoscalerSpec) Maximum() int32 {
	return min(ptr.Deref(s.MaxReplicas, 0), MaxReplicas)
}

// MetricsInEffect is the first metric, and the second if that is its fallback.
func (s *HorizontalRunnerAutoscalerSpec) MetricsInEffect() []MetricSpec {
	if len(s.Metrics) > 1 && s.Metrics[0].Type == MetricPercentageBusy && s.Metrics[1].Type == MetricQueuedJobs {
		return s.Metrics[:2]
	}
	return s.Metrics[:min(len(s.Metrics), 1)]
}

// Repositories are those of the organization that the metrics name, as owner/name in lower case, sorted.
func (s *HorizontalRunnerAutoscalerSpec) Repositories(organization string) (repositories []string) {
	owner := strings.ToLower(organization) + "/"
	for _, metric := range s.MetricsInEffect() {
		for _, name := range metric.RepositoryNames {
			name = strings.TrimPrefix(strings.ToLower(name), owner)
			if scope := NewScope(ScopeRepository, owner+name); scope.IsValid() {
				repositories = append(repositories, scope.Name)
			}
		}
	}
	slices.Sort(repositories)
	return slices.Compact(repositories)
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
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, errors.New(`write a number with a decimal point, such as "0.75"`)
	}
	return value, nil
}

// Metric returns the metric of that type if it is in effect, or nil.
func (s *HorizontalRunnerAutoscalerSpec) Metric(kind string) *MetricSpec {
	return Find(s.MetricsInEffect(), func(m MetricSpec) bool { return m.Type == kind })
}

// WhyNeverRises says why nothing can raise the pool above minReplicas from now on, and what to do.
// It is empty if something can, or if maxReplicas leaves no room anyway.
func (s *HorizontalRunnerAutoscalerSpec) WhyNeverRises(hasReceiver bool, now time.Time) string {
	minimum := s.Minimum()
	_, hasTrigger := s.JobTrigger()
	busy := s.Metric(MetricPercentageBusy)
	isReserved := func(r CapacityReservation) bool {
		return r.Replicas > 0 && r.ExpirationTime != nil && r.ExpirationTime.After(now)
	}
	isScheduled := func(o ScheduledOverride) bool { return ptr.Deref(o.MinReplicas, 0) > minimum && !o.isOver(now) }
	switch {
	case s.Maximum() <= minimum, hasTrigger && hasReceiver, s.Metric(MetricQueuedJobs) != nil,
		busy != nil && minimum > 0 && busy.BusyRule().canRaise(),
		slices.ContainsFunc(s.CapacityReservations, isReserved), slices.ContainsFunc(s.ScheduledOverrides, isScheduled):
		return ""
	case hasTrigger:
		return "no job's event can raise the pool, because the operator's receiver is off; an administrator can set " +
			"the chart value githubWebhookServer.enabled, or you can add the metric " + MetricQueuedJobs
	case busy != nil && minimum == 0:
		return MetricPercentageBusy + " cannot raise the pool from zero; set minReplicas to 1, or add a workflowJob " +
			"trigger or the metric " + MetricQueuedJobs
	case busy != nil:
		return MetricPercentageBusy + " cannot raise the pool; give a scaleUpThreshold of at most 1, and a " +
			"scaleUpFactor above 1"
	default:
		return "nothing can raise the pool above minReplicas; add a workflowJob trigger, a metric or a schedule, " +
			"or give the pool registration: ScaleSet"
	}
}

func (r BusyRule) canRaise() bool {
	return r.UpThreshold <= 1 && (r.UpAdjustment > 0 || r.UpFactor > 1)
}
