package meter

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Sampler visits the use of each pod that has a job.
type Sampler func(ctx context.Context, visit func(PodMetrics)) error

// sampleUntilDone has its own goroutine, since a metrics server that hangs must hold up no booking.
func (m *Meter) sampleUntilDone(ctx context.Context) {
	var sampledAt time.Time
	for ; ctx.Err() == nil; pause.Sleep(ctx, m.Waits.Queues(), nil) {
		var isOpen, isBusy bool
		lacking := map[string][]string{}
		m.with(func(b *books) {
			isOpen = true
			for pod, t := range b.running(time.Now()) {
				if isBusy = true; t.runner.HasHooks && t.JobPod == nil {
					lacking[pod.Namespace] = append(lacking[pod.Namespace], pod.Name)
				}
			}
		})
		m.findJobPods(ctx, lacking)
		// The first list finds out whether there is a metrics server.
		if isOpen && sampledAt.IsZero() || isBusy && time.Since(sampledAt) >= m.Waits.Look() {
			sampledAt = time.Now()
			m.sample(ctx)
		}
	}
}

// runningTask is a job that runs now.
type runningTask struct {
	*task
	runner *runner
}

// running has those by the name of their runner's pod.
func (b *books) running(now time.Time) map[types.NamespacedName]runningTask {
	found := map[types.NamespacedName]runningTask{}
	for _, r := range b.runners {
		if t := r.current(now, b.waits); t != nil {
			found[types.NamespacedName{Namespace: r.Key.Namespace, Name: r.Pod}] = runningTask{t, r}
		}
	}
	return found
}

// findJobPods learns what the job pods of these runners request. The cache has only runners' pods.
func (m *Meter) findJobPods(ctx context.Context, runners map[string][]string) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var found []corev1.Pod
	for namespace, names := range runners {
		for some := range slices.Chunk(names, 100) {
			var list corev1.PodList
			among, err := labels.NewRequirement(v1alpha1.LabelRunnerPod, selection.In, some)
			if err == nil && m.Live.List(ctx, &list, client.InNamespace(namespace),
				client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*among)}) == nil {
				found = append(found, list.Items...)
			}
		}
	}
	if len(found) > 0 {
		m.with(func(b *books) { b.seeJobPods(found, time.Now()) })
	}
}

func (b *books) seeJobPods(pods []corev1.Pod, now time.Time) {
	running := b.running(now)
	for i := range pods {
		pod := &pods[i]
		key := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelRunnerPod]}
		t, isRunning := running[key]
		if !isRunning || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || runnerpod.HasEnded(pod) {
			continue
		}
		requests := usage.ResourcesOf(runnerpod.Requests(pod))
		if t.JobPod != nil {
			requests = requests.Plus(*t.JobPod)
		}
		t.JobPod, t.LimitMiB = &requests, max(t.LimitMiB, limitOf(pod))
		b.touch(t.runner)
	}
}

func (m *Meter) sample(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	pods := newReadings()
	err := m.Sampler(limited, pods.add)
	if ctx.Err() != nil {
		return
	}
	var why usage.Unmeasured
	switch {
	case apierrors.IsNotFound(err):
		why = usage.MetricsAbsent
	case apierrors.IsForbidden(err):
		why = usage.MetricsForbidden
	case err != nil:
		why = usage.MetricsFailing
	}
	m.with(func(b *books) {
		if why != m.unmeasured && err != nil {
			ctrl.LoggerFrom(ctx).Info("What jobs use is not measured, since metrics.k8s.io gives no answer",
				"error", err.Error())
		}
		m.unmeasured = why
		b.sample(pods, time.Now())
	})
}

// sample adds up each job's pods. It leaves out a job of which one has not been measured yet.
// Samples are no change of an account: they would fill the note, and losing some costs little.
func (b *books) sample(pods readings, now time.Time) {
	for key, t := range b.running(now) {
		next, isMeasured := pods.own[key]
		more, hasJobPods := pods.ofJobPods[key]
		if next.use = next.use.Plus(more); isMeasured && (hasJobPods || t.JobPod == nil) {
			t.Samples.add(next, t.Job.StartedAt)
		}
	}
}
