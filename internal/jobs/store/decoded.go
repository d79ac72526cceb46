package store

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/model/job"
)

// maxLag is how far NewsOf may lag behind the cache. It saves looking at every shard for every pod of a pass.
const maxLag = 20 * time.Millisecond

// decoded is the shards as they were last read.
type decoded struct {
	mu     sync.Mutex
	readAt time.Time
	shards [allShards]shard
}

type shard struct {
	version string
	data    entries
	jobs    map[int64]job.Job
	// onRunner is the id of each runner's latest job.
	onRunner map[string]int64
}

// Jobs returns every job in its highest state, whether or not it was matched.
func (s *Store) Jobs(ctx context.Context) ([]job.Job, error) {
	s.decoded.mu.Lock()
	defer s.decoded.mu.Unlock()
	if err := s.refresh(ctx); err != nil {
		return nil, err
	}
	var all []job.Job
	for index := range s.decoded.shards {
		for id := range s.decoded.shards[index].jobs {
			if j, home := s.decoded.find(id); home == index {
				all = append(all, j)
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

// NewsOf reads only the cache.
func (s *Store) NewsOf(ctx context.Context, runnerName string) News {
	switch j := s.JobOn(ctx, runnerName); {
	case j.State == job.Ended:
		return Ended
	case j.State != job.Running:
		return NoNews
	case time.Since(j.HeardAt) < time.Minute:
		return JustStarted
	default:
		return Started
	}
}

// JobOn is the latest running or ended job that an event has put on a runner, or zero.
func (s *Store) JobOn(ctx context.Context, runnerName string) job.Job {
	s.decoded.mu.Lock()
	defer s.decoded.mu.Unlock()
	if time.Since(s.decoded.readAt) >= maxLag {
		_ = s.refresh(ctx) // What was read before is still true.
	}
	var latest job.Job
	for index := range s.decoded.shards {
		if id, found := s.decoded.shards[index].onRunner[runnerName]; found {
			if j, _ := s.decoded.find(id); isLater(&j, &latest) {
				latest = j
			}
		}
	}
	return latest
}

// refresh decodes the shards that have changed.
func (s *Store) refresh(ctx context.Context) error {
	for index := range s.decoded.shards {
		data, version, err := s.read(ctx, index)
		if err != nil {
			return err
		}
		if before := s.decoded.shards[index]; before.version != version {
			jobs := decode(data, before)
			s.decoded.shards[index] = shard{version: version, data: data, jobs: jobs, onRunner: byRunner(jobs)}
		}
	}
	s.decoded.readAt = time.Now()
	return nil
}

// expire makes the next NewsOf look at the cache.
func (d *decoded) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.readAt = time.Time{}
}

// find returns a job, and the shard whose entry for it holds.
func (d *decoded) find(id int64) (_ job.Job, home int) {
	ordinary, unmatched := d.shards[shardOf(id)].jobs[id], d.shards[unmatchedShardOf(id)].jobs[id]
	if unmatched.State > ordinary.State {
		return unmatched, unmatchedShardOf(id)
	}
	return ordinary, shardOf(id)
}

// decode returns each job in the highest state that can be read. It reuses what has not changed since before.
func decode(data entries, before shard) map[int64]job.Job {
	jobs := make(map[int64]job.Job, len(data))
	for key, value := range data {
		id, state, ok := parseKey(key)
		if !ok || state <= jobs[id].State {
			continue
		}
		if known := before.jobs[id]; known.State == state && before.data[key] == value {
			jobs[id] = known
			continue
		}
		if j := (job.Job{ID: id, State: state}); json.Unmarshal([]byte(value), &j) == nil {
			jobs[id] = j
		}
	}
	return jobs
}

func byRunner(jobs map[int64]job.Job) map[string]int64 {
	index := map[string]int64{}
	for id, j := range jobs {
		if j.RunnerName == "" || j.State < job.Running {
			continue
		}
		if other, taken := index[j.RunnerName]; !taken || isLater(&j, new(jobs[other])) {
			index[j.RunnerName] = id
		}
	}
	return index
}

// isLater orders one runner's jobs. Times are in whole seconds, and within one, a job that still runs came last.
func isLater(a, b *job.Job) bool {
	return cmp.Or(startOf(a).Compare(startOf(b)), cmp.Compare(b.State, a.State), cmp.Compare(a.ID, b.ID)) > 0
}

func startOf(j *job.Job) time.Time { return cmp.Or(j.StartedAt, j.HeardAt) }
