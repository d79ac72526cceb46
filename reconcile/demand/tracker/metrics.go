package tracker

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/model/job"
)

// countMove counts a job's move from one state to a later one.
func countMove(name types.NamespacedName, from job.State, j *job.Job) {
	labels := []string{name.Name, name.Namespace}
	hasRun := j.State == job.Running || j.State == job.Ended && j.RunnerName != ""
	if from < job.Queued {
		metrics.JobsQueued.WithLabelValues(labels...).Inc()
	}
	if from < job.Running && hasRun {
		metrics.JobsStarted.WithLabelValues(labels...).Inc()
		if !j.CreatedAt.IsZero() {
			metrics.JobQueueTime.WithLabelValues(labels...).Observe(max(j.StartedAt.Sub(j.CreatedAt), 0).Seconds())
		}
	}
	if j.State != job.Ended {
		return
	}
	conclusion := j.Conclusion
	if !slices.Contains([]string{
		"success", "failure", "cancelled", "skipped", "neutral", "timed_out", "action_required",
	}, conclusion) {
		conclusion = "unknown"
	}
	metrics.JobsEnded.WithLabelValues(labels...).Inc()
	metrics.JobResults.WithLabelValues(name.Name, name.Namespace, conclusion).Inc()
	if conclusion == "failure" {
		metrics.JobFailures.WithLabelValues(labels...).Inc()
	}
	if hasRun {
		metrics.JobRunTime.WithLabelValues(labels...).Observe(max(j.EndedAt.Sub(j.StartedAt), 0).Seconds())
	}
}
