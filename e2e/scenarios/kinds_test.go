package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func runnerManifest(fields ...string) string {
	return "{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: one, labels: {team: a, argocd.argoproj.io/instance: app}}, spec: " +
		flow(append(fields, "repository: acme/app")...) + "}"
}

func (tm *team) untilRunner(name, want string) {
	tm.Helper()
	untilEqual(tm, "the Runner's phase, readiness and reason", want, func() string {
		status := get[v1alpha1.Runner](tm, name).Status
		return strings.TrimSpace(fmt.Sprintln(status.Phase, status.Ready, status.Reason))
	})
}

func TestRunnerFollowsItsSpecAfterItsJob(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	_, err := tm.tryApply(runnerManifest("image: " + nodesim.ImageMissing))
	require.NoError(t, err)
	tm.untilRunner("one", "Pending false ImagePullFailed")

	_, err = tm.tryApply(runnerManifest("ephemeral: false"))
	require.NoError(t, err)
	tm.kubectl("wait", "--for=condition=Ready", "runner/one", "--timeout=90s")
	tm.untilRunner("one", "Running true")
	assert.Regexp(t, `one +acme/app +Running`, tm.kubectl("get", "runners"))
	pod := get[corev1.Pod](tm, "one")
	assert.Equal(t, "a", pod.Labels["team"])
	assert.NotContains(t, toJSON(pod.ObjectMeta), "argocd")
	assert.NotContains(t, pod.Annotations, corev1.LastAppliedConfigAnnotation)

	job := tm.hold("one")
	_, err = tm.tryApply(runnerManifest("ephemeral: false", "labels: [new]"))
	require.NoError(t, err)
	tm.afterPasses()
	tm.finish(job)
	tm.untilOnline("new", 1)

	job = tm.hold("one")
	tm.kubectl("delete", "runner", "one", "--wait=false")
	tm.afterPasses()
	tm.finish(job)
	tm.untilEmpty()
}

func TestReplicaSetKeepsItsRunners(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		changes, err := tm.Client.Watch(t.Context(), &v1alpha1.RunnerList{}, client.InNamespace(tm.namespace))
		require.NoError(t, err)
		defer changes.Stop()
		tm.create("{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerReplicaSet, metadata: {name: ci}, spec: {template: {spec: {repository: acme/app}}}}")
		p := &pool{tm: tm, kind: replicaSet, name: "ci", replicas: 1}
		p.untilSettled()

		p.scale(5)
		p.untilSettled()
		deleted := get[v1alpha1.Runner](tm, "ci-2").UID
		tm.remove(runnerKind, "ci-2")
		tm.untilTrue("it is made again", func() bool { return get[v1alpha1.Runner](tm, "ci-2").UID != deleted })
		p.untilSettled()
		p.reconfigure("labels: [new]")
		tm.untilOnline("new", 5)

		tm.annotate(runnerKind, "ci-0", "end", "true")
		names := map[string]bool{}
		for change := range changes.ResultChan() {
			runner, _ := change.Object.(*v1alpha1.Runner)
			if names[runner.Name] = true; runner.Annotations["end"] != "" {
				break
			}
		}
		assert.Len(t, names, 5, "it never overshoots")
	})
}

func TestDeploymentKeepsOneSetPerTemplate(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		sets := func() []string { return tm.names(replicaSet) }
		p := tm.up(pool{kind: deployment, replicas: 2, config: "labels: [old]"})
		tm.patch(deployment, "ci", `{"metadata": {"labels": {"app.kubernetes.io/instance": "gitops", "kustomize.toolkit.fluxcd.io/name": "gitops"}}}`)
		first := sets()
		p.scale(3)
		p.untilSettled()
		assert.Equal(t, first, sets(), "it scales in place")

		resume := tm.Nodes.Pause(tm.namespace)
		p.reconfigure("labels: [new]")
		untilEqual(tm, "ungated pods", 6, func() int { return len(tm.ungated()) })
		tm.afterPasses()
		assert.Len(t, tm.online("old"), 3, "capacity holds until new runners are online")
		resume()
		p.untilSettled()
		assert.Len(t, sets(), 1)
		assert.NotEqual(t, first, sets())

		for _, pod := range tm.pods() {
			assert.Equal(t, "ci", pod.Labels["runner-deployment-name"])
			assert.Subset(t, slices.Collect(maps.Keys(pod.Labels)), []string{"actions-runner", "runner-template-hash", "pod-template-hash"})
		}
		assert.NotContains(t, toJSON(tm.all(replicaSet, runnerKind, "Pod")), "gitops")
	})
}

func TestStatusHookMayWriteOnlyItsOwnRunner(t *testing.T) {
	onCluster(t)
	tm := start(t, values("runner.statusUpdateHook.enabled=true"))
	p := tm.up(pool{kind: replicaSet, replicas: 2})
	tm.untilRunner("ci-0", "Registering true")
	pod := get[corev1.Pod](tm, "ci-0")
	assert.Equal(t, "true", envOf(runnerOf(pod), "RUNNER_STATUS_UPDATE_HOOK").Value)

	report := func(runner string) error {
		_, err := tm.tryKubectl("patch", "runner", runner, "--subresource=status", "--type=merge", "--as=system:serviceaccount:"+tm.namespace+":"+pod.Spec.ServiceAccountName,
			"-p", `{"status": {"phase": "Running", "message": "Run 7", "workflow": {"repository": "acme/app", "runID": "7"}}}`)
		return err
	}
	require.NoError(t, report("ci-0"))
	require.ErrorContains(t, report("ci-1"), "forbidden")
	tm.afterPasses()
	assert.Regexp(t, `Running +Run 7 +acme/app +7`, tm.kubectl("get", "runner", "ci-0"))
	p.delete()
	tm.untilEmpty()
}

func TestEveryExampleRunsAJob(t *testing.T) {
	onCluster(t)
	tm := start(t, withReceiver(values(provideAccount)))
	tm.GitHub.SetHook(tm.Hook)
	assert.NotContains(t, tm.kubectl("apply", "-f", "manifests/examples"), "Warning")
	tm.kubectl("wait", "--for=condition=Ready", "runnersets,rdeploy,rrs,hra", "--all", "--timeout=90s")
	for _, label := range []string{"docker", "kubernetes-mode", "plain", "single", "dind", "build", "autoscaled", "jit"} {
		tm.run(1, label)
	}
	tm.runIn("ci-small")
	tm.runIn("ci-large")
}

func TestARCsFlagsAreAccepted(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{Env: []string{"GITHUB_UPLOAD_URL=https://uploads.example"}, Args: []string{
		"-runner-image=mine", "--docker-gid", "7", "--docker-registry-mirror=https://mirror.example", "--runner-image-pull-secret=a", "--runner-image-pull-secret=b",
		"--common-runner-labels=x,y", "--sync-period=5m", "--default-scale-down-delay=1m", "--log-level=debug", "--log-format=json", "--queue-limit=5",
		"--k8s-client-rate-limiter-qps=20", "--k8s-client-rate-limiter-burst=30",
	}})
	tm.up(pool{kind: deployment, replicas: 1})
	assert.Subset(t, tm.online("")[0].Labels, []string{"x", "y"})
	spec := tm.pods()[0].Spec
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "a"}, {Name: "b"}}, spec.ImagePullSecrets)
	assert.Equal(t, "mine", spec.Containers[0].Image)
	assert.Equal(t, "7", envOf(&spec.InitContainers[0], "DOCKER_GROUP_GID").Value)
	assert.Contains(t, spec.InitContainers[0].Args, "--registry-mirror=https://mirror.example")
	for _, ignored := range []string{"--queue-limit", "--github-upload-url"} {
		assert.Equal(t, 1, strings.Count(tm.Log(), `"flag":"`+ignored+`"`))
	}

	tm.add(pool{kind: deployment, name: "windows", replicas: 1, config: "image: windows-runner, dockerdWithinRunnerContainer: true", pod: "nodeSelector: {kubernetes.io/os: windows}"})
	untilEqual(tm, "ungated pods", 2, func() int { return len(tm.ungated()) })
	assert.NotContains(t, toJSON(tm.pods()[1].Spec), "privileged")
}

func TestParkedPodOfADeletedRunnerDoesNotWaitForTheGarbageCollector(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.add(pool{kind: replicaSet, replicas: 1, config: ownCredential}) // Without that Secret, its pod stays gated.
		get[corev1.Pod](tm, "ci-0")
		// While this finalizer keeps the Runner, the collector leaves the pod alone.
		require.NoError(t, tm.Client.Patch(tm.ctx, tm.raw(runnerKind, "ci-0"), client.RawPatch(types.JSONPatchType,
			[]byte(`[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/hold"}]`))))
		tm.remove(runnerKind, "ci-0")
		untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
		tm.patch(runnerKind, "ci-0", `{"metadata": {"finalizers": null}}`)
	})
}
