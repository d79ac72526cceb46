package v1alpha1

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks an autoscaler. Its scope is the target's, so team policy is checked when it reads.
func (a *HorizontalRunnerAutoscaler) Validate(Policy) Findings {
	if a.Unreadable != nil {
		return a.Unreadable.Findings()
	}
	var f Findings
	spec := &a.Spec
	if spec.ScaleTargetRef.Name == "" {
		f.fail(field.Required(specPath.Child("scaleTargetRef", "name"),
			"name the RunnerDeployment or RunnerSet to scale"))
	}
	f.checkBounds(spec)
	f.checkObjectName(spec.GitHubAPICredentialsFrom.SecretName(),
		specPath.Child("githubAPICredentialsFrom", "secretRef", "name"))
	f.checkMetrics(spec.Metrics, specPath.Child("metrics"))
	for i, trigger := range spec.ScaleUpTriggers {
		event := trigger.GitHubEvent
		if event == nil || event.WorkflowJob == nil || event.CheckRun != nil || event.PullRequest != nil ||
			event.Push != nil {
			f.warn(specPath.Child("scaleUpTriggers").Index(i),
				"only githubEvent.workflowJob has an effect; checkRun, pullRequest and push have none")
		}
	}
	for i := range spec.CapacityReservations {
		f.checkReplicas(&spec.CapacityReservations[i].Replicas,
			specPath.Child("capacityReservations").Index(i).Child("replicas"))
	}
	// Looking for a zone that does not exist is slow, and an object has room for thousands.
	for i := 0; i < len(spec.ScheduledOverrides) && len(f.Errors) < maxErrors; i++ {
		f.checkOverride(&spec.ScheduledOverrides[i], spec.MaxReplicas, specPath.Child("scheduledOverrides").Index(i))
	}
	return f
}

func (f *Findings) checkBounds(spec *HorizontalRunnerAutoscalerSpec) {
	if spec.MinReplicas == nil {
		f.fail(field.Required(specPath.Child("minReplicas"), "give the least number of runners; 0 is allowed"))
	}
	if spec.MaxReplicas == nil {
		f.fail(field.Required(specPath.Child("maxReplicas"), "give the greatest number of runners"))
	}
	f.checkMinimum(spec.MinReplicas, spec.MaxReplicas, specPath.Child("minReplicas"))
	f.checkReplicas(spec.MaxReplicas, specPath.Child("maxReplicas"))
	if delay := spec.ScaleDownDelaySecondsAfterScaleOut; delay != nil && *delay < 0 {
		f.fail(field.Invalid(specPath.Child("scaleDownDelaySecondsAfterScaleOut"), *delay, "give 0 or more seconds"))
	}
}

func (f *Findings) checkMinimum(minimum, maximum *int32, at *field.Path) {
	f.checkReplicas(minimum, at)
	if minimum != nil && maximum != nil && *minimum > *maximum {
		f.fail(field.Invalid(at, *minimum,
			fmt.Sprintf("is above maxReplicas (%d); lower it or raise the maximum", *maximum)))
	}
}

func (f *Findings) checkMetrics(metrics []MetricSpec, at *field.Path) {
	isPair := len(metrics) == 2 && metrics[0].Type == MetricPercentageBusy && metrics[1].Type == MetricQueuedJobs
	if len(metrics) > 1 && !isPair {
		f.fail(field.Forbidden(at, "give one metric, or "+MetricPercentageBusy+" followed by "+MetricQueuedJobs))
	}
	for i := range metrics {
		metric, at := &metrics[i], at.Index(i)
		switch metric.Type {
		case MetricPercentageBusy:
			f.checkBusyMetric(metric, at)
		case MetricQueuedJobs:
		default:
			f.fail(field.NotSupported(at.Child("type"), metric.Type, []string{MetricPercentageBusy, MetricQueuedJobs}))
		}
		for j, name := range metric.RepositoryNames {
			if !NewScope(ScopeRepository, "owner/"+name).IsValid() {
				f.fail(field.Invalid(at.Child("repositoryNames").Index(j), name,
					`write the name without its owner, such as "app"`))
			}
		}
	}
}

func (f *Findings) checkBusyMetric(metric *MetricSpec, at *field.Path) {
	f.checkDirection("scaleUp", metric.ScaleUpThreshold, metric.ScaleUpFactor, metric.ScaleUpAdjustment, at)
	f.checkDirection("scaleDown", metric.ScaleDownThreshold, metric.ScaleDownFactor, metric.ScaleDownAdjustment, at)
	if rule := metric.BusyRule(); rule.DownThreshold > rule.UpThreshold {
		f.warn(at.Child("scaleDownThreshold"), "is above scaleUpThreshold, so the pool never holds its size")
	}
}

func (f *Findings) checkDirection(prefix, threshold, factor string, adjustment int32, at *field.Path) {
	for _, number := range [][2]string{{"Threshold", threshold}, {"Factor", factor}} {
		if _, err := parseRatio(number[1]); number[1] != "" && err != nil {
			f.fail(field.Invalid(at.Child(prefix+number[0]), number[1], err.Error()))
		}
	}
	f.checkReplicas(&adjustment, at.Child(prefix+"Adjustment"))
	if factor != "" && adjustment != 0 {
		f.fail(field.Forbidden(at.Child(prefix+"Adjustment"), "set either this or "+prefix+"Factor"))
	}
}

func (f *Findings) checkOverride(override *ScheduledOverride, maximum *int32, at *field.Path) {
	f.checkMinimum(override.MinReplicas, maximum, at.Child("minReplicas"))
	if _, err := override.Location(); err != nil {
		f.fail(field.Invalid(at.Child("timeZone"), override.TimeZone, "give an IANA zone, such as Europe/Berlin"))
	}
	const day = 24 * time.Hour
	shortestPeriod := map[string]time.Duration{
		"Daily": day, "Weekly": 7 * day, "Monthly": 28 * day, "Yearly": 365 * day,
	}
	period, recurs := shortestPeriod[override.Frequency()]
	switch length := override.EndTime.Sub(override.StartTime.Time); {
	case length <= 0:
		f.fail(field.Invalid(at.Child("endTime"), override.EndTime, "give a time after startTime"))
	case recurs && length > period:
		f.fail(field.Invalid(at.Child("endTime"), override.EndTime,
			"the window would overlap its next start; shorten it or lower the frequency"))
	}
	if rule := override.RecurrenceRule; rule != nil && rule.UntilTime != nil &&
		rule.UntilTime.Before(&override.StartTime) {
		f.fail(field.Invalid(at.Child("recurrenceRule", "untilTime"), rule.UntilTime,
			"the window would never start; give a time after startTime"))
	}
}
