package autoscale

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/metrics"
)

// countMove counts a job's move from one state to a later one.
func countMove(name types.NamespacedName, from github.JobState, job *github.Job) {
	labels := []string{name.Name, name.Namespace}
	hasRun := job.State == github.JobRunning || job.State == github.JobEnded && job.RunnerName != ""
	if from < github.JobQueued {
		metrics.JobsQueued.WithLabelValues(labels...).Inc()
	}
	if from < github.JobRunning && hasRun {
		metrics.JobsStarted.WithLabelValues(labels...).Inc()
		if !job.CreatedAt.IsZero() {
			metrics.JobQueueTime.WithLabelValues(labels...).Observe(max(job.StartedAt.Sub(job.CreatedAt), 0).Seconds())
		}
	}
	if job.State != github.JobEnded {
		return
	}
	conclusion := job.Conclusion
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
		metrics.JobRunTime.WithLabelValues(labels...).Observe(max(job.EndedAt.Sub(job.StartedAt), 0).Seconds())
	}
}

func exportMetrics(p *scaledPool, result evaluation) {
	own := []string{p.Name, p.Namespace}
	metrics.AutoscalerMin.WithLabelValues(own...).Set(float64(*p.Spec.MinReplicas))
	metrics.AutoscalerMax.WithLabelValues(own...).Set(float64(*p.Spec.MaxReplicas))
	metrics.AutoscalerDesired.WithLabelValues(own...).Set(float64(result.replicas))
	target := []string{
		p.Name, p.Namespace, p.config.Enterprise, p.config.Organization, p.config.Repository,
		strings.ToLower(p.Spec.TargetKind()), p.Spec.ScaleTargetRef.Name,
	}
	metrics.TargetReplicas.WithLabelValues(target...).Set(float64(p.replicas))
	metrics.TargetRunners.WithLabelValues(target...).Set(float64(p.targetStatus.Replicas))
	metrics.TargetRegistered.WithLabelValues(target...).Set(float64(p.targetStatus.AvailableReplicas))
	metrics.TargetBusy.WithLabelValues(target...).Set(float64(p.targetStatus.BusyReplicas))
	metrics.TargetNecessary.WithLabelValues(target...).Set(float64(result.necessary))
	metrics.TargetJobsQueued.WithLabelValues(target...).Set(float64(result.queued))
	metrics.TargetJobsRunning.WithLabelValues(target...).Set(float64(result.running))
}
