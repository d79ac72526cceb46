package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/github"
)

const (
	// maxUnmatchedPerShard bounds the unmatched jobs at 4,000.
	maxUnmatchedPerShard = 250
	// maxUnmatchedSize keeps a shard under a ConfigMap's 1 MiB, since a workflow's author chooses its labels.
	maxUnmatchedSize = 2 << 10
	// maxPassed is how many jobs a replica remembers as having left the queue.
	maxPassed = 4096
)

// RecordUnmatched stores a job that no pool could run when its event came, so that it counts once some pool can.
// Such jobs have shards of their own. When those are full, the jobs that matter least give way.
func (s *Store) RecordUnmatched(ctx context.Context, job github.Job) error {
	ordinary, unmatched, err := s.readBoth(ctx, job.ID)
	if err != nil {
		return err
	}
	if ordinary.stateOf(job.ID) != github.JobWaiting {
		return s.Record(ctx, job) // Its pool has gone or changed.
	}
	stored, heard := unmatched.stateOf(job.ID), s.passed.note(job)
	switch {
	case job.State <= stored, job.State < heard:
		return nil
	case job.State != github.JobQueued && stored == github.JobWaiting && heard != github.JobQueued:
		return nil // It never counted, and needs no runner any more.
	}
	value, err := encode(job)
	if err != nil || len(value) > maxUnmatchedSize && job.State == github.JobQueued {
		return err
	}
	if len(value) > maxUnmatchedSize {
		return s.write(ctx, unmatchedShardOf(job.ID), removal(job.ID, job.State))
	}
	return s.write(ctx, unmatchedShardOf(job.ID), advance(job.ID, job.State, value))
}

// passed remembers the states of the last unmatched jobs that this replica heard of. GitHub's own runners take a job
// so soon that its events overtake each other, and the cache. Without this, such a job would be left queued.
type passed struct {
	mu     sync.Mutex
	states map[int64]github.JobState
	order  []int64
}

// note returns the highest state that was noted of the job before.
func (p *passed) note(job github.Job) github.JobState {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.states == nil {
		p.states = map[int64]github.JobState{}
	}
	before, known := p.states[job.ID]
	p.states[job.ID] = max(before, job.State)
	if !known {
		p.order = append(p.order, job.ID)
	}
	if len(p.order) > maxPassed {
		delete(p.states, p.order[0])
		p.order = p.order[1:]
	}
	return before
}

// makeRoom adds to a change the removals that keep a shard of unmatched jobs within its bound.
// Ended jobs go first, then running ones, and then the oldest, for GitHub's ids grow.
func makeRoom(stored entries, c change) {
	kept := make(entries, len(stored)+len(c))
	maps.Copy(kept, stored)
	for key, value := range c {
		if kept[key] = ""; value == nil {
			delete(kept, key)
		}
	}
	if len(kept) <= maxUnmatchedPerShard {
		return
	}
	keys := slices.SortedFunc(maps.Keys(kept), func(a, b string) int {
		idA, stateA, _ := parseKey(a)
		idB, stateB, _ := parseKey(b)
		return cmp.Or(cmp.Compare(stateB, stateA), cmp.Compare(idA, idB))
	})
	for _, key := range keys[:len(keys)-maxUnmatchedPerShard] {
		id, state, _ := parseKey(key)
		c[key] = nil
		maps.Copy(c, removal(id, state))
	}
}
