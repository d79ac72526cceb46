// Package view reads the stores of jobs, and makes one job of all that they say of it.
//
// The operator has three, which a View merges: the events in package store, its polls, and the scale sets' notices.
// It publishes what it learns as each pool's queue and history, which a Merger joins for the commands.
package view

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Sets knows the jobs of which the scale sets' messages have told. They have no ID.
type Sets interface {
	Jobs() map[poolkey.Pool][]job.Job
	JobOn(pool poolkey.Pool, runnerName string) job.Job
}

// View is what the operator has heard from GitHub. It answers from memory and from the cache.
type View struct {
	Events *store.Store
	// HasReceiver says whether events can arrive. Without them, what is stored may be minutes behind.
	HasReceiver bool
	Sets        Sets

	mu sync.Mutex
	// polls holds the latest poll of each repository, whichever autoscaler made it.
	polls map[Repository]poll
}

// NewsOf is what events have said of a runner. Without them the store has only what the healer finds, minutes late.
func (v *View) NewsOf(ctx context.Context, runnerName string) store.News {
	if !v.HasReceiver {
		return store.NoNews
	}
	return v.Events.NewsOf(ctx, runnerName)
}

// EventOn is the latest job that an event has put on a runner, or zero.
func (v *View) EventOn(ctx context.Context, runnerName string) job.Job {
	if !v.HasReceiver {
		return job.Job{}
	}
	return v.Events.JobOn(ctx, runnerName)
}

// JobOn is what GitHub has told of a runner's latest job, or zero.
func (v *View) JobOn(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job {
	byEvent := v.EventOn(ctx, runnerName)
	if byNotice := v.Sets.JobOn(pool, runnerName); byNotice.State > byEvent.State {
		byNotice.ID, byNotice.URL = byEvent.ID, cmp.Or(byEvent.URL, byNotice.URL)
		return byNotice
	}
	return byEvent
}

// Assigned is the jobs that wait, run or have just ended in each scale set. Their run and name must do for an ID.
type Assigned map[poolkey.Pool][]job.Job

// Has reports whether GitHub has told the pool's scale set of the job.
func (a Assigned) Has(pool poolkey.Pool, j job.Job) bool {
	return slices.ContainsFunc(a[pool], func(other job.Job) bool {
		return other.RunID == j.RunID && other.Name == j.Name
	})
}

// Beyond gives the jobs of the pool's scale set that are not in its queue yet.
func (a Assigned) Beyond(pool poolkey.Pool, queue []history.Entry) []job.Job {
	type identity struct {
		run  int64
		name string
	}
	known := map[identity]bool{}
	for _, entry := range queue {
		known[identity{entry.Run, entry.Name}] = true
	}
	return slices.DeleteFunc(slices.Clone(a[pool]), func(j job.Job) bool { return known[identity{j.RunID, j.Name}] })
}
