package scenarios

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// why waits for an answer that matches, with that exit code, and returns its fix. The user is an administrator.
func (tm *team) why(code int, pattern string, args ...string) (fix string) {
	tm.Helper()
	var output string
	tm.until(func() error {
		var err error
		output, err = tm.paddock(append([]string{"why"}, args...)...)
		got := 0
		if exit, isExit := err.(interface{ ExitCode() int }); isExit {
			got = exit.ExitCode()
		}
		if got != code || !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("paddock why %s: want code %d and %s, got %d and:\n%s", args, code, pattern, got, output)
		}
		return nil
	})
	_, fix, _ = strings.Cut(output, "fix: ")
	return strings.TrimSpace(fix)
}

func (tm *team) link(job int64) string { return tm.GitHub.Job(job).Link() }

func (tm *team) queueIn(repository string, labels ...string) int64 {
	return tm.GitHub.Queue(githubsim.Job{Repository: repository, Labels: labels, Duration: githubsim.Held})
}

func (tm *team) untilWorking(job int64) {
	tm.Helper()
	tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
}

// startForWhy has an organization of its own, since the command sees the pools of all tests.
func startForWhy(t *testing.T) (tm *team, organization string) {
	t.Helper()
	tm = startWithHook(t, harness.Options{})
	organization = "org-" + tm.namespace
	_, err := tm.GiveToken(tm.ctx, tm.namespace, "github", organization)
	require.NoError(t, err)
	tm.allowScopes(organization + ", " + organization + "/*")
	return tm, organization
}

func TestWhyNamesWhatNoPoolHas(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm, org := startForWhy(t)
		app, web := org+"/app", org+"/web"
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{{Scope: org, Name: "private", Repositories: []string{app}}}
		})
		tm.add(pool{name: "train", scope: "organization: " + org, config: ownCredential + ", group: private, labels: [gpu]"}).
			autoscale(0, 1, followJobs+", "+ownCredential)

		mistyped := `no pool for ` + app + ` has label "gpus" \(nearest: "gpu", in ` + tm.namespace + `/train\)`
		tm.why(1, mistyped, tm.link(tm.queueIn(app, "self-hosted", "gpus")))
		tm.why(1, mistyped, "--repository", app, "--labels", "[self-hosted, gpus]")
		tm.why(1, `no pool serves nobody/app; the scopes served are \w`, tm.link(tm.queueIn("nobody/app", "gpu")))
		tm.why(1, `is in runner group "public"; their groups are private`, "--repository", app, "--labels", "gpu", "--group", "public")
		tm.why(0, `would go to pool `+tm.namespace+`/train`, "--repository", web, "--labels", "gpu")

		hidden := `runner group "private" does not admit ` + web
		tm.why(1, hidden, tm.link(tm.queueIn(web, "gpu")))
		tm.why(1, hidden, "--repository", web, "--labels", "gpu")
		output, err := tm.paddock("jobs", "-A")
		require.NoError(t, err)
		assert.Regexp(t, `nobody/app .*queued, and no pool can run it`, output)

		tm.GitHub.SetHook(githubsim.Hook{Schedule: func(string) []time.Duration { return nil }})
		tm.why(2, `its event never arrived; the receiver last heard from GitHub about`, tm.link(tm.queueIn(org+"/lost", "gpu")))
		tm.untilPrints(`ok +receiver: it last heard from GitHub`, "doctor")
	})
}

func TestWhyFollowsAJobToWhatHoldsItsPool(t *testing.T) {
	onCluster(t)
	tm, org := startForWhy(t)
	app, name := org+"/app", tm.namespace+"/ci"
	nodes, placement := tm.addNodes("a")
	p := tm.add(pool{scope: "repository: " + app, config: ownCredential + ", labels: [big]", pod: placement}).autoscale(0, 1, followJobs)
	tm.why(0, `It can run.\n.*would go to pool `+name, "--repository", app, "--labels", "big")

	tm.cordon(nodes[0])
	first := tm.queueIn(app, "big")
	tm.why(1, `waits for pool `+name+`.*\n.*pod ci-0 waits for a node: .*unschedulable`, tm.link(first))
	tm.uncordon(nodes[0])
	tm.why(0, `It is running.\n.*pool `+name+`, in pod ci-0 on node `+nodes[0], tm.link(first))

	second, third := tm.queueIn(app, "big"), tm.queueIn(app, "big")
	tm.why(1, `at its maximum of 1, with 1 job running and 2 ahead`, "--repository", app, "--labels", "big")
	raise := tm.why(1, `at its maximum of 1, with 1 job running and 1 ahead`, tm.link(third))
	tm.untilTrue("the oldest job's age is exported", func() bool { return tm.metric("paddock_oldest_queued_job_age_seconds", tm.namespace) > 0 })

	tm.setPolicy("max-runners=1")
	_, raise, _ = strings.Cut(raise, "run: ")
	tm.runFix(raise)
	tm.why(1, `the pool is capped, with 0 jobs ahead: .*may have 1 runner`, tm.link(second))

	p.suspend(true)
	tm.setPolicy("max-runners-")
	tm.runFix(tm.why(1, `the pool is suspended, with 1 job ahead`, tm.link(third)))
	tm.untilWorking(second)
	tm.finish(first, second)
	tm.why(0, `It ran.\n.*pod ci-0 on node `+nodes[0]+`\n.*the result success`, tm.link(first))
	tm.untilWorking(third)
	tm.finish(third)
}

func TestWhyKnowsPoolsWithoutAnAutoscalerAndScaleSets(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, withReceiver(values(harness.ScaleSets)))
		app := "acme/" + tm.namespace
		tm.giveToken()
		tm.add(pool{kind: autoscalingSet, name: "queue", scope: tm.GitHubURL + "/" + app, config: "maxRunners: 1"})
		inSet := tm.queueIn(app, "queue")
		run, _, _ := strings.Cut(tm.link(inSet), "/job/")
		tm.why(0, `ci / build \d+\nIt is running.\n.*/queue, in pod queue-runner-`, run)
		tm.why(2, `may be another of that run's jobs`, tm.link(inSet))
		beyond := tm.queueIn(app, "queue")
		tm.why(2, `it may wait for \S+/queue: the pool is at its maximum of 1, with 1 job running`, tm.link(beyond))
		tm.GitHub.Cancel(beyond)
		tm.finish(inSet)
		tm.why(0, `It ran.\n.*queue-runner-.*\n.*the result success`, run)

		tm.GitHub.SetHook(tm.Hook)
		tm.up(pool{kind: statefulSet, name: "plain", replicas: 1, scope: "repository: " + app, config: "labels: [fixed]"})
		tm.why(0, `the pool has an idle runner`, "--repository", app, "--labels", "fixed")
		first := tm.queueIn(app, "fixed")
		tm.why(0, `It is running.\n.*/plain, in pod plain-0`, tm.link(first))
		second := tm.queueIn(app, "fixed")
		assert.Contains(t, tm.why(1, `waits for pool \S+/plain.*\n.*at its maximum of 1`, tm.link(second)), "scale statefulset/plain --replicas=2")
		tm.GitHub.Cancel(second)
		tm.why(0, `the result cancelled before any runner had it`, tm.link(second))
		tm.finish(first)
	})
}

func TestATeamIsNotToldOfRepositoriesThatItsGroupDoesNotAdmit(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm, org := startForWhy(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{{Scope: org, Name: "own", Repositories: []string{org + "/app"}}}
		})
		config := ownCredential + ", group: own, labels: "
		tm.up(pool{name: "fixed", replicas: 1, scope: "organization: " + org, config: config + "[fixed]"})
		tm.add(pool{name: "scaled", scope: "organization: " + org, config: config + "[scaled]"}).autoscale(0, 1, followJobs)
		for _, label := range []string{"fixed", "scaled"} {
			tm.why(1, `give the runner group access`, tm.link(tm.queueIn(org+"/secret", label)))
		}
		assert.NotContains(t, toJSON(tm.all("ConfigMap")), org+"/secret")
	})
}

func TestWhyKnowsWhatAnAutoscalerDoesNotPoll(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm, org := startForWhy(t)
		tm.GitHub.Cancel(tm.queueIn(org+"/app", "other"))
		tm.add(pool{scope: "organization: " + org, config: ownCredential + ", labels: [polled]"}).autoscale(0, 3,
			ownCredential+", metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [app]}]")
		tm.why(0, `the pool has room`, "--repository", org+"/app", "--labels", "polled")
		tm.why(1, `does not count the jobs of `+org+`/web`, "--repository", org+"/web", "--labels", "polled")
		tm.why(2, `GitHub's own runners`, "--repository", org+"/web", "--labels", "ubuntu-latest")
	})
}

func TestAJobThatEndsWithoutAnOperatorIsListed(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm, org := startForWhy(t)
		tm.add(pool{scope: "repository: " + org + "/app", config: ownCredential + ", labels: [big]"}).autoscale(0, 1, followJobs)
		job := tm.queueIn(org+"/app", "big")
		tm.why(0, `It is running.\n.*in pod ci-0`, tm.link(job))
		tm.Replicas[0].Kill()
		tm.finish(job)
		tm.startReplica()
		tm.why(0, `It ran.\n.*in pod ci-0`, tm.link(job))
	})
}

func TestATeamSeesItsOwnJobsAndIsToldWhatItCannotSee(t *testing.T) {
	onCluster(t)
	tm, org := startForWhy(t)
	app, developer := org+"/app", "--as=developer-"+tm.namespace
	tm.kubectl("create", "role", "read", "--verb=get,list", "--resource=pods,configmaps,statefulsets,runnersets,rdeploy,rrs,runners,hra")
	tm.kubectl("create", "rolebinding", "read", "--role=read", "--user=developer-"+tm.namespace)
	tm.add(pool{scope: "repository: " + app, config: ownCredential + ", labels: [big]"}).autoscale(0, 1, followJobs)
	job, unmatched := tm.queueIn(app, "big"), tm.queueIn(app, "bug")
	tm.why(0, `It is running(?s:.*)This view is partial: you may not list namespaces`, tm.link(job), developer)
	tm.why(1, `nearest: "big"`, tm.link(unmatched))
	tm.why(2, `no record of it`, tm.link(unmatched), developer)
	tm.why(2, `nearest: "big"(?s:.*)a pool that you cannot see may still match`, "--repository", app, "--labels", "bug", developer)
	tm.finish(job)
	tm.untilPrints(`/ci +`+app+` .*success`, "jobs", developer)
	output, err := tm.paddock("jobs", "-A", developer)
	require.Error(t, err)
	assert.Contains(t, output, "forbidden")
}
