package setmetrics

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/github"
)

const (
	// MaxSeries is how many combinations of label values one metric of one set keeps apart.
	// Workflows choose those values, so further jobs are counted together, under the value below.
	MaxSeries = 100
	overflow  = "other"

	maxValueLength = 200
)

// defaultBuckets are those of actions-runner-controller, so that queries for a given bound keep working.
var defaultBuckets = []float64{
	0.01, 0.05, 0.1, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 18, 20, 25, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120,
	150, 180, 210, 240, 300, 360, 420, 480, 540, 600, 900, 1200, 1800, 2400, 3000, 3600,
}

// jobMetric is a counter or a histogram of one set's jobs.
type jobMetric struct {
	prometheus.Collector
	labels []string
	add    func(values []string, amount float64)
	series map[string]bool
}

func newJobMetrics(asked *githubv1alpha1.Metrics, identity prometheus.Labels) map[string]*jobMetric {
	metrics := map[string]*jobMetric{}
	keep := func(name string, labels []string, vector prometheus.Collector, add func([]string, float64)) {
		metrics[name] = &jobMetric{vector, labels, add, map[string]bool{}}
	}
	counter := func(name, help string) {
		if metric, isAsked := asked.Counters[name]; isAsked {
			vector := prometheus.NewCounterVec(
				prometheus.CounterOpts{Name: name, Help: help, ConstLabels: identity}, labelsOf(metric))
			keep(name, labelsOf(metric), vector, func(values []string, n float64) {
				vector.WithLabelValues(values...).Add(n)
			})
		}
	}
	histogram := func(name, help string) {
		if metric, isAsked := asked.Histograms[name]; isAsked {
			vector := prometheus.NewHistogramVec(
				prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: identity, Buckets: bucketsOf(metric)},
				labelsOf(metric))
			keep(name, labelsOf(metric), vector, func(values []string, seconds float64) {
				vector.WithLabelValues(values...).Observe(seconds)
			})
		}
	}
	counter(githubv1alpha1.MetricStartedJobs, "Jobs that started.")
	counter(githubv1alpha1.MetricCompletedJobs, "Jobs that ended on a runner.")
	histogram(githubv1alpha1.MetricStartupTime, "Time from a job's assignment to a set until a runner had it.")
	histogram(githubv1alpha1.MetricExecutionTime, "Time from a job's start to its end.")
	return metrics
}

// bucketsOf sorts them, since the library panics on bounds that do not rise.
func bucketsOf(metric *githubv1alpha1.Metric) []float64 {
	if metric == nil || len(metric.Buckets) == 0 {
		return defaultBuckets
	}
	buckets := slices.Compact(slices.Sorted(slices.Values(metric.Buckets)))
	return buckets[:min(len(buckets), githubv1alpha1.MaxBuckets)]
}

func (s *Set) observeJob(notice github.Notice) {
	count, timer := githubv1alpha1.MetricStartedJobs, githubv1alpha1.MetricStartupTime
	took, isTimed := notice.StartedAt.Since(notice.AssignedAt)
	switch {
	case notice.Type == github.JobCompleted && notice.RunnerName != "":
		count, timer = githubv1alpha1.MetricCompletedJobs, githubv1alpha1.MetricExecutionTime
		took, isTimed = notice.FinishedAt.Since(notice.StartedAt)
	case notice.Type != github.JobStarted:
		return
	}
	job := jobLabels(notice)
	if metric, isAsked := s.jobs[count]; isAsked {
		metric.observe(s.labels, job, 1)
	}
	if metric, isAsked := s.jobs[timer]; isAsked && isTimed {
		metric.observe(s.labels, job, took.Seconds())
	}
}

// jobLabels reads a reference such as acme/app/.github/workflows/ci.yml@refs/pull/7/merge as ci and pull/7.
func jobLabels(notice github.Notice) prometheus.Labels {
	_, target, _ := strings.Cut(notice.WorkflowRef, "@")
	target = strings.TrimPrefix(target, "refs/")
	if strings.HasPrefix(target, "pull/") {
		target = strings.TrimSuffix(target, "/merge")
	}
	return prometheus.Labels{
		"organization": notice.Owner, "repository": notice.Repository, "job_name": notice.JobName,
		"event_name": notice.Event, "job_result": notice.Result, "job_workflow_ref": notice.WorkflowRef,
		"job_workflow_name": notice.WorkflowName(), "job_workflow_target": target,
	}
}

func (m *jobMetric) observe(set, job prometheus.Labels, amount float64) {
	values, folded := make([]string, len(m.labels)), make([]string, len(m.labels))
	for i, label := range m.labels {
		values[i], folded[i] = set[label], set[label]
		if value, isOfJob := job[label]; isOfJob {
			value = strings.ToValidUTF8(fmt.Sprintf("%.*s", maxValueLength, value), "?")
			values[i], folded[i] = redact.Name(value, len(value)), overflow
		}
	}
	if key := hash.Strings(16, values...); m.series[key] || len(m.series) < MaxSeries {
		m.series[key] = true
		m.add(values, amount)
	} else {
		m.add(folded, amount)
	}
}
