package scenarios

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// trustEachOther is the chart value for a test whose teams share a scope without being restricted.
const trustEachOther = "teamsTrustEachOther=true"

func TestTheLaterOfTwoTeamsInAScopeWaitsUntilTheOverlapEnds(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		later := startWithHook(t, harness.Options{}) // Its namespace is the older one.
		later.allowScopes("elsewhere")
		first := later.other("acme/app")
		ci := first.add(pool{name: "first", config: jit}).autoscale(0, 3, followJobs)
		later.allowScopes("acme, acme/*")
		greedy := later.add(pool{name: "greedy", config: jit}).autoscale(0, 3, followJobs+", priority: 9")
		stopped := []*pool{
			later.add(pool{name: "token", replicas: 2, scope: "organization: acme", config: "labels: [token]"}),
			later.add(pool{name: "set", kind: deployment, replicas: 2, config: inSet}),
		}
		later.up(pool{name: "apart", replicas: 2, scope: "repository: acme/web", config: jit})
		for _, p := range append(stopped, greedy) {
			p.untilSays(v1alpha1.ReasonScopeShared, "namespace "+first.namespace+" .*allowed-labels.*teamsTrustEachOther")
		}
		for _, pair := range [][2]*team{{first, later}, {later, first}} {
			_, failed := first.untilPrints(`FAIL +`+pair[0].namespace+` sharing: .*: `+pair[1].namespace+`; .*first give its pools registration: JIT`, "doctor", "-A")
			assert.True(t, failed)
		}

		// The order outlasts the operator, whatever is edited while that is away.
		later.Replicas[0].Kill()
		first.allowScopes("acme/app, acme/api")
		later.startReplica()
		job := first.queue(githubsim.Held, "self-hosted")
		ci.untilRunsOn(job)
		assert.Zero(t, greedy.status().DesiredReplicas)
		assert.Zero(t, later.calls("/registration-token"))
		assert.Empty(t, later.GitHub.ScaleSets())

		first.allowScopes("elsewhere")
		for _, p := range stopped {
			p.untilSettled()
		}
		first.allowScopes("acme/app")
		ci.untilReason(v1alpha1.ReasonScopeShared)
		first.afterPasses()
		assert.Equal(t, v1alpha1.ReasonRunnersOnline, stopped[0].state().Reason)
		first.finish(job)

		later.setPolicy("allowed-labels=set")
		first.setPolicy("allowed-labels=first")
		ci.untilReason(v1alpha1.ReasonRunnersOnline)
		output, _ := first.paddock("doctor", "-A")
		assert.NotRegexp(t, fmt.Sprintf(` (%s|%s) sharing`, first.namespace, later.namespace), output)
	})
}

func TestAPoolAndItsAutoscalerInOneFileStartNoRunner(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		var pools []*pool
		for name, c := range map[string][2]string{
			"set": {inSet, ""}, "events": {jit, followJobs}, "polls": {"", "metrics: [{type: " + v1alpha1.MetricQueuedJobs + "}]"},
		} {
			for _, order := range []string{"before", "after"} {
				p := &pool{tm: tm, kind: kind, name: name + "-" + order, config: c[0]}
				documents := []any{p.autoscaler(0, 3, c[1]), regexp.MustCompile(`replicas: 0, `).ReplaceAllString(p.manifest(), "")}
				if order == "after" {
					documents[0], documents[1] = documents[1], documents[0]
				}
				tm.create(fmt.Sprint(documents[0]))
				tm.elapse(time.Second) // A slow kubectl, between two objects of a file.
				tm.create(fmt.Sprint(documents[1]))
				pools = append(pools, p)
			}
		}
		for _, p := range pools {
			p.untilWhy("0 runners")
			p.untilSettled()
		}
		assert.Empty(t, tm.starts())
		assert.Zero(t, tm.calls("jitconfig"))
		assert.Empty(t, tm.tokenSecrets())

		// The set's pool is empty again as soon as its job is over.
		job := githubsim.Job{Repository: "acme/app", Labels: []string{"set-after"}, Duration: time.Millisecond}
		tm.untilSuccess(tm.GitHub.Queue(job))
		tm.untilTrue("no pod is left", func() bool { return len(tm.ungated()) == 0 })
	}, runnerSet, deployment)
}
