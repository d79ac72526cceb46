package scenarios

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

// queueFor queues a job whose runs-on is that one word.
func (tm *team) queueFor(set string, duration time.Duration) int64 {
	return tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{set}, Duration: duration, Container: jobImage})
}

func (tm *team) runIn(set string) {
	tm.Helper()
	tm.untilSuccess(tm.queueFor(set, 100*time.Millisecond))
}

// holdIn returns a job that runs until it is finished, and its pod.
func (tm *team) holdIn(set string) (job int64, pod string) {
	tm.Helper()
	job = tm.queueFor(set, githubsim.Held)
	tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
	return job, podOf(tm.GitHub.Job(job).Runner)
}

// untilSet waits until the only scale set has a session that asks for this many jobs.
func (tm *team) untilSet(capacity int) (set githubsim.ScaleSet) {
	tm.Helper()
	tm.until(func() error {
		sets := tm.GitHub.ScaleSets()
		if len(sets) != 1 || !sets[0].HasSession || sets[0].Capacity != capacity {
			return fmt.Errorf("want one set with a session and capacity %d, got %+v", capacity, sets)
		}
		set = sets[0]
		return nil
	})
	return set
}

// untilNoSet waits until nothing is left of any scale set, at GitHub or in the cluster.
func (tm *team) untilNoSet() {
	tm.Helper()
	tm.untilLeft(0, 0)
	untilEqual(tm, "sets and locks", []int{0, 0}, func() []int { return []int{len(tm.GitHub.ScaleSets()), tm.locks()} })
}

// locks counts the scale sets that the installation has given to a pool.
func (tm *team) locks() int {
	var locks corev1.ConfigMapList
	tm.in(tm.Name).list(&locks, client.MatchingLabels{v1alpha1.LabelState: "scale-set"})
	return len(locks.Items)
}

func TestAScaleSetScalesFromZeroWithoutAReceiver(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.NeedsAcquiring = kind == deployment })
		p := tm.add(pool{kind: kind, config: inSet + ", labels: [gpu]"}).autoscale(0, 2, "")
		set := tm.untilSet(2)
		assert.Equal(t, []string{"ci", "gpu"}, set.Labels)

		first, busy := tm.holdIn("ci")
		second, _ := tm.holdIn("gpu")
		third := tm.queueFor("ci", time.Millisecond)
		p.untilWhy("2 runners: minimum 0 + 2 jobs assigned to scale set ci")
		untilEqual(tm, "busy runners", 2, func() int32 { return p.status().BusyReplicas })
		tm.requireRefusal(tm.evict(busy), "is running a job")
		tm.finish(first, second)
		tm.untilSuccess(third)
		p.untilScaledTo(0)
		tm.untilLeft(0, 0)

		// The minimum is spare runners, which GitHub's service does not call online.
		tm.patch(autoscalerKind, "ci", `{"spec": {"minReplicas": 1, "maxReplicas": 3}}`)
		p.untilScaledTo(1)
		untilEqual(tm, "available runners", 1, func() int32 { return p.status().AvailableReplicas })
		job, _ := tm.holdIn("ci")
		p.untilScaledTo(2)
		p.suspend(true)
		tm.untilSets(1)
		assert.Zero(t, tm.GitHub.ScaleSets()[0].Capacity)

		p.delete()
		tm.untilOnline("", 1)
		tm.afterPasses()
		assert.Len(t, tm.GitHub.ScaleSets(), 1, "the set stays for its job")
		tm.finish(job)
		tm.untilNoSet()
	}, runnerSet, deployment)
}

func TestRealAgentRunsAJobFromZeroThroughAScaleSet(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.add(pool{config: inSet + ", " + realOfficial}).autoscale(0, 1, "")
	job := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Steps: []string{`echo "$((6 * 7)) on $RUNNER_NAME"`}})
	assert.Contains(t, tm.untilSuccess(job).Log, "42 on ci-0-")
	p.untilScaledTo(0)
	tm.untilLeft(0, 0)
}

func TestAScaleSetHasOneOwnerAndIsAdoptedOnlyWithConsent(t *testing.T) {
	onCluster(t)
	tm := start(t, values(trustEachOther))
	other, id := tm.other(allowedScopes), tm.GitHub.AddScaleSet("acme/app", "ci")
	p := tm.add(pool{replicas: 1, config: inSet})
	message := p.untilReason(v1alpha1.ReasonScaleSetTaken)
	assert.Empty(t, tm.GitHub.Runners(""))
	_, command, _ := strings.Cut(message, "run: ")
	tm.cure(command)
	p.untilSettled()
	assert.Equal(t, id, tm.untilSet(1).ID)

	other.setPolicy("adopt-scale-sets=*", "allowed-labels=ci")
	rival := other.add(pool{name: "rival", kind: deployment, replicas: 1, config: inSet + ", scaleSetName: CI"})
	rival.untilSays(v1alpha1.ReasonScaleSetTaken, "belongs to RunnerSet "+tm.namespace+"/ci")
	assert.ErrorContains(t, (&pool{tm: other, kind: runnerSet, name: "deploy", config: inSet}).tryApply(), "a scale set's name is a label")
	for _, kind := range []string{statefulSet, replicaSet} {
		assert.ErrorContains(t, (&pool{tm: tm, kind: kind, name: "plain", config: inSet}).tryApply(), "only a RunnerSet or a RunnerDeployment")
	}

	// A new name is a new set, and frees the old one.
	job, _ := tm.holdIn("ci")
	p.reconfigure(inSet + ", scaleSetName: renamed")
	untilEqual(tm, "sets", 2, func() int { return len(tm.GitHub.ScaleSets()) })
	tm.finish(job)
	rival.untilSettled()
	tm.runIn("renamed")
	tm.runIn("ci")
}

func TestAPoolThatCannotStartRunnersAsksForNoJobAndKeepsTrying(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		const config = inSet + ", dockerEnabled: false"
		p := tm.add(pool{config: config + ", image: " + nodesim.ImageCrash}).autoscale(0, 5, "")
		job := tm.queueFor("ci", time.Millisecond)
		p.untilReason(v1alpha1.ReasonCrashLoop)
		tm.untilSet(0)
		p.untilWhy("0 jobs assigned to scale set ci + 1 to find out")
		before := len(tm.starts())
		tm.untilTrue("more trials", func() bool { return len(tm.starts()) >= before+2 })

		require.NoError(t, tm.tryPatch(runnerSet, "ci", `{"spec": {"image": null}}`))
		tm.untilSuccess(job)
		tm.untilSet(5)
		p.delete()
		tm.untilNoSet()
	})
}

func TestAScaleSetSurvivesEachFaultOfItsSession(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.giveToken()
		p := tm.add(pool{config: inSet + ", " + ownCredential}).autoscale(0, 3, "")
		set := tm.untilSet(3)

		t.Log("A leader that is killed in the middle of a poll")
		job, busy := tm.holdIn("ci")
		tm.Replicas[0].Kill()
		queued := tm.queueFor("ci", time.Millisecond)
		tm.startReplica()
		tm.untilSuccess(queued)
		tm.requireRefusal(tm.evict(busy), "is running a job")
		untilEqual(tm, "busy runners", 1, func() int32 { return p.status().BusyReplicas })
		tm.finish(job)
		assert.Zero(t, tm.requests(func(r githubsim.Request) bool { return r.Status == http.StatusConflict }), "the old session is closed, not waited for")

		t.Log("Tokens and a session that expire")
		for _, expire := range []func(){tm.GitHub.ExpireSessionTokens, tm.GitHub.ExpireAdminTokens, func() { tm.GitHub.EndSession(set.ID) }} {
			expire()
			tm.runIn("ci")
		}

		t.Log("Another controller's session")
		tm.GitHub.SeizeSession(set.ID)
		p.untilReason(v1alpha1.ReasonSessionConflict)
		p.untilWhy("SessionConflict")
		tm.GitHub.EndSession(set.ID)
		tm.runIn("ci")

		t.Log("A set that GitHub drops")
		tm.GitHub.DropScaleSet(set.ID)
		tm.runIn("ci")
		tm.untilEvent(v1alpha1.ReasonScaleSetLost)

		t.Log("A credential that is deleted")
		tm.remove("Secret", "github")
		p.untilReason(v1alpha1.ReasonCredentialInvalid)
		p.delete()
		tm.untilNoSet()
	})
}

func TestStuckStatisticsAndLostNoticesLoseNoJob(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.StuckAssigned = new(0) })
		p := tm.add(pool{config: inSet}).autoscale(0, 3, "")
		tm.untilSet(3)
		resume := tm.Nodes.Pause(tm.namespace)
		job := tm.queueFor("ci", 100*time.Millisecond)
		p.untilSays(v1alpha1.ReasonStatisticsStuck, "counts no job")
		resume()
		tm.untilSuccess(job)

		tm.GitHub.Configure(func(s *githubsim.Settings) { s.StuckAssigned = new(1) })
		p.untilSays(v1alpha1.ReasonStatisticsStuck, "gives to none of its idle runners")

		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.StuckAssigned, s.LostNotices = nil, []string{"JobAssigned", "JobStarted", "JobCompleted"}
		})
		p.untilScaledTo(0)
		held, busy := tm.holdIn("ci")
		tm.hideJobs()
		tm.requireRefusal(tm.evict(busy), "is running a job")
		tm.finish(held)
		for range 4 {
			tm.runIn("ci")
		}
		p.untilScaledTo(0)
		tm.untilLeft(0, 0)
		assert.Zero(t, tm.metric("paddock_runner_failures_total"))
	})
}

func TestLostRepliesOfTheScaleSetServiceLeakNothing(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		// The first reply of each kind of write is lost. That of a session cannot be mended, since nothing lists sessions.
		var seen sync.Map
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool {
			kind := r.Method + regexp.MustCompile(`[0-9a-f-]*\d[0-9a-f-]*`).ReplaceAllString(r.URL.Path, "")
			_, wasLost := seen.LoadOrStore(kind, true)
			return githubsim.IsService(r) && !wasLost
		}, githubsim.LostReplies()))
		p := tm.add(pool{replicas: 1, config: inSet})
		p.untilReason(v1alpha1.ReasonSessionConflict)
		tm.GitHub.EndSession(tm.GitHub.ScaleSets()[0].ID)
		tm.runIn("ci")
		p.untilSettled()
		tm.untilLeft(1, 0)
		p.delete()
		tm.untilNoSet()
	})
}

func TestARegistrationInASetIsSweptAlthoughItsLeaderDiedBeforeTheGateLifted(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		// The pod stays gated, and no later try can take its registration back.
		isRemoval := func(r *http.Request) bool { return r.Method == http.MethodDelete }
		tm.GitHub.SetFault(githubsim.InTurn(
			githubsim.When(githubsim.IsJITConfig, githubsim.LostReplies()), githubsim.When(isRemoval, githubsim.Outage())))
		p := tm.add(pool{kind: kind, replicas: 1, config: map[string]string{runnerSet: inSet}[kind]})
		tm.untilTrue("the runner is registered", func() bool { return len(tm.GitHub.Runners("")) == 1 })
		tm.GitHub.SetFault(githubsim.When(githubsim.IsService, githubsim.Outage()))
		tm.restart()
		p.replicas = 0
		p.apply()
		untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
		require.Len(t, tm.GitHub.Runners(""), 1)
		tm.GitHub.SetFault(nil)
		untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
	}, runnerSet, autoscalingSet)
}

func TestARunnerInASetGoesWithItsPodAndWaitsForNoSweeper(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--sweep-interval=1h"))
		p := tm.add(pool{replicas: 1, config: inSet, pod: "nodeSelector: {nowhere: at-all}"})
		p.untilReason(v1alpha1.ReasonUnschedulable)
		first := tm.GitHub.Runners("")[0].Name
		var hasFailed atomic.Bool
		isFirstRemoval := func(r *http.Request) bool { return isRemoval(r) && !hasFailed.Swap(true) }
		tm.GitHub.SetFault(githubsim.When(isFirstRemoval, githubsim.Outage()))
		require.NoError(t, tm.evict("ci-0"))
		tm.untilOnlyAnotherThan(first)

		t.Log("Pods that their node refuses")
		tm.Nodes.Refuse(tm.namespace, 2)
		p.pod = ""
		p.apply()
		p.untilSettled()
		tm.untilLeft(1, 0)
	})
}

func TestARunnerLeftInASetIsSweptAfterARestartIfGitHubListsIt(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, list string) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.ListsSetRunners, s.HidesAgents = list == "REST", list == "REST" })
		p := tm.add(pool{replicas: 1, config: inSet, pod: "nodeSelector: {nowhere: at-all}"})
		p.untilReason(v1alpha1.ReasonUnschedulable)
		first := tm.GitHub.Runners("")[0].Name
		tm.Replicas[0].Kill()
		require.NoError(t, tm.deletePod("ci-0"))
		tm.startReplica()
		tm.untilOnlyAnotherThan(first)
	}, "service", "REST")
}

func TestAStoppingLeaderClosesItsSessions(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.add(pool{config: inSet})
		tm.untilSet(0)
		tm.Replicas[0].Terminate()
		assert.False(t, tm.GitHub.ScaleSets()[0].HasSession)
	})
}

func TestARunnerThatGitHubDropsFromASetIsReplaced(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 2, config: inSet})
		tm.GitHub.Vanish(tm.online("")[0].Name)
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerReplaced), "GitHub had dropped its runner")
		p.untilSettled()
	})
}

func TestAnIdleSetAsksGitHubForLittleButItsMessages(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.add(pool{spec: upToThree})
		tm.runIn("ci")
		tm.elapse(10 * time.Minute)
		others := func() int {
			return tm.requests(func(r githubsim.Request) bool { return !strings.HasPrefix(r.Path, "/queue/") })
		}
		before := others()
		tm.elapse(time.Hour)
		assert.LessOrEqual(t, others()-before, 12, "a list every ten minutes, and new tokens")
		tm.runIn("ci")
	})
}
