package jobs_test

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

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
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

func meteredStore(t *testing.T, delay time.Duration) (*jobs.Store, *meter) {
	t.Helper()
	store := newStore(t)
	m := &meter{Client: store.Client, delay: delay}
	store.Client = m
	return store, m
}

// replicaOf shares a store's cluster, and none of its memory.
func replicaOf(store *jobs.Store) *jobs.Store {
	return &jobs.Store{Client: store.Client, Namespace: store.Namespace, Mark: store.Mark}
}

func job(id int64, state github.JobState) github.Job {
	return github.Job{ID: id, State: state, Repository: "acme/app"}
}

func states(t *testing.T, store *jobs.Store) map[int64]github.JobState {
	t.Helper()
	all, err := store.Jobs(t.Context())
	require.NoError(t, err)
	byID := map[int64]github.JobState{}
	for _, tracked := range all {
		byID[tracked.ID] = tracked.State
	}
	require.Len(t, byID, len(all), "no job is returned twice")
	return byID
}

func TestAnUnmatchedJobFollowsItsEvents(t *testing.T) {
	store := newStore(t)
	for state := github.JobQueued; state <= github.JobEnded; state++ {
		require.NoError(t, replicaOf(store).RecordUnmatched(t.Context(), job(1, state)))
		assert.Equal(t, map[int64]github.JobState{1: state}, states(t, store))
	}
	require.NoError(t, store.Record(t.Context(), job(1, github.JobQueued)))
	assert.Equal(t, map[int64]github.JobState{1: github.JobEnded}, states(t, store), "a replay does not bring it back")

	require.NoError(t, store.Record(t.Context(), job(2, github.JobQueued)))
	require.NoError(t, store.RecordUnmatched(t.Context(), job(2, github.JobEnded)))
	assert.Equal(t, github.JobEnded, states(t, store)[2], "a job ends even though its pool has gone")

	require.NoError(t, store.RecordUnmatched(t.Context(), job(3, github.JobQueued)))
	require.NoError(t, store.Record(t.Context(), job(3, github.JobRunning)))
	require.NoError(t, store.Forget(t.Context(), job(3, github.JobRunning)))
	assert.NotContains(t, states(t, store), int64(3))
}

func TestUnmatchedJobsThatNeedNoRunnerCostNoWrite(t *testing.T) {
	store, m := meteredStore(t, 0)
	huge := job(4, github.JobQueued)
	huge.Labels = []string{strings.Repeat("x", 100_000)}
	for _, event := range []github.Job{
		job(1, github.JobRunning), job(1, github.JobEnded), job(2, github.JobEnded), job(3, github.JobWaiting), huge,
		job(1, github.JobQueued), // It was overtaken.
	} {
		require.NoError(t, store.RecordUnmatched(t.Context(), event))
	}
	assert.Zero(t, m.writes.Load())
}

func TestUnmatchedJobsAreBoundedAndDisplaceNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, _ := meteredStore(t, time.Millisecond)
		const stride, ordinary, promoted, oldest, ended, newest = 64, 64, 128, 192, 64 * 300, 64 * 400
		require.NoError(t, store.Record(t.Context(), job(ordinary, github.JobQueued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), job(promoted, github.JobQueued)))
		require.NoError(t, store.Record(t.Context(), job(promoted, github.JobQueued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), job(ended, github.JobQueued)))
		require.NoError(t, store.RecordUnmatched(t.Context(), job(ended, github.JobEnded)))
		for id := int64(oldest); id <= newest; id += stride {
			require.NoError(t, store.RecordUnmatched(t.Context(), job(id, github.JobQueued)))
		}
		got := states(t, store)
		assert.Len(t, got, 2+250)
		for id, kept := range map[int64]bool{ordinary: true, promoted: true, newest: true, oldest: false, ended: false} {
			assert.Equal(t, kept, got[id] != github.JobWaiting, id)
		}
	})
}

func TestTheNewsOfARunnerIsOfItsLatestJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, m := meteredStore(t, 0)
		standby := replicaOf(store)
		on := func(id int64, state github.JobState, started time.Duration) github.Job {
			j := job(id, state)
			j.RunnerName, j.StartedAt = "ci-0", heard.Add(started)
			return j
		}
		require.NoError(t, store.RecordUnmatched(t.Context(), job(7, github.JobQueued)))
		for _, step := range []struct {
			record func(context.Context, github.Job) error
			event  github.Job
			want   jobs.News
		}{
			{store.Record, on(9, github.JobRunning, 0), jobs.JustStarted},
			{store.RecordUnmatched, on(7, github.JobRunning, time.Minute), jobs.JustStarted},
			{store.Record, on(9, github.JobEnded, 0), jobs.JustStarted},
			{store.Record, on(7, github.JobEnded, time.Minute), jobs.Ended},
			{store.Record, on(5, github.JobRunning, time.Minute), jobs.JustStarted},
		} {
			require.NoError(t, step.record(t.Context(), step.event))
			time.Sleep(20 * time.Millisecond)
			assert.Equal(t, step.want, standby.NewsOf(t.Context(), "ci-0"))
		}
		time.Sleep(time.Minute)
		assert.Equal(t, jobs.Started, standby.NewsOf(t.Context(), "ci-0"))
		before := m.reads.Load()
		for _, name := range []string{"ci-1", ""} {
			assert.Equal(t, jobs.NoNews, standby.NewsOf(t.Context(), name), name)
		}
		assert.Equal(t, before, m.reads.Load(), "the pods of one pass share a look at the cache")
	})
}

func TestABurstSharesItsWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, m := meteredStore(t, 100*time.Millisecond)
		var group sync.WaitGroup
		for id := range int64(2000) {
			group.Go(func() { assert.NoError(t, store.Record(t.Context(), job(id+1, github.JobQueued))) })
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
		value, err := json.Marshal(jobs.Tracked{Job: job(0, github.JobQueued), HeardAt: heard})
		require.NoError(t, err)
		backlog[fmt.Sprint((i+1)*jobs.Shards, ".1")] = string(value)
	}
	require.NoError(t, store.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: store.Namespace, Name: "paddock-jobs-" + store.Mark + "-00"}, Data: backlog,
	}))
	const oldest, newest, next = jobs.Shards, 1000 * jobs.Shards, 1001 * jobs.Shards
	require.ErrorIs(t, store.Record(t.Context(), job(next, github.JobQueued)), jobs.ErrFull)
	require.NoError(t, store.Record(t.Context(), job(oldest, github.JobRunning)), "a job that is stored needs no more room")
	require.NoError(t, store.Record(t.Context(), github.Job{ID: next, State: github.JobQueued, Repository: "acme/other"}))
	stored := states(t, store)
	assert.Len(t, stored, 1000)
	assert.Contains(t, stored, int64(next))
	assert.NotContains(t, stored, int64(newest))
}
