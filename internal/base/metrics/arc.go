package metrics

import "github.com/prometheus/client_golang/prometheus"

// The names in this file are those of actions-runner-controller, so that its dashboards and alerts keep working.

// Gauges of the last reply to any credential, and of the sizes asked for.
var (
	LastRateLimit          = gauge("github_rate_limit", "The hourly budget in GitHub's last reply.")
	LastRateLimitRemaining = gauge("github_rate_limit_remaining",
		"What was left of the budget in GitHub's last reply.")
	RunnerSetReplicas        = gauge("runnerset_spec_replicas", "A RunnerSet's replicas.", "runnerset", "namespace")
	RunnerDeploymentReplicas = gauge("runnerdeployment_spec_replicas", "A RunnerDeployment's replicas.",
		"runnerdeployment", "namespace")
)

const autoscaler = "horizontalrunnerautoscaler"

var autoscalerVectors []vector

func autoscalerGauge(suffix, help string, labels ...string) *prometheus.GaugeVec {
	vector := gauge(autoscaler+"_"+suffix, help, append([]string{autoscaler, "namespace"}, labels...)...)
	autoscalerVectors = append(autoscalerVectors, vector)
	return vector
}

func targetGauge(suffix, help string) *prometheus.GaugeVec {
	return autoscalerGauge(suffix, help, "enterprise", "organization", "repository", "kind", "name")
}

// Gauges of an autoscaler. Those after the first three also name its target.
var (
	AutoscalerMin     = autoscalerGauge("spec_min_replicas", "An autoscaler's minReplicas.")
	AutoscalerMax     = autoscalerGauge("spec_max_replicas", "An autoscaler's maxReplicas.")
	AutoscalerDesired = autoscalerGauge("status_desired_replicas", "The count that an autoscaler chose.")

	TargetReplicas    = targetGauge("replicas_desired", "The target's replicas before this evaluation.")
	TargetRunners     = targetGauge("runners", "The target's live runner pods.")
	TargetRegistered  = targetGauge("runners_registered", "The target's runners that are online.")
	TargetBusy        = targetGauge("runners_busy", "The target's runners that run a job.")
	TargetNecessary   = targetGauge("necessary_replicas", "The count before bounds and delay.")
	TargetJobsQueued  = targetGauge("workflow_runs_queued", "Jobs that wait for the target.")
	TargetJobsRunning = targetGauge("workflow_runs_in_progress", "Jobs in progress for the target.")
)

// ForgetAutoscaler removes an autoscaler's series.
func ForgetAutoscaler(namespace, name string) {
	forget(prometheus.Labels{autoscaler: name, "namespace": namespace}, autoscalerVectors...)
}

// Metrics of the jobs that an autoscaler tracks.
// They are labelled by autoscaler rather than by job, which has no bound.
var (
	JobQueueTime = seconds("github_workflow_job_queue_duration_seconds", "Time from a job's creation to its start.",
		jobBuckets, autoscaler, "namespace")
	JobRunTime = seconds("github_workflow_job_run_duration_seconds", "Time from a job's start to its end.",
		jobBuckets, autoscaler, "namespace")
	JobsQueued  = counter("github_workflow_jobs_queued_total", "Jobs seen.", autoscaler, "namespace")
	JobsStarted = counter("github_workflow_jobs_started_total", "Jobs that started.", autoscaler, "namespace")
	JobsEnded   = counter("github_workflow_jobs_completed_total", "Jobs that ended.", autoscaler, "namespace")
	JobResults  = counter("github_workflow_job_conclusions_total", "Jobs that ended, by conclusion.", autoscaler,
		"namespace", "job_conclusion")
	JobFailures = counter("github_workflow_job_failures_total", "Jobs that failed.", autoscaler, "namespace")
)

// ForgetJobs removes the job series of an autoscaler.
func ForgetJobs(namespace, name string) {
	forget(prometheus.Labels{autoscaler: name, "namespace": namespace},
		JobQueueTime, JobRunTime, JobsQueued, JobsStarted, JobsEnded, JobResults, JobFailures)
}
