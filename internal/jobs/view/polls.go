package view

import (
	"context"
	"maps"
	"time"

	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
)

// listLag is how long after its event a job may still be missing from GitHub's lists.
const listLag = 10 * time.Second

// Repository is owner/name at one GitHub.
type Repository struct{ Host, Name string }

// poll is a repository's queued and running jobs. Its map is never changed.
type poll struct {
	startedAt, expiresAt time.Time
	jobs                 map[int64]job.Job
}

// NotePoll takes the jobs of a poll, unless a later one has overtaken it. They count for life if no other follows.
func (v *View) NotePoll(repository Repository, active []job.Job, startedAt time.Time, life time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.polls[repository]
	if before.startedAt.After(startedAt) {
		return
	}
	next := poll{startedAt: startedAt, expiresAt: time.Now().Add(life), jobs: map[int64]job.Job{}}
	for _, j := range active {
		j.HeardAt = startedAt
		if known := before.jobs[j.ID]; known.State == j.State {
			j.HeardAt = known.HeardAt
		}
		next.jobs[j.ID] = j
	}
	if v.polls == nil {
		v.polls = map[Repository]poll{}
	}
	v.polls[repository] = next
}

// PolledOn is the job that a poll has seen on a runner, or zero. It goes through all of them.
func (v *View) PolledOn(runnerName string) job.Job {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, last := range v.polls {
		for _, j := range last.jobs {
			if j.RunnerName == runnerName {
				return j
			}
		}
	}
	return job.Job{}
}

// Heard is the jobs of which events and polls have told.
type Heard struct {
	// All has each job once, in the highest state that any of them gives. It starts with the stored ones.
	All []placement.Job
	// Stored are those, in the same order, as the events alone have them.
	Stored []job.Job
}

// Heard merges events and polls. hostOf tells a job's GitHub from its link.
// What only a poll from before trustFrom shows is unsure.
func (v *View) Heard(ctx context.Context, hostOf func(link string) string, trustFrom time.Time) (Heard, error) {
	stored, err := v.Events.Jobs(ctx)
	v.mu.Lock()
	maps.DeleteFunc(v.polls, func(_ Repository, old poll) bool { return time.Now().After(old.expiresAt) })
	polls := maps.Clone(v.polls)
	v.mu.Unlock()
	return Heard{merge(stored, polls, hostOf, trustFrom), stored}, err
}

func merge(
	stored []job.Job, polls map[Repository]poll, hostOf func(link string) string, trustFrom time.Time,
) []placement.Job {
	type identity struct {
		host string
		id   int64
	}
	all, index := make([]placement.Job, len(stored)), map[identity]int{}
	for i, j := range stored {
		host := hostOf(j.URL)
		all[i] = placement.Job{Job: j, Host: host}
		if last, isPolled := polls[Repository{host, j.Repository}]; isPolled {
			all[i].IsUnlisted = last.startedAt.Sub(j.HeardAt) > listLag
		}
		if len(polls) > 0 {
			index[identity{host, j.ID}] = i
		}
	}
	for repository, last := range polls {
		for _, j := range last.jobs {
			i, isKnown := index[identity{repository.Host, j.ID}]
			if !isKnown {
				i, index[identity{repository.Host, j.ID}], all = len(all), len(all), append(all, placement.Job{})
			}
			if known := &all[i]; j.State > known.State {
				j.Enterprise, j.Personal = known.Enterprise, known.Personal // Only events have these.
				*known = placement.Job{Job: j, Host: repository.Host, IsUnsure: last.startedAt.Before(trustFrom)}
			}
			all[i].IsUnlisted = false
		}
	}
	return all
}
