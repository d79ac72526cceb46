package scenarios

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

func TestWhatARCMakesSenseOfRunsJobs(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		output, err := tm.tryApply(`{apiVersion: ` + legacyAPI + `, kind: RunnerDeployment, metadata: {name: ci}, spec: {template: {spec:
		{repository: acme/app, labels: ["one,two"], containerMode: docker, dockerMTU: 0}}}}
---
{apiVersion: ` + legacyAPI + `, kind: HorizontalRunnerAutoscaler, metadata: {name: ci}, spec: {scaleTargetRef: {name: ci}, minReplicas: 0, maxReplicas: 2,
		metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns, repositoryNames: [acme/app]}]}}`)
		require.NoError(t, err)
		assert.Regexp(t, `(?s)Warning: \S*containerMode.*Warning: \S*repositoryNames`, output)
		untilEqual(tm, "the count", "0", func() string { return toJSON(get[v1alpha1.RunnerDeployment](tm, "ci").Spec.Replicas) })
		tm.run(1, "one", "two")
	})
}

func TestANodesNameInATemplatePinsItsPods(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.up(pool{name: "pinned", replicas: 2, pod: "nodeName: node-b"})
	for _, name := range []string{"pinned-0", "pinned-1"} {
		assert.Equal(t, "node-b", get[corev1.Pod](tm, name).Spec.NodeName)
	}
}

func TestConvertedValuesRender(t *testing.T) {
	onCluster(t)
	convert := world.Command(t.Context(), "paddock", "convert", "values", "-")
	convert.Stdin = strings.NewReader(`
replicaCount: "2"
image: {repository: summerwind/actions-runner-controller, tag: v0.27.6}
metrics: {serviceMonitor: false, proxy: {enabled: true, image: {tag: v0.13.1}}}
actionsMetricsServer: {enabled: false}
githubWebhookServer:
  enabled: true
  replicaCount: 1
  env: [{name: TZ, value: Europe/Berlin}]
  service: {type: NodePort, ports: [{name: http, port: 8000, targetPort: http, nodePort: 30080}]}
  ingress: {enabled: true, ingressClassName: nginx, hosts: [{host: hooks.example.com, paths: [/arc]}]}
`)
	converted, err := convert.Output()
	require.NoError(t, err)
	helm := world.Command(t.Context(), "helm", "template", "paddock", "manifests/chart", "--kube-version", tools.KubernetesVersion(), "-f", "-")
	helm.Stdin = strings.NewReader(string(converted))
	text, err := helm.CombinedOutput()
	require.NoError(t, err, string(text))
	objects, err := harness.Decode(text)
	require.NoError(t, err)

	operator := find[appsv1.Deployment](t, objects, "Deployment")[0].Spec.Template.Spec.Containers[0]
	assert.Contains(t, operator.Image, "paddock")
	assert.Equal(t, "Europe/Berlin", envOf(&operator, "TZ").Value)
	assert.NotRegexp(t, `secretKeyRef":\{"key":"[^"]*","name":"[^"]*"\}`, toJSON(operator.Env), "a Secret that nothing makes must not stop the pods")
	assert.Contains(t, toJSON(find[corev1.Service](t, objects, "Service")), `"nodePort":30080`)
	route := find[networkingv1.Ingress](t, objects, "Ingress")[0].Spec.Rules[0].HTTP.Paths[0]
	assert.Equal(t, []string{"/arc", "paddock-receiver"}, []string{route.Path, route.Backend.Service.Name})
}

func TestReceiverRefusesDeliveriesUntilItHasASecret(t *testing.T) {
	onCluster(t)
	tm := startWithHook(t, harness.Options{Env: []string{"GITHUB_WEBHOOK_SECRET_TOKEN="}})
	tm.add(pool{}).autoscale(0, 1, followJobs)
	tm.untilLog("refuses every delivery")
	tm.queue(0)
	tm.untilTrue("a delivery is refused", func() bool { return tm.metric("paddock_webhook_deliveries_total", `"503"`) > 0 })
	tm.untilPrints(`receiver: .*github_webhook_secret_token`, "doctor")

	tm.putSecret(tm.Name, "github-webhook-server", map[string]string{"github_webhook_secret_token": tm.Hook.Secret})
	tm.untilTrue("a delivery is taken", func() bool {
		tm.GitHub.Cancel(tm.queue(0))
		return tm.metric("paddock_webhook_deliveries_total", `"200"`) > 0
	})
	tm.run(1)
}
