package scenarios

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

const unanswered = "failed calling webhook"

// otherPod is one that is no runner of Paddock's, and has started.
func (tm *team) otherPod(name, labels string) {
	tm.Helper()
	tm.create("{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", labels: {" + labels + "}}, spec: {containers: [{name: main, image: example.test/any}]}}")
	tm.untilTrue(name+" runs", func() bool { return get[corev1.Pod](tm, name).Status.Phase == corev1.PodRunning })
}

func TestOneFrozenReplicaOfTwoLetsNoRemovalThrough(t *testing.T) {
	aloneOnCluster(t) // Every eviction in the cluster would wait for the frozen replica.
	tm := start(t, values("replicaCount=2", "enableLeaderElection=true"))
	tm.up(pool{replicas: 2})
	jobs := []int64{tm.hold("ci-0"), tm.hold("ci-1")}
	tm.requireRefusal(tm.evict("ci-0"), "is running a job") // The API server now has its connection to the first.
	frozen := tm.Replicas[0]
	tm.startReplica()
	frozen.Signal(syscall.SIGSTOP)

	deleted := make(chan error)
	go func() { deleted <- tm.deletePod("ci-1") }()
	assert.ErrorContains(t, tm.evict("ci-0"), unanswered)
	require.Error(t, <-deleted)

	frozen.Kill()
	tm.untilTrue("the other replica guards", func() bool { return apierrors.IsTooManyRequests(tm.evict("ci-0")) })
	tm.finish(jobs...)
}

func TestWhileNoReplicaAnswersOnlyWhatCouldEndAJobWaits(t *testing.T) {
	onCluster(t)
	tm := start(t, values(harness.ScaleSets, trustEachOther))
	doomed, operators := tm.other(allowedScopes), tm.in(tm.Name)
	require.NoError(t, tm.AddTeam(tm.ctx, tm.Name, allowedScopes))
	operators.otherPod(tm.Name+"-5d9c7b6f4-x7k2p", "")
	operators.otherPod("neighbour", "")
	doomed.up(pool{kind: statefulSet, name: "doomed", replicas: 1, pod: "terminationGracePeriodSeconds: 0"})
	p := tm.up(pool{kind: statefulSet, replicas: 4})
	kept, forced, allowed := tm.hold("ci-0"), tm.hold("ci-1"), tm.hold("ci-2")
	tm.mayKill(forced, allowed)
	tm.otherPod("of-arc", "actions-runner: ''")
	tm.otherPod("of-a-set", "actions-ephemeral-runner: 'True'")
	tm.otherPod("database", "")
	tm.Replicas[0].Kill()

	for _, pod := range []string{"ci-0", "of-arc", "of-a-set"} {
		require.ErrorContains(t, tm.evict(pod), unanswered)
		require.ErrorContains(t, tm.deletePod(pod), unanswered)
	}
	require.NoError(t, tm.deletePod("database"))

	t.Log("A user can still end a job")
	tm.kubectl("delete", "pod", "ci-1", "of-arc", "--force", "--wait=false")
	tm.kubectl("annotate", "pod", "ci-2", "of-a-set", v1alpha1.AnnotationAllowDisruption+"=true")
	tm.kubectl("delete", "pod", "ci-2", "of-a-set", "--wait=false")
	tm.untilTrue("both jobs are ended", func() bool { return tm.GitHub.Job(forced).Killed && tm.GitHub.Job(allowed).Killed })

	t.Log("The operator's own pods can be moved, a kubelet is not held up, and a namespace can go")
	require.NoError(t, operators.evict(tm.Name+"-5d9c7b6f4-x7k2p"))
	require.ErrorContains(t, operators.evict("neighbour"), unanswered)
	tm.kubectl("delete", "pod", "ci-3", "--as=system:node:node-a", "--as-group=system:nodes", "--as-group=system:masters")
	tm.kubectl("delete", "namespace", doomed.namespace, "--wait=false")
	doomed.untilGone("Pod", "doomed-0")

	t.Log("The garbage collector takes a pod once its job has ended")
	p.delete()
	tm.untilGone("Pod", "ci-2")
	assert.Nil(t, get[corev1.Pod](tm, "ci-0").DeletionTimestamp)
	tm.finish(kept)
	tm.untilGone("Pod", "ci-0")
	assert.False(t, tm.GitHub.Job(kept).Killed)
}

func TestJobsAreGuardedFromEvictionWhileANamespaceThatHasOptedOutDrains(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.up(pool{replicas: 1, config: kubernetesMode})
	job := tm.hold("ci-0")
	tm.otherPod("database", "")
	tm.kubectl("label", "namespace", tm.namespace, v1alpha1.LabelOptIn+"-")
	tm.untilTrue("admission has noticed", func() bool {
		return tm.Client.Create(tm.ctx, tm.runnerPod("probe", "nonsense: true"), client.DryRunAll) == nil
	})

	tm.requireRefusal(tm.evict("ci-0"), "is running a job")
	tm.requireRefusal(tm.evict("ci-0-workflow"), "is part of the job")
	require.NoError(t, tm.evict("database"))
	tm.finish(job)
}
