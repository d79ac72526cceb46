package githubv1alpha1

import "slices"

// The names of the metrics that listenerMetrics can ask for.
const (
	MetricAssignedJobs      = "gha_assigned_jobs"
	MetricRunningJobs       = "gha_running_jobs"
	MetricRegisteredRunners = "gha_registered_runners"
	MetricBusyRunners       = "gha_busy_runners"
	MetricIdleRunners       = "gha_idle_runners"
	MetricMinRunners        = "gha_min_runners"
	MetricMaxRunners        = "gha_max_runners"
	MetricDesiredRunners    = "gha_desired_runners"
	MetricStartedJobs       = "gha_started_jobs_total"
	MetricCompletedJobs     = "gha_completed_jobs_total"
	MetricStartupTime       = "gha_job_startup_duration_seconds"
	MetricExecutionTime     = "gha_job_execution_duration_seconds"
)

// MaxBuckets is the most that a histogram can have.
const MaxBuckets = 100

// MetricLabels are all the labels that those metrics can have.
func MetricLabels() []string {
	return []string{
		"name", "namespace", "enterprise", "organization", "repository", "job_name", "event_name", "job_result",
		"job_workflow_ref", "job_workflow_name", "job_workflow_target",
	}
}

// DefaultMetrics are those of a set without listenerMetrics.
func DefaultMetrics() *Metrics {
	ofSet := &Metric{Labels: []string{"name", "namespace", "enterprise", "organization", "repository"}}
	ofJob := &Metric{Labels: []string{"enterprise", "organization", "repository", "job_name", "event_name"}}
	ofResult := &Metric{Labels: append(slices.Clone(ofJob.Labels), "job_result")}
	return &Metrics{
		Gauges: map[string]*Metric{
			MetricAssignedJobs: ofSet, MetricRunningJobs: ofSet, MetricRegisteredRunners: ofSet,
			MetricBusyRunners: ofSet, MetricIdleRunners: ofSet, MetricMinRunners: ofSet, MetricMaxRunners: ofSet,
			MetricDesiredRunners: ofSet,
		},
		Counters:   map[string]*Metric{MetricStartedJobs: ofJob, MetricCompletedJobs: ofResult},
		Histograms: map[string]*Metric{MetricStartupTime: ofJob, MetricExecutionTime: ofResult},
	}
}
