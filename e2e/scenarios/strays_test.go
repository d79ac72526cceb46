package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func TestAHiddenJobOnARCsRunnerIsNotKilled(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := install(t, harness.Options{})
		tm.namespace = newNamespaceName()
		tm.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + tm.namespace + "}}")
		t.Cleanup(func() { tm.closeNamespace(tm.namespace) })
		get[corev1.ServiceAccount](tm, "default")
		tm.hideJobs()
		arc{tm}.runner("busy", "acme", "")
		arc{tm}.runner("idle", "acme", "")
		tm.untilOnline("arc", 2)
		job := tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Duration: githubsim.Held, OnlyOn: "busy"})
		created := get[corev1.Pod](tm, "idle").CreationTimestamp
		tm.untilTrue("the job runs, on a pod that is older than the installation", func() bool {
			return tm.GitHub.Job(job).Worked && time.Since(created.Time) > time.Second
		})

		tm.startReplica()
		assert.NoError(t, tm.AddTeam(tm.ctx, tm.namespace, "acme"))
		tm.untilOnline("arc", 1)
		tm.finish(job)
		tm.untilSuccess(job)
		untilEqual(tm, "ARC's pods", 0, func() int { return len(tm.all("Pod")) - len(tm.pods()) })
	})
}

func TestACordonDoesNotUseUpAJobsRunner(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	nodes, placement := tm.addNodes("only")
	tm.up(pool{replicas: 1, pod: placement, config: "labels: [pool]"})
	tm.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {
		metadata: {labels: {%s: "true"}, annotations: {%s: "{repository: acme/app, labels: [once]}"}},
		spec: {restartPolicy: Never, %s, containers: [{name: runner, image: summerwind/actions-runner}]}}}}`,
		v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, placement))
	tm.untilOnline("once", 1)
	tm.afterPasses()

	tm.cordon(nodes[0])
	tm.untilOnline("pool", 0)
	tm.afterPasses()
	assert.Len(t, tm.online("once"), 1)
}
