package jobs

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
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
func removal(id int64, state github.JobState) change {
	c := change{}
	for ; state >= github.JobQueued; state-- {
		c[keyOf(id, state)] = nil
	}
	return c
}

// advance stores one state of a job in place of the lower ones.
func advance(id int64, state github.JobState, value string) change {
	c := removal(id, state-1)
	c[keyOf(id, state)] = &value
	return c
}

// writer lets changes to a shard share a write. A change never waits for company: it is joined by others only while
// it waits for its turn. Unmatched jobs have a lane of their own, so that they delay no others.
type writer struct {
	mu                  sync.Mutex
	open                [allShards]*batch
	ordinary, unmatched lane
}

// lane is the shards that have an open batch, in order of arrival, and the number of goroutines that write them.
type lane struct {
	waiting []int
	workers int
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
	if w.open[index] == nil {
		l, limit := &w.ordinary, maxWrites
		if index >= Shards {
			l, limit = &w.unmatched, maxUnmatchedWrites
		}
		w.open[index], l.waiting = &batch{change: change{}, done: make(chan struct{})}, append(l.waiting, index)
		if l.workers < limit {
			l.workers++
			go s.drain(ctx, l)
		}
	}
	maps.Copy(w.open[index].change, c)
	return w.open[index]
}

func (s *Store) drain(ctx context.Context, l *lane) {
	for index, next := s.writer.take(l); next != nil; index, next = s.writer.take(l) {
		next.err = s.flush(ctx, index, next.change)
		s.view.expire()
		close(next.done)
	}
}

// take closes a lane's oldest batch to further changes and returns it. If there is none, the worker must end.
func (w *writer) take(l *lane) (index int, next *batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(l.waiting) == 0 {
		l.workers--
		return 0, nil
	}
	index, l.waiting = l.waiting[0], l.waiting[1:]
	next, w.open[index] = w.open[index], nil
	return index, next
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

func (s *Store) patch(ctx context.Context, name types.NamespacedName, c change) error {
	data, err := json.Marshal(struct {
		Data change `json:"data"`
	}{c})
	if err != nil {
		return err
	}
	target := &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
	}
	patch := client.RawPatch(types.MergePatchType, data)
	if err := s.Client.Patch(ctx, target, patch); !apierrors.IsNotFound(err) {
		return err
	}
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name,
		Labels: map[string]string{v1alpha1.LabelInstallation: s.Mark, v1alpha1.LabelState: LabelValue},
	}}
	if err := s.Client.Create(ctx, empty); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return s.Client.Patch(ctx, target, patch)
}
