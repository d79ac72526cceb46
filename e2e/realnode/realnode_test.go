//go:build realnode

package realnode

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/e2e/certmanager"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
)

const timeout, tick = 3 * time.Minute, 250 * time.Millisecond

type site struct {
	*testing.T
	*cluster.Cluster
	github *githubsim.Server
}

func TestOnARealNode(t *testing.T) {
	s := install(t)
	// In order, since they share one node.
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"a job in each mode", site.jobInEachMode},
		{"failures", site.failures},
		{"a drain during a job", site.drainDuringJob},
		{"an upgrade during a job", site.upgradeDuringJob},
		{"a delivery through the Service", site.deliveryThroughService},
		{"uninstall", site.uninstall},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(site{t, s.Cluster, s.github}) }) {
			return
		}
	}
	for _, job := range s.github.Jobs("") {
		assert.False(t, job.Killed)
	}
}

func install(t *testing.T) site {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	c, err := cluster.Start(t.Context(), cluster.Options{
		Host: hostAddress, APIServerArgs: []string{"--enable-aggregator-routing", "--kubelet-preferred-address-types=InternalIP"},
	})
	require.NoError(t, err)
	s := site{t, c, githubsim.New()}
	t.Cleanup(s.stop)
	startNode(t, c)
	require.NoError(t, certmanager.Start(t.Context(), c))

	server := httptest.NewUnstartedServer(s.github)
	server.Listener, err = net.Listen("tcp", hostAddress+":0")
	require.NoError(t, err)
	server.Start()

	// The operator must tolerate a taint, and pass the restricted Pod Security level.
	s.kubectl("taint", "node", nodeName, "reserved=yes:NoSchedule")
	s.kubectl("create", "namespace", "paddock-system")
	s.kubectl("label", "namespace", "paddock-system", "pod-security.kubernetes.io/enforce=restricted")
	s.helm("install", "paddock", "manifests/chart", "--wait", "--set", strings.Join([]string{
		"image.repository=" + operatorImage, "image.tag=" + version, "tolerations[0].key=reserved", "tolerations[0].operator=Exists",
		"image.actionsRunnerRepositoryAndTag=" + summerwindImage, "image.dindSidecarRepositoryAndTag=" + dockerImage,
		"githubEnterpriseServerURL=" + server.URL, "authSecret.create=true", "authSecret.github_token=" + s.github.AddToken("acme"),
		"rbac.allowGrantingKubernetesContainerModePermissions=true", "extraArgs[0]=--patience=5s",
		"githubWebhookServer.enabled=true", "githubWebhookServer.secret.create=true", "githubWebhookServer.secret.github_webhook_secret_token=secret",
	}, ","))
	assert.Equal(t, "paddock "+version+"\n", s.kubectl("-n", "paddock-system", "exec", "deployment/paddock", "--", "/paddock", "version"))
	s.kubectl("create", "namespace", "team")
	s.kubectl("annotate", "namespace", "team", "actions.summerwind.dev/allowed-scopes=acme")
	s.kubectl("label", "namespace", "team", "actions.summerwind.dev/runners=enabled")
	return s
}

func (s site) stop() {
	if s.Failed() {
		for _, args := range [][]string{{"get", "runnersets,pods,events", "-A"}, {"logs", "-n", "paddock-system", "-l", "app.kubernetes.io/name=paddock"}} {
			output, _ := s.Command(context.Background(), "kubectl", args...).CombinedOutput()
			s.Log(string(output))
		}
	}
	s.Stop()
}

func (s site) kubectl(args ...string) string {
	s.Helper()
	output, err := s.Kubectl(s.Context(), "", append([]string{"-n", "team"}, args...)...)
	require.NoError(s, err)
	return output
}

func (s site) helm(args ...string) {
	s.Helper()
	output, err := s.Command(s.Context(), "helm", append(args, "--namespace=paddock-system", "--timeout=3m")...).CombinedOutput()
	require.NoError(s, err, string(output))
}

func (s site) untilOutput(want string, args ...string) {
	s.Helper()
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		output, _ := s.Kubectl(s.Context(), "", append([]string{"-n", "team"}, args...)...)
		assert.Contains(c, output, want)
	}, timeout, 2*tick)
}

func (s site) apply(manifest string) {
	s.Helper()
	// The API server can take a moment to learn of the Service's endpoints and the injected CA.
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		_, err := s.Kubectl(s.Context(), manifest, "-n", "team", "apply", "-f", "-")
		assert.NoError(c, err)
	}, timeout, tick)
}

// addSet takes fields of the spec and of the runner container, each ending in a comma.
func (s site) addSet(name, fields, runner string) {
	s.Helper()
	s.apply(fmt.Sprintf(`
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: %[1]s}
spec: {%[2]s organization: acme, labels: [%[1]s], template: {spec: {
  tolerations: [{key: reserved, operator: Exists}], containers: [{%[3]s name: runner, imagePullPolicy: Never}]}}}`, name, fields, runner))
}

func (s site) startJob(label string) int64 {
	s.Helper()
	id := s.github.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{label}, Duration: githubsim.Held})
	require.Eventually(s, func() bool { return s.github.Job(id).Worked }, timeout, tick, "a job for "+label)
	require.Empty(s, s.github.Job(id).Error)
	return id
}

func (s site) finishJob(id int64) {
	s.Helper()
	s.github.Finish(id)
	require.Equal(s, "success", s.github.Job(id).Conclusion)
}

func (s site) jobInEachMode() {
	const (
		official   = "image: '" + officialImage + "',"
		restricted = "securityContext: {runAsNonRoot: true},"
		hooks      = "containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}," +
			"jobPodTemplate: {resources: {requests: {cpu: 7m}}},"
	)
	modes := []struct{ name, fields, runner string }{
		{"sidecar", "", ""}, {"inside", "dockerdWithinRunnerContainer: true,", ""}, {"none", "dockerEnabled: false,", ""}, {"hooks", hooks, ""},
		{"official-sidecar", official, ""}, {"official-none", official + "dockerEnabled: false,", restricted}, {"official-hooks", official + hooks, restricted},
	}
	for _, mode := range modes {
		s.addSet(mode.name, mode.fields, mode.runner)
	}
	for _, mode := range modes {
		job, pod := s.startJob(mode.name), mode.name+"-0"
		// The Summerwind image's result shows that the search works.
		s.untilOutput(fmt.Sprint("job runs as uid 1001; token within reach: ", !strings.HasPrefix(mode.name, "official")), "logs", pod, "-c", "runner")
		switch {
		case strings.HasSuffix(mode.name, "hooks"):
			s.untilOutput("Running 7m", "get", "pod", pod+"-workflow", "-o=jsonpath={.status.phase} {.spec.containers[0].resources.requests.cpu}")
			assert.Equal(s, "file\n", s.kubectl("exec", pod+"-workflow", "--", "ls", "/__w/_tool"), "the job pod shares the work volume")
		case mode.name == "official-sidecar":
			assert.Equal(s, "node\n", s.kubectl("exec", pod, "-c", "docker", "--", "ls", "/home/runner/externals"))
		}
		s.finishJob(job)
	}
	s.untilOutput("No resources found", "get", "pods,jobs,secrets", "-l", "runner-pod")
	s.finishJob(s.startJob("hooks"))
	s.kubectl("delete", "runnersets", "inside", "none", "hooks", "official-sidecar", "official-none", "official-hooks", "--timeout=3m")
	s.untilOutput("No resources found", "get", "pvc,roles,jobs")
}

func (s site) failures() {
	s.addSet("silent", "dockerEnabled: false, group: nope,", "")
	s.addSet("refused", "dockerEnabled: false, group: nope, image: '"+officialImage+"',", "")
	s.addSet("outdated", "dockerEnabled: false, image: '"+officialImage+"',", "env: [{name: STANDIN_OUTDATED, value: 'yes'}],")
	for name, says := range map[string]string{"silent": "code 0 and never came online", "refused": "group named nope", "outdated": "RunnerOutdated"} {
		s.untilOutput(says, "get", "runnerset", name, "-o=jsonpath={.status.conditions}")
	}
	s.kubectl("delete", "runnersets", "silent", "refused", "outdated", "--wait=false")
}

func (s site) drainDuringJob() {
	job, drained := s.startJob("sidecar"), make(chan error)
	go func() {
		_, err := s.Kubectl(s.Context(), "", "drain", nodeName, "--pod-selector=runnerset-name=sidecar", "--delete-emptydir-data", "--timeout=3m")
		drained <- err
	}()
	s.untilOutput("removal-requested-at", "get", "pod", "sidecar-0", "-o=jsonpath={.metadata.annotations}")
	s.finishJob(job)
	require.NoError(s, <-drained)
	s.kubectl("uncordon", nodeName)
}

func (s site) upgradeDuringJob() {
	job, uid := s.startJob("sidecar"), s.kubectl("get", "pod", "sidecar-0", "-o=jsonpath={.metadata.uid}")
	s.kubectl("patch", "crd", "runnersets.actions.summerwind.dev", "--type=json", "--field-manager=helm",
		`-p=[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/5"}]`)
	s.helm("upgrade", "paddock", "manifests/chart", "--reuse-values", "--set=logFormat=json", "--force-conflicts", "--wait")
	s.untilOutput("BUSY", "get", "runnersets")
	assert.Equal(s, uid, s.kubectl("get", "pod", "sidecar-0", "-o=jsonpath={.metadata.uid}"))
	s.finishJob(job)
	s.finishJob(s.startJob("sidecar"))
}

func (s site) deliveryThroughService() {
	hook := githubsim.Hook{Secret: "secret", URL: "http://" + s.kubectl("-n", "paddock-system", "get", "service", "paddock-receiver", "-o=jsonpath={.spec.clusterIP}")}
	s.addSet("scaled", "dockerEnabled: false, replicas: 0,", "")
	s.apply(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: scaled}, spec: {
		scaleTargetRef: {kind: RunnerSet, name: scaled}, minReplicas: 0, maxReplicas: 1, scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}}`)
	s.kubectl("wait", "--for=condition=Ready", "hra/scaled", "--timeout=3m")
	require.Eventually(s, func() bool { return hook.Send("ping", []byte("{}")) == http.StatusOK }, timeout, tick)
	s.github.SetHook(hook)
	s.finishJob(s.startJob("scaled"))
}

func (s site) uninstall() {
	s.helm("uninstall", "paddock", "--wait")
	assert.Contains(s, s.kubectl("get", "runnersets", "-o=name"), "/sidecar", "the CRDs and users' objects are kept")
	assert.Empty(s, s.kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o=name"))
}
