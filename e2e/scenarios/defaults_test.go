package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestPodDefaultsReachRunnersAndJobPodsAndATeamsOwnWin(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		class := newNamespaceName()
		_, err := world.Kubectl(t.Context(), "", "create", "priorityclass", class, "--value=7", "--preemption-policy=Never")
		require.NoError(t, err)
		tm := start(t, values(provideAccount, "podDefaults.priorityClassName="+class, "podDefaults.nodeSelector.team="+class,
			"podDefaults.tolerations[0].key=ci,podDefaults.tolerations[0].operator=Exists", "podDefaults.labels.cost=ci",
			"podDefaults.annotations.note=$(HOME)", "podDefaults.resources.requests.cpu=10m,podDefaults.resources.requests.memory=10Mi",
			"podDefaults.proxy.https=http://proxy.example.test:3128,podDefaults.proxy.noProxy=.internal"))
		require.NoError(t, tm.Nodes.Add(class, map[string]string{"team": class}, corev1.Taint{Key: "ci", Effect: corev1.TaintEffectNoSchedule}))
		p := tm.up(pool{
			kind: kind, replicas: 1, config: "containerMode: kubernetes",
			pod: "containers: [{name: runner, image: summerwind/actions-runner, resources: {limits: {cpu: 5m}}, env: [{name: no_proxy, value: mine}]}]",
		})
		job := tm.hold(p.podNames()[0])

		runner, jobPod := tm.pods()[0], tm.jobPods()[0]
		for _, pod := range []corev1.Pod{runner, jobPod} {
			container := &pod.Spec.Containers[0]
			assert.Equal(t, []any{class, int32(7), "ci", "$(HOME)", "10Mi", "http://proxy.example.test:3128"}, []any{
				pod.Spec.NodeName, *pod.Spec.Priority, pod.Labels["cost"], pod.Annotations["note"],
				container.Resources.Requests.Memory().String(), envOf(container, "https_proxy").Value,
			}, pod.Name)
		}
		own := runnerOf(&runner)
		assert.Equal(t, []string{"5m", "mine", ""}, []string{own.Resources.Requests.Cpu().String(), envOf(own, "no_proxy").Value, envOf(own, "NO_PROXY").Value})
		tm.finish(job)
		tm.untilSuccess(job)

		p.untilSettled()
		tm.restart(`--pod-defaults={labels: {cost: other}}`)
		tm.untilTrue("the changed default has replaced the runner", func() bool {
			pods := tm.ungated()
			return len(pods) == 1 && pods[0].Labels["cost"] == "other" && pods[0].Spec.PriorityClassName == ""
		})
	})
}

func TestRealAgentTrustsTheAdministratorsCABundle(t *testing.T) {
	onCluster(t)
	tm := startWithPrivateCA(t)
	tm.restart("--pod-defaults=" + toJSON(map[string]string{"caBundle": get[corev1.ConfigMap](tm, "ca").Data["ca.crt"]}))
	tm.add(pool{replicas: 1, config: realOfficial})
	assert.Contains(t, tm.runScript(`echo "at $GITHUB_SERVER_URL"`), "at https://secure.")
}
