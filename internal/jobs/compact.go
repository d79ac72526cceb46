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
	const day = 24 * time.Hour
	switch state {
	case github.JobQueued:
		return day
	case github.JobRunning:
		return 5 * day
	default:
		return 3 * day
	}
}

// Compact removes what can no longer matter.
func (s *Store) Compact(ctx context.Context, now time.Time) (err error) {
	for index := range Shards {
		stored, getErr := s.entries(ctx, index)
		err = errors.Join(err, getErr)
		change := map[string]*string{}
		for _, key := range obsolete(stored, now) {
			change[key] = nil
		}
		if len(change) > 0 {
			err = errors.Join(err, s.patch(ctx, index, change))
		}
	}
	return err
}

func obsolete(data map[string]string, now time.Time) (keys []string) {
	entries := decode(data)
	jobs := highest(entries)
	for key := range data {
		if entry, readable := entries[key]; !readable || entry.State < jobs[entry.ID].State ||
			now.Sub(entry.HeardAt) > lifetime(entry.State) {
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
