//go:build realnode && metricsserver

package realnode

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/jobs/usage"
)

func init() { fetches = append(fetches, tools.BuildMetricsServer) }

// The job fills a buffer that nobody reads, and spins. It says what the kernel has given it, since a busy machine may
// give less than a core.
const holdMemoryAndACore = `dd if=/dev/zero bs=300M count=1 | sleep 60 &
timeout 60 sh -c 'while :; do :; done' || true
wait; times`

func TestUseIsMeasured(t *testing.T) {
	certificate, key := filepath.Join(t.TempDir(), "proxy.crt"), filepath.Join(t.TempDir(), "proxy.key")
	output, err := exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=front-proxy",
		"-out", certificate, "-keyout", key).CombinedOutput()
	require.NoError(t, err, string(output))
	s := install(t, "--proxy-client-cert-file="+certificate, "--proxy-client-key-file="+key, "--requestheader-client-ca-file="+certificate,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-")
	s.startMetricsServer()

	s.add(set{name: "measured", config: "registration: ScaleSet," + noDocker, runner: "resources: {requests: {cpu: 1, memory: 1Gi}},"})
	id := s.queue("measured", githubsim.Job{Name: "hold", Steps: []string{holdMemoryAndACore}})
	s.untilOutput("measured-0", "get", "pods", "-l=actions.summerwind.dev/repository=acme_app")
	t.Log(s.await(id))

	var got usage.Totals
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got = usage.Totals{}
		_, err := usage.Read(t.Context(), s.Client, usage.Query{Home: "paddock-system", To: usage.DayOf(time.Now()), Detail: usage.ByJob},
			func(_ usage.Day, row usage.Row) { got.Add(row.Totals) })
		assert.NoError(c, err)
		assert.EqualValues(c, 1, got.Jobs)
	}, timeout, 4*tick)
	t.Logf("%+v", got)
	require.EqualValues(t, 1, got.Use.Runs)
	assert.Equal(t, usage.Resources{MilliCPU: 1000, MemoryMiB: 1024}, got.Request)
	assert.InEpsilon(t, 60, got.Busy.Seconds, 0.2)
	assert.InEpsilon(t, 300, got.Use.Peak.MemoryMiB, 0.2)
	assert.InEpsilon(t, 1000, got.Use.Peak.MilliCPU, 0.2)
	assert.InEpsilon(t, 60*1000, got.Use.Used.MilliCPU, 0.2)
}

// startMetricsServer runs it beside the control plane, with the resolution of its stock manifest.
func (s site) startMetricsServer() {
	_, err := s.Run(tools.MetricsServer(), "--kubeconfig="+s.Kubeconfig, "--authentication-kubeconfig="+s.Kubeconfig,
		"--authorization-kubeconfig="+s.Kubeconfig, "--bind-address="+hostAddress, "--secure-port=10443", "--cert-dir="+s.Path("metrics-server"),
		"--kubelet-insecure-tls", "--kubelet-preferred-address-types=InternalIP", "--metric-resolution=15s")
	require.NoError(s, err)
	s.namespace = "kube-system"
	s.apply(`{apiVersion: v1, kind: Service, metadata: {name: metrics-server}, spec: {ports: [{name: https, port: 443, targetPort: 10443}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: metrics-server}, subsets: [{addresses: [{ip: ` + hostAddress + `}], ports: [{name: https, port: 10443}]}]}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io}, spec: {
  group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
  service: {namespace: kube-system, name: metrics-server}}}`)
	s.kubectl("wait", "--for=condition=Available", "apiservice/v1beta1.metrics.k8s.io", "--timeout=3m")
}
