package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/model/job"
)

// meter counts a store's requests, and makes each write take a while.
type meter struct {
	client.Client
	delay         time.Duration
	reads, writes atomic.Int64
}

func (m *meter) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	m.reads.Add(1)
	return m.Client.Get(ctx, key, into, options...)
}

func (m *meter) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	m.writes.Add(1)
	time.Sleep(m.delay)
	return m.Client.Patch(ctx, object, patch, options...)
}

func meteredStore(t *testing.T, delay time.Duration) (*Store, *meter) {
	t.Helper()
	store := newStore(t)
	m := &meter{Client: store.Client, delay: delay}
	store.Client = m
	return store, m
}

// replicaOf shares a store's cluster, and none of its memory.
func replicaOf(store *Store) *Store {
	return &Store{Client: store.Client, Namespace: store.Namespace, Mark: store.Mark}
}

func jobIn(id int64, state job.State) job.Job {
	return job.Job{ID: id, State: state, Repository: "acme/app"}
}

func states(t *testing.T, store *Store) map[int64]job.State {
	t.Helper()
	all, err := store.Jobs(t.Context())
	require.NoError(t, err)
	byID := map[int64]job.State{}
	for _, tracked := range all {
		byID[tracked.ID] = tracked.State
	}
	require.Len(t, byID, len(all), "no job is returned twice")
	return byID
}

func TestAnUnmatchedJobFollowsItsEvents(t *testing.T) {
	store := newStore(t)
	for state := job.Queued; state <= job.Ended; state++ {
		require.NoError(t, replicaOf(store).RecordUnmatched(t.Context(), jobIn(1, state)))
		assert.Equal(t, map[int64]job.State{1: state}, states(t, store))
	}
	require.NoError(t, store.Record(t.Context(), jobIn(1, job.Queued)))
	assert.Equal(t, map[int64]job.State{1: job.Ended}, states(t, store), "a replay does not bring it back")

	require.NoError(t, store.Record(t.Context(), jobIn(2, job.Queued)))
	require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(2, job.Ended)))
	assert.Equal(t, job.Ended, states(t, store)[2], "a job ends even though its pool has gone")

	require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(3, job.Queued)))
	require.NoError(t, store.Record(t.Context(), jobIn(3, job.Running)))
	require.NoError(t, store.Forget(t.Context(), jobIn(3, job.Running)))
	assert.NotContains(t, states(t, store), int64(3))
}

func TestUnmatchedJobsThatNeedNoRunnerCostNoWrite(t *testing.T) {
	store, m := meteredStore(t, 0)
	huge := jobIn(4, job.Queued)
	huge.Labels = []string{strings.Repeat("x", 100_000)}
	for _, event := range []job.Job{
		jobIn(1, job.Running), jobIn(1, job.Ended), jobIn(2, job.Ended), jobIn(3, job.Waiting), huge,
		jobIn(1, job.Queued), // It was overtaken.
	} {
		require.NoError(t, store.RecordUnmatched(t.Context(), event))
	}
	assert.Zero(t, m.writes.Load())
}

func TestUnmatchedJobsAreBoundedAndDisplaceNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, _ := meteredStore(t, time.Millisecond)
		const stride, ordinary, promoted, oldest, ended, newest = 64, 64, 128, 192, 64 * 300, 64 * 400
		require.NoError(t, store.Record(t.Context(), jobIn(ordinary, job.Queued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(promoted, job.Queued)))
		require.NoError(t, store.Record(t.Context(), jobIn(promoted, job.Queued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(ended, job.Queued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(ended, job.Ended)))
		for id := int64(oldest); id <= newest; id += stride {
			require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(id, job.Queued)))
		}
		got := states(t, store)
		assert.Len(t, got, 2+250)
		for id, kept := range map[int64]bool{ordinary: true, promoted: true, newest: true, oldest: false, ended: false} {
			assert.Equal(t, kept, got[id] != job.Waiting, id)
		}
	})
}

func TestTheNewsOfARunnerIsOfItsLatestJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, m := meteredStore(t, 0)
		standby := replicaOf(store)
		on := func(id int64, state job.State, started time.Duration) job.Job {
			j := jobIn(id, state)
			j.RunnerName, j.StartedAt = "ci-0", heard.Add(started)
			return j
		}
		require.NoError(t, store.RecordUnmatched(t.Context(), jobIn(7, job.Queued)))
		for _, step := range []struct {
			record func(context.Context, job.Job) error
			event  job.Job
			want   News
		}{
			{store.Record, on(9, job.Running, 0), JustStarted},
			{store.RecordUnmatched, on(7, job.Running, time.Minute), JustStarted},
			{store.Record, on(9, job.Ended, 0), JustStarted},
			{store.Record, on(7, job.Ended, time.Minute), Ended},
			{store.Record, on(5, job.Running, time.Minute), JustStarted},
		} {
			require.NoError(t, step.record(t.Context(), step.event))
			time.Sleep(20 * time.Millisecond)
			assert.Equal(t, step.want, standby.NewsOf(t.Context(), "ci-0"))
		}
		time.Sleep(time.Minute)
		assert.Equal(t, Started, standby.NewsOf(t.Context(), "ci-0"))
		before := m.reads.Load()
		for _, name := range []string{"ci-1", ""} {
			assert.Equal(t, NoNews, standby.NewsOf(t.Context(), name), name)
		}
		assert.Equal(t, before, m.reads.Load(), "the pods of one pass share a look at the cache")
	})
}

func TestABurstSharesItsWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, m := meteredStore(t, 100*time.Millisecond)
		var group sync.WaitGroup
		for id := range int64(2000) {
			group.Go(func() { assert.NoError(t, store.Record(t.Context(), jobIn(id+1, job.Queued))) })
		}
		group.Wait()
		assert.Len(t, states(t, replicaOf(store)), 2000)
		assert.Less(t, m.writes.Load(), int64(200))
	})
}

func TestOneRepositorysBacklogKeepsNoOthersJobOut(t *testing.T) {
	store := newStore(t)
	backlog := map[string]string{}
	for i := range 1000 {
		value, err := json.Marshal(job.Job{Repository: "acme/app", HeardAt: heard})
		require.NoError(t, err)
		backlog[fmt.Sprint((i+1)*Shards, ".1")] = string(value)
	}
	require.NoError(t, store.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: store.Namespace, Name: "paddock-jobs-" + store.Mark + "-00"}, Data: backlog,
	}))
	const oldest, newest, next = Shards, 1000 * Shards, 1001 * Shards
	require.ErrorIs(t, store.Record(t.Context(), jobIn(next, job.Queued)), errFull)
	require.NoError(t, store.Record(t.Context(), jobIn(oldest, job.Running)), "a job that is stored needs no more room")
	require.NoError(t, store.Record(t.Context(), job.Job{ID: next, State: job.Queued, Repository: "acme/other"}))
	stored := states(t, store)
	assert.Len(t, stored, 1000)
	assert.Contains(t, stored, int64(next))
	assert.NotContains(t, stored, int64(newest))
}
