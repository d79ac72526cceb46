package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// upOnOneNode starts a pool on a node of its own. Its successors can also use a second.
func (tm *team) upOnOneNode(p pool) (_ *pool, node string) {
	nodes, placement := tm.addNodes("leaving", "spare")
	tm.cordon(nodes[1])
	defer tm.uncordon(nodes[1])
	p.pod = placement
	return tm.up(p), nodes[0]
}

func TestNodeAutoscalersKeepOnlyTheNodeOfAJob(t *testing.T) {
	t.Parallel()
	for _, autoscaler := range []nodeAutoscaler{karpenter, clusterAutoscaler} {
		t.Run(autoscaler.name, func(t *testing.T) {
			onCluster(t)
			tm := start(t, values(provideAccount))
			p, node := tm.upOnOneNode(pool{kind: deployment, replicas: 2, config: oldHooks})
			assert.Empty(t, tm.blockers(autoscaler, node), "idle runners hold no node")

			busy := p.podNames()[0]
			job, withJob := tm.hold(busy), []string{busy, busy + "-workflow"}
			assert.Contains(t, tm.blockers(autoscaler, node), withJob[1], "a job pod holds it from its start")
			untilEqual(tm, "pods that hold the node", withJob, func() []string { return tm.blockers(autoscaler, node) })

			// A node can be drained all the same, as when it expires.
			round, _ := tm.drain(autoscaler, node)
			untilEqual(tm, "pods that are left without any eviction", 2, func() int { return len(tm.podsOn(node)) })
			p.untilSettled()
			defer tm.keepQueueFull(githubsim.Held)() // So that no successor could ever be evicted.
			tm.untilTrue("the first successor is busy", func() bool { return len(tm.GitHub.Jobs(githubsim.StatusRunning)) == 2 })
			assert.False(t, round())
			tm.finish(job)
			untilEqual(tm, "pods on the node", 0, func() int { return len(tm.podsOn(node)) })
			tm.untilTrue("the second is busy", func() bool { return len(tm.GitHub.Jobs(githubsim.StatusRunning)) == 2 })
			tm.untilTrue("the drain ends", round)
		})
	}
}

func TestANodesDeadlineAndAnInterruptionBeatTheGuard(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		_, node := tm.upOnOneNode(pool{replicas: 2})
		overdue, interrupted := tm.hold("ci-0"), tm.hold("ci-1")
		tm.mayKill(overdue, interrupted)
		tm.taint(node, karpenter.taint)
		tm.requireRefusal(tm.deletePod("ci-0", client.GracePeriodSeconds(1)), "is running a job")

		tm.deleteNode(node)
		tm.requireRefusal(tm.evict("ci-0"), "is running a job")
		require.NoError(t, tm.deletePod("ci-0", client.GracePeriodSeconds(1)))

		tm.taint(node, spotInterruption)
		require.NoError(t, tm.evict("ci-1"))
		tm.untilTrue("both jobs fail at once", func() bool { return tm.GitHub.Job(overdue).Killed && tm.GitHub.Job(interrupted).Killed })
	})
}

func TestADisruptionBudgetKeepsItsRunners(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	nodes, placement := tm.addNodes("only")
	p := tm.up(pool{replicas: 4, pod: placement})
	tm.create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep}, spec: {minAvailable: 3, selector: {}}}")
	untilAllowed := func(want int32) {
		untilEqual(tm, "disruptions allowed", want, func() int32 { return get[policyv1.PodDisruptionBudget](tm, "keep").Status.DisruptionsAllowed })
	}
	untilAllowed(1)

	// A drain asks for all at once. No successor gets ready, so only one may go.
	resume := tm.Nodes.Pause(tm.namespace)
	results := make(chan error)
	for _, name := range p.podNames() {
		go func() { results <- tm.evict(name) }()
	}
	// The API server may refuse the fourth in its own words, if that runner's exit has already spent the budget.
	refusals := slices.DeleteFunc([]error{<-results, <-results, <-results, <-results}, func(err error) bool {
		return !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "PodDisruptionBudget keep")
	})
	require.Len(t, refusals, 3)
	tm.afterPasses()
	assert.Len(t, tm.online(""), 3)
	resume()
	p.untilSettled()
	untilAllowed(1)

	tm.cordon(nodes[0])
	assert.Contains(t, p.untilReason(v1alpha1.ReasonDisruptionBudget), "PodDisruptionBudget keep")
	tm.untilOnline("", 3)
	tm.afterPasses()
	assert.Len(t, tm.online(""), 3)
	tm.kubectl("delete", "pdb", "keep")
	tm.untilOnline("", 0)
}
