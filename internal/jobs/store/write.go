package store

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/job"
)

const (
	// Few writes are in flight at once, so that in a burst each one carries many changes.
	maxWrites          = 8
	maxUnmatchedWrites = 2
	writeTimeout       = 9 * time.Second
)

// change sets keys, or removes those whose value is nil.
type change map[string]*string

// removal removes a job's states up to and including the given one.
func removal(id int64, state job.State) change {
	c := change{}
	for ; state >= job.Queued; state-- {
		c[keyOf(id, state)] = nil
	}
	return c
}

// advance stores one state of a job in place of the lower ones.
func advance(id int64, state job.State, value string) change {
	c := removal(id, state-1)
	c[keyOf(id, state)] = &value
	return c
}

// writer lets changes to a shard share a write. A change never waits for company: it is joined by others only while
// it waits for its turn. Unmatched jobs have a lane of their own, so that they delay no others.
type writer struct {
	mu                  sync.Mutex
	open                [allShards]*batch
	ordinary, unmatched *semaphore.Weighted
}

type batch struct {
	change change
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// write returns once the change is stored. If ctx ends first, the change may be stored all the same.
func (s *Store) write(ctx context.Context, index int, c change) error {
	shared := s.join(context.WithoutCancel(ctx), index, c)
	select {
	case <-shared.done:
		return shared.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) join(ctx context.Context, index int, c change) *batch {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ordinary == nil {
		w.ordinary, w.unmatched = semaphore.NewWeighted(maxWrites), semaphore.NewWeighted(maxUnmatchedWrites)
	}
	if w.open[index] == nil {
		w.open[index] = &batch{change: change{}, done: make(chan struct{})}
		go s.writeInTurn(ctx, index, w.open[index])
	}
	maps.Copy(w.open[index].change, c)
	return w.open[index]
}

func (s *Store) writeInTurn(ctx context.Context, index int, next *batch) {
	defer close(next.done)
	w, lane := &s.writer, s.writer.ordinary
	if index >= Shards {
		lane = w.unmatched
	}
	_ = lane.Acquire(ctx, 1) // The context never ends, but each write has a time limit.
	defer lane.Release(1)
	w.mu.Lock()
	w.open[index] = nil // A later change starts a new batch.
	w.mu.Unlock()
	next.err = s.flush(ctx, index, next.change)
	s.decoded.expire()
}

func (s *Store) flush(ctx context.Context, index int, c change) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if index >= Shards {
		stored, _, err := s.read(ctx, index)
		if err != nil {
			return err
		}
		makeRoom(stored, c)
	}
	return s.patch(ctx, s.name(index), c)
}

// patch does without state.Save: every replica writes to a shard, and a merge of single keys loses no race.
func (s *Store) patch(ctx context.Context, name types.NamespacedName, c change) error {
	target := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
	}
	patch := client.RawPatch(types.MergePatchType, []byte(state.Encode(map[string]change{"data": c})))
	if err := s.Client.Patch(ctx, target, patch); !apierrors.IsNotFound(err) {
		return err
	}
	if err := s.Client.Create(ctx, Kind.Empty(name, s.Mark)); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return s.Client.Patch(ctx, target, patch)
}
