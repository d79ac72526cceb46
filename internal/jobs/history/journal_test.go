package history

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

func TestABusyPoolIsWrittenRarelyAndSoonAndAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			writes atomic.Int64
			isDown atomic.Bool
		)
		count := func(err error) error { writes.Add(1); return err }
		cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption) error {
				object.SetUID("stored")
				return count(c.Create(ctx, object))
			},
			Update: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
				if isDown.Load() {
					return errors.New("down")
				}
				return count(c.Update(ctx, object))
			},
		}).Build()
		journal := &Journal{
			Store: &Store{Live: cluster}, Interval: 20 * time.Second,
			JobOn: func(context.Context, poolkey.Pool, string) job.Job { return job.Job{} },
		}
		go func() { _ = journal.Start(t.Context()) }()
		pod := func(i int) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: fmt.Sprint("pod-", i)}}
		}
		stored := func() int {
			time.Sleep(30 * time.Second)
			var list corev1.ConfigMapList
			require.NoError(t, cluster.List(t.Context(), &list))
			assert.NotContains(t, list.Items[0].Labels, v1alpha1.LabelInstallation, "that would put it in the cache")
			return len(ReadLog(&list.Items[0]).Jobs)
		}
		for i := range 200 {
			journal.Note(pod(i), Job{})
			journal.NoteGone(pod(i), false)
			journal.NoteGone(pod(-i-1), false) // It never had a job.
			time.Sleep(time.Second)
		}
		assert.Equal(t, 200, stored())
		assert.LessOrEqual(t, writes.Load(), int64(200/10))

		isDown.Store(true)
		journal.Note(pod(200), Job{})
		time.Sleep(10 * time.Minute)
		isDown.Store(false)
		assert.Equal(t, 201, stored())
		journal.mu.Lock()
		defer journal.mu.Unlock()
		assert.Empty(t, journal.pending)
	})
}

func TestAKilledJobIsAnnouncedOnceThoughItsPoolHasNoHistoryLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scheme := runtime.NewScheme()
		require.NoError(t, errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme)))
		recorder := events.NewFakeRecorder(10)
		var told atomic.Pointer[job.Job]
		told.Store(&job.Job{})
		journal := &Journal{
			Store: &Store{Live: fake.NewClientBuilder().WithScheme(scheme).Build()}, Events: recorder, Interval: 20 * time.Second,
			JobOn: func(context.Context, poolkey.Pool, string) job.Job { return *told.Load() },
		}
		go func() { _ = journal.Start(t.Context()) }()
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-0", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: "deleted", Controller: new(true)},
		}}}
		killed := Job{Failure: Failure{Evicted, "its namespace is being deleted"}}
		require.NoError(t, journal.Write(t.Context(), pod, killed))
		told.Store(&job.Job{ID: 1, State: job.Ended, RunnerName: journal.Installation.RunnerName(pod), Conclusion: "failure"})
		time.Sleep(25 * time.Second)
		require.NoError(t, journal.Write(t.Context(), pod, killed), "the pod is examined again as it ends")
		time.Sleep(time.Minute)
		require.Len(t, recorder.Events, 1)
		assert.Contains(t, <-recorder.Events, "the job on pod ci-0 was killed (Evicted)")
	})
}
