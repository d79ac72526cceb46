package scenarios

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/jobs/followup"
)

const rerunOnce, reporting = "rerunKilledJobs: 1", "reportToGitHub: true"

var mayFollowUp = githubsim.Permissions{"actions": "write", "checks": "write"}

// giveApp puts an App with those permissions into the team's Secret named github, and returns its id.
func (tm *team) giveApp(granted githubsim.Permissions) string {
	app, err := tm.GiveApp(tm.ctx, tm.namespace, "github", "acme")
	require.NoError(tm, err)
	tm.GitHub.Permit(app, granted)
	return app
}

// begin queues a job of ten minutes, and waits until Paddock can know of it.
func (tm *team) begin(job githubsim.Job, label string) int64 {
	tm.Helper()
	job.Repository, job.Labels, job.Duration = "acme/app", []string{label}, 10*time.Minute
	id := tm.GitHub.Queue(job)
	tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(id).Worked })
	tm.elapse(45 * time.Second)
	return id
}

func (tm *team) podOfJob(id int64) string { return podOf(tm.GitHub.Job(id).Runner) }

// evictJobs has the kubelet end the jobs' pods.
func (tm *team) evictJobs(ids ...int64) {
	for _, id := range ids {
		tm.Nodes.Evict(tm.namespace, tm.podOfJob(tm.mayKill(id)))
	}
}

func (tm *team) untilRun(id int64, attempt int, conclusion string) {
	tm.Helper()
	untilEqual(tm, "the run's attempt and conclusion", fmt.Sprint(attempt, conclusion), func() string { return fmt.Sprint(tm.GitHub.RunResult(id)) })
}

func (tm *team) untilOutcomes(want ...string) {
	tm.Helper()
	untilEqual(tm, "what became of the killed jobs", want, func() (outcomes []string) {
		for _, job := range tm.history() {
			if job.Cause != "" {
				outcomes = append(outcomes, fmt.Sprint(job.Cause, ":", job.Rerun.Outcome))
			}
		}
		return outcomes
	})
}

func (tm *team) books() []corev1.ConfigMap {
	books, err := followup.Books.List(tm.ctx, tm.Client, client.InNamespace(tm.Namespace))
	require.NoError(tm, err)
	return books
}

func annotation(key, value string) string {
	return fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value)
}

func (tm *team) mergeInto(object client.Object, patch string) {
	tm.Helper()
	require.NoError(tm, tm.Client.Patch(tm.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func TestAKilledJobRunsAgainOnEveryKind(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pool
		hasHook bool
	}{
		"a scale set":           {pool: pool{kind: runnerSet, config: inSet}},
		"events":                {pool{kind: deployment, config: "labels: [ci]"}, true},
		"a repository's search": {pool: pool{kind: statefulSet, config: "labels: [ci], ephemeral: false"}},
		"an owner's search":     {pool: pool{kind: replicaSet, config: "labels: [ci]", scope: "organization: acme"}},
		"ARC's kind":            {pool: pool{kind: autoscalingSet}},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				begin := start
				if c.hasHook {
					begin = startWithHook
				}
				tm := begin(t, values(harness.ScaleSets))
				_, err := tm.GiveToken(tm.ctx, tm.namespace, "github", "acme")
				require.NoError(t, err)
				c.replicas = 2
				p := tm.up(c.pool)
				unasked := tm.begin(githubsim.Job{}, "ci")
				tm.evictJobs(unasked)
				tm.afterPasses()
				assert.Empty(t, tm.books())
				assert.Zero(t, tm.requests(func(r githubsim.Request) bool { return strings.Contains(r.Path, "exclude_pull_requests") }))

				p.untilSettled()
				pods := tm.uids()
				if p.kind == statefulSet || p.kind == autoscalingSet {
					tm.mergeInto(p.object(), annotation(v1alpha1.AnnotationRerunKilledJobs, "yes"))
					assert.Contains(t, tm.untilEvent(v1alpha1.ReasonFollowUpUnavailable), `write a number from "0" to "3"`)
					tm.mergeInto(p.object(), annotation(v1alpha1.AnnotationRerunKilledJobs, "1"))
				} else {
					p.spec = rerunOnce
					p.apply()
				}
				tm.afterPasses()
				assert.Equal(t, pods, tm.uids(), "no runner is replaced")

				run := tm.begin(githubsim.Job{Name: "build"}, "ci")
				tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Run: run, Needs: []int64{run}, Duration: time.Second})
				tm.evictJobs(run)
				tm.untilRun(run, 2, githubsim.ConclusionSuccess)
				tm.untilOutcomes("Evicted:", "Evicted:Restarted")
				tm.untilRun(unasked, 1, githubsim.ConclusionFailure)
				tm.why(0, `(?s)killed it: Evicted.*attempt 1.*Paddock has run it again`, tm.link(run))
				tm.untilPrints(`Evicted: .*\(attempt 1, Restarted\)`, "jobs", "--failed")
				assert.InDelta(t, 1, tm.metric("paddock_job_reruns_total", "Evicted", "Restarted"), 0)
				tm.elapse(time.Minute)
				if c.hasHook || p.kind == runnerSet { // Only these know the names of jobs that end well.
					tm.untilPrints(`build .*success \(attempt 2\)`, "jobs")
				}
			})
		})
	}
}

func TestAKilledJobRunsAgainFromARunnerAndABarePod(t *testing.T) {
	t.Parallel()
	const config = "repository: acme/app, labels: [ci]"
	for name, add := range map[string]func(tm *team, name string){
		"Runner": func(tm *team, name string) {
			tm.create(fmt.Sprintf("{apiVersion: %s, kind: Runner, metadata: {name: %s}, spec: %s}", v1alpha1.GroupVersion, name, flow(config, rerunOnce)))
		},
		"Pod": func(tm *team, name string) {
			tm.create(barePod(name, config, ""))
			tm.mergeInto(tm.raw("Pod", name), annotation(v1alpha1.AnnotationRerunKilledJobs, "1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				add(tm, "first")
				run := tm.begin(githubsim.Job{}, "ci")
				tm.evictJobs(run)
				add(tm, "second")
				tm.untilRun(run, 2, githubsim.ConclusionSuccess)
				tm.untilOutcomes("Evicted:Restarted")
			})
		})
	}
}

func TestAMatrixThatFailsFastPassesItsGateInTheEnd(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 3, config: inSet, spec: rerunOnce})
		matrix := []int64{tm.begin(githubsim.Job{Name: "linux", Matrix: "build"}, "ci")}
		for _, name := range []string{"arm", "windows"} {
			matrix = append(matrix, tm.begin(githubsim.Job{Run: matrix[0], Name: name, Matrix: "build"}, "ci"))
		}
		tm.GitHub.Queue(githubsim.Job{
			Repository: "acme/app", Labels: []string{"ci"}, Run: matrix[0], Name: "gate", Needs: matrix, IsGate: true, Duration: time.Second,
		})
		tm.evictJobs(matrix[0])
		tm.untilRun(matrix[0], 3, "")
		tm.untilRun(matrix[0], 3, githubsim.ConclusionSuccess)
		tm.untilOutcomes("Evicted:Restarted")
		assert.Len(t, tm.GitHub.Jobs(""), 3*2+3, "each job of the matrix has run twice, and the gate in each attempt")
	})
}

func TestEachOfTwoMatricesPassesItsGateInTheEnd(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 6, config: inSet, spec: rerunOnce})
		var run int64
		var firsts []int64
		for _, matrix := range []string{"build", "test"} {
			var needs []int64
			for _, system := range []string{"linux", "arm", "windows"} {
				needs = append(needs, tm.GitHub.Queue(githubsim.Job{
					Repository: "acme/app", Labels: []string{"ci"}, Run: run, Name: matrix + " (" + system + ")", Matrix: matrix, Duration: 3 * time.Minute,
				}))
				run = cmp.Or(run, needs[0])
			}
			firsts = append(firsts, needs[0])
			tm.GitHub.Queue(githubsim.Job{
				Repository: "acme/app", Labels: []string{"ci"}, Run: run, Name: "all " + matrix, Needs: needs, IsGate: true, Duration: time.Second,
			})
		}
		tm.elapse(time.Minute)
		tm.evictJobs(firsts...)
		tm.untilRun(run, 3, "")
		tm.untilRun(run, 4, githubsim.ConclusionSuccess)
		assert.Len(t, tm.GitHub.Jobs(""), 6*2+2*3, "each job of a matrix has run twice, and each gate three times")
	})
}

func TestAJobOfAMatrixThatThenFailsByItselfDoesNotRunAThirdTime(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 1, config: inSet, spec: rerunOnce})
		tm.up(pool{name: "arm", replicas: 1, config: inSet})
		killed := tm.begin(githubsim.Job{Name: "linux", Matrix: "build"}, "ci")
		honest := tm.begin(githubsim.Job{Run: killed, Name: "arm", Matrix: "build", Fails: true}, "arm")
		tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"arm"}, Branch: "other", Duration: 2 * time.Minute})
		unstarted := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Run: killed, Name: "later", Matrix: "build"})
		tm.GitHub.Queue(githubsim.Job{
			Repository: "acme/app", Labels: []string{"ci"}, Run: killed, Name: "gate", Needs: []int64{killed, honest, unstarted}, IsGate: true,
		})
		tm.evictJobs(killed)
		tm.elapse(time.Hour)
		assert.Len(t, slices.DeleteFunc(tm.GitHub.Jobs(""), func(j githubsim.Job) bool { return j.Name != "arm" }), 2)
	})
}

func TestWhatMustNotRunAgainDoesNot(t *testing.T) {
	t.Parallel()
	annotate := func(tm *team, job int64, key, value string) {
		tm.mergeInto(get[corev1.Pod](tm, tm.podOfJob(job)), annotation(key, value))
	}
	for name, c := range map[string]struct {
		do   func(tm *team, job int64)
		want []string
	}{
		"forced": {func(tm *team, job int64) {
			annotate(tm, job, v1alpha1.AnnotationAllowDisruption, "true")
			require.NoError(tm, tm.evict(tm.podOfJob(job)))
		}, []string{"Forced:Ineligible"}},
		"a wait that the team has put back": {func(tm *team, job int64) {
			annotate(tm, job, v1alpha1.AnnotationRemovalRequested, "1990-01-01T00:00:00Z")
			annotate(tm, job, v1alpha1.AnnotationJobStartedAt, "1990-01-01T00:00:00Z")
			_ = tm.evict(tm.podOfJob(job)) // Paddock may have been quicker.
		}, []string{"WaitLimit:Unconfirmed"}},
		"cancelled while it hung": {func(tm *team, job int64) {
			tm.evictJobs(job)
			tm.elapse(time.Minute)
			tm.GitHub.CancelRun(job)
		}, []string{"Evicted:Cancelled"}},
		"replaced": {func(tm *team, job int64) {
			tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"other"}, Commit: "newer"})
			tm.evictJobs(job)
		}, []string{"Evicted:Replaced"}},
		"beside a failure": {func(tm *team, job int64) {
			second := tm.begin(githubsim.Job{Run: job}, "ci")
			tm.GitHub.Finish(tm.begin(githubsim.Job{Run: job, Fails: true}, "ci"))
			tm.evictJobs(job, second)
			tm.elapse(10 * time.Minute)
		}, []string{"Evicted:Entangled", "Evicted:Entangled"}},
		"no longer allowed": {func(tm *team, job int64) {
			tm.evictJobs(job)
			tm.elapse(time.Minute)
			tm.allowScopes("acme/other")
		}, []string{"Evicted:Withdrawn"}},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				tm.GitHub.Configure(func(s *githubsim.Settings) { s.HangTime = 5 * time.Minute })
				tm.up(pool{replicas: 3, config: inSet, spec: rerunOnce})
				job := tm.mayKill(tm.begin(githubsim.Job{}, "ci"))
				c.do(tm, job)
				tm.untilOutcomes(c.want...)
				assert.Zero(t, tm.requests(isRerun))
			})
		})
	}
}

func isRerun(r githubsim.Request) bool { return strings.Contains(r.Path, "/rerun") }

func (tm *team) untilCheckRun(pattern string) {
	tm.Helper()
	tm.until(func() error {
		checks := tm.GitHub.CheckRuns()
		if len(checks) == 0 || !regexp.MustCompile(pattern).MatchString(checks[0].Output.Summary) {
			return fmt.Errorf("want a check run with %s, got %+v", pattern, checks)
		}
		require.Len(tm, checks, 1)
		require.Equal(tm, "neutral", checks[0].Conclusion)
		require.NotContains(tm, checks[0].Output.Summary, "node-")
		return nil
	})
}

func TestLostRepliesAndRestartsCauseOneReRunAndOneCheckRun(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.giveApp(mayFollowUp)
		tm.up(pool{replicas: 2, config: inSet + ", " + ownCredential, spec: rerunOnce + ", " + reporting})
		tm.GitHub.SetFault(githubsim.When(func(r *http.Request) bool {
			return r.Method == http.MethodPost && (strings.Contains(r.URL.Path, "/rerun") || strings.HasSuffix(r.URL.Path, "/check-runs"))
		}, githubsim.LostReplies()))
		run := tm.begin(githubsim.Job{Name: "@all `x`", Matrix: "build"}, "ci")
		tm.begin(githubsim.Job{Run: run, Matrix: "build"}, "ci")
		tm.evictJobs(run)
		tm.untilCheckRun("`` @all `x` `` was killed. Its node ran short.* attempt 2 of at most 2")
		tm.restart()
		tm.untilRun(run, 2, "")
		tm.restart()

		t.Log("The second kill is the last")
		untilEqual(tm, "running jobs", 2, func() int { return len(tm.GitHub.Jobs(githubsim.StatusRunning)) })
		tm.elapse(45 * time.Second)
		tm.evictJobs(tm.GitHub.Jobs(githubsim.StatusRunning)[0].ID)
		tm.untilCheckRun(`(?s)Paddock has run it again.*its attempts are used up`)
		tm.untilOutcomes("Evicted:Restarted", "Evicted:Exhausted")
		assert.Equal(t, 1, tm.requests(isRerun))
	})
}

func TestPoolsWithDifferentCredentialsShareACommitsCheckRun(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.giveApp(mayFollowUp)
		tm.up(pool{name: "app", replicas: 1, config: inSet + ", " + ownCredential, spec: reporting})
		tm.up(pool{name: "token", replicas: 1, config: inSet, spec: reporting})
		tm.evictJobs(tm.begin(githubsim.Job{Name: "first"}, "app"))
		tm.untilCheckRun("`first` was killed")
		tm.evictJobs(tm.begin(githubsim.Job{Name: "second"}, "token"))
		tm.untilCheckRun("(?s)`first` was killed.*`second` was killed")
	})
}

func TestACheckRunNamesTheLargerSizeAndWhyAJobWaits(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.giveApp(mayFollowUp)
		tm.create(fmt.Sprintf("{apiVersion: %s, kind: RunnerSet, metadata: {name: ci}, spec: %s}", v1alpha1.GroupVersion,
			flow("organization: acme, sizes: [small, large], autoscaling: {maxReplicas: 2}", ownCredential, rerunOnce, reporting)))
		job := tm.mayKill(tm.begin(githubsim.Job{}, "ci-small"))
		tm.Nodes.RunOutOfMemory(tm.namespace, tm.podOfJob(job))
		tm.untilCheckRun("It ran out of memory at 4Gi: use `ci-large`. It does not run again after this cause.")

		cordon := func(isOn bool) {
			for _, node := range []string{"node-a", "node-b"} {
				tm.mergeInto(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, isOn))
			}
		}
		cordon(true)
		waiting := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci-large"}, Name: "late", Duration: time.Second})
		tm.elapse(4 * time.Minute)
		assert.Equal(t, 1, tm.GitHub.CheckRuns()[0].Writes)
		tm.untilCheckRun("`late` has waited for over five minutes: .*waits for a node: .*untolerated taint.*add a node that fits")
		cordon(false)
		tm.untilSuccess(waiting)
		tm.untilCheckRun("(?s)out of memory.*`late` waited for over five minutes, and does so no longer")
		assert.LessOrEqual(t, tm.GitHub.CheckRuns()[0].Writes, 4)
		tm.untilRun(job, 1, githubsim.ConclusionFailure)
	})
}

func TestAMissingPermissionIsNamedAndCostsNothingElse(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		app := tm.giveApp(githubsim.Permissions{"actions": "read"})
		p := tm.up(pool{replicas: 1, config: inSet + ", " + ownCredential, spec: rerunOnce + ", " + reporting})
		p.untilSays(v1alpha1.ReasonRunnersOnline, "Actions: write; .*Checks: write")
		tm.untilPrints(`rerunKilledJobs needs the App's permission Actions: write`, "doctor")
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonFollowUpUnavailable), "Checks: write")

		tm.evictJobs(tm.begin(githubsim.Job{}, "ci"))
		tm.untilOutcomes("Evicted:Forbidden")
		tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: time.Second}))
		tm.afterPasses()
		assert.Equal(t, 1, tm.requests(isRerun))

		tm.GitHub.Permit(app, mayFollowUp)
		tm.untilTrue("the pool lacks nothing", func() bool { return p.state().IsReady() && !strings.Contains(p.state().Message, "needs") })
		run := tm.begin(githubsim.Job{}, "ci")
		tm.evictJobs(run)
		tm.untilRun(run, 2, "")
	})
}
