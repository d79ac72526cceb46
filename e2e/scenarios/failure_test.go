package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/report/inventory"
)

// untilAllBackOff waits until the first wave of failures is over.
func (p *pool) untilAllBackOff() {
	p.tm.Helper()
	untilEqual(p.tm, "pods that back off", p.replicas, func() (count int) {
		pools, _ := inventory.Read(p.tm.ctx, p.tm.Client, p.tm.namespace)
		for _, found := range pools {
			count += found.Count(record.StateBackingOff)
		}
		return count
	})
}

// The pauses are 10 s and then 20 s, which is what holds a pool to six starts a minute.
func TestCrashesBackOffAcrossARestart(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]pool{
		"RunnerSet of 1": {replicas: 1}, "RunnerSet of 20": {replicas: 20},
		"StatefulSet": {kind: statefulSet, replicas: 3}, "RunnerDeployment": {kind: deployment, replicas: 3},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, func(t *testing.T) {
				tm := start(t, harness.Options{})
				p.config = "imageFlavor: SelfRegistering, image: " + nodesim.ImageCrash
				p := tm.add(p)
				message := p.untilReason(v1alpha1.ReasonCrashLoop)
				assert.Contains(t, message, "exited with code 3")
				assert.Contains(t, message, "fatal: cannot read settings RUNNER_TOKEN=[redacted]")
				p.untilAllBackOff()
				first := len(tm.starts())
				assert.LessOrEqual(t, first, p.replicas+2*3, "the first failures")

				tm.untilTrue("a retry", func() bool { return len(tm.starts()) > first })
				tm.restart()
				tm.untilTrue("another retry", func() bool { return len(tm.starts()) > first+1 })
				retries := tm.starts()[first:]
				require.Len(t, retries, 2)
				assert.Greater(t, retries[1].At.Sub(retries[0].At), 10*time.Second)
				assert.Len(t, tm.events(), 1, "it is said once")

				// The next retry would be 40 s away, and then one pod at a time for minutes.
				p.reconfigure("image: summerwind/actions-runner")
				p.untilSettled()
			})
		})
	}
}

func TestEachFailureHasItsOwnReasonAndHealsWithTheSpec(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]struct {
		pool
		reason v1alpha1.Reason
		says   string
	}{
		"exit 0 without registering": {pool{config: "imageFlavor: SelfRegistering, image: " + nodesim.ImageSilent}, v1alpha1.ReasonCrashLoop, "never came online"},
		"exit 0 while registered":    {pool{config: "image: " + nodesim.ImageQuitter}, v1alpha1.ReasonCrashLoop, "exited with code 0"},
		"unknown group":              {pool{scope: "organization: acme", config: "group: nope, image: ghcr.io/actions/actions-runner"}, v1alpha1.ReasonCrashLoop, `group named "nope"`},
		"outdated":                   {pool{config: "image: 'summerwind/actions-runner:v2.300.0'"}, v1alpha1.ReasonRunnerOutdated, "v2.300.0 is deprecated"},
		"outdated, with exit code 7": {pool{config: "image: 'ghcr.io/actions/actions-runner:2.333.0'"}, v1alpha1.ReasonRunnerOutdated, "code 7"},
		"unknown group, with exit 0": {pool{kind: statefulSet, scope: "organization: acme", config: "group: nope, imageFlavor: SelfRegistering"}, v1alpha1.ReasonCrashLoop, `group named "nope"`},
		"unknown flavor":             {pool{config: "image: " + nodesim.ImageDerived}, v1alpha1.ReasonCrashLoop, "set imageFlavor: Official"},
		"failing init container":     {pool{pod: "initContainers: [{name: own, image: " + nodesim.ImageCrash + "}]"}, v1alpha1.ReasonCrashLoop, "last words: init failed"},
		"image":                      {pool{kind: statefulSet, config: "image: " + nodesim.ImageMissing}, v1alpha1.ReasonImagePullFailed, nodesim.ImageMissing},
		"unschedulable":              {pool{kind: deployment, pod: "nodeSelector: {no: such}"}, v1alpha1.ReasonUnschedulable, "node affinity/selector"},
		"missing Secret":             {pool{pod: "containers: [{name: runner, envFrom: [{secretRef: {name: nope}}]}]"}, v1alpha1.ReasonContainerConfigInvalid, `"nope" not found`},
		"missing account":            {pool{config: "serviceAccountName: nope"}, v1alpha1.ReasonPodRefused, `serviceaccount "nope" not found`},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T) {
				tm := start(t, args("--backoff-base=1h", "--backoff-cap=1h"))
				tm.GitHub.Configure(func(s *githubsim.Settings) { s.OldestVersion = "2.335.0" })
				failure.replicas = 2
				p := tm.add(failure.pool)
				assert.Contains(t, p.untilReason(failure.reason), failure.says)
				p.config, p.pod = "", ""
				p.apply()
				p.untilSettled()
				untilEqual(tm, "registrations", 2, func() int { return len(tm.GitHub.Runners("")) })
			})
		})
	}
}

func TestAnAddressWithAPortIsNamedAsTheCause(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := install(t, harness.Options{})
		tm.Args = append(tm.Args, "--allowed-github-hosts="+tm.GitHubURL+":8080")
		tm.startReplica()
		tm.namespace = tm.addNamespace(allowedScopes)
		tm.putSecret(tm.namespace, "github", map[string]string{"github_token": tm.Token, "github_url": tm.GitHubURL + "/api/v3", "github_runner_url": tm.GitHubURL + ":8080"})
		assert.Contains(t, tm.add(pool{replicas: 1, config: ownCredential}).untilReason(v1alpha1.ReasonCrashLoop), "drops the port")
	})
}

func TestBackOffEndsByItselfOnceTheCauseIsGone(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{replicas: 3, scope: "organization: acme", config: "group: later"})
		p.untilReason(v1alpha1.ReasonCrashLoop)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.Groups = []githubsim.Group{{Scope: "acme", Name: "later"}} })
		p.untilSettled()
	})
}

func TestFullQuotaIsReportedAndRecovers(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		tm.addQuota("1")
		p := tm.add(pool{kind: kind, replicas: 2})
		assert.Contains(t, p.untilReason(v1alpha1.ReasonQuotaExceeded), "exceeded quota: pods")
		tm.remove("ResourceQuota", "pods")
		p.untilSettled()
	})
}

func (tm *team) addQuota(pods string) {
	tm.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods}, spec: {hard: {pods: '" + pods + "'}}}")
	tm.untilTrue("the quota counts", func() bool { return len(get[corev1.ResourceQuota](tm, "pods").Status.Used) > 0 })
}

func TestStreamOfShortJobsIsNoCrashLoop(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		// No list is read while they run, and no log, so only the watch by name can see a runner.
		tm := start(t, args("--github-poll-interval=1h", "--github-fast-poll-interval=1h", "--backoff-base=1h"))
		tm.Nodes.WithholdLogs(tm.namespace)
		var jobs []int64
		for range 8 {
			jobs = append(jobs, tm.queue(time.Second))
		}
		tm.add(pool{replicas: 1})
		for _, job := range jobs {
			tm.untilSuccess(job)
		}
		assert.Empty(t, tm.events())
		assert.Positive(t, tm.requests(func(r githubsim.Request) bool { return strings.Contains(r.Path, "name=") }))
	})
}

func TestDeadRunnersAreReplacedAfterTheDeadline(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		hung := tm.add(pool{kind: kind, name: "hung", replicas: 1, config: "image: " + nodesim.ImageHang})
		p := tm.up(pool{kind: kind, replicas: 1})
		tm.afterPasses()
		vanished := tm.GitHub.Runners("ci-")[0].Name
		tm.GitHub.Vanish(vanished)

		assert.Regexp(t, "10m0s after it started.*imageFlavor.*last words: Waiting for the proxy", hung.untilReason(v1alpha1.ReasonNeverOnline))
		tm.untilTrue("both are replaced", func() bool { return len(tm.starts()) >= 4 })
		p.untilSettled()
	})
}

func TestPodThatWaitsLongerThanATokenLivesStillRegisters(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})

		nodes, placement := tm.addNodes("late")
		tm.cordon(nodes[0])
		p := tm.add(pool{replicas: 1, pod: placement})
		untilEqual(tm, "ungated pods", 1, func() int { return len(tm.ungated()) })
		before := tm.uids()
		tm.elapse(61 * time.Minute)
		tm.uncordon(nodes[0])
		p.untilSettled()
		assert.Equal(t, before, tm.uids())
	})
}
