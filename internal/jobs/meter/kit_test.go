package meter

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

const home = "paddock-system"

var (
	installation = runnerpod.Installation{Mark: "0123abcd"}
	defaultWaits = pause.Waits{Patience: 15 * time.Second}
	oneJob       = &v1alpha1.RunnerConfig{Organization: "acme"}
	manyJobs     = &v1alpha1.RunnerConfig{Organization: "acme", Ephemeral: new(false)}
	errRefused   = errors.New("refused")
)

// site is a cluster, and all that outlasts a leader.
type site struct {
	testing.TB
	cluster client.WithWatch
	writes  atomic.Int64
	// losesReply says that a write which has been made should look as if it had failed.
	losesReply func() bool
	log        logr.Logger

	mu       sync.Mutex
	note     string
	recorded []history.Job
	killed   []history.Job
}

func newSite(t testing.TB) *site {
	scheme := runtime.NewScheme()
	require.NoError(t, corev1.AddToScheme(scheme))
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	return &site{
		TB: t, cluster: fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).Build(),
		losesReply: func() bool { return false },
	}
}

func (s *site) NoteIn(_ poolkey.Pool, j history.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded = append(s.recorded, j)
}

func (s *site) Killed(context.Context, poolkey.Pool) ([]history.Job, error) { return s.killed, nil }

type noLogs struct{}

func (noLogs) Jobs(context.Context, *corev1.Pod, time.Time, bool, func(podlog.Job) bool) error {
	return errRefused
}

type leader struct {
	*Meter
	site     *site
	isFenced atomic.Bool
	stop     func()
}

func (s *site) newLeader() *leader {
	l := &leader{site: s}
	write := func(do func() error) error {
		if l.isFenced.Load() {
			return errRefused
		}
		s.writes.Add(1)
		if err := do(); err != nil || !s.losesReply() {
			return err
		}
		return errRefused
	}
	l.Meter = &Meter{
		Installation: installation, Namespace: home, Waits: defaultWaits, Metrics: &metrics.Usage{}, Journal: s, Logs: noLogs{},
		Sampler:    func(context.Context, func(PodMetrics)) error { return nil },
		JobOn:      func(context.Context, poolkey.Pool, string) job.Job { return job.Job{} },
		HasPod:     func(context.Context, string) bool { return true },
		Namespaces: func(context.Context) []string { return []string{"team"} },
		ReadNote: func(context.Context) (string, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.note, nil
		},
		Live: interceptor.NewClient(s.cluster, interceptor.Funcs{
			Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
				return write(func() error { return c.Create(ctx, o) })
			},
			Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
				return write(func() error { return c.Update(ctx, o) })
			},
			Delete: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
				return write(func() error { return c.Delete(ctx, o) })
			},
		}),
	}
	return l
}

// start returns once the meter has read its books. It needs a fake clock.
func (l *leader) start() *leader {
	ctx, cancel := context.WithCancel(logr.NewContext(l.site.Context(), l.site.log))
	var running sync.WaitGroup
	running.Go(func() { _ = l.Start(ctx) })
	l.stop = func() { cancel(); running.Wait() }
	time.Sleep(time.Millisecond)
	return l
}

func (l *leader) renewLease() {
	l.site.mu.Lock()
	defer l.site.mu.Unlock()
	if note := l.Note(); note != "" {
		l.site.note = note
	}
}

func (l *leader) kill() {
	l.isFenced.Store(true)
	l.stop()
}

// sum adds up all that a query finds, of any day.
func (s *site) sum(q usage.Query) (sum usage.Totals) {
	q.To = usage.DayOf(time.Now())
	result, err := usage.Read(s.Context(), s.cluster, q, func(_ usage.Day, row usage.Row) { sum.Add(row.Totals) })
	require.NoError(s, errors.Join(err, result.Damage))
	return sum
}

func (s *site) total() usage.Totals {
	return s.sum(usage.Query{Home: home, Detail: usage.ByRepository})
}

// newPod has just got its node, and requests two cores, a GiB and a GPU.
func newPod(namespace, pool, name string) *corev1.Pod {
	now := metav1.NewTime(history.Second(time.Now()))
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(namespace + name), CreationTimestamp: now,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: pool, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "node", Overhead: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("1Gi"), "nvidia.com/gpu": resource.MustParse("1"),
		}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: v1alpha1.ContainerRunner, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		}}},
	}
}

// exited is a copy of the pod, whose runner has just ended.
func exited(pod *corev1.Pod, code int32, reason string) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: pod.CreationTimestamp, FinishedAt: metav1.Now(),
	}}
	return pod
}

func sighting(pod *corev1.Pod, config *v1alpha1.RunnerConfig) Sighting {
	return Sighting{Pod: pod, RunnerName: installation.RunnerName(pod), Config: config}
}
