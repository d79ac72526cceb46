//go:build realnode && metricsserver

package realnode

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/jobs/usage"
)

func init() { fetches = append(fetches, tools.BuildMetricsServer) }

// holdMemory fills a buffer that nobody reads, and says what the kernel counts for its container before and during
// that. The first file of each pair is that of cgroup v2.
const holdMemory = `cd /sys/fs/cgroup
working() {
  all=$(cat memory.current 2>/dev/null || cat memory/memory.usage_in_bytes)
  inactive=$(grep -h '^inactive_file ' memory.stat 2>/dev/null || grep '^total_inactive_file ' memory/memory.stat)
  echo $(((all - ${inactive#* }) >> 20))
}
sleep 3; before=$(working)
dd if=/dev/zero bs=$((%s))M count=1 | sleep 60 &
(sleep 30; echo "working set: $before MiB before, $(working) MiB during") &
`

// spin says what the kernel has given it, since a busy machine may give less than a core.
const spin = `timeout 60 sh -c 'while :; do :; done' || true
wait; times`

func TestUseIsMeasured(t *testing.T) {
	certificate, key := filepath.Join(t.TempDir(), "proxy.crt"), filepath.Join(t.TempDir(), "proxy.key")
	output, err := exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=front-proxy",
		"-out", certificate, "-keyout", key).CombinedOutput()
	require.NoError(t, err, string(output))
	s := install(t, "--proxy-client-cert-file="+certificate, "--proxy-client-key-file="+key, "--requestheader-client-ca-file="+certificate,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-")
	s.startMetricsServer()

	const config = "registration: ScaleSet," + noDocker
	s.add(set{name: "measured", config: config, runner: "resources: {requests: {cpu: 1, memory: 1Gi}},"}, set{name: "beside", config: config})
	// A job's use includes its agent's. So one job holds 300 MiB with the agent, and the other as much beside it.
	jobs := map[string]int64{
		"measured": s.queue("measured", githubsim.Job{Name: "hold", Steps: []string{fmt.Sprintf(holdMemory, "300 - before") + spin}}),
		"beside":   s.queue("beside", githubsim.Job{Name: "hold", Steps: []string{fmt.Sprintf(holdMemory, "300") + "wait"}}),
	}
	s.untilOutput("measured-0", "get", "pods", "-l=actions.summerwind.dev/repository=acme_app")
	byKernel := map[string]int64{}
	for pool, id := range jobs {
		log := s.await(id)
		said := regexp.MustCompile(`working set: \d+ MiB before, (\d+) MiB during`).FindStringSubmatch(log)
		require.NotNil(t, said, log)
		t.Log(pool, log)
		byKernel[pool], err = strconv.ParseInt(said[1], 10, 64)
		require.NoError(t, err)
	}

	reported := map[string]usage.Totals{}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := usage.Read(t.Context(), s.Client, usage.Query{Home: "paddock-system", To: usage.DayOf(time.Now()), Detail: usage.ByJob},
			func(_ usage.Day, row usage.Row) { reported[row.Pool] = row.Totals })
		assert.NoError(c, err)
		assert.Len(c, reported, len(jobs))
	}, timeout, 4*tick)
	for pool, got := range reported {
		t.Logf("%s: %+v", pool, got)
		assert.Equal(t, []int64{1, 1}, []int64{got.Jobs, got.Use.Runs}, pool)
		assert.InEpsilon(t, byKernel[pool], got.Use.Peak.MemoryMiB, 0.05, pool)
	}
	got := reported["measured"]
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
