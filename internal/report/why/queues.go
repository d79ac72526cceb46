package why

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Queue is how many jobs wait for a pool, and since when the first of them has.
type Queue struct {
	Length int
	Since  time.Time
}

// Plus is both queues as one.
func (q Queue) Plus(other Queue) Queue {
	if q.Since.IsZero() || !other.Since.IsZero() && other.Since.Before(q.Since) {
		q.Since = other.Since
	}
	return Queue{q.Length + other.Length, q.Since}
}

// Queues has those of the pools, and that of the jobs which no pool can run.
func (c *Cluster) Queues(now time.Time) map[poolkey.Pool]Queue {
	queues := map[poolkey.Pool]Queue{}
	for key, b := range c.backlogs {
		if key.Kind == history.KindNone && len(b.heads) > 0 {
			queues[key] = Queue{b.queued + max(b.omitted, 0), b.heads[0].QueuedAt}
		}
	}
	for _, pool := range c.candidates(now) {
		if heads := pool.backlog.heads; len(heads) > 0 {
			queues[pool.key] = Queue{pool.queued(), heads[0].QueuedAt}
		}
	}
	return queues
}

// headsOf are the queued jobs that speak for the others: a pool's first, and of the jobs that no pool can run,
// the first with each repository and labels.
func headsOf(queue history.Queue) (heads []history.Entry) {
	most := 1
	if queue.Pool.Kind == history.KindNone {
		most = 20
	}
	for _, entry := range queue.Jobs {
		isAlike := func(e history.Entry) bool {
			return e.Repository == entry.Repository && slices.Equal(e.Labels, entry.Labels)
		}
		if entry.State == history.Queued && len(heads) < most && !slices.ContainsFunc(heads, isAlike) {
			heads = append(heads, entry)
		}
	}
	return heads
}

// Holdups are the answers for the jobs that something holds back, the longest wait first. One that has a pool counts
// only after a minute, since a short wait at a limit is what the limit is for.
func (c *Cluster) Holdups(now time.Time) (answers []Answer) {
	pools := c.candidates(now)
	for _, key := range slices.SortedFunc(maps.Keys(c.backlogs), func(a, b poolkey.Pool) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Kind, b.Kind))
	}) {
		for _, entry := range c.backlogs[key].heads {
			if key.Kind != history.KindNone && now.Sub(entry.QueuedAt) < time.Minute {
				continue
			}
			if answer := explainEntry(key, entry, 0, pools, now); answer.Verdict == Blocked {
				answers = append(answers, answer)
			}
		}
	}
	slices.SortStableFunc(answers, func(a, b Answer) int { return a.Job.QueuedAt.Compare(b.Job.QueuedAt) })
	return answers
}

// explainEntry answers for a job that has that many ahead of it in its pool's queue.
func explainEntry(pool poolkey.Pool, entry history.Entry, ahead int, pools []*candidate, now time.Time) Answer {
	listed := view.Listed{Entry: entry, Pool: pool}
	j := newJob(listed, now)
	j.origin = &origin{Listed: listed, ahead: ahead}
	return explainQueued(j, pools, now)
}
