//go:build schedulers

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

const nodePoolLabel = "karpenter.sh/nodepool"

// runKarpenter runs it with its kwok provider, which makes Node objects. The simulated kubelets take those on.
var runKarpenter = sync.OnceValue(func() error {
	ctx := context.Background()
	built, err := tools.BuildScheduler(ctx, "sigs.k8s.io/karpenter", "kwok")
	if err != nil {
		return err
	}
	if err := errors.Join(world.ApplyCRDs(ctx, built.Source+"/pkg/apis/crds"), world.ApplyCRDs(ctx, built.Source+"/kwok/apis/crds")); err != nil {
		return err
	}
	_, classErr := world.Kubectl(ctx, "{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}", "apply", "-f", "-")
	// It takes no --kubeconfig.
	_, err = world.Run("env", "KUBECONFIG="+world.Kubeconfig, built.Program, "--disable-leader-election",
		"--metrics-port="+cluster.Port(cluster.FreeAddress()), "--health-probe-port="+cluster.Port(cluster.FreeAddress()))
	return errors.Join(classErr, err, world.Nodes.Adopt(nodePoolLabel))
})

// startWithKarpenter gives the team a NodePool of large nodes, which is not consolidated, and a pool with a node for
// each runner.
func startWithKarpenter(t *testing.T, nodeFields string, replicas int, podAnnotations string) *team {
	t.Helper()
	onCluster(t)
	require.NoError(t, runKarpenter())
	tm := start(t, harness.Options{})
	tm.create(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %s}, spec: {
		disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: "0"}]}, template: {spec: %s}}}`,
		tm.namespace, flow("nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}", "requirements: "+withCores(`"64"`), nodeFields)))
	tm.create(fmt.Sprintf(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: ci}, spec: {
		repository: acme/app, replicas: %d, labels: [ci], rerunKilledJobs: 1, template: {metadata: {annotations: {%s}}, spec: {
			nodeSelector: {%s: %s}, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
				{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}}}}}}`, replicas, podAnnotations, nodePoolLabel, tm.namespace))
	tm.untilOnline("ci", replicas)
	return tm
}

func withCores(choices string) string {
	return `[{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
		{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]},
		{"key": "karpenter.kwok.sh/instance-cpu", "operator": "In", "values": [` + choices + `]}]`
}

func (tm *team) nodeOf(pod string) string { return get[corev1.Pod](tm, pod).Spec.NodeName }

func (tm *team) untilNode(name, what string, holds func(node *corev1.Node, isGone bool) bool) {
	tm.Helper()
	tm.untilTrue("node "+name+" "+what, func() bool {
		node := &corev1.Node{}
		err := tm.Client.Get(tm.ctx, client.ObjectKey{Name: name}, node)
		return client.IgnoreNotFound(err) == nil && holds(node, apierrors.IsNotFound(err))
	})
}

func isGone(_ *corev1.Node, isGone bool) bool { return isGone }

func isLeaving(node *corev1.Node, _ bool) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karpenter.taint })
}

// untilKarpenterSays waits for one of its events about a node.
func (tm *team) untilKarpenterSays(node, reason string) {
	tm.Helper()
	tm.untilTrue("Karpenter says "+reason+" of "+node, func() bool {
		var list eventsv1.EventList
		tm.in(metav1.NamespaceDefault).list(&list)
		return slices.ContainsFunc(list.Items, func(e eventsv1.Event) bool { return e.Regarding.Name == node && e.Reason == reason })
	})
}

func TestKarpenterConsolidatesAllButTheNodeOfAJob(t *testing.T) {
	tm := startWithKarpenter(t, "expireAfter: Never", 2, "")
	job, ofJob, ofIdle := tm.hold("ci-0"), tm.nodeOf("ci-0"), tm.nodeOf("ci-1")
	untilEqual(tm, "pods that hold the job's node", []string{"ci-0"}, func() []string { return tm.blockers(karpenter, ofJob) })
	tm.kubectl("patch", "nodepool", tm.namespace, "--type=merge",
		`--patch={"spec": {"disruption": {"budgets": [{"nodes": "100%"}]}, "template": {"spec": {"requirements": `+withCores(`"8", "64"`)+`}}}}`)

	tm.untilNode(ofIdle, "makes way for a smaller one", isGone)
	tm.untilOnline("ci", 2)
	tm.untilKarpenterSays(ofJob, "DisruptionBlocked")
	tm.finish(job)
	tm.untilNode(ofJob, "follows it", isGone)
	tm.untilOnline("ci", 2)
}

func TestKarpenterWaitsForTheJobOnAnExpiredNode(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]string{"by its annotation": "", "by the guard alone": `karpenter.sh/do-not-disrupt: "false"`} {
		t.Run(name, func(t *testing.T) {
			tm := startWithKarpenter(t, "expireAfter: 60s", 2, annotations)
			job, ofJob, ofIdle := tm.hold("ci-0"), tm.nodeOf("ci-0"), tm.nodeOf("ci-1")
			tm.untilNode(ofJob, "expires", isLeaving)
			tm.untilNode(ofIdle, "goes", isGone)
			tm.untilKarpenterSays(ofJob, "FailedDraining")
			if annotations != "" {
				tm.untilTrue("it has tried to evict the runner twice", func() bool { return tm.metric("paddock_admission_requests_total", "refused") >= 2 })
			}
			tm.finish(job)
			tm.untilNode(ofJob, "goes", isGone)
			tm.run(1, "ci")
		})
	}
}

// runsAgain waits for the second attempt of a job that Karpenter's node has taken with it.
func (tm *team) runsAgain(job int64, outcome string) {
	tm.Helper()
	tm.untilOutcomes(outcome)
	tm.untilTrue("the job runs again", func() bool {
		running := tm.GitHub.Jobs(githubsim.StatusRunning)
		return len(running) == 1 && running[0].ID != job && running[0].Worked
	})
	tm.finish(tm.GitHub.Jobs(githubsim.StatusRunning)[0].ID)
	tm.untilRun(job, 2, githubsim.ConclusionSuccess)
}

func (tm *team) holdForRerun() int64 {
	job := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: githubsim.Held})
	tm.untilWorking(tm.mayKill(job))
	return job
}

func TestKarpenterEndsAJobAtItsDeadline(t *testing.T) {
	tm := startWithKarpenter(t, "expireAfter: 45s, terminationGracePeriod: 45s", 1, "")
	job, node := tm.holdForRerun(), tm.nodeOf("ci-0")
	tm.kubectl("patch", "nodepool", tm.namespace, "--type=merge", `--patch={"spec": {"template": {"spec": {"expireAfter": "Never"}}}}`)
	tm.untilNode(node, "expires", isLeaving)
	tm.untilNode(node, "goes", isGone)
	assert.True(t, tm.GitHub.Job(job).Killed)
	tm.runsAgain(job, "Evicted:Restarted")
}

func TestKarpenterReplacesANodeThatVanishes(t *testing.T) {
	tm := startWithKarpenter(t, "expireAfter: Never", 1, "")
	job, node := tm.holdForRerun(), tm.nodeOf("ci-0")
	untilEqual(tm, "pods that hold the job's node", []string{"ci-0"}, func() []string { return tm.blockers(karpenter, node) })
	tm.Nodes.Lose(node)
	tm.kubectl("delete", "node", node, "--wait=false") // As the cloud's controller does for a machine that is gone.
	tm.untilNode(node, "goes", isGone)
	tm.runsAgain(job, "NodeLost:Restarted")
}
