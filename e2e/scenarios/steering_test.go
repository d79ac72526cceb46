package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func (p *pool) suspend(value bool) {
	p.tm.Helper()
	require.NoError(p.tm, p.tm.tryPatch(p.kind, p.name, fmt.Sprintf(`{"spec": {"suspend": %t}}`, value)))
}

func TestSuspendingDrainsAPoolAndPassesItsJobsOn(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := startWithHook(t, args("--busy-wait-limit=1s"))
		p, other := &pool{kind: kind}, tm.add(pool{name: "other"}).autoscale(0, 2, followJobs)
		if kind == runnerSet {
			p.spec = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, " +
				"volumeClaimTemplates: [{metadata: {name: cache}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
		}
		p = tm.add(*p).autoscale(1, 3, followJobs+", priority: 1")
		job := tm.queue(githubsim.Held)
		p.untilRunsOn(job)
		p.untilScaledTo(2)
		claims, hash := tm.claims(), tm.ungated()[0].Labels[v1alpha1.LabelTemplateHash]

		p.suspend(true)
		p.untilSays(v1alpha1.ReasonDraining, "suspended")
		tm.untilOnline("", 1)
		passed := tm.queue(githubsim.Held)
		other.untilRunsOn(passed)
		tm.afterPasses()
		tm.finish(job)
		p.untilReason(v1alpha1.ReasonSuspended)
		p.untilWhy("Suspended")
		assert.Equal(t, "Healthy", p.argoHealth())
		assert.Equal(t, claims, tm.claims())

		p.suspend(false)
		p.untilScaledTo(1)
		assert.Equal(t, hash, tm.ungated()[0].Labels[v1alpha1.LabelTemplateHash])
		tm.finish(passed)
	}, runnerSet, deployment)
}

func TestARunnerAndAReplicaSetCanBeSuspended(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		set := tm.up(pool{kind: replicaSet, replicas: 1})
		tm.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: one}, spec: {repository: acme/app}}`)
		tm.untilOnline("", 2)
		for suspend, pods := range []int{0, 2} {
			set.suspend(suspend == 0)
			require.NoError(t, tm.tryPatch(v1alpha1.KindRunner, "one", fmt.Sprintf(`{"spec": {"suspend": %t}}`, suspend == 0)))
			untilEqual(tm, "pods and runners", []int{pods, pods}, func() []int { return []int{len(tm.pods()), len(tm.online(""))} })
		}
	})
}

func TestRestartReplacesEveryRunnerAndEndsNoJob(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := &pool{tm: tm, kind: kind, name: "ci"}
		if kind == v1alpha1.KindRunner {
			tm.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: ci}, spec: {repository: acme/app, ephemeral: false}}`)
			tm.untilOnline("", 1)
		} else {
			p = tm.up(pool{kind: kind, replicas: 2, config: "ephemeral: false"})
		}
		before, job := tm.uids(), tm.hold(tm.ungated()[0].Name)
		tm.untilPrints(p.reference()+" is restarting", "restart", "ci")
		tm.afterPasses()
		tm.finish(job)
		tm.untilTrue("every pod is new", func() bool {
			now := tm.uids()
			return len(now) == len(before) && !slices.ContainsFunc(now, func(uid types.UID) bool { return slices.Contains(before, uid) })
		})
		_, failed := tm.untilPrints("there is no pool nope", "restart", "nope")
		assert.True(t, failed)
	}, runnerSet, statefulSet, deployment, v1alpha1.KindRunner)
}
