package scenarios

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func TestAJobSucceedsThoughItsSidecarEndsAfterItsRunner(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.up(pool{name: "witness", replicas: 1, scope: "repository: acme/other"}) // It keeps lists coming.
	nodes, placement := tm.addNodes("own")
	tm.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {backoffLimit: 0, template: {
		metadata: {labels: {%s: "true"}, annotations: {%s: "{repository: acme/app, labels: [batch]}"}},
		spec: {%s, restartPolicy: Never, terminationGracePeriodSeconds: 120, containers: [{name: runner, image: summerwind/actions-runner}, {name: slow, image: slow}]}}}}`,
		v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, placement))
	tm.untilOnline("batch", 1)
	name := tm.pods()[0].Name
	tm.run(1, "batch")
	tm.untilTrue("the runner has ended", func() bool {
		pod := &corev1.Pod{}
		return tm.Client.Get(tm.ctx, tm.key(name), pod) != nil || runnerpod.HasEnded(pod)
	})
	tm.afterPasses()
	require.Len(t, tm.pods(), 2)
	require.Nil(t, tm.pods()[0].DeletionTimestamp)

	// The simulated node never ends a sidecar, so the test speaks in its place.
	tm.Nodes.Lose(nodes[0])
	tm.kubectl("patch", "pod", name, "--subresource=status", "-p", `{"status": {"phase": "Succeeded"}}`)
	tm.kubectl("wait", "--for=condition=Complete", "job/batch", "--timeout=90s")
	assert.Zero(t, get[batchv1.Job](tm, "batch").Status.Failed)
	untilEqual(tm, "pods", 1, func() int { return len(tm.pods()) })
}
