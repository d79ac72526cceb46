//go:build schedulers

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

const kueueConfig = `{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, namespace: kueue-system,
	health: {healthProbeBindAddress: "0"}, metrics: {bindAddress: "0"}, leaderElection: {leaderElect: false},
	webhook: {host: 127.0.0.1, port: %s, certDir: %s}, featureGates: {VisibilityOnDemand: false},
	integrations: {frameworks: [batch/job, pod, deployment, statefulset]}}`

// runKueue serves its webhooks on loopback with a certificate made here. It still insists on filling a Secret, and on
// putting that CA into its CRDs.
var runKueue = sync.OnceValue(func() error {
	ctx, address, dir := context.Background(), cluster.FreeAddress(), world.Path("kueue")
	built, err := tools.BuildScheduler(ctx, "sigs.k8s.io/kueue", "cmd/kueue")
	if err != nil {
		return err
	}
	kubectl := func(args ...string) error {
		_, err := world.Kubectl(ctx, "", args...)
		return err
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	err = errors.Join(err, cert.WriteCert(dir+"/tls.crt", chain), os.WriteFile(dir+"/tls.key", key, 0o600),
		os.WriteFile(dir+"/config.yaml", fmt.Appendf([]byte("---\n"), kueueConfig, cluster.Port(address), dir), 0o600),
		kubectl("create", "namespace", "kueue-system"), kubectl("-n", "kueue-system", "create", "secret", "generic", "kueue-webhook-server-cert"),
		kubectl("create", "-f", built.Source+"/config/components/crd/bases"))
	for _, kind := range []string{"localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"} {
		err = errors.Join(err, kubectl("patch", "crd", kind+".kueue.x-k8s.io", "--type=merge", `--patch={"spec": {"conversion": {"strategy": "Webhook",
			"webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://`+address+`/convert"}}}}}`))
	}
	if err != nil {
		return err
	}
	process, err := world.Run(built.Program, "--kubeconfig="+world.Kubeconfig, "--config="+dir+"/config.yaml")
	if err != nil {
		return err
	}
	if err := registerKueue(ctx, built.Source, address, chain); err != nil {
		return err
	}
	return process.WaitUntil(ctx, func() error {
		_, err := world.Kubectl(ctx, "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}", "apply", "-f", "-")
		return err
	})
})

// registerKueue applies its webhooks for the namespaces that have the label kueue, so that they delay no other test.
func registerKueue(ctx context.Context, source, address string, ca []byte) error {
	text, err := os.ReadFile(source + "/config/components/webhook/manifests.yaml")
	if err != nil {
		return err
	}
	configurations, err := harness.Decode(text)
	for _, configuration := range configurations {
		configuration.SetName("kueue")
		webhooks, _ := configuration.Object["webhooks"].([]any)
		for _, item := range webhooks {
			webhook, _ := item.(map[string]any)
			path, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path")
			webhook["clientConfig"] = map[string]any{"url": "https://" + address + path, "caBundle": ca}
			webhook["namespaceSelector"] = map[string]any{"matchLabels": map[string]any{"kueue": "on"}}
		}
		_, applyErr := world.Kubectl(ctx, toJSON(configuration), "create", "-f", "-")
		err = errors.Join(err, applyErr)
	}
	return err
}

// startWithKueue gives the team a queue with room for one pod, in which a more important pod takes another's place.
func startWithKueue(t *testing.T, queue string) *team {
	t.Helper()
	onCluster(t)
	require.NoError(t, runKueue())
	tm := start(t, harness.Options{})
	tm.kubectl("label", "namespace", tm.namespace, "kueue=on")
	tm.create(fmt.Sprintf(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %[1]s}, spec: {namespaceSelector: {},
		preemption: {withinClusterQueue: LowerPriority}, resourceGroups: [{coveredResources: [pods, cpu, memory], flavors: [{name: any,
		resources: [{name: pods, nominalQuota: 1}, {name: cpu, nominalQuota: 100}, {name: memory, nominalQuota: 1Ti}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[2]s}, spec: {clusterQueue: %[1]s}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: %[1]s}, value: 100}`, tm.namespace, queue))
	tm.kubectl("wait", "--for=condition=Active", "localqueue/"+queue)
	return tm
}

func TestKueueAdmitsAndPreemptsRunners(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ kind, queue string }{
		"a RunnerSet":        {runnerSet, "runners"},
		"a RunnerDeployment": {deployment, "runners"},
		"a RunnerDeployment in the default queue": {deployment, "default"},
	} {
		t.Run(name, func(t *testing.T) {
			tm := startWithKueue(t, c.queue)
			p := &pool{tm: tm, kind: c.kind, name: "ci", replicas: 2, config: "labels: [ci], " + jit, pod: "nodeSelector: {}", spec: rerunOnce}
			manifest := p.manifest()
			if c.queue != "default" {
				manifest = strings.Replace(manifest, "template: {", "template: {metadata: {labels: {kueue.x-k8s.io/queue-name: "+c.queue+"}}, ", 1)
			}
			tm.create(manifest)
			tm.untilOnline("ci", 1)
			p.untilSays(v1alpha1.ReasonHeldByGate, "waits for the scheduling gate kueue.x-k8s.io/")
			assert.Equal(t, 1, tm.configsMade(), "a pod that Kueue holds has no runner at GitHub")
			tm.run(3, "ci")
			assert.Equal(t, 1, tm.mostAtOnce())

			job := tm.holdForRerun()
			tm.requireRefusal(tm.deletePod(tm.podOfJob(job)), "is running a job")
			tm.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: train, image: busybox}]},
				metadata: {name: urgent, labels: {kueue.x-k8s.io/queue-name: %s, kueue.x-k8s.io/priority-class: %s}}}`, c.queue, tm.namespace))
			tm.untilTrue("the urgent pod has the room", func() bool { return tm.nodeOf("urgent") != "" })
			require.NoError(t, tm.deletePod("urgent"))
			tm.runsAgain(job, "Preempted:Restarted")
			assert.Zero(t, tm.metric("paddock_runner_failures_total"))
		})
	}
}
