package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

func TestAQuotaWithRoomForOnePodRunsEveryJob(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		tm.addQuota("1")
		tm.add(pool{kind: kind, config: "dockerEnabled: false"}).autoscale(0, 5, followJobs)
		tm.run(2)
		untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	}, runnerSet, deployment)
}

func TestANodesRefusalAndAJobsAppetiteSlowNoPool(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--backoff-base=1h", "--backoff-cap=1h"))
		tm.Nodes.Refuse(tm.namespace, 4)
		p := tm.up(pool{replicas: 4})
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerLost), "OutOfpods")

		before := tm.uids()
		for _, name := range p.podNames() {
			tm.mayKill(tm.hold(name))
			tm.Nodes.RunOutOfMemory(tm.namespace, name)
		}
		tm.untilTrue("all four are replaced", func() bool {
			now := tm.uids()
			return len(now) == 4 && !slices.ContainsFunc(now, func(uid types.UID) bool { return slices.Contains(before, uid) })
		})
		p.untilReason(v1alpha1.ReasonRunnersOnline)
		tm.untilTrue("the cause is reported", func() bool {
			return strings.Contains(strings.Join(tm.events(), "\n"), "ended during a job: container runner exited with code 137 (OOMKilled)")
		})
	})
}

func TestARunnerThatCannotWorkIsReplaced(t *testing.T) {
	t.Parallel()
	t.Run("it is never offered a job", func(t *testing.T) {
		onFakeClock(t, func(t *testing.T) {
			tm := startWithHook(t, harness.Options{})
			tm.up(pool{kind: deployment, replicas: 1}).autoscale(1, 1, followJobs)
			tm.GitHub.Deafen(tm.online("")[0].Name)
			tm.run(1)
			assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerReplaced), "stayed queued")
		})
	})
	t.Run("GitHub has dropped it", func(t *testing.T) {
		onFakeClock(t, func(t *testing.T) {
			tm := start(t, harness.Options{})
			tm.up(pool{replicas: 1})
			tm.Replicas[0].Kill() // So that only the pod's log tells that it has been online.
			tm.GitHub.Vanish(tm.online("")[0].Name)
			tm.startReplica()
			tm.run(1)
			assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerReplaced), "dropped")
		})
	})
}
