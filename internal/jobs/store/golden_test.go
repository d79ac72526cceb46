package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/model/job"
)

// heard is the time at which a synctest bubble starts, and so when the release heard of each job.
var heard = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// releasedJobs are what the release was given to store. Together they use every field and state, and the outer shards.
func releasedJobs() []job.Job {
	return []job.Job{
		{ID: 64, State: job.Queued, Repository: "acme/app"},
		{ID: 128, State: job.Queued, Repository: "mona/app", Personal: true, Labels: []string{"self-hosted"}},
		{
			ID: 63, State: job.Running, Repository: "acme/app", Enterprise: "big", Labels: []string{"linux", "GPU"},
			RunnerName: "ci-0-f6b0b827-425c89ed5bb7", URL: "https://github.example.com/acme/app/actions/runs/1/job/63",
			CreatedAt: heard.Add(-time.Hour), StartedAt: heard.Add(-time.Minute),
		},
		{ID: 1<<33 + 7, State: job.Ended, Repository: "acme/app", Conclusion: "failure", EndedAt: heard},
	}
}

func newStore(t *testing.T, shards ...corev1.ConfigMap) *Store {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithLists(&corev1.ConfigMapList{Items: shards}).Build()
	return &Store{Client: cluster, Namespace: "paddock", Mark: "f6b0b827"}
}

// shardsOf records each job in every state up to its own, and returns what is then stored.
func shardsOf(t *testing.T, all []job.Job) []corev1.ConfigMap {
	t.Helper()
	store := newStore(t)
	synctest.Test(t, func(t *testing.T) {
		for _, j := range all {
			for state := job.Queued; state <= j.State; state++ {
				earlier := j
				earlier.State = state
				require.NoError(t, store.Record(t.Context(), earlier))
			}
		}
	})
	var list corev1.ConfigMapList
	require.NoError(t, store.Client.List(t.Context(), &list))
	for i := range list.Items {
		list.Items[i].ResourceVersion = ""
	}
	return list.Items
}

// Old and new replicas write to the same shards during an upgrade.
func TestShardsAreWrittenAsByTheRelease(t *testing.T) {
	assert.Equal(t, golden.Read[corev1.ConfigMap](t, "shards.v1.yaml"), shardsOf(t, releasedJobs()))
}

// If this fails, an upgrade would forget the jobs that wait for a runner.
func TestShardsOfTheReleaseAreReadWhole(t *testing.T) {
	store := newStore(t, golden.Read[corev1.ConfigMap](t, "shards.v1.yaml")...)
	require.NoError(t, store.Compact(t.Context(), heard), "which drops what it cannot read")
	var want []job.Job
	for _, j := range releasedJobs() {
		j.HeardAt = heard
		want = append(want, j)
	}
	got, err := store.Jobs(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, want, got)
}
