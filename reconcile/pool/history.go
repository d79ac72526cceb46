package pool

import (
	"context"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// recordJobs notes the jobs whose end a pass has seen.
func (p *pass) recordJobs(ctx context.Context, outcome decide.Outcome) {
	for _, work := range outcome.Work {
		pod, job := work.Pod, history.Job{IsReused: !work.Pod.Config.IsEphemeral()}
		// Events tell of each of a persistent runner's jobs, where lists show only that it has been busy.
		if job.IsReused && p.engine.Jobs.NewsOf(ctx, pod.RunnerName) != jobs.NoNews {
			continue
		}
		if job.StartedAt = history.Second(work.Since); job.IsReused {
			job.EndedAt = history.Second(p.now)
		}
		if scope := pod.Config.Scope(); scope.Kind == v1alpha1.ScopeRepository {
			job.Repository = scope.Name
		}
		p.engine.Journal.Note(pod.Object, job)
	}
}
