package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// memoryLimits are those of the runners that have started.
func (tm *team) memoryLimits() (limits []string) {
	for _, pod := range tm.ungated() {
		limits = append(limits, runnerOf(&pod).Resources.Limits.Memory().String())
	}
	return limits
}

func TestASizeThatChangesGoesOrIsForbiddenEndsNoJob(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, values("sizes.big.runner.limits.memory=1Gi"))
		assert.ErrorContains(t, (&pool{tm: tm, kind: kind, name: "typo", config: "size: bug"}).tryApply(), "the known ones are: big, large, medium, small")
		p := tm.up(pool{kind: kind, replicas: 2, config: "size: big"})
		untilLimits := func(want ...string) {
			t.Helper()
			untilEqual(tm, "the runners' memory", want, tm.memoryLimits)
		}
		before := tm.uids()
		tm.restart("--sizes={big: {runner: {limits: {memory: 1Gi}}, price: 2}, small: {runner: {limits: {cpu: 3}}}}")
		tm.afterPasses()
		assert.Equal(t, before, tm.uids(), "neither a price nor another size replaces a runner")

		tm.restart("--sizes={big: {runner: {limits: {memory: 2Gi}}}}")
		untilLimits("2Gi", "2Gi")
		p.untilSettled()
		job := tm.hold(p.podNames()[0])
		tm.restart("--sizes=")
		assert.Contains(t, p.untilReason(v1alpha1.ReasonUnknownSize), `no size "big"`)
		untilLimits("2Gi")
		tm.finish(job)
		tm.untilSuccess(job)
		untilLimits()

		tm.restart("--sizes={big: {runner: {limits: {memory: 3Gi}}}}")
		untilLimits("3Gi", "3Gi")
		p.untilSettled()
		job = tm.hold(p.podNames()[0])
		tm.setPolicy("allowed-sizes=small,tiny")
		assert.Contains(t, p.untilReason(v1alpha1.ReasonSizeNotAllowed), "choose one of small")
		untilLimits("3Gi")
		tm.untilPrints(`(?s)sizes: small, tiny.*"tiny", which matches no size.*allowed-sizes=small,tiny,big`, "doctor")
		assert.ErrorContains(t, (&pool{tm: tm, kind: kind, name: "none"}).tryApply(), "limited to some sizes")
		tm.finish(job)
		p.reconfigure("size: small")
		untilLimits("4Gi", "4Gi")
	})
}

func TestAPodFromBeforeItsSizeWasDefinedNeverStarts(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.create(tm.owned(barePod("early", "repository: acme/app, size: big", "")))
		assert.ErrorContains(t, tm.tryPatch("Pod", "early", `{"metadata": {"labels": {"`+v1alpha1.LabelSize+`": "big"}}}`), "cannot change")
		tm.restart("--sizes={big: {}}")
		tm.untilGone("Pod", "early")
		assert.Empty(t, tm.starts())
	})
}

func TestAnArmSizesRunnerTellsGitHubSo(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--sizes={arm: {nodeSelector: {kubernetes.io/arch: arm64}}}"))
		require.NoError(t, tm.Nodes.Add(tm.namespace, map[string]string{corev1.LabelArchStable: "arm64"}))
		tm.up(pool{replicas: 1, config: jit + ", size: arm"})
		assert.Equal(t, tm.namespace, tm.pods()[0].Spec.NodeName)
		assert.Contains(t, tm.online("")[0].Labels, "ARM64")
		couldRun := func(label string) bool {
			_, err := tm.paddock("why", "--labels="+label, "--repository=acme/app")
			return err == nil
		}
		tm.untilTrue("why knows the architecture", func() bool { return couldRun("arm64") && !couldRun("x64") })
	})
}

// Kubernetes' own admission fills in a LimitRange's values and a runtime class's overhead, before and after Paddock's.
func TestASizeAndTheNetworkPolicyReachARunnerAndItsJobPod(t *testing.T) {
	onCluster(t)
	class := newNamespaceName()
	_, err := world.Kubectl(t.Context(), "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: "+class+"}, handler: own, overhead: {podFixed: {cpu: 7m}}}",
		"create", "-f", "-")
	require.NoError(t, err)
	tm := start(t, values(provideAccount, "sizes.small.runtimeClassName="+class, "sizes.large=null",
		"podDefaults.env[0].name=MIRROR,podDefaults.env[0].value=ours,podDefaults.securityContext.runAsNonRoot=true"))
	tm.create("{apiVersion: v1, kind: LimitRange, metadata: {name: tight}, spec: {limits: [{type: Container, default: {cpu: 200m, memory: 600Mi}}]}}")
	assert.NotContains(t, tm.kubectl("apply", "-f", "manifests/examples/teams/network-policy.yaml"), "Warning")
	p := tm.up(pool{kind: statefulSet, replicas: 1, config: "containerMode: kubernetes, size: small"})
	job := tm.hold(p.podNames()[0])

	for policy, c := range map[string]struct {
		pod    corev1.Pod
		memory string
	}{"runners": {tm.pods()[0], "1Gi"}, "job-pods": {tm.jobPods()[0], "4Gi"}} {
		container := &c.pod.Spec.Containers[0]
		assert.Equal(t, []any{c.memory, "7m", "ours", true}, []any{
			container.Resources.Limits.Memory().String(), c.pod.Spec.Overhead.Cpu().String(), envOf(container, "MIRROR").Value, *c.pod.Spec.SecurityContext.RunAsNonRoot,
		}, c.pod.Name)
		selector, err := metav1.LabelSelectorAsSelector(&get[networkingv1.NetworkPolicy](tm, policy).Spec.PodSelector)
		require.NoError(t, err)
		assert.True(t, selector.Matches(labels.Set(c.pod.Labels)), policy)
	}
	assert.ErrorContains(t, tm.tryPatch("Pod", p.podNames()[0], `{"metadata": {"labels": {"`+v1alpha1.LabelSize+`": "medium"}}}`), "cannot change")
	assert.ErrorContains(t, (&pool{tm: tm, kind: runnerSet, name: "removed", config: "size: large"}).tryApply(), "the known ones are: medium, small;")
	tm.finish(job)
	tm.untilSuccess(job)
}
