package queue

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

var ci = poolkey.Pool{Namespace: "team", Kind: v1alpha1.KindRunnerSet, Name: "ci"}

// newPublisher is that of the installation "ours", in a cluster where the pool's namespace has this opt-in value.
func newPublisher(t *testing.T, optIn string, stored ...client.Object) *Publisher {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(stored...).WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: optIn}}},
		&v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "pool"}},
	).Build()
	p := &Publisher{
		Tracker: tracker.New(tracker.Options{}), Live: cluster, Interval: 5 * time.Second, published: map[poolkey.Pool]publication{},
	}
	p.Tracker.Client, p.Tracker.Policy.OptIn, p.Tracker.Installation.Mark = cluster, "enabled", "ours"
	return p
}

func queueWith(id int64, state history.State) *history.Queue {
	return &history.Queue{Pool: ci, Jobs: []history.Entry{{Job: history.Job{ID: id}, State: state}}}
}

// after makes the writes that are due for these queues, and returns all that is then stored.
func (p *Publisher) after(t *testing.T, queues map[poolkey.Pool]*history.Queue, now time.Time) []corev1.ConfigMap {
	var list corev1.ConfigMapList
	require.NoError(t, p.Live.List(t.Context(), &list, client.MatchingLabels{v1alpha1.LabelInstallation: "ours"}))
	for _, write := range p.changes(t.Context(), queues, list.Items, now) {
		require.NoError(t, write())
	}
	require.NoError(t, p.Live.List(t.Context(), &list))
	return list.Items
}

func TestTheInstallationThatServesANamespaceTakesItsQueuesOver(t *testing.T) {
	for optIn, want := range map[string]struct {
		mark string
		job  int64
	}{"enabled": {"ours", 2}, "theirs": {"earlier", 1}} {
		p := newPublisher(t, optIn, queueWith(1, history.Queued).ConfigMap("earlier"))
		stored := p.after(t, map[poolkey.Pool]*history.Queue{ci: queueWith(2, history.Queued)}, time.Now())
		require.Len(t, stored, 1)
		assert.Equal(t, want.mark, stored[0].Labels[v1alpha1.LabelInstallation], optIn)
		assert.Equal(t, want.job, history.ReadQueue(&stored[0]).Jobs[0].ID, optIn)
		assert.Equal(t, want.mark == "ours", len(stored[0].OwnerReferences) == 1, optIn)
	}
}

func TestAQueueIsWrittenAtOnceOnlyForAJobThatWaits(t *testing.T) {
	p, start := newPublisher(t, "enabled"), time.Now()
	for _, step := range []struct {
		after     time.Duration
		job, want int64
		state     history.State
	}{
		{0, 1, 1, history.Running}, {5 * time.Second, 2, 1, history.Running}, {10 * time.Second, 3, 3, history.Queued},
		{25 * time.Second, 4, 3, history.Running}, {30 * time.Second, 4, 4, history.Running},
	} {
		stored := p.after(t, map[poolkey.Pool]*history.Queue{ci: queueWith(step.job, step.state)}, start.Add(step.after))
		assert.Equal(t, step.want, history.ReadQueue(&stored[0]).Jobs[0].ID, step.after)
		assert.EqualValues(t, "pool", stored[0].OwnerReferences[0].UID)
	}
	assert.Empty(t, p.after(t, nil, start.Add(time.Minute)), "an empty queue is deleted")
}
