package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/model/job"
)

// An ending is kept so that a late or replayed delivery cannot bring its job back. Should
// one arrive after the ending has been dropped, the job is quiet and is checked at GitHub.
const maxEndingsPerShard = 100

// lifetime is the longest that GitHub keeps a job in a state, or for an ending, lets its events be delivered again.
func lifetime(state job.State) time.Duration {
	switch state {
	case job.Queued:
		return job.MaxQueueTime
	case job.Running:
		return job.MaxRunTime
	default:
		return 3 * 24 * time.Hour
	}
}

// Compact removes what can no longer matter.
func (s *Store) Compact(ctx context.Context, now time.Time) (err error) {
	var stored [allShards]entries
	for index := range stored {
		var readErr error
		stored[index], _, readErr = s.read(ctx, index)
		err = errors.Join(err, readErr)
	}
	// The unmatched shards go first, so that a copy there never outlives the ending that hides it.
	for index, data := range slices.Backward(stored[:]) {
		removals := obsolete(data, now)
		for key := range data {
			if id, state, _ := parseKey(key); index >= Shards && stored[shardOf(id)].stateOf(id) >= state {
				removals[key] = nil
			}
		}
		if len(removals) > 0 {
			err = errors.Join(err, s.write(ctx, index, removals))
		}
	}
	return err
}

func obsolete(data entries, now time.Time) change {
	jobs, removals := decode(data, shard{}), change{}
	for key := range data {
		id, _, _ := parseKey(key)
		if j, readable := jobs[id]; !readable || key != keyOf(id, j.State) ||
			now.Sub(j.HeardAt) > lifetime(j.State) {
			removals[key] = nil
		}
	}
	endings := slices.DeleteFunc(slices.Collect(maps.Values(jobs)), func(j job.Job) bool {
		return j.State != job.Ended
	})
	slices.SortFunc(endings, func(a, b job.Job) int { return b.HeardAt.Compare(a.HeardAt) })
	for _, ending := range endings[min(len(endings), maxEndingsPerShard):] {
		removals[keyOf(ending.ID, ending.State)] = nil
	}
	return removals
}
