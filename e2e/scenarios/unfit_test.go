package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/nodesim"
)

// forWays runs a scenario for each way to register, with a pool of that way whose image is built on GitHub's.
func forWays(t *testing.T, scenario func(tm *team, way pool)) {
	t.Parallel()
	const plain = "imageFlavor: Official, dockerEnabled: false, "
	for name, way := range map[string]pool{
		"Token": {config: plain + "registration: Token"}, "JIT": {config: plain + jit}, "ScaleSet": {config: plain + inSet},
		autoscalingSet: {kind: autoscalingSet},
	} {
		t.Run(name, func(t *testing.T) { onFakeClock(t, func(t *testing.T) { scenario(startWithSets(t), way) }) })
	}
}

func (p *pool) starts() int {
	return len(slices.DeleteFunc(p.tm.starts(), func(e nodesim.Event) bool { return !strings.HasPrefix(e.Pod.Name, p.name+"-") }))
}

func TestARunnerThatCannotWorkIsNeverCalledHealthy(t *testing.T) {
	forWays(t, func(tm *team, way pool) {
		says := map[*pool]string{}
		add := func(name, runner, pattern string) {
			way.name, way.pod = name, "containers: [{name: runner, "+runner+"}]"
			says[tm.up(way)] = pattern // It is ready while it has no runner.
		}
		for _, code := range []int{0, 1, 137} {
			for _, seconds := range []int{0, 3} {
				add(fmt.Sprintf("exit%d-after%d", code, seconds), fmt.Sprintf(
					"image: %s, env: [{name: EXIT_CODE, value: '%d'}, {name: LISTEN_SECONDS, value: '%d'}]", nodesim.ImageFickle, code, seconds),
					fmt.Sprintf(`^\{CrashLoop .*exited with code %d\b`, code))
			}
		}
		add("hung", "image: "+nodesim.ImageHang, `^\{(Starting|NeverOnline) .*not online`)
		for p := range says {
			p.replicas = 1
			p.apply()
		}

		tm.elapse(2 * time.Minute)
		for range 12 {
			tm.elapse(50 * time.Second)
			for p, pattern := range says {
				assert.Regexp(tm, pattern, fmt.Sprint(p.state()), p.name)
			}
		}
		for p := range says {
			assert.LessOrEqual(tm, p.starts(), 15, "%s: three failures, those under way, and seven retries", p.name)
		}
	})
}

func TestGitHubsImageWithoutACommandBacksOffAndSaysSo(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		p := tm.up(pool{kind: autoscalingSet, config: "maxRunners: 5", pod: "containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest'}]"})
		job := tm.queueFor("ci", time.Millisecond)
		tm.elapse(time.Minute)
		assert.Regexp(t, `^\{CrashLoop .*code 0.*command: \[/home/runner/run.sh\]`, fmt.Sprint(p.state()))
		assert.LessOrEqual(t, p.starts(), 6)
		tm.untilEvent(v1alpha1.ReasonCrashLoop)

		p.pod = ""
		p.apply()
		tm.untilSuccess(job)
	})
}

func TestASilentLogStopsNoScaleSet(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, agents string) {
		tm := startWithSets(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HidesAgents = agents == "unlisted" })
		p := tm.add(pool{kind: autoscalingSet, replicas: 1, config: "maxRunners: 5", pod: "containers: [{name: runner, image: " + nodesim.ImageLauncher + "}]"})
		tm.elapse(11 * time.Minute)
		assert.Equal(t, []any{v1alpha1.ReasonRunnersOnline, 1}, []any{p.state().Reason, p.starts()})
		assert.Equal(t, 5, tm.GitHub.ScaleSets()[0].Capacity)
		tm.runIn("ci")
		tm.afterPasses()
		assert.Empty(t, tm.events())
	}, "listed", "unlisted")
}

func TestASilentRunnerThatLeavesAJobWaitingWasNeverOnline(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HidesAgents, s.AssignmentLife = true, time.Hour })
		p := tm.add(pool{kind: autoscalingSet, config: "maxRunners: 5", pod: "containers: [{name: runner, image: " + nodesim.ImageHang + "}]"})
		tm.queueFor("ci", time.Millisecond)
		p.untilSays(v1alpha1.ReasonNeverOnline, "Waiting for the proxy")
		tm.elapse(3 * time.Minute)
		assert.Equal(t, v1alpha1.ReasonNeverOnline, p.state().Reason, "its successor has only stayed up")
		assert.Equal(t, 1, tm.GitHub.ScaleSets()[0].Capacity, "a job can end the doubt")
	})
}

func TestRunnersWhoseLogsCannotBeReadCountAsOnline(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.HidesAgents = true })
		tm.Nodes.WithholdLogs(tm.namespace)
		p := tm.up(pool{kind: autoscalingSet, replicas: 4, config: "maxRunners: 10"})
		for range 6 {
			tm.queueFor("ci", githubsim.Held)
		}
		tm.elapse(30 * time.Second)
		assert.Equal(t, []int32{10, 6}, []int32{p.status().AvailableReplicas, p.status().BusyReplicas})
	})
}

func TestASlowStartIsNoFailure(t *testing.T) {
	forWays(t, func(tm *team, way pool) {
		way.replicas, way.pod = 1, "initContainers: [{name: fetch-sdk, image: busybox, command: [sleep, '660']}]"
		p := tm.add(way)
		tm.elapse(3 * time.Minute)
		first := tm.uids()
		tm.elapse(7*time.Minute + 50*time.Second)
		assert.Regexp(tm, `^\{Starting .*fetch-sdk`, fmt.Sprint(p.state()))
		for _, set := range tm.GitHub.ScaleSets() {
			assert.Equal(tm, 1, set.Capacity)
		}
		p.untilSettled()
		assert.Equal(tm, first, tm.uids())
		assert.Empty(tm, tm.events())
	})
}
