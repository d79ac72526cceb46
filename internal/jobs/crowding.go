package jobs

import (
	"context"

	"github.com/paddock/paddock/internal/github"
)

// giveWay makes room in a full shard, so that one repository's backlog keeps no other's jobs out. It returns the
// removal of the newest queued job of the repository that has the most, or nil if the job's own has about as many.
// Nothing is lost for good, since a known repository is searched for the jobs that are not stored.
func (s *Store) giveWay(ctx context.Context, job github.Job) change {
	s.view.mu.Lock()
	defer s.view.mu.Unlock()
	if s.refresh(ctx) != nil {
		return nil
	}
	queued, newest, largest := map[string]int{}, map[string]int64{}, job.Repository
	for id, stored := range s.view.shards[shardOf(job.ID)].jobs {
		if name := stored.Repository; stored.State == github.JobQueued {
			if queued[name], newest[name] = queued[name]+1, max(newest[name], id); queued[name] > queued[largest] {
				largest = name
			}
		}
	}
	if queued[largest] <= queued[job.Repository]+1 {
		return nil
	}
	return removal(newest[largest], github.JobQueued)
}
