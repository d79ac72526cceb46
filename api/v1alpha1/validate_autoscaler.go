package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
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
	f.checkMetrics(spec, specPath.Child("metrics"))
	for i, trigger := range spec.ScaleUpTriggers {
		event := trigger.GitHubEvent
		if event == nil || event.WorkflowJob == nil || event.CheckRun != nil || event.PullRequest != nil ||
			event.Push != nil {
			f.warn(specPath.Child("scaleUpTriggers").Index(i),
				"only githubEvent.workflowJob has an effect; checkRun, pullRequest and push have none")
		}
	}
	f.checkOverrides(spec.ScheduledOverrides, spec.MaxReplicas, specPath.Child("scheduledOverrides"))
	return f
}

func (f *Findings) checkBounds(spec *HorizontalRunnerAutoscalerSpec) {
	if spec.MinReplicas == nil {
		f.fail(field.Required(specPath.Child("minReplicas"), "give the least number of runners; 0 is allowed"))
	}
	if spec.MaxReplicas == nil {
		f.fail(field.Required(specPath.Child("maxReplicas"), "give the greatest number of runners"))
	}
	if at := specPath.Child("minReplicas"); ptr.Deref(spec.MinReplicas, 0) < 0 {
		f.warn(at, "is negative, and counts as 1; give 0 or more")
	} else {
		f.checkMinimum(spec.MinReplicas, spec.MaxReplicas, at)
	}
	if at := specPath.Child("maxReplicas"); ptr.Deref(spec.MaxReplicas, 0) > MaxReplicas {
		f.warn(at, "counts as %d, the size of the largest pool", MaxReplicas)
	} else {
		f.checkReplicas(spec.MaxReplicas, at)
	}
	if ptr.Deref(spec.ScaleDownDelaySecondsAfterScaleOut, 0) < 0 {
		f.warn(specPath.Child("scaleDownDelaySecondsAfterScaleOut"), "is negative, and counts as 0")
	}
}

func (f *Findings) checkMinimum(minimum, maximum *int32, at *field.Path) {
	f.checkReplicas(minimum, at)
	if minimum != nil && maximum != nil && *minimum > *maximum {
		f.warn(at, "is above maxReplicas (%d), which wins; lower it or raise the maximum", *maximum)
	}
}

func (f *Findings) checkMetrics(spec *HorizontalRunnerAutoscalerSpec, at *field.Path) {
	const allowed = "give one metric, or " + MetricPercentageBusy + " followed by " + MetricQueuedJobs
	metrics := spec.MetricsInEffect()
	if len(spec.Metrics) > 2 {
		f.fail(field.Forbidden(at, allowed))
	} else if len(metrics) < len(spec.Metrics) {
		f.warn(at.Index(1), "has no effect; %s", allowed)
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
		isNoName := func(name string) bool { return !NewScope(ScopeRepository, "owner/"+name).IsValid() }
		if j := slices.IndexFunc(metric.RepositoryNames, isNoName); j >= 0 {
			f.warn(at.Child("repositoryNames").Index(j), `has no effect unless it is a repository of the target's `+
				`organization; write the name without its owner, such as "app"`)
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
	if adjustment < 0 {
		f.fail(field.Invalid(at.Child(prefix+"Adjustment"), adjustment, "give a number of runners above zero"))
	}
	if factor != "" && adjustment != 0 {
		f.fail(field.Forbidden(at.Child(prefix+"Adjustment"), "set either this or "+prefix+"Factor"))
	}
}
