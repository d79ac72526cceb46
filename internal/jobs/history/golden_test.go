package history_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// ago is that long before the start of a synctest bubble, which is when the release stored each job.
func ago(seconds time.Duration) time.Time {
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(-seconds * time.Second)
}

var (
	releasedPool = poolkey.Pool{Namespace: "team", Kind: v1alpha1.KindRunnerSet, Name: "ci"}
	// releasedJob has every field.
	releasedJob = history.Job{
		ID: 1<<33 + 7, Run: 1, Repository: "acme/app", Workflow: "CI", Name: `build <"linux">`,
		URL: "https://github.example.com/acme/app/actions/runs/1/job/8589934599", Runner: "ci-0-f6b0b827-425c89ed5bb7",
		IsReused: true, IsRunnerSpared: true, Pod: "ci-0", Node: "node-a",
		QueuedAt: ago(99), CreatedAt: ago(98), UngatedAt: ago(97), BoundAt: ago(96), StartedAt: ago(90), EndedAt: ago(60),
		Result: "failure", Failure: history.Failure{Cause: history.OutOfMemory, Detail: "container job"},
	}
)

// releasedLogs are what the release was given to store, in the order of its file. They have each of its causes.
func releasedLogs() []history.Log {
	jobs := []history.Job{releasedJob, {ID: 2, Result: history.ResultSuccess, EndedAt: ago(50)}}
	for _, cause := range []history.Cause{
		history.Evicted, history.NodeLost, history.Preempted, history.SpotInterruption, history.WaitLimit, history.Forced,
	} {
		jobs = append(jobs, history.Job{ID: int64(len(jobs) + 1), EndedAt: ago(40), Failure: history.Failure{Cause: cause}})
	}
	return []history.Log{
		{Pool: releasedPool, Jobs: jobs},
		{Pool: poolkey.Pool{Namespace: "team", Kind: v1alpha1.KindPod}, Jobs: []history.Job{{Pod: "bare", EndedAt: ago(1)}}},
	}
}

// releasedQueues are the same for queues. They use every field and state.
func releasedQueues() []history.Queue {
	queued := history.Entry{
		Job: history.Job{ID: 3, Repository: "mona/app", QueuedAt: ago(9)}, State: history.Queued,
		Labels: []string{"linux", "GPU"}, Enterprise: "big", IsPersonal: true, Reason: "it has the highest priority",
	}
	running := history.Entry{Job: history.Job{Run: 4, Runner: "ci-1-f6b0b827-0123456789ab"}, State: history.Running}
	return []history.Queue{
		{
			Pool: releasedPool, Jobs: []history.Entry{queued, running, {Job: releasedJob, State: history.Ended}},
			Omitted: 3, Hidden: []string{history.Digest("acme/secret")},
		},
		{Pool: poolkey.Pool{Namespace: "paddock", Kind: history.KindNone, Name: "f6b0b827"}, Jobs: []history.Entry{queued}},
	}
}

// afterAdding adds a log's jobs to what is stored, and returns the one ConfigMap that there then is.
func afterAdding(t *testing.T, log history.Log, stored ...corev1.ConfigMap) corev1.ConfigMap {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	owner := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "u"}}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(owner).WithLists(&corev1.ConfigMapList{Items: stored}).Build()
	synctest.Test(t, func(t *testing.T) {
		store := &history.Store{Live: cluster}
		_, err := store.Add(t.Context(), log.Pool, log.Jobs...)
		require.NoError(t, err)
	})
	var list corev1.ConfigMapList
	require.NoError(t, cluster.List(t.Context(), &list))
	require.Len(t, list.Items, 1)
	list.Items[0].ResourceVersion = ""
	return list.Items[0]
}

// If this fails, an upgrade would lose how jobs have ended, or "paddock jobs" would misread an older operator.
func TestHistoriesAreThoseOfTheRelease(t *testing.T) {
	stored, logs := golden.Read[corev1.ConfigMap](t, "histories.v2.yaml"), releasedLogs()
	require.Len(t, stored, len(logs))
	for i, log := range logs {
		assert.Equal(t, log, history.ReadLog(&stored[i]))
		assert.Equal(t, stored[i], afterAdding(t, log))

		next := history.Job{ID: 99, EndedAt: ago(0)}
		stored[i].UID = "stored"
		longer := afterAdding(t, history.Log{Pool: log.Pool, Jobs: []history.Job{next}}, stored[i])
		assert.Equal(t, append(log.Jobs, next), history.ReadLog(&longer).Jobs, "the next job joins the release's")
	}
}

// If this fails, a new leader would forget the jobs that run in a scale set, or "paddock why" would misread them.
func TestQueuesAreThoseOfTheRelease(t *testing.T) {
	stored, queues := golden.Read[corev1.ConfigMap](t, "queues.v2.yaml"), releasedQueues()
	require.Len(t, stored, len(queues))
	for i, queue := range queues {
		assert.Equal(t, queue, history.ReadQueue(&stored[i]))
		assert.Equal(t, &stored[i], queue.ConfigMap("f6b0b827"))
	}
}
