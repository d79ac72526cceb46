package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func (tm *team) requireRefusal(err error, why string) {
	tm.Helper()
	require.True(tm, apierrors.IsTooManyRequests(err), "want 429, got %v", err)
	require.ErrorContains(tm, err, why)
}

func TestGuardRefusesOnlyWhatWouldKillAJob(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 4})
	tm.create(plainPod)
	busy, forced, overridden := tm.hold("ci-0"), tm.hold("ci-1"), tm.hold("ci-2")
	tm.mayKill(forced, overridden)
	idle := tm.GitHub.Runners("ci-3-")[0].Name

	require.NoError(t, tm.evict("ci-3", metav1.DryRunAll))
	require.NoError(t, tm.deletePod("ci-0", client.DryRunAll))
	assert.Len(t, tm.GitHub.Runners(idle), 1, "a dry run has no effect")
	assert.NotContains(t, get[corev1.Pod](tm, "ci-0").Annotations, v1alpha1.AnnotationRemovalRequested)

	tm.requireRefusal(tm.evict("ci-0"), "is running a job")
	_, err := tm.tryKubectl("delete", "pod", "ci-0")
	require.ErrorContains(t, err, "annotate pod ci-0 "+v1alpha1.AnnotationAllowDisruption+"=true")
	require.NoError(t, tm.evict("plain"))
	require.NoError(t, client.IgnoreNotFound(tm.evict("ci-3"))) // An unregistered runner can exit before the eviction reaches it.
	assert.Empty(t, tm.GitHub.Runners(idle), "it is unregistered before it goes")

	tm.kubectl("delete", "pod", "ci-1", "--force", "--wait=false")
	tm.requireRefusal(tm.evict("ci-2"), "is running a job")
	tm.kubectl("annotate", "pod", "ci-2", v1alpha1.AnnotationAllowDisruption+"=true") // Nobody asks again.
	tm.untilTrue("both jobs are ended", func() bool { return tm.GitHub.Job(forced).Killed && tm.GitHub.Job(overridden).Killed })
	tm.finish(busy)
	p.untilSettled()
	untilEqual(tm, "events", 2, func() int { return len(tm.events()) })
	for _, event := range tm.events() {
		assert.Contains(t, event, "was killed (Forced)", "evictions are not crashes")
	}
	untilEqual(tm, "registrations after the sweep", 4, func() int { return len(tm.GitHub.Runners("")) })
}

func TestAllowingDisruptionAheadEndsNothingByItself(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 1})
		job := tm.mayKill(tm.hold("ci-0"))
		tm.annotate("Pod", "ci-0", v1alpha1.AnnotationAllowDisruption, "true")
		tm.afterPasses()
		require.Equal(t, githubsim.StatusRunning, tm.GitHub.Job(job).Status)
		require.NoError(t, tm.evict("ci-0"))
		tm.untilTrue("the job is ended", func() bool { return tm.GitHub.Job(job).Killed })
	})
}

func TestGuardHoldsWhenGitHubCannotSay(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 3, pod: "terminationGracePeriodSeconds: 0"})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HideBusy = true })
		job := tm.hold("ci-0")

		tm.requireRefusal(tm.deletePod("ci-0"), "is running a job")
		// Lost access can look like a runner that is gone.
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.Missing = []string{"acme/app"} })
		tm.requireRefusal(tm.evict("ci-1"), "GitHub cannot be asked")
		tm.GitHub.SetFault(githubsim.Hang())
		tm.requireRefusal(tm.evict("ci-2"), "GitHub cannot be asked")
		tm.finish(job)
	})
}

func TestWaitForAJobIsLimited(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, args("--busy-wait-limit=10m"))
		p := tm.up(pool{replicas: 2})
		evicted, deleted := tm.hold("ci-0"), tm.hold("ci-1")
		tm.requireRefusal(tm.evict("ci-0"), "at most 10m")
		tm.mayKill(evicted, deleted)
		tm.elapse(9 * time.Minute)
		tm.requireRefusal(tm.evict("ci-0"), "is running a job")
		tm.until(func() error { return tm.evict("ci-0") })
		tm.untilTrue("the first job is ended", func() bool { return tm.GitHub.Job(evicted).Killed })
		assert.False(t, tm.GitHub.Job(deleted).Killed)

		p.delete()
		tm.untilEvent(v1alpha1.ReasonWaitLimitReached)
		tm.untilEmpty()
	})
}

func TestDeletingAPoolWaitsForItsJob(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		for _, cascade := range []string{"background", "foreground"} {
			p := tm.up(pool{kind: kind, replicas: 2})
			busy := p.podNames()[1]
			job := tm.hold(busy)
			tm.kubectl("delete", p.reference(), "--wait=false", "--cascade="+cascade)
			untilEqual(tm, "ungated pods", []string{busy}, p.podNames)
			tm.afterPasses()
			tm.finish(job)
			tm.untilEmpty()
		}
	})
}

func TestRolloutRestartOfAPlainStatefulSetWaitsForItsJob(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{kind: statefulSet, replicas: 2})
	job, before := tm.hold("ci-1"), tm.uids()
	tm.kubectl("rollout", "restart", p.reference())
	tm.untilTrue("its controller is refused", func() bool { return get[corev1.Pod](tm, "ci-1").Annotations[v1alpha1.AnnotationRemovalRequested] != "" })
	tm.finish(job)
	tm.kubectl("rollout", "status", p.reference(), "--timeout=90s")
	assert.NotContains(t, tm.uids(), before[0])
}

func TestDrainFinishesThoughTheQueueIsNeverEmpty(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		nodes, placement := tm.addNodes("drained", "spare")
		tm.cordon(nodes[1])
		p := tm.up(pool{kind: kind, replicas: 2, pod: placement})
		tm.uncordon(nodes[1])
		jobs := []int64{tm.hold(p.podNames()[0]), tm.hold(p.podNames()[1])}
		// Whatever comes back under these names is busy at once, and for ever.
		defer tm.keepQueueFull(githubsim.Held)()

		drained := make(chan string)
		go func() {
			output, err := tm.tryKubectl("drain", nodes[0], "--delete-emptydir-data", "--timeout=80s")
			drained <- fmt.Sprint(output, "error: ", err)
		}()
		for _, name := range p.podNames() {
			tm.untilTrue("the drain is refused", func() bool { return get[corev1.Pod](tm, name).Annotations[v1alpha1.AnnotationRemovalRequested] != "" })
		}
		tm.finish(jobs...)
		output := <-drained
		assert.Contains(t, output, "is running a job")
		assert.True(t, strings.HasSuffix(output, "drained\nerror: <nil>"), output)
		p.untilSettled()
		for _, pod := range tm.pods() {
			assert.Equal(t, nodes[1], pod.Spec.NodeName)
		}
	})
}

func TestDrainOfAHundredBusyRunnersStaysWithinTheBudget(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const runners, rounds = 100, 4
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: runners, config: "dockerEnabled: false"})
		for range runners {
			tm.queue(githubsim.Held)
		}
		untilEqual(tm, "busy runners", runners, func() int { return len(tm.GitHub.Jobs(githubsim.StatusRunning)) })

		since := time.Now()
		for range rounds {
			for _, name := range p.podNames() {
				tm.requireRefusal(tm.evict(name), "is running a job")
			}
		}
		removals := tm.requests(func(r githubsim.Request) bool { return r.Method == http.MethodDelete })
		assert.LessOrEqual(t, removals, runners, "each runner is asked about once at most")
		reads := tm.requests(func(r githubsim.Request) bool { return r.At.After(since) && r.Status == http.StatusOK })
		assert.LessOrEqual(t, reads, 2, "and the list does not change")
	})
}
