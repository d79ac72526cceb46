package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// maxViewAge is how far NewsOf may lag behind the cache. It saves looking at every shard for every pod of a pass.
const maxViewAge = 20 * time.Millisecond

// view is the shards, decoded.
type view struct {
	mu     sync.Mutex
	readAt time.Time
	shards [allShards]shard
}

type shard struct {
	version string
	data    entries
	jobs    map[int64]Tracked
	// onRunner is the id of each runner's latest job.
	onRunner map[string]int64
}

// Jobs returns every job in its highest state, whether or not it was matched.
func (s *Store) Jobs(ctx context.Context) ([]Tracked, error) {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	var all []Tracked
	for index := range s.view.shards {
		for id := range s.view.shards[index].jobs {
			if job, home := s.view.find(id); home == index {
				all = append(all, job)
			}
		}
	}
	return all, nil
}

// News is what events have said of a runner's latest job. They get lost, so none of it shows that a runner is idle.
type News int

const (
	// NoNews is also the answer once an ending has been dropped from the store.
	NoNews News = iota
	// Ended says that the runner has had a job.
	Ended
	// Started is a job that still runs, unless the event of its end was lost.
	Started
	// JustStarted is such a job within the minute in which GitHub may not yet call its runner busy.
	JustStarted
)

// NewsOf reads only the cache. A nil Store has none.
func (s *Store) NewsOf(ctx context.Context, runnerName string) News {
	if s == nil {
		return NoNews
	}
	switch job := s.latestOn(ctx, runnerName); {
	case job.State == github.JobEnded:
		return Ended
	case job.State != github.JobRunning:
		return NoNews
	case time.Since(job.HeardAt) < time.Minute:
		return JustStarted
	default:
		return Started
	}
}

// JobOn is the latest job that an event has put on a runner, or zero. A nil Store has none.
func (s *Store) JobOn(ctx context.Context, runnerName string) github.Job {
	if s == nil {
		return github.Job{}
	}
	return s.latestOn(ctx, runnerName).Job
}

// latestOn is the latest running or ended job that an event has put on a runner, or zero.
func (s *Store) latestOn(ctx context.Context, runnerName string) Tracked {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	if time.Since(s.view.readAt) >= maxViewAge {
		_ = s.refresh(ctx) // What was read before is still true.
	}
	var latest Tracked
	for index := range s.view.shards {
		if id, found := s.view.shards[index].onRunner[runnerName]; found {
			if job, _ := s.view.find(id); isLater(&job, &latest) {
				latest = job
			}
		}
	}
	return latest
}

// refresh decodes the shards that have changed.
func (s *Store) refresh(ctx context.Context) error {
	for index := range s.view.shards {
		data, version, err := s.read(ctx, index)
		if err != nil {
			return err
		}
		if before := s.view.shards[index]; before.version != version {
			jobs := decode(data, before)
			s.view.shards[index] = shard{version: version, data: data, jobs: jobs, onRunner: byRunner(jobs)}
		}
	}
	s.view.readAt = time.Now()
	return nil
}

// expire makes the next NewsOf look at the cache.
func (v *view) expire() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.readAt = time.Time{}
}

// find returns a job, and the shard whose entry for it holds.
func (v *view) find(id int64) (_ Tracked, home int) {
	ordinary, unmatched := v.shards[shardOf(id)].jobs[id], v.shards[unmatchedShardOf(id)].jobs[id]
	if unmatched.State > ordinary.State {
		return unmatched, unmatchedShardOf(id)
	}
	return ordinary, shardOf(id)
}

// decode returns each job in the highest state that can be read. It reuses what has not changed since before.
func decode(data entries, before shard) map[int64]Tracked {
	jobs := make(map[int64]Tracked, len(data))
	for key, value := range data {
		id, state, ok := parseKey(key)
		if !ok || state <= jobs[id].State {
			continue
		}
		if known := before.jobs[id]; known.State == state && before.data[key] == value {
			jobs[id] = known
			continue
		}
		if job := (Tracked{Job: github.Job{ID: id, State: state}}); json.Unmarshal([]byte(value), &job) == nil {
			jobs[id] = job
		}
	}
	return jobs
}

func byRunner(jobs map[int64]Tracked) map[string]int64 {
	index := map[string]int64{}
	for id, job := range jobs {
		if job.RunnerName == "" || job.State < github.JobRunning {
			continue
		}
		if other, taken := index[job.RunnerName]; !taken || isLater(&job, new(jobs[other])) {
			index[job.RunnerName] = id
		}
	}
	return index
}

// isLater orders one runner's jobs. Times are in whole seconds, and within one, a job that still runs came last.
func isLater(a, b *Tracked) bool {
	return cmp.Or(a.startedAt().Compare(b.startedAt()), cmp.Compare(b.State, a.State), cmp.Compare(a.ID, b.ID)) > 0
}

func (t *Tracked) startedAt() time.Time {
	if t.StartedAt.IsZero() {
		return t.HeardAt
	}
	return t.StartedAt
}
