package queue

import (
	"time"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/metrics"
)

// unmatchedAfter is how long a job waits before its lack of a pool counts. Someone else's runner may yet take it.
const unmatchedAfter = 5 * time.Minute

func export(queues map[history.Pool]*history.Queue, now time.Time) {
	oldest, unmatched := measure(queues, now)
	metrics.JobsUnmatched.WithLabelValues().Set(float64(unmatched))
	metrics.OldestJob.Reset()
	for pool, age := range oldest {
		metrics.OldestJob.WithLabelValues(pool.Namespace, pool.Kind, pool.Name).Set(age.Seconds())
	}
}

// measure gives the age of each pool's oldest queued job, and counts the jobs that have long had no pool.
func measure(queues map[history.Pool]*history.Queue, now time.Time) (_ map[history.Pool]time.Duration, unmatched int) {
	oldest := map[history.Pool]time.Duration{}
	for pool, queue := range queues {
		for _, job := range queue.Jobs {
			var age time.Duration
			if job.State == history.Queued && !job.QueuedAt.IsZero() {
				age = now.Sub(job.QueuedAt)
			}
			if pool.Kind != history.KindNone {
				oldest[pool] = max(oldest[pool], age)
			} else if age >= unmatchedAfter && !github.IsHosted(job.Labels) {
				unmatched++
			}
		}
	}
	return oldest, unmatched
}
