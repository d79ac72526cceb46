package queue

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// inherit finds the jobs that had started under an earlier leader.
func inherit(stored []corev1.ConfigMap) (started []view.Listed) {
	for i := range stored {
		queue := history.ReadQueue(&stored[i])
		for _, j := range queue.Jobs {
			if j.State != history.Queued && j.Runner != "" && kinds.Named(queue.Pool.Kind) != nil {
				j.Failure = history.Failure{} // A team can edit its queue, and a cause labels a metric.
				started = append(started, view.Listed{Entry: j, Pool: queue.Pool})
			}
		}
	}
	return started
}

// settleInherited hands those that are over to the history, which merges them with what others have seen.
func (p *Publisher) settleInherited(ctx context.Context) {
	p.inherited = slices.DeleteFunc(p.inherited, func(j view.Listed) bool {
		pod := p.Tracker.PodOf(ctx, j.Runner)
		isOver := j.State == history.Ended || pod == nil || runnerpod.HasEnded(pod)
		if isOver {
			p.Journal.NoteIn(j.Pool, j.Job)
		}
		return isOver || takesManyJobs(pod)
	})
}

// takesManyJobs is true of a pod whose end says nothing of the job that it once had.
func takesManyJobs(pod *corev1.Pod) bool {
	config := runnerpod.Config(pod.Annotations)
	return config != nil && !config.IsEphemeral()
}
