package queue

import (
	"time"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// unmatchedAfter is how long a job waits before its lack of a pool counts. Someone else's runner may yet take it.
const unmatchedAfter = 5 * time.Minute

func (p *Publisher) export(queues map[poolkey.Pool]*history.Queue, now time.Time) {
	oldest, unmatched := measure(queues, now)
	metrics.JobsUnmatched.WithLabelValues().Set(float64(unmatched))
	for pool := range p.exported { // A reset would let a scrape find no series at all.
		if _, stays := oldest[pool]; !stays {
			metrics.OldestJob.DeleteLabelValues(pool.Namespace, pool.Kind, pool.Name)
		}
	}
	p.exported = oldest
	for pool, age := range oldest {
		metrics.OldestJob.WithLabelValues(pool.Namespace, pool.Kind, pool.Name).Set(age.Seconds())
	}
}

// measure gives the age of each pool's oldest queued job, and counts the jobs that have long had no pool.
func measure(queues map[poolkey.Pool]*history.Queue, now time.Time) (_ map[poolkey.Pool]time.Duration, unmatched int) {
	oldest := map[poolkey.Pool]time.Duration{}
	for pool, queue := range queues {
		for _, j := range queue.Jobs {
			var age time.Duration
			if j.State == history.Queued && !j.QueuedAt.IsZero() {
				age = now.Sub(j.QueuedAt)
			}
			if pool.Kind != history.KindNone {
				oldest[pool] = max(oldest[pool], age)
			} else if age >= unmatchedAfter && !job.IsHosted(j.Labels) {
				unmatched++
			}
		}
	}
	return oldest, unmatched
}
