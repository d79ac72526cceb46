package autoscale

import (
	"maps"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/placement"
)

// listLag is how long after its event a job may still be missing from GitHub's lists.
const listLag = 10 * time.Second

// listings holds the latest poll of each repository, whichever autoscaler made it.
type listings struct {
	mu     sync.Mutex
	latest map[listingKey]listing
	// counted is closed when a round has counted all that is in latest.
	counted chan struct{}
}

type listingKey struct{ host, repository string }

// listing is a repository's queued and running jobs. Its map is never changed.
type listing struct {
	startedAt, expiresAt time.Time
	jobs                 map[int64]jobs.Tracked
}

// put takes the jobs of a poll, unless a later poll has overtaken it.
func (l *listings) put(key listingKey, active []github.Job, startedAt time.Time, life time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.latest[key]
	if before.startedAt.After(startedAt) {
		return
	}
	next := listing{startedAt: startedAt, expiresAt: time.Now().Add(life), jobs: map[int64]jobs.Tracked{}}
	for _, job := range active {
		heardAt := startedAt
		if known := before.jobs[job.ID]; known.State == job.State {
			heardAt = known.HeardAt
		}
		next.jobs[job.ID] = jobs.Tracked{Job: job, HeardAt: heardAt}
	}
	l.latest[key] = next
}

// nextCount is closed once a round has counted what has been put so far.
func (l *listings) nextCount() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counted
}

// take returns the listings for a round, which must close the channel when it has counted them.
func (l *listings) take(now time.Time) (map[listingKey]listing, chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.latest, func(_ listingKey, old listing) bool { return now.After(old.expiresAt) })
	counted := l.counted
	l.counted = make(chan struct{})
	return maps.Clone(l.latest), counted
}

// merge makes one job of all that events and polls say of it, in the highest state that any of them gives.
// The stored jobs come first, in their order. What only a poll from before trustFrom shows is unsure.
func merge(stored []jobs.Tracked, polls map[listingKey]listing, trustFrom time.Time) []placement.Job {
	all, polledAt := make([]placement.Job, len(stored)), map[string]time.Time{}
	for key, poll := range polls {
		polledAt[key.repository] = latest(polledAt[key.repository], poll.startedAt)
	}
	index := map[int64]int{}
	for i, job := range stored {
		all[i] = placement.Job{Job: job.Job, HeardAt: job.HeardAt}
		if at, isPolled := polledAt[job.Repository]; isPolled {
			all[i].IsUnlisted = at.Sub(job.HeardAt) > listLag
		}
		if len(polls) > 0 {
			index[job.ID] = i
		}
	}
	for _, poll := range polls {
		for _, job := range poll.jobs {
			i, isKnown := index[job.ID]
			if !isKnown {
				i, index[job.ID], all = len(all), len(all), append(all, placement.Job{})
			}
			if known := &all[i]; job.State > known.State {
				job.Enterprise, job.Personal = known.Enterprise, known.Personal // Only events have these.
				*known = placement.Job{Job: job.Job, HeardAt: job.HeardAt, IsUnsure: poll.startedAt.Before(trustFrom)}
			}
			all[i].IsUnlisted = false
		}
	}
	return all
}
