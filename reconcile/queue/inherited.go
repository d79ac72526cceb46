package queue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/runnerpod"
)

// inheritedJob is one that had started under an earlier leader.
type inheritedJob struct {
	history.Entry
	pool history.Pool
}

func inherit(stored []corev1.ConfigMap) (jobs []inheritedJob) {
	for i := range stored {
		queue := history.ReadQueue(&stored[i])
		for _, entry := range queue.Jobs {
			if entry.State != history.Queued && entry.Runner != "" {
				entry.Failure = history.Failure{} // A team can edit its queue, and a cause labels a metric.
				jobs = append(jobs, inheritedJob{entry, queue.Pool})
			}
		}
	}
	return jobs
}

// settleInherited hands those that are over to the history, which merges them with what others have seen.
func (p *Publisher) settleInherited(ctx context.Context) {
	p.inherited = slices.DeleteFunc(p.inherited, func(job inheritedJob) bool {
		pod := p.Tracker.PodOf(ctx, job.Runner)
		isOver := job.State == history.Ended || pod == nil || runnerpod.HasEnded(pod)
		if isOver {
			p.Journal.NoteIn(job.pool, job.Job)
		}
		return isOver || takesManyJobs(pod)
	})
}

// takesManyJobs is true of a pod whose end says nothing of the job that it once had.
func takesManyJobs(pod *corev1.Pod) bool {
	config := runnerpod.Config(pod.Annotations)
	return config != nil && !config.IsEphemeral()
}
