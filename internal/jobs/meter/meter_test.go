package meter

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// begin has the leaders see a runner start for 10 seconds, be idle for 20 and take a job. The result ends that job.
func begin(name string, leaders ...*leader) (end func(code int32, reason string)) {
	pod := newPod("team", "ci", name)
	pod.Spec.Containers = []corev1.Container{{
		Name: v1alpha1.ContainerRunner, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("4Gi")}},
	}}
	if name == "hooks" {
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: v1alpha1.EnvContainerHooks}}
	}
	s, told := sighting(pod, oneJob), job.Job{Repository: "acme/app", Name: "build", State: job.Running, CreatedAt: time.Now()}
	tell := func() {
		for _, l := range leaders {
			l.See(s)
			l.Hear(Word{Job: told})
		}
	}
	tell()
	time.Sleep(10 * time.Second)
	s.IsOnline, s.ListedAt = true, time.Now()
	tell()
	time.Sleep(20 * time.Second)
	told.RunnerName, told.StartedAt = s.RunnerName, time.Now()
	tell()
	return func(code int32, reason string) {
		if s.Pod, s.IsOnline, s.IsGone = exited(pod, code, reason), false, true; code == 0 {
			told.State, told.EndedAt, told.Conclusion = job.Ended, time.Now(), map[bool]string{true: "success", false: "failure"}[reason == ""]
		}
		tell()
	}
}

func onFakeClock(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newSite(t))
		time.Sleep(time.Hour) // The metrics' series go.
	})
}

func held(seconds int64) usage.Spell {
	return usage.SpellOf(seconds, usage.Resources{MilliCPU: 2000, MemoryMiB: 1024, Devices: map[string]int64{"nvidia.com/gpu": 1}})
}

func TestARunnersTimeIsSplitAndItsJobIsStoredWithinSeconds(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		l := s.newLeader().start()
		defer l.stop()
		end := begin("ci-0", l)
		time.Sleep(4 * time.Second)
		end(0, "")
		time.Sleep(8 * time.Second)
		want := usage.Totals{Jobs: 1, Starting: held(10), Idle: held(20), Busy: held(4), Waits: usage.Waits{30: 1}}
		assert.Equal(t, want, s.total())
		assert.Equal(t, want, s.sum(usage.Query{Namespace: "team", Detail: usage.ByRepository}), "the team's copy")
	})
}

func TestOldTotalsGoEvenIfNoLeaderLastsLong(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		old := usage.ClosedPage(home, installation.Mark, usage.DayOf(time.Now())-91)
		usage.Put(old, usage.DayOf(time.Now())-91, usage.ByRepository, usage.Table{{Namespace: "team"}: {Jobs: 1}}, usage.MaxTableBytes)
		require.NoError(t, s.cluster.Create(t.Context(), old.DeepCopy()))
		l := s.newLeader().start()
		time.Sleep(2 * time.Minute)
		l.stop()
		assert.Zero(t, s.total().Jobs)

		require.NoError(t, s.cluster.Create(t.Context(), old))
		l = s.newLeader().start()
		defer l.stop()
		l.isFenced.Store(true)
		time.Sleep(2 * time.Minute)
		require.EqualValues(t, 1, s.total().Jobs)
		l.isFenced.Store(false)
		time.Sleep(time.Hour)
		assert.Zero(t, s.total().Jobs, "a failure is not left for a day")
	})
}

func TestTwoLeadersWithoutALeaseCountAJobOnce(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		a, b := s.newLeader(), s.newLeader()
		for _, l := range []*leader{a, b} {
			l.ReadNote, l.HasPod = nil, func(context.Context, string) bool { return true }
			defer l.start().stop()
		}
		for i := range 5 {
			end := begin(fmt.Sprint("ci-", i), a, b)
			time.Sleep(time.Minute)
			end(0, "")
		}
		time.Sleep(5 * time.Minute)
		assert.EqualValues(t, 5, s.total().Jobs)
		assert.Equal(t, held(300), s.total().Busy)
	})
}

func TestASuccessorRecordsWhatAKilledLeaderHadNotWritten(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		l := s.newLeader().start()
		begin("ci-0", l)(0, "")
		time.Sleep(2 * time.Second)
		l.renewLease()
		l.kill()
		require.Zero(t, s.total().Jobs)
		s.newLeader().start().stop()
		assert.EqualValues(t, 1, s.total().Jobs)
		require.Len(t, s.recorded, 1)
		assert.Equal(t, []string{"build", "success", "ci-0"}, []string{s.recorded[0].Name, s.recorded[0].Result, s.recorded[0].Pod})
	})
}

func TestAJobThatGitHubEndsLongAfterItsPodCountsOnce(t *testing.T) {
	for name, restarts := range map[string]bool{"under one leader": false, "under its successor": true} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T, s *site) {
				l := s.newLeader().start()
				end, pod := begin("ci-0", l), newPod("team", "ci", "ci-0")
				told := job.Job{RunnerName: installation.RunnerName(pod), State: job.Ended, StartedAt: time.Now(), Conclusion: "failure"}
				time.Sleep(time.Minute)
				end(137, "Error")
				if time.Sleep(10 * time.Minute); restarts {
					l.stop()
					l = s.newLeader().start()
				}
				told.EndedAt = time.Now()
				l.Hear(Word{Job: told, Set: poolkey.PoolOf(pod)})
				time.Sleep(5 * time.Minute)
				l.stop()
				assert.EqualValues(t, 1, s.total().Jobs)
				assert.Equal(t, held(60), s.total().Busy)
			})
		})
	}
}

func TestASetTellsOfALongJobThatRanWhileNobodyLed(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		s.newLeader().start().stop()
		pod := newPod("team", "ci", "ci-0")
		told := job.Job{RunnerName: installation.RunnerName(pod), State: job.Ended, StartedAt: time.Now(), Conclusion: "success"}
		time.Sleep(10 * time.Minute)
		told.EndedAt = time.Now()
		l := s.newLeader().start()
		l.Hear(Word{Job: told, Set: poolkey.PoolOf(pod)})
		time.Sleep(5 * time.Minute)
		l.stop()
		assert.Equal(t, []int64{1, 600}, []int64{s.total().Jobs, s.total().Busy.Seconds})
	})
}

func TestAPassThatJudgesAPodLongAfterItWentCountsNothingAgain(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		l, pod := s.newLeader().start(), newPod("team", "ci", "ci-0")
		end := begin("ci-0", l)
		time.Sleep(time.Minute)
		end(0, "")
		verdict := sighting(exited(pod, 0, "Completed"), oneJob)
		verdict.HasJob, verdict.IsHindsight = true, true
		time.Sleep(10 * time.Minute) // GitHub gives no list.
		before := s.total()
		l.See(verdict)
		time.Sleep(5 * time.Minute)
		l.stop()
		assert.EqualValues(t, 1, before.Jobs)
		assert.Equal(t, before, s.total())
		assert.Empty(t, l.books.runners)
	})
}

func TestKillsForMemoryAreCountedWhoeverSawThem(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		s.killed = []history.Job{{Runner: installation.RunnerName(newPod("team", "ci", "hooks")), Failure: history.Failure{Cause: history.OutOfMemory}}}
		l := s.newLeader().start()
		defer l.stop()
		begin("ci-0", l)(137, "OOMKilled")
		begin("hooks", l)(0, "Completed")
		begin("ci-1", l)(0, "Completed")
		time.Sleep(2 * time.Minute)
		got := s.sum(usage.Query{Home: home, Detail: usage.ByJob})
		assert.Equal(t, []int64{3, 3, 2, 2, 4096}, []int64{got.Jobs, got.Failed, got.Killed, got.OutOfMemory, got.KilledAtMiB})
	})
}

func measured(pod, runnerPod string, at time.Time, uses ...string) PodMetrics {
	m := PodMetrics{Timestamp: metav1.NewTime(at), Window: metav1.Duration{Duration: 15 * time.Second}}
	m.Namespace, m.Name, m.Labels = "team", pod, map[string]string{v1alpha1.LabelRunnerPod: runnerPod}
	for i := 0; i < len(uses); i += 2 {
		m.Containers = append(m.Containers, ContainerMetrics{corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(uses[i]), corev1.ResourceMemory: resource.MustParse(uses[i+1]),
		}})
	}
	return m
}

func TestUseIsThatOfAllAJobsPodsAndUnknownWithoutASample(t *testing.T) {
	onFakeClock(t, func(t *testing.T, s *site) {
		jobPod := newPod("team", "", "hooks-workflow")
		jobPod.Labels = map[string]string{v1alpha1.LabelRunnerPod: "hooks"}
		require.NoError(t, s.cluster.Create(t.Context(), jobPod))
		l, lists, began := s.newLeader(), 0, time.Now()
		l.Sampler = func(_ context.Context, visit func(PodMetrics)) error {
			lists++
			visit(measured("hooks", "", time.Now(), "100m", "100Mi", "200m", "50Mi"))
			visit(measured("hooks-workflow", "hooks", time.Now(), "1", "1Gi"))
			visit(measured("short", "", began, "9", "9Gi")) // That is the last pod of its name.
			return nil
		}
		l.start()
		short, long := begin("short", l), begin("hooks", l)
		time.Sleep(100 * time.Second)
		short(0, "")
		long(0, "")
		time.Sleep(time.Hour)
		l.stop()

		got := s.total()
		assert.Equal(t, []int64{2, 1, 100, 1174}, []int64{got.Jobs, got.Use.Runs, got.Use.Seconds, got.Use.Peak.MemoryMiB})
		assert.InEpsilon(t, 1300*100, got.Use.Used.MilliCPU, 0.1)
		assert.Equal(t, held(130+2*100).Requested, got.Busy.Requested, "a job's pod is charged too")
		assert.InDelta(t, 1+130/15, lists, 1, "one list for all at each interval, and none without a job")
	})
}

func TestTheSamplerSpeaksToAMetricsServer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, v1alpha1.LabelHasJob, r.URL.Query().Get("labelSelector"))
		if r.URL.Path == "/apis/metrics.k8s.io/v1beta1/pods" || r.URL.Path == "/apis/metrics.k8s.io/v1beta1/namespaces/team/pods" {
			fmt.Fprint(w, `{"kind": "items", "metadata": {"items": 1}, "items": [{"metadata": {"name": "ci-0"}, "window": "15.2s", "containers": [{"usage": {"cpu": "999000001n", "memory": "307200Ki"}}]}]}`)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	cluster := corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()
	list := func(namespaces ...string) (pods []PodMetrics, err error) {
		err = NewSampler(cluster, namespaces)(t.Context(), func(pod PodMetrics) { pods = append(pods, pod) })
		return pods, err
	}
	for _, namespaces := range [][]string{nil, {"team"}} {
		pods, err := list(namespaces...)
		require.NoError(t, err)
		require.Len(t, pods, 1)
		assert.Equal(t, usage.Resources{MilliCPU: 1000, MemoryMiB: 300}, pods[0].sum())
	}
	pods, err := list("unserved", "team")
	assert.True(t, apierrors.IsNotFound(err), err)
	assert.Len(t, pods, 1, "one namespace keeps no other from being measured")

	for text, isWhole := range map[string]bool{
		`{}`: true, `{"items": null}`: true, `{"items": []}`: true, ``: false, `<html>`: false, `{"kind": "List"`: false, `{"items": [{}`: false,
	} {
		assert.Equal(t, isWhole, eachItem(json.NewDecoder(strings.NewReader(text)), func(PodMetrics) {}) == nil, text)
	}
}

func TestAccountsThatDoNotFitAreLeftOutIdleOnesFirst(t *testing.T) {
	var all []*runner
	for i := range 1000 {
		all = append(all, &runner{Name: installation.RunnerName(newPod("team", "ci", fmt.Sprint("ci-", i)))})
	}
	all[999].Tasks = []*task{{}}
	packed := (&Meter{books: &books{}}).packAccounts(accounts{}, all, 2000, time.Now())
	kept, err := unpack[accounts](packed)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(packed), 2000)
	assert.Len(t, kept.Runners[0].Tasks, 1)
	assert.False(t, kept.Since.IsZero(), "a successor must not book their past again")
}
