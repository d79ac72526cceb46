package meter

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/pods/podlog"
)

// newRunner is one of a scale set in each of 100 namespaces.
func newRunner(i int, at time.Time) Sighting {
	namespace := fmt.Sprint("team-", i%100)
	pod := newPod(namespace, "ci", installation.NewPodName(namespace, "ci"))
	pod.CreationTimestamp = metav1.NewTime(at)
	pod.Status.ContainerStatuses[0].State.Running.StartedAt = pod.CreationTimestamp
	delete(pod.Spec.Overhead, "nvidia.com/gpu")
	s := sighting(pod, oneJob)
	s.IsAnnounced = true
	return s
}

// jobOn is GitHub's word of a job that has just started there.
func (f *fleet) jobOn(s Sighting, at time.Time) Word {
	told := f.newRun(fleetPools, at)
	return Word{Job: job.Job{
		State: job.Running, RunnerName: s.RunnerName, RunID: f.random.Int64N(1e10), Repository: told.Repository,
		Workflow: told.Workflow, Name: told.Name, CreatedAt: at.Add(told.QueuedAt.Sub(told.StartedAt)), StartedAt: at,
	}}
}

// peakMiB is the most that a collection found alive during some work. The operator's heap grows to 1.3 times that.
func peakMiB(work func()) float64 {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	live, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	ctx, stop := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ticks := time.Tick(time.Millisecond); ctx.Err() == nil; <-ticks {
			metrics.Read(live)
			peak = max(peak, live[0].Value.Uint64())
		}
	})
	work()
	stop()
	sampling.Wait()
	return float64(peak) / usage.MiB
}

func apiServer(b *testing.B, handler http.HandlerFunc) *corev1client.CoreV1Client {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	b.Cleanup(server.Close)
	cluster, err := corev1client.NewForConfigAndClient(&rest.Config{Host: server.URL, QPS: -1}, server.Client())
	require.NoError(b, err)
	return cluster
}

func metricsOf(runners []Sighting) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		before := `{"kind": "PodMetricsList", "metadata": {}, "items": [`
		for _, s := range runners {
			fmt.Fprintf(w, `%s{"metadata": {"name": %q, "namespace": %q, "labels": {"actions.summerwind.dev/runner": "",
"actions.summerwind.dev/installation": "0123abcd", "actions.summerwind.dev/repository": "acme_service", "app.kubernetes.io/component": "runner",
"actions.summerwind.dev/workflow": "Checks", "actions.github.com/scale-set-name": "ci"}}, "timestamp": "2099-01-01T00:00:00Z", "window": "15s",
"containers": [{"name": "runner", "usage": {"cpu": "999000001n", "memory": "307200Ki"}}, {"name": "docker", "usage": {"cpu": "1m", "memory": "40Mi"}}]}`,
				before, s.Pod.Name, s.Pod.Namespace)
			before = ","
		}
		fmt.Fprint(w, "]}")
	}
}

// BenchmarkTenThousandRunners starts 50 a second. It reports the meter's memory at rest, and at its peak while they
// start, while their use is listed, and as a successor takes over. The note is the mean over the start.
func BenchmarkTenThousandRunners(b *testing.B) {
	const count, inASecond = 10_000, 50
	for _, state := range []string{"idle", "busy"} {
		b.Run(state, func(b *testing.B) {
			for b.Loop() {
				began, runners, noted := time.Now(), make([]Sighting, count), 0
				for i := range runners {
					runners[i] = newRunner(i, began.Add(time.Duration(i/inASecond)*time.Second))
				}
				f := newFleetAt(b, began)
				f.Sampler = NewSampler(apiServer(b, metricsOf(runners)).RESTClient(), nil)
				before := heapMiB()
				b.ReportMetric(peakMiB(func() {
					for second := range count / inASecond {
						now := began.Add(time.Duration(second) * time.Second)
						for _, s := range runners[second*inASecond:][:inASecond] {
							s.IsOnline = true
							if f.See(s); state == "busy" {
								f.Hear(f.jobOn(s, now))
							}
						}
						require.NoError(b, f.step(f.ctx, now))
						noted += len(f.Note())
					}
				})-before, "start-MiB")
				b.ReportMetric(float64(noted)/(count/inASecond)/1024, "note-KiB")
				b.ReportMetric(heapMiB()-before, "rest-MiB")
				if state == "busy" {
					b.ReportMetric(peakMiB(func() { f.sample(f.ctx) })-before, "list-MiB")
					require.EqualValues(b, 1, f.books.runners[runners[0].RunnerName].Tasks[0].Samples.Count)
				}
				f.renewLease()
				f.leader = f.site.newLeader()
				f.pace.budget, f.copies.budget = newBudget(pageRefill), newBudget(copyRefill)
				heapMiB()
				b.ReportMetric(peakMiB(func() { require.NoError(b, f.step(f.ctx, began.Add(4*time.Minute))) })-before, "successor-MiB")
				require.Len(b, f.books.runners, count)
				runtime.KeepAlive(runners)
			}
		})
	}
}

// BenchmarkNote makes the note as it is just before the open page is written. That is done once a second at most.
func BenchmarkNote(b *testing.B) {
	f := newFleetAt(b, time.Now().Add(-time.Hour))
	for i := range jobsPerWrite {
		began := time.Now().Add(-time.Duration(f.random.IntN(3000)) * time.Second)
		s := newRunner(i, began)
		word := f.jobOn(s, began)
		f.See(s)
		s.Pod, word.State, word.EndedAt = exited(s.Pod, 0, "Completed"), job.Ended, time.Now()
		f.Hear(word)
		f.See(s, newRunner(i, time.Now()))
	}
	f.book(f.ctx, time.Now())
	require.Equal(b, jobsPerWrite, f.pace.jobs)
	for b.Loop() {
		f.stored.noted = ""
		f.leaveNote(time.Now())
	}
	b.ReportMetric(float64(len(f.Note()))/1024, "note-KiB")
}

// BenchmarkFollowedLogs reports the memory of as many streams as the meter opens, with the server's side of them.
func BenchmarkFollowedLogs(b *testing.B) {
	inUse := func() float64 {
		var stats runtime.MemStats
		heap := heapMiB()
		runtime.ReadMemStats(&stats)
		return heap + float64(stats.StackInuse)/usage.MiB
	}
	logs := podlog.Reader{Pods: apiServer(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, time.Now().UTC().Format(time.DateTime)+"Z: Running job: build\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})}
	for b.Loop() {
		f := newFleetAt(b, time.Now().Add(-time.Hour))
		f.Logs = logs
		runners := make([]Sighting, maxFollowed)
		for i := range runners {
			runners[i] = newRunner(i, time.Now().Add(-time.Minute))
			runners[i].Config, runners[i].IsAnnounced = manyJobs, false
		}
		f.See(runners...)
		before := inUse()
		ctx, stop := context.WithCancel(f.ctx)
		var readers sync.WaitGroup
		f.readLogs(ctx, &readers)
		for _, s := range runners {
			require.Eventually(b, func() bool { return f.Running(s.RunnerName).Name == "build" }, time.Minute, time.Millisecond)
		}
		b.ReportMetric(inUse()-before, "MiB")
		stop()
		readers.Wait()
	}
}
