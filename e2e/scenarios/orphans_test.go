package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// orphan is kubectl delete --cascade=orphan.
func (tm *team) orphan(kind, name string) {
	tm.Helper()
	require.NoError(tm, tm.Client.Delete(tm.ctx, tm.raw(kind, name), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	tm.untilGone(kind, name)
}

func (tm *team) untilNoPodsOrPools() {
	tm.Helper()
	untilEqual(tm, "what is left", nil, func() []string {
		return tm.names(runnerSet, statefulSet, deployment, replicaSet, runnerKind, "Pod")
	})
	untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
}

func TestAPoolThatIsMadeAgainTakesBackWhatItWasOrphanedOf(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 2})
		job := tm.hold(p.podNames()[0])
		before := tm.uids()

		tm.orphan(kind, "ci")
		tm.afterPasses()
		p.apply()
		tm.afterPasses()
		if kind == runnerSet { // The other kinds replace their runners.
			assert.Equal(t, before, tm.uids())
		}
		tm.finish(job)
		p.scale(3)
		p.untilSettled()
		p.delete()
		tm.untilNoPodsOrPools()
	}, runnerSet, deployment, replicaSet)
}

func TestARunnerThatIsMadeAgainTakesBackItsPod(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		const runner = "{apiVersion: " + legacyAPI + ", kind: Runner, metadata: {name: one}, spec: {repository: acme/app}}"
		tm.create(runner)
		tm.untilOnline("", 1)
		before := tm.uids()

		tm.orphan(runnerKind, "one")
		tm.create(runner)
		tm.afterPasses()
		assert.True(t, metav1.IsControlledBy(get[corev1.Pod](tm, "one"), get[v1alpha1.Runner](tm, "one")))
		assert.Equal(t, before, tm.uids())
		tm.remove(runnerKind, "one")
		tm.untilNoPodsOrPools()

		t.Log("A pod that someone else has made under that name is left alone")
		tm.create(barePod("one", "repository: acme/app", ""))
		tm.create(runner)
		tm.afterPasses()
		assert.Empty(t, get[corev1.Pod](tm, "one").OwnerReferences)
	})
}

func TestAScaleSetsPoolThatIsMadeAgainAfterOrphaningKeepsItsJobAndTakesMore(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		p := tm.up(pool{kind: kind, replicas: 2, config: map[string]string{runnerSet: inSet}[kind]})
		job, busy := tm.holdIn("ci")

		tm.orphan(kind, "ci")
		p.apply()
		tm.afterPasses()
		assert.NotEmpty(t, get[corev1.Pod](tm, busy).OwnerReferences)
		p.untilSettled()
		tm.runIn("ci")
		tm.finish(job)
		p.delete()
		tm.untilNoPodsOrPools()
		tm.untilNoSet()
	}, runnerSet, autoscalingSet)
}
