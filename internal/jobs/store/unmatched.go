package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/utils/lru"

	"github.com/paddock/paddock/internal/model/job"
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
func (s *Store) RecordUnmatched(ctx context.Context, j job.Job) error {
	ordinary, unmatched, err := s.readBoth(ctx, j.ID)
	if err != nil {
		return err
	}
	if ordinary.stateOf(j.ID) != job.Waiting {
		return s.Record(ctx, j) // Its pool has gone or changed.
	}
	stored, heard := unmatched.stateOf(j.ID), s.passed.note(j)
	switch {
	case j.State <= stored, j.State < heard:
		return nil
	case j.State != job.Queued && stored == job.Waiting && heard != job.Queued:
		return nil // It never counted, and needs no runner any more.
	}
	switch value := encode(j); {
	case len(value) <= maxUnmatchedSize:
		return s.write(ctx, unmatchedShardOf(j.ID), advance(j.ID, j.State, value))
	case j.State == job.Queued:
		return nil
	default:
		return s.write(ctx, unmatchedShardOf(j.ID), removal(j.ID, j.State))
	}
}

// passed remembers the states of the last unmatched jobs that this replica heard of. GitHub's own runners take a job
// so soon that its events overtake each other, and the cache. Without this, such a job would be left queued.
type passed struct {
	mu     sync.Mutex
	states *lru.Cache
}

// note returns the highest state that was noted of the job before.
func (p *passed) note(j job.Job) job.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.states == nil {
		p.states = lru.New(maxPassed)
	}
	noted, _ := p.states.Get(j.ID)
	before, _ := noted.(job.State)
	p.states.Add(j.ID, max(before, j.State))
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
