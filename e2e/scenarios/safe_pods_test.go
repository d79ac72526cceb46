package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func TestARestrictedNamespaceTakesAPoolWithoutDockerAndSaysAtOnceThatItRefusesOneWith(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		tm.patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}`)
		tm.up(pool{kind: kind, replicas: 1, config: "dockerEnabled: false"})
		tm.run(1)

		refused := &pool{tm: tm, kind: kind, name: "docker"}
		output, err := tm.tryApply(refused.manifest())
		require.NoError(t, err)
		assert.Regexp(t, `Warning: the namespace would refuse this pool's pods: .*set dockerEnabled: false.*violates PodSecurity`, output)
	}, runnerSet, statefulSet, deployment)
}

func TestAPodGetsRequestsOnlyWhereNoLimitRangeGivesThemAndNoAccountsToken(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.create("{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 100Mi}}]}}")
	tm.up(pool{replicas: 1})
	pod := get[corev1.Pod](tm, "ci-0")
	for _, container := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
		assert.JSONEq(t, `{"cpu": "100m", "memory": "100Mi"}`, toJSON(container.Resources.Requests), container.Name)
	}
	assert.NotContains(t, toJSON(pod.Spec), "kube-api-access")

	tm.up(pool{name: "asking", replicas: 1, pod: "automountServiceAccountToken: true"})
	assert.Contains(t, toJSON(runnerOf(get[corev1.Pod](tm, "asking-0"))), "kube-api-access")
}

func TestAnImageWithAnotherEntrypointGetsTheTokenOnlyWhenItAsks(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{replicas: 1, config: "image: " + nodesim.ImageSelfRegistering})
		assert.Contains(t, p.untilReason(v1alpha1.ReasonCrashLoop), "set imageFlavor: SelfRegistering")
		p.reconfigure("imageFlavor: SelfRegistering, image: " + nodesim.ImageSelfRegistering)
		tm.run(1)
	})
}

func TestSummerwindsImageTakesAJITConfig(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.up(pool{replicas: 1, config: jit + ", dockerEnabled: false, image: " + nodesim.ImageRealSummerwind})
	assert.Contains(t, tm.runScript(`echo "$((6 * 7)) config ${ACTIONS_RUNNER_INPUT_JITCONFIG-unset}"`), "42 config unset")
	assert.Empty(t, tm.tokenSecrets())
}
