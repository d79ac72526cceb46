package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// An ending is kept so that a late or replayed delivery cannot bring its job back. Should
// one arrive after the ending has been dropped, the job is quiet and is checked at GitHub.
const maxEndingsPerShard = 100

// lifetime is the longest that GitHub keeps a job in a state, or for an ending, lets its events be delivered again.
func lifetime(state github.JobState) time.Duration {
	switch state {
	case github.JobQueued:
		return github.MaxQueueTime
	case github.JobRunning:
		return github.MaxRunTime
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
		removals := change{}
		for _, key := range obsolete(data, now) {
			removals[key] = nil
		}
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

func obsolete(data entries, now time.Time) (keys []string) {
	jobs := decode(data, shard{})
	for key := range data {
		id, _, _ := parseKey(key)
		if job, readable := jobs[id]; !readable || key != keyOf(id, job.State) ||
			now.Sub(job.HeardAt) > lifetime(job.State) {
			keys = append(keys, key)
		}
	}
	endings := slices.DeleteFunc(slices.Collect(maps.Values(jobs)), func(job Tracked) bool {
		return job.State != github.JobEnded
	})
	slices.SortFunc(endings, func(a, b Tracked) int { return b.HeardAt.Compare(a.HeardAt) })
	for _, ending := range endings[min(len(endings), maxEndingsPerShard):] {
		keys = append(keys, keyOf(ending.ID, ending.State))
	}
	return keys
}
