package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/base/metrics"
)

const versionExpiry = "paddock_runner_version_expiry_timestamp_seconds"

func TestTheDefaultPoolRunsAJobYearsFromNow(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, registration string) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.SparedVersions = nil })
		p := tm.up(pool{replicas: 1, config: "labels: [own], registration: " + registration})
		assert.Empty(t, tm.online("")[0].UpdatedFrom, "an update would precede every job")
		tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"own"}, Duration: time.Millisecond}))
		p.untilSays(v1alpha1.ReasonRunnersOnline, "online at GitHub$")
	}, "Token", "JIT", "ScaleSet")
}

func TestAPoolThatPinsARefusedAgentIsStalledBeforeItsFirstJob(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{config: inSet + ", image: 'ghcr.io/actions/actions-runner:2.337.0'"}).autoscale(0, 2, "")
		p.untilSays(v1alpha1.ReasonRunnerOutdated, "no job to version 2.337.0 .* use a newer image")
		tm.why(1, `stalled \(RunnerOutdated\): .*2.337.0`, "-n", tm.namespace, "--repository", "acme/app", "--labels", "ci")

		p.reconfigure(inSet)
		tm.untilSuccess(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: time.Millisecond}))
		assert.Zero(t, tm.metric(versionExpiry, tm.namespace))
	})
}

func TestACustomImageInAScaleSetIsWarnedOfAndThenStalls(t *testing.T) {
	const image = ", image: 'example.test/actions/actions-runner-tools:"
	forKinds(t, onFakeClock, func(t *testing.T, source string) {
		tm := start(t, harness.Options{})
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HidesAgents = source == "log" })
		if source == "list" {
			tm.Nodes.WithholdLogs(tm.namespace)
		}
		p := tm.up(pool{replicas: 1, config: inSet + image + "2.498.0'"})
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerExpiring), "version 2.498.0")
		tm.untilPrints(`no job to version 2.498.0`, "why", "-n", tm.namespace, "--repository", "acme/app", "--labels", "ci")

		p.scale(0)
		tm.untilOnline("", 0)
		tm.Replicas[0].Kill()
		metrics.ForgetPool(tm.namespace, p.kind, p.name) // A process would lose its gauges.
		tm.startReplica()
		untilEqual(tm, "the last day of a pool without runners", float64(tm.GitHub.LastDay("2.498.0").Unix()),
			func() float64 { return tm.metric(versionExpiry, tm.namespace, `version="2.498.0"`) })

		p.replicas = 1
		p.reconfigure(inSet + image + "2.400.0'")
		p.untilSays(v1alpha1.ReasonRunnerOutdated, "use a newer image")
	}, "list", "log")
}

func TestARunnerOfASetThatHasLostGitHubIsReplaced(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{replicas: 1, config: inSet})
		tm.GitHub.Disconnect(tm.online("")[0].Name)
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerReplaced), "had been offline")
		p.untilSettled()
	})
}
