//go:build realnode

package realnode

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/certmanager"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

const timeout, tick = 3 * time.Minute, 250 * time.Millisecond

type site struct {
	testing.TB
	*cluster.Cluster
	github *githubsim.Server
	// ca is the private CA of the simulator's HTTPS port.
	ca        []byte
	namespace string
}

// The port is 80, since registration drops any other. The network namespace is the test's own.
const githubURL = "http://" + hostAddress

const registryAddress, mirrorURL = hostAddress + ":5000", "http://" + hostAddress + ":5000"

func TestOnARealNode(t *testing.T) {
	s := install(t)
	// In order, since they share one node.
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"the README's pool", site.readmePool},
		{"a node without rootless Docker", site.nodeWithoutRootlessDocker},
		{"one-job and persistent runners", site.plainRunners},
		{"Docker", site.docker},
		{"a cache for rootless Docker", site.dockerCache},
		{"the examples for builds", site.buildExamples},
		{"JIT configs in every mode", site.jitConfigs},
		{"a scale set from zero", site.scaleSet},
		{"one pool in two sizes", site.sizedJobs},
		{"kubernetes mode", site.kubernetesMode},
		{"the cache", site.sharedCache},
		{"kubernetes mode in a strict namespace on a full node", site.strictNamespace},
		{"users and file systems", site.usersAndFileSystems},
		{"a private CA", site.privateCA},
		{"failures", site.failures},
		{"a job that runs out of memory", site.outOfMemory},
		{"ending a job on purpose", site.endJobOnPurpose},
		{"jobs that GitHub does not show", site.hiddenJobs},
		{"a drain during a job", site.drainDuringJob},
		{"an upgrade during a job", site.upgradeDuringJob},
		{"a delivery through the Service", site.deliveryThroughService},
		{"uninstall", site.uninstall},
	} {
		if !t.Run(step.name, func(t *testing.T) { s := s; s.TB = t; step.run(s) }) {
			return
		}
	}
	for _, job := range s.github.Jobs("") {
		if job.Labels[0] != "hungry" { // The kernel may kill only its step.
			assert.Equal(t, job.Labels[0] == "ended", job.Killed, job.Labels)
		}
	}
}

func install(t testing.TB, apiServerArgs ...string) site {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	c, err := cluster.Start(t.Context(), cluster.Options{
		Host: hostAddress, APIServerArgs: append(apiServerArgs, "--enable-aggregator-routing", "--kubelet-preferred-address-types=InternalIP"),
	})
	require.NoError(t, err)
	s := site{TB: t, Cluster: c, github: githubsim.New(), namespace: "team"}
	s.github.Spare(tools.AgentVersion)
	t.Cleanup(s.stop)
	images := buildImages(t)
	startNode(t, c, images)
	require.NoError(t, certmanager.Start(t.Context(), c))

	s.ca = s.serveGitHub()
	s.serveMirror(images)

	// The operator must tolerate a taint, and pass the restricted Pod Security level.
	s.kubectl("taint", "node", nodeName, "reserved=yes:NoSchedule")
	s.kubectl("create", "namespace", "paddock-system")
	s.kubectl("label", "namespace", "paddock-system", "pod-security.kubernetes.io/enforce=restricted")
	s.helm("install", "paddock", "manifests/chart", "--wait", "--set-json=sizes="+sizes, "--set", strings.Join([]string{
		"image.repository=" + operatorImage, "image.tag=" + version, "tolerations[0].key=reserved", "tolerations[0].operator=Exists",
		"image.actionsRunnerRepositoryAndTag=" + summerwindImage, "image.dindSidecarRepositoryAndTag=" + dockerImage,
		"image.officialRunnerRepositoryAndTag=" + officialImage, "image.rootlessDindSidecarRepositoryAndTag=" + rootlessImage, "teamsTrustEachOther=true",
		"githubEnterpriseServerURL=" + githubURL + ",allowedGitHubHosts={" + hostAddress + "}", "authSecret.create=true", "authSecret.github_token=" + s.github.AddToken("acme"),
		"rbac.allowGrantingKubernetesContainerModePermissions=true", "extraArgs[0]=--patience=5s",
		"cache.enabled=true", "cache.tolerations[0].key=reserved", "cache.tolerations[0].operator=Exists", "cache.resources.requests.cpu=1m",
		"githubWebhookServer.enabled=true", "githubWebhookServer.secret.create=true", "githubWebhookServer.secret.github_webhook_secret_token=secret",
	}, ","))
	assert.Equal(t, "paddock "+version+"\n", s.kubectl("-n", "paddock-system", "exec", "deployment/paddock", "--", "/paddock", "version"))
	s.addNamespace()
	return s
}

func (s site) addNamespace() {
	s.kubectl("create", "namespace", s.namespace)
	s.kubectl("annotate", "namespace", s.namespace, "actions.summerwind.dev/allowed-scopes=acme,acme/app")
	s.kubectl("label", "namespace", s.namespace, "actions.summerwind.dev/runners=enabled")
}

func (s site) listen(port string, handler http.Handler) *httptest.Server {
	listener, err := net.Listen("tcp", hostAddress+":"+port)
	require.NoError(s, err)
	return &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
}

func (s site) serveGitHub() (ca []byte) {
	chain, key, err := cert.GenerateSelfSignedCertKey(hostAddress, nil, nil)
	require.NoError(s, err)
	pair, err := tls.X509KeyPair(chain, key)
	require.NoError(s, err)
	secure := s.listen("443", s.github)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	secure.StartTLS()
	s.listen("80", s.github).Start()
	_, ca = pem.Decode(chain) // The CA follows the server's own certificate.
	return ca
}

// serveMirror stands in for Docker Hub, and for the registry of the default images, which the kubelet always pulls.
func (s site) serveMirror(images map[string]v1.Image) {
	s.listen("5000", registry.New(registry.Logger(log.New(io.Discard, "", 0)))).Start()
	for _, image := range []string{busyboxImage, webImage, jobImage, summerwindImage, officialImage} {
		_, path, _ := strings.Cut(strings.Replace(image, "/busybox", "/library/busybox", 1), "/")
		reference, err := name.ParseReference(registryAddress+"/"+path, name.Insecure)
		require.NoError(s, err)
		require.NoError(s, remote.Write(reference, images[image]))
	}
}

func (s site) stop() {
	if s.Failed() {
		for _, args := range [][]string{
			{"get", "pods", "-A"}, {"get", "events", "-A", "--field-selector=type=Warning"},
			{"get", "runnersets", "-A", `-o=jsonpath={range .items[*]}{.metadata.name}: {.status.conditions[0].message}{"\n"}{end}`},
			{"logs", "-n", "paddock-system", "-l", "app.kubernetes.io/name=paddock", "--tail=-1"},
			{"logs", "-n", "paddock-system", "-l", "app.kubernetes.io/name=paddock", "--previous"},
			{"logs", "-n", "paddock-system", "-l", "app.kubernetes.io/name=paddock-cache", "--tail=-1"},
			{"logs", "-n", s.namespace, "-l", "actions.summerwind.dev/runner", "--all-containers", "--prefix", "--ignore-errors", "--tail=20"},
		} {
			output, _ := s.Command(context.Background(), "kubectl", args...).CombinedOutput()
			s.Log(string(output))
		}
	}
	s.Stop()
}

func (s site) kubectl(args ...string) string {
	s.Helper()
	output, err := s.Kubectl(s.Context(), "", append([]string{"-n", s.namespace}, args...)...)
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
		output, _ := s.Kubectl(s.Context(), "", append([]string{"-n", s.namespace}, args...)...)
		assert.Contains(c, output, want)
	}, timeout, 2*tick)
}

func (s site) apply(manifest string) {
	s.Helper()
	// The API server can take a moment to learn of the Service's endpoints and the injected CA.
	require.EventuallyWithT(s, func(c *assert.CollectT) {
		_, err := s.Kubectl(s.Context(), manifest, "-n", s.namespace, "apply", "-f", "-")
		assert.NoError(c, err)
	}, timeout, tick)
}

// set is a RunnerSet whose name is its label. The other fields are YAML, and each ends in a comma.
type set struct {
	name, config string
	// pod has fields of the pod, and runner those of its runner container.
	pod, runner string
}

const (
	official = "image: '" + officialImage + "',"
	noDocker = "dockerEnabled: false,"
)

func (s site) add(sets ...set) {
	s.Helper()
	for _, set := range sets {
		s.apply(fmt.Sprintf(`
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: %[1]s}
spec: {%[2]s organization: acme, labels: [%[1]s], template: {spec: {%[3]s
  tolerations: [{key: reserved, operator: Exists}], containers: [{%[4]s name: runner, imagePullPolicy: Never}]}}}`, set.name, set.config, set.pod, set.runner))
	}
}

// removeSets takes their load off the node. It does not wait for runners that are still starting.
func (s site) removeSets() { s.kubectl("delete", "runnersets", "--all", "--wait=false") }

func (s site) queue(label string, job githubsim.Job) int64 {
	job.Repository, job.Labels = "acme/app", []string{label}
	return s.github.Queue(job)
}

func steps(scripts ...string) githubsim.Job { return githubsim.Job{Steps: scripts} }

// await returns the log of a job once it has succeeded.
func (s site) await(id int64) string {
	s.Helper()
	require.Eventually(s, func() bool { return s.github.Job(id).Status == githubsim.StatusCompleted }, timeout, tick, "a job for %s", s.github.Job(id).Labels)
	job := s.github.Job(id)
	if job.Conclusion != githubsim.ConclusionSuccess {
		s.Log(s.agentLogs(job.Runner))
	}
	require.Equal(s, githubsim.ConclusionSuccess, job.Conclusion, "%s\n%s\n%s", job.Labels, job.Error, job.Log)
	return job.Log
}

// agentLogs are the output of a runner's pod, and the ends of the files that its agent keeps for itself, if it still runs.
func (s site) agentLogs(runner string) string {
	pod, _ := s.Kubectl(s.Context(), "", "-n", s.namespace, "get", "pods", fmt.Sprintf("-o=jsonpath={.items[?(@.metadata.annotations.%s==%q)].metadata.name}",
		strings.ReplaceAll(v1alpha1.AnnotationRunnerName, ".", `\.`), runner))
	output, _ := s.Kubectl(s.Context(), "", "-n", s.namespace, "logs", pod, "--all-containers", "--tail=200")
	files, _ := s.Kubectl(s.Context(), "", "-n", s.namespace, "exec", pod, "-c", "runner", "--",
		"sh", "-c", "tail -n 200 /runner/_diag/*.log /home/runner/_diag/*.log")
	return output + files
}

// run gives each set the job, and returns the logs by the set's name.
func (s site) run(job githubsim.Job, sets ...set) map[string]string {
	s.Helper()
	ids, logs := map[string]int64{}, map[string]string{}
	for _, set := range sets {
		ids[set.name] = s.queue(set.name, job)
	}
	for name, id := range ids {
		logs[name] = s.await(id)
	}
	return logs
}

func (s site) startJob(label string, job githubsim.Job) int64 {
	s.Helper()
	job.Duration = githubsim.Held
	id := s.queue(label, job)
	require.Eventually(s, func() bool { return s.github.Job(id).Worked }, timeout, tick, "a job for "+label)
	require.Empty(s, s.github.Job(id).Error, s.github.Job(id).Log)
	return id
}

func (s site) finishJob(id int64) {
	s.Helper()
	s.github.Finish(id)
	s.await(id)
}

// GitHub calls these runners idle and would accept their removal, so only the kubelet's logs protect their jobs.
func (s site) hiddenJobs() {
	s.github.Configure(func(settings *githubsim.Settings) { settings.BusyLag = time.Hour })
	defer s.github.Configure(func(settings *githubsim.Settings) { settings.BusyLag = 0 })
	shrunk, rolled := set{name: "shrunk", config: official + noDocker}, set{name: "rolled", config: noDocker + "ephemeral: false,"}
	s.add(shrunk, rolled, set{name: "evicted", config: official + noDocker + "ephemeral: false,"})
	s.await(s.queue("rolled", steps("true"))) // An earlier job must not hide the next.
	jobs := []int64{s.startJob("shrunk", steps()), s.startJob("rolled", steps()), s.startJob("evicted", steps())}

	s.kubectl("scale", "runnerset/shrunk", "--replicas=0")
	rolled.pod = "terminationGracePeriodSeconds: 31,"
	s.add(rolled)
	_, err := s.Kubectl(s.Context(), "", "drain", nodeName, "--pod-selector=runnerset-name=evicted", "--delete-emptydir-data", "--timeout=3s")
	require.ErrorContains(s, err, "is running a job")
	for _, name := range []string{"shrunk", "rolled", "evicted"} {
		s.untilOutput("busy=1", "get", "runnerset", name, "-o=jsonpath=busy={.status.busyReplicas}")
	}
	for _, job := range jobs {
		s.finishJob(job)
	}
	s.kubectl("uncordon", nodeName)
	s.kubectl("delete", "runnersets", "--all", "--timeout=3m")
}

func (s site) drainDuringJob() {
	s.add(set{name: "sidecar"}, set{name: "drained", config: official + noDocker})
	jobs, drained := []int64{s.startJob("sidecar", steps()), s.startJob("drained", steps())}, make(chan error)
	go func() {
		_, err := s.Kubectl(s.Context(), "", "drain", nodeName, "--pod-selector=runnerset-name in (sidecar, drained)", "--delete-emptydir-data", "--timeout=3m")
		drained <- err
	}()
	for i, pod := range []string{"sidecar-0", "drained-0"} {
		s.untilOutput("removal-requested-at", "get", "pod", pod, "-o=jsonpath={.metadata.annotations}")
		s.finishJob(jobs[i])
	}
	require.NoError(s, <-drained)
	s.kubectl("delete", "runnerset", "drained", "--wait=false")
	s.kubectl("uncordon", nodeName)
}

func (s site) upgradeDuringJob() {
	job, uid := s.startJob("sidecar", steps()), s.kubectl("get", "pod", "sidecar-0", "-o=jsonpath={.metadata.uid}")
	s.kubectl("patch", "crd", "runnersets.actions.summerwind.dev", "--type=json", "--field-manager=helm",
		`-p=[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/5"}]`)
	s.helm("upgrade", "paddock", "manifests/chart", "--reuse-values", "--set=logFormat=json", "--force-conflicts", "--wait")
	s.untilOutput("BUSY", "get", "runnersets")
	assert.Equal(s, uid, s.kubectl("get", "pod", "sidecar-0", "-o=jsonpath={.metadata.uid}"))
	s.finishJob(job)
	s.await(s.queue("sidecar", steps("true")))
}

func (s site) followEvents() {
	hook := githubsim.Hook{Secret: "secret", URL: "http://" + s.kubectl("-n", "paddock-system", "get", "service", "paddock-receiver", "-o=jsonpath={.spec.clusterIP}")}
	require.Eventually(s, func() bool { return hook.Send("ping", []byte("{}")) == http.StatusOK }, timeout, tick)
	s.github.SetHook(hook)
}

func (s site) deliveryThroughService() {
	s.add(set{name: "scaled", config: noDocker + "replicas: 0,"})
	s.apply(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: scaled}, spec: {
		scaleTargetRef: {kind: RunnerSet, name: scaled}, minReplicas: 0, maxReplicas: 1, scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}}`)
	s.kubectl("wait", "--for=condition=Ready", "hra/scaled", "--timeout=3m")
	s.followEvents()
	s.await(s.queue("scaled", steps("true")))
}

func (s site) uninstall() {
	job, uninstalled := s.startJob("sidecar", steps()), make(chan error, 1)
	go func() {
		uninstalled <- s.Command(s.Context(), "helm", "uninstall", "paddock", "--namespace=paddock-system", "--timeout=5m").Run()
	}()
	online := func() []githubsim.Runner {
		return slices.DeleteFunc(s.github.Runners(""), func(runner githubsim.Runner) bool { return !runner.Online })
	}
	s.untilSays("sidecar", "NotOptedIn")
	require.Eventually(s, func() bool { return len(online()) == 1 }, timeout, tick, "only the busy runner is left")
	require.Empty(s, uninstalled, "it waits for the job")
	s.finishJob(job)
	require.NoError(s, <-uninstalled)

	assert.Empty(s, online())
	assert.Empty(s, s.kubectl("get", "secrets", "-A", "-l=actions.summerwind.dev/installation", "-o=name"))
	assert.NotContains(s, s.kubectl("get", "runnersets,pods", "-A", "-o=jsonpath={..finalizers}"), "summerwind")
	s.untilSays("sidecar", "nobody serves this")
	assert.Contains(s, s.kubectl("get", "runnersets", "-o=name"), "/sidecar", "the CRDs and users' objects are kept")
	assert.Empty(s, s.kubectl("get", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "-o=name"))
}
