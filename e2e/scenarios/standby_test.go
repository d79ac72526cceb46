package scenarios

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const consent = "adopt-scale-sets=ci,ci-*"

// inSecondCluster is a team on a control plane of its own, at the same GitHub.
func (tm *team) inSecondCluster(flags ...string) *team {
	tm.Helper()
	var (
		w   *harness.World
		err error
	)
	if tm.IsInMemory() {
		w, err = harness.StartInMemory(tm.ctx)
	} else {
		w, err = harness.Start(tm.ctx, cluster.Options{})
		flags = slices.Concat(quick, flags)
	}
	require.NoError(tm, err)
	tm.Cleanup(w.Stop)
	installation, err := w.Install(tm.ctx, harness.Options{Values: []string{harness.ScaleSets}, Args: flags, GitHubOf: tm.Installation})
	require.NoError(tm, err)
	second := newTeam(tm.T, installation)
	second.startReplica()
	second.namespace = second.addNamespace(allowedScopes)
	second.giveToken()
	second.setPolicy(consent)
	return second
}

// hasRunner reports whether the runner of that name is one of the team's pods.
func (tm *team) hasRunner(name string) bool {
	return slices.ContainsFunc(tm.pods(), func(pod corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationRunnerName] == name })
}

func (tm *team) warnings() (notes []string) {
	var events eventsv1.EventList
	tm.list(&events)
	for _, event := range events.Items {
		if event.ReportingController == "paddock" && event.Type == corev1.EventTypeWarning {
			notes = append(notes, event.Reason+": "+event.Note)
		}
	}
	return notes
}

func (p *pool) untilStandingBy() {
	p.tm.Helper()
	untilEqual(p.tm, "the reason and the pods", []any{v1alpha1.ReasonStandby, 0}, func() []any {
		return []any{p.state().Reason, len(p.tm.pods())}
	})
	assert.Len(p.tm, p.status().Conditions, 1, "it is neither reconciling nor stalled")
}

// untilServing waits for one spare runner, and no other pod.
func (p *pool) untilServing() {
	p.tm.Helper()
	untilEqual(p.tm, "the reason, the pods, and the available and busy runners", []any{v1alpha1.ReasonRunnersOnline, 1, 1, 0}, func() []any {
		status := p.status()
		return []any{p.state().Reason, len(p.tm.pods()), status.AvailableReplicas, status.BusyReplicas}
	})
}

func TestASecondClusterStandsByAndTakesOver(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		east := startWithSets(t)
		east.GitHub.Configure(func(s *githubsim.Settings) { s.MessagePoll, s.SessionLife = 5*time.Second, 10*time.Second })
		east.setPolicy(consent)
		first, _ := east.addInSet(kind, "[]")
		first.untilServing()
		set, west := east.untilSet(5), east.inSecondCluster()
		second, _ := west.addInSet(kind, "[]")
		second.untilStandingBy()
		assert.Empty(t, west.starts())

		t.Log("A suspension, while a job runs")
		old, _ := east.holdIn("ci")
		began := time.Now()
		first.suspend(true)
		second.untilServing()
		assert.Less(t, time.Since(began), 30*time.Second)
		job, _ := west.holdIn("ci")
		assert.True(t, west.hasRunner(west.GitHub.Job(job).Runner))
		west.finish(job)
		second.untilServing() // The other cluster's job gets no runner here.
		east.finish(old)
		first.untilReason(v1alpha1.ReasonSuspended)
		first.suspend(false)
		first.untilStandingBy()

		t.Log("A death, which leaves a runner behind")
		left := west.online("")[0].Name
		isThat := func(runner githubsim.Runner) bool { return runner.Name == left }
		west.Replicas[0].Kill()
		west.Nodes.RunOutOfMemory(west.namespace, west.pods()[0].Name)
		west.untilTrue("its runner is offline", func() bool { return !slices.ContainsFunc(west.online(""), isThat) })
		east.runIn("ci")
		first.untilServing()
		east.afterPasses()
		isLeft := func() bool { return slices.ContainsFunc(east.GitHub.Runners(""), isThat) }
		assert.True(t, isLeft(), "only its own cluster sweeps it")
		west.startReplica()
		second.untilStandingBy()
		untilEqual(west, "the runner is left", false, isLeft)

		t.Log("The deletion of the pool that serves, while a job runs")
		old, _ = east.holdIn("ci")
		first.delete()
		second.untilServing()
		east.finish(old)
		untilEqual(east, "locks", 0, east.locks)
		assert.Equal(t, set.ID, west.untilSet(5).ID)
		west.runIn("ci")
		assert.Empty(t, slices.Concat(east.warnings(), west.warnings()))

		second.delete()
		west.untilNoSet()
		assert.Empty(t, west.GitHub.OrphanedJobs())
	}, runnerSet, autoscalingSet)
}

func TestClustersThatDifferInLabelsChangeASetOnceAndDeleteNoneUnderAJob(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		east := startWithSets(t)
		east.setPolicy(consent)
		west := east.inSecondCluster("--common-runner-labels=west")
		first, _ := east.addInSet(deployment, "[]")
		first.untilServing()
		second, _ := west.addInSet(deployment, "[]")
		second.untilReason(v1alpha1.ReasonStandby)
		changes := func() int {
			return east.requests(func(r githubsim.Request) bool {
				return r.Method != http.MethodGet && pathOfASet.MatchString(strings.Split(r.Path, "?")[0])
			})
		}
		east.elapse(10 * time.Minute)
		assert.Zero(t, changes())
		assert.Empty(t, west.starts())

		job, _ := east.holdIn("ci")
		first.suspend(true)
		west.untilSets(1, "ci[ci west]")
		first.suspend(false)
		first.untilReason(v1alpha1.ReasonStandby)
		before := changes()
		east.elapse(10 * time.Minute)
		assert.Equal(t, before, changes())
		assert.Positive(t, before)
		west.runIn("west")
		east.finish(job)
		west.untilSets(0, "ci[ci west]")

		t.Log("The standby's deletion")
		first.delete()
		untilEqual(east, "locks", 0, east.locks)
		west.runIn("west")
		assert.Empty(t, west.GitHub.OrphanedJobs())
	})
}

func TestAStandbyTellsOfItsOwnTroubleAndStillStartsNoRunner(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.GitHub.SeizeSession(tm.GitHub.AddScaleSet("acme/app", "ci"))
		p := tm.add(pool{replicas: 2, config: inSet + ", " + ownCredential})
		p.untilSays(v1alpha1.ReasonSessionConflict, "adopt-scale-sets")
		tm.setPolicy(consent)
		p.untilStandingBy()
		assert.Zero(t, tm.metric("paddock_runners_desired", strconv.Quote(tm.namespace)), "an alert would miss them")

		tm.GitHub.SetFault(githubsim.Outage())
		p.untilReason(v1alpha1.ReasonGitHubUnavailable)
		assert.Empty(t, tm.pods())
		tm.GitHub.SetFault(nil)
		p.untilStandingBy()
		assert.Empty(t, tm.starts())
	})
}

func TestAPoolWithSizesStandsByInEachOfThem(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const manifest = `{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: ci},
  spec: {repository: acme/app, autoscaling: {minReplicas: 1, maxReplicas: 3}, sizes: [small, large]}}`
		east := start(t, harness.Options{})
		west := east.inSecondCluster()
		first, second := &pool{tm: east, kind: runnerSet, name: "ci"}, &pool{tm: west, kind: runnerSet, name: "ci"}
		east.setPolicy(consent)
		east.create(manifest) // Both at once, as a GitOps tool would.
		west.create(manifest)
		east.untilSets(0, "ci-large[ci-large]", "ci-small[ci-small]")
		east.afterPasses()
		east.untilOnline("", 2)

		first.suspend(true)
		first.untilReason(v1alpha1.ReasonSuspended)
		untilEqual(west, "available runners", 2, func() int32 { return second.status().AvailableReplicas })
		first.suspend(false)
		first.untilStandingBy()
		west.runIn("ci-large")
		assert.Empty(t, slices.Concat(east.warnings(), west.warnings()))
	})
}
