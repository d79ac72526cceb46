package scenarios

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const persistent = "ephemeral: false"

// queueDuringRemoval queues a job as the first removal of a runner arrives, after Paddock's last look for one.
// If that runner gets it, the removal waits until it is at work. The result gives the job, once the removal is done.
func (tm *team) queueDuringRemoval(label string) (job func() int64) {
	var isFirst atomic.Bool
	queued := make(chan int64, 1)
	tm.hideJobs()
	tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool {
		return r.Method == http.MethodDelete && !strings.HasSuffix(r.URL.Path, "/labels") &&
			(strings.Contains(r.URL.Path, "/runners/") || strings.Contains(r.URL.Path, "/agents/"))
	}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isFirst.CompareAndSwap(false, true) {
			id := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Name: "late", Labels: []string{label}, Duration: githubsim.Held})
			assert.Eventually(tm, func() bool { job := tm.GitHub.Job(id); return job.Runner == "" || job.Worked }, timeout, tick/10)
			queued <- id
		}
		next.ServeHTTP(w, r)
	}))
	return func() int64 {
		tm.untilTrue("a runner is removed", func() bool { return len(queued) > 0 })
		return <-queued
	}
}

func scaleToZero(p *pool) { p.scale(0) }

// evictFirst may find the pod gone, since its runner exits as soon as the guard has unregistered it.
func evictFirst(p *pool) { require.NoError(p.tm, client.IgnoreNotFound(p.tm.evict("ci-0"))) }

func TestAJobThatComesDuringARemovalGoesToAnotherRunner(t *testing.T) {
	removals := map[string]func(*pool){"scale-down": scaleToZero, "eviction": evictFirst}
	forKinds(t, inMemory, func(t *testing.T, name string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: "labels: [own]"})
		removed, queued := tm.online("")[0].Name, tm.queueDuringRemoval("own")
		removals[name](p)
		job := queued()
		require.NotEqual(t, removed, tm.GitHub.Job(job).Runner)
		p.scale(1)
		tm.untilWorking(job)
		tm.finish(job)
		tm.untilSuccess(job)
		assert.Zero(t, tm.metric("paddock_jobs_killed_total"))
	}, slices.Sorted(maps.Keys(removals))...)
}

func TestAJobThatARemovalCancelsIsRecorded(t *testing.T) {
	cases := map[string]struct {
		config, label string
		remove        func(*pool)
	}{
		"scale-down": {"", "self-hosted", scaleToZero},
		"eviction":   {"", "self-hosted", evictFirst},
		"persistent": {persistent, "self-hosted", scaleToZero},
		"scale set":  {inSet, "ci", func(p *pool) { p.reconfigure(inSet + ", dockerEnabled: false") }},
	}
	forKinds(t, inMemory, func(t *testing.T, name string) {
		tm, c := start(t, harness.Options{}), cases[name]
		p := tm.up(pool{replicas: 1, config: c.config})
		if c.config == inSet {
			tm.untilSet(1)
		}
		queued := tm.queueDuringRemoval(c.label)
		c.remove(p)
		job := tm.mayKill(queued())
		tm.untilTrue("the job is cancelled", func() bool { return tm.GitHub.Job(job).Killed })
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonJobKilled), "Unregistered")
		tm.untilPrints(`late .*Unregistered: GitHub gave the job to pod ci-0`, "jobs", "--failed")
		assert.InDelta(t, 1, tm.metric("paddock_jobs_killed_total", "Unregistered"), 0)
		assert.InDelta(t, 1, tm.metric("paddock_jobs_killed_total"), 0)
	}, slices.Sorted(maps.Keys(cases))...)
}

func TestWhyNamesARemovalThatOnlyGitHubsEventsShow(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		p := tm.up(pool{replicas: 1}).autoscale(1, 1, followJobs)
		p.untilScaledTo(1)
		tm.Nodes.WithholdLogs(tm.namespace)
		queued := tm.queueDuringRemoval("self-hosted")
		require.Error(t, tm.evict("ci-0"), "the log is waited for, and then the pool removes the runner")
		tm.untilPrints(`It ran, and was killed.\n.*\n.*Unregistered: .*\n +fix: run the job again`, "why", "-n", tm.namespace, tm.link(tm.mayKill(queued())))
	})
}

func TestARolloutOfPersistentRunnersEndsOnAFullQueue(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 2, config: persistent + ", labels: [own]"})
		for range 300 { // That is more than the test's time.
			tm.queue(10*time.Second, "own")
		}
		p.reconfigure(persistent + ", labels: [own, new]")
		tm.untilOnline("new", 2)
		for _, job := range slices.Backward(tm.GitHub.Jobs("")) {
			tm.GitHub.Finish(job.ID)
		}
	})
}

func TestARunnerThatHasLostItsLabelsIsReplacedThoughItIsWantedAgain(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: persistent + ", labels: [own]"})
		job := tm.hold("ci-0")
		p.scale(0)
		tm.untilOnline("own", 0)
		tm.Replicas[0].Kill()
		p.scale(1)
		tm.startReplica()
		tm.finish(job)
		tm.run(1, "own")
	})
}

func TestARemovalOutwaitsALateBusyFlagIfTheLogCannotBeRead(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.BusyLag = time.Minute })
		tm.Nodes.WithholdLogs(tm.namespace)
		job := tm.hold("ci-0")
		p.scale(0)
		tm.untilTrue("the job is seen or killed", func() bool { return p.status().BusyReplicas == 1 || tm.GitHub.Job(job).Killed })
		tm.finish(job)
	})
}
