package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const pollQueue = "metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]"

// untilRunsOn waits for a job to start on one of the pool's runners.
func (p *pool) untilRunsOn(id int64) {
	p.tm.Helper()
	p.tm.untilTrue("the job has started", func() bool { return p.tm.GitHub.Job(id).Runner != "" })
	runner := p.tm.GitHub.Job(id).Runner
	require.True(p.tm, strings.HasPrefix(runner, p.name+"-"), "it runs on %s, and not in %s", runner, p.name)
}

// untilEmptied is not fooled by the moment between a pod's end and its replacement.
func (p *pool) untilEmptied() {
	p.tm.Helper()
	p.tm.untilTrue(p.name+" is asked for no runners", func() bool { return p.status().DesiredReplicas == 0 })
	p.untilScaledTo(0)
}

func TestSpotFillsFirstAndOverflows(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		tm.add(pool{name: "retired"}).autoscale(0, 0, followJobs+", priority: 20")
		spot := tm.add(pool{name: "spot", kind: deployment}).autoscale(0, 1, followJobs+", priority: 10")
		onDemand := tm.add(pool{name: "on-demand"}).autoscale(0, 5, pollQueue)

		first := tm.queue(githubsim.Held)
		spot.untilRunsOn(first)
		second := tm.queue(githubsim.Held)
		onDemand.untilRunsOn(second)
		onDemand.untilWhy("1 runner: 0 queued and 1 running jobs")
		// The second job stays with the pool that runs it, though the preferred one has room again.
		tm.finish(first)
		spot.untilEmptied()
		onDemand.untilWhy("1 runner: 0 queued and 1 running jobs")
		tm.finish(second)
		onDemand.untilEmptied()

		spot.pod = "nodeSelector: {no: such}"
		spot.apply()
		third := tm.queue(githubsim.Held)
		onDemand.untilRunsOn(third)
		spot.untilWhy("1 runner: minimum 0 + 1 to find out whether the stalled pool has recovered")
		spot.pod = ""
		spot.apply()
		spot.untilWhy("Scaled: 0 runners")
		spot.untilEmptied()
		fourth := tm.queue(0)
		spot.untilRunsOn(fourth)
		tm.untilSuccess(fourth)
		tm.finish(third)
	})
}

func TestAJobLeavesAPoolThatCannotRunIt(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{{Scope: "acme", Name: "secure", Repositories: []string{"acme/app"}}}
		})
		job := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"linux"}, Group: "secure"})
		tm.untilTrue("the job is stored, though there is no pool", func() bool {
			return strings.Contains(fmt.Sprint(tm.in(tm.Name).names("ConfigMap")), "paddock-unmatched-")
		})
		open := tm.add(pool{name: "open", scope: "organization: acme"}).autoscale(0, 3, followJobs)
		open.untilScaledTo(1)
		secure := tm.add(pool{name: "secure", scope: "organization: acme", config: "group: secure"}).autoscale(0, 3, followJobs)
		secure.untilWhy("jobs count first for a pool in runner group default")
		secure.untilRunsOn(job)
		tm.untilSuccess(job)
		open.untilScaledTo(0)
	})
}

func TestAStrangerGetsNoJobsByNamingTheirRepository(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		stranger := tm.other("")
		token := tm.GitHub.AddToken("elsewhere")
		tm.GitHub.SpendBudget(token, time.Now().Add(time.Hour))
		tm.putSecret(stranger.namespace, "github", map[string]string{"github_token": token})
		theirs := stranger.add(pool{name: "theirs", config: ownCredential}).autoscale(0, 9, followJobs+", priority: 100")

		// The owner has no allowed scope either, but its credential works.
		tm.allowScopes("")
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.GitHub.AddToken("acme")})
		own := tm.add(pool{scope: "organization: acme", config: ownCredential}).autoscale(0, 1, followJobs)
		held := tm.queue(githubsim.Held)
		own.untilRunsOn(held)
		behind := []int64{tm.queue(0), tm.queue(0)}
		own.untilWhy("3 queued or running jobs")
		theirs.untilWhy("0 runners: minimum 0; no job counts until the target is shown to have access to acme/app")
		tm.finish(held)
		tm.untilSuccess(behind[1])
	})
}

func TestOnlyJobsThatNeedARunnerCount(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		t.Cleanup(tm.Nodes.Pause(tm.namespace))
		polled := tm.add(pool{name: "polled", scope: "repository: acme/web"}).autoscale(0, 9, pollQueue)
		told := tm.add(pool{name: "told"}).autoscale(0, 9, followJobs)

		web := githubsim.Job{Repository: "acme/web", Labels: []string{"linux"}}
		stuck, gated, sibling := web, web, web
		stuck.Created, gated.NeedsApproval = time.Now().Add(-25*time.Hour), true
		tm.GitHub.SetHook(githubsim.Hook{Schedule: func(string) []time.Duration { return nil }})
		tm.GitHub.Queue(stuck)
		sibling.Run = tm.GitHub.Queue(gated)
		needed := tm.GitHub.Queue(sibling)
		tm.GitHub.SetHook(tm.Hook)
		stranded := tm.queue(0)
		told.untilWhy("1 runner: minimum 0 + 1 queued")
		tm.GitHub.Strand(stranded)
		told.untilWhy("0 runners")

		polled.untilWhy("1 runner: 1 queued and 0 running jobs")
		tm.GitHub.Finish(needed)
		polled.untilWhy("0 runners")
	})
}

func TestAMovedRepositoryIsReportedAndCheckedAgainstPolicy(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		t.Cleanup(tm.Nodes.Pause(tm.namespace))
		tm.allowScopes("acme/app, acme/renamed, acme/web")
		allowed := tm.add(pool{name: "allowed"}).autoscale(0, 9, followJobs)
		denied := tm.add(pool{name: "denied", scope: "repository: acme/web"}).autoscale(0, 9, pollQueue)
		tm.queue(0)
		allowed.untilWhy("1 runner")

		tm.GitHub.Rename("acme/app", "acme/renamed")
		tm.GitHub.Rename("acme/web", "acme/vault")
		tm.queue(0)
		tm.GitHub.Queue(githubsim.Job{Repository: "acme/vault", Labels: []string{"linux"}})
		allowed.untilWhy("RepositoryMoved: GitHub has renamed or transferred acme/app to acme/renamed; its jobs count")
		denied.untilWhy("RepositoryMoved: GitHub has renamed or transferred acme/web to acme/vault, and its jobs do not count")
		desired := func(name string) int32 {
			return *get[v1alpha1.HorizontalRunnerAutoscaler](tm, name).Status.DesiredReplicas
		}
		untilEqual(tm, "the jobs under both names", 2, func() int32 { return desired("allowed") })
		assert.Zero(t, desired("denied"))
		assert.Zero(t, tm.requests(func(r githubsim.Request) bool {
			return strings.Contains(r.Path, "/actions/runs") && (strings.Contains(r.Path, "vault") || strings.Contains(r.Path, "/repositories/"))
		}))
	})
}

func TestAutoscalersThatCannotWorkSaySo(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		day := tm.add(pool{name: "day"})
		output, err := tm.tryApply(day.autoscaler(0, 5, "metrics: [{type: PercentageRunnersBusy}]"))
		require.NoError(t, err)
		assert.Contains(t, output, "Warning: spec: PercentageRunnersBusy cannot raise the pool from zero")
		day.untilWhy("NeverScalesUp: PercentageRunnersBusy cannot raise the pool from zero")
		output, err = tm.tryApply(day.autoscaler(0, 5, followJobs))
		require.NoError(t, err)
		assert.Contains(t, output, "Warning: spec: no job's event can raise the pool")
		day.untilWhy("NeverScalesUp: no job's event can raise the pool, because the operator's receiver is off")

		night := &pool{tm: tm, name: "night"}
		output, err = tm.tryApply(strings.Replace(day.autoscaler(1, 1, ""), "metadata: {name: day}", "metadata: {name: night}", 1))
		require.NoError(t, err)
		assert.Contains(t, output, "Warning: spec.scaleTargetRef: autoscaler day scales RunnerSet day, so autoscaler night does nothing")
		night.untilWhy("TargetTaken: autoscaler day scales")
		tm.afterPasses()
		assert.EqualValues(t, 1, get[v1alpha1.RunnerSet](tm, "day").Generation, "nothing has scaled it")
		tm.remove(autoscalerKind, "day")
		day.untilScaledTo(1)
	})
}
