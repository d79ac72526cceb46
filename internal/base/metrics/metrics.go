// Package metrics declares every metric that Paddock exports. Labels name objects
// or come from small fixed sets, and an object's series are removed with it.
package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

var factory = promauto.With(ctrlmetrics.Registry)

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return declared(factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels), labels)
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return declared(factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels), labels)
}

func seconds(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
	return declared(factory.NewHistogramVec(options, labels), labels)
}

type vector interface {
	DeletePartialMatch(prometheus.Labels) int
	Reset()
}

// ofTeams are the metrics of teams' objects, which only the leader has.
var ofTeams []vector

func declared[V vector](v V, labels []string) V {
	if slices.Contains(labels, "namespace") {
		ofTeams = append(ofTeams, v)
	}
	return v
}

// ForgetTerm removes the series that only a leader keeps current, so that they do not stand beside its successor's.
func ForgetTerm() {
	JobsUnmatched.Reset()
	for _, v := range ofTeams {
		v.Reset()
	}
}

// forget removes the series that have these labels.
func forget(labels prometheus.Labels, vectors ...vector) {
	for _, v := range vectors {
		v.DeletePartialMatch(labels)
	}
}

var (
	startBuckets = []float64{1, 2, 5, 10, 20, 40, 60, 120, 300, 600}
	jobBuckets   = []float64{1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600}
)

// Metrics of a pool of runners, labelled namespace, kind and name.
var (
	Runners        = gauge("paddock_runners", "Runner pods by state.", "namespace", "kind", "name", "state")
	RunnersDesired = gauge("paddock_runners_desired", "Runners asked for.", "namespace", "kind", "name")
	PoolProblem    = gauge("paddock_pool_problem", "1 while a pool waits, by reason.", "namespace", "kind", "name",
		"reason", "needs_action")
	RunnerFailures = counter("paddock_runner_failures_total", "Runners that failed, by reason.", "namespace", "kind",
		"name", "reason")
	RunnerStart = seconds("paddock_runner_start_duration_seconds",
		"Time from a pod's ungating until its runner was seen online.", startBuckets, "namespace", "kind", "name")
	VersionExpiry = gauge("paddock_runner_version_expiry_timestamp_seconds",
		"When GitHub stops giving jobs to a pool's version of the runner.", "namespace", "kind", "name", "version")
)

// ForgetPool removes a pool's series, except the totals that a Usage keeps.
func ForgetPool(namespace, kind, name string) {
	forget(prometheus.Labels{"namespace": namespace, "kind": kind, "name": name},
		Runners, RunnersDesired, PoolProblem, RunnerFailures, RunnerStart, VersionExpiry)
}

// Metrics of jobs that wait, or that the platform has ended.
var (
	JobsKilled = counter("paddock_jobs_killed_total", "Jobs that the platform ended, by cause.", "cause")
	Reruns     = counter("paddock_job_reruns_total", "Killed jobs of pools with rerunKilledJobs, by cause and result.",
		"cause", "result")
	JobsUnmatched = gauge("paddock_jobs_unmatched", "Jobs that no pool can run, and that have waited for five minutes.")
	OldestJob     = gauge("paddock_oldest_queued_job_age_seconds", "How long a pool's oldest queued job has waited.",
		"namespace", "kind", "name")
)

// Metrics of the operator's dealings with Kubernetes and GitHub.
var (
	Admissions = counter("paddock_admission_requests_total", "Admission requests by webhook and result.",
		"webhook", "result")
	Deliveries     = counter("paddock_webhook_deliveries_total", "GitHub webhook deliveries by result.", "result")
	GitHubRequests = counter("paddock_github_requests_total", "Requests to GitHub by status class.",
		"credential", "status")
	GitHubHeld = counter("paddock_github_requests_held_total",
		"Requests to GitHub that one of Paddock's own budgets delayed or refused.", "credential", "budget")
	GitHubLimit     = gauge("paddock_github_rate_limit", "A credential's hourly budget.", "credential", "resource")
	GitHubRemaining = gauge("paddock_github_rate_limit_remaining", "What is left of a credential's hourly budget.",
		"credential", "resource")
	TokenExpiry = gauge("paddock_registration_token_expiry_timestamp_seconds",
		"When a registration token expires.", "namespace", "secret")
	CertificateExpiry = gauge("paddock_certificate_expiry_timestamp_seconds", "When the serving certificate expires.")
)

// ForgetCredential removes a credential's series.
func ForgetCredential(credential string) {
	forget(prometheus.Labels{"credential": credential}, GitHubRequests, GitHubHeld, GitHubLimit, GitHubRemaining)
}
