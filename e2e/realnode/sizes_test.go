//go:build realnode

package realnode

import (
	"os"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/e2e/githubsim"
)

// sizes are the chart's. The node has no room for large's usual requests, and small's Docker must be quick to fill.
const sizes = `{"small": {"docker": {"limits": {"memory": "400Mi"}}},
	"large": {"runner": {"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"cpu": 4, "memory": "16Gi"}}},
	"gpu": {"runner": {"limits": {"nvidia.com/gpu": 1}}}}`

const sizedPool = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: ci}
spec:
  organization: acme
  autoscaling: {maxReplicas: 20}
  sizes: [small, large, gpu]
`

const (
	// The first file of each pair is that of cgroup v2.
	sayLimits = `cd /sys/fs/cgroup
memory=$(cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes)
quota=$(cat cpu.max 2>/dev/null || cat cpu*/cpu.cfs_quota_us | head -1)
echo "limits: $((${quota% *} / 100000)) CPU, $((memory >> 20)) MiB"`
	holdInDocker = `for size in 50 500; do docker run --rm ` + webImage + ` dd if=/dev/zero of=/dev/null bs=${size}M count=1 && held=$size || break; done
echo "a container held $held MiB"`
)

func (s site) sizedJobs() {
	s.kubectl("taint", "node", nodeName, "reserved-")
	defer s.kubectl("taint", "node", nodeName, "reserved=yes:NoSchedule")
	const small, large = "(?s)Z limits: 1 CPU, 4096 MiB.*Z a container held 50 MiB", "(?s)Z limits: 4 CPU, 16384 MiB.*Z a container held 500 MiB"

	s.apply(sizedPool)
	inSmall, inLarge := s.queue("ci-small", steps(sayLimits, holdInDocker)), s.queue("ci-large", steps(sayLimits, holdInDocker))
	assert.Regexp(s, small, s.await(inSmall))
	assert.Regexp(s, large, s.await(inLarge))
	s.kubectl("delete", "runnerset/ci", "--timeout=3m")

	const jit, greedy = "registration: JIT,", "resources: {limits: {memory: 20Gi}},"
	s.add(set{name: "sized-hooks", config: jit + hooksMode + "size: large, jobPodTemplate: {" + greedy + "},"})
	inJobPod := s.queue("sized-hooks", githubsim.Job{Container: busyboxImage, Steps: []string{sayLimits}})
	// With cgroup v2 a root daemon's containers count against the pod's own cgroup, which this kubelet does not make.
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err == nil {
		s.add(set{name: "sized-root", config: jit + "size: small, dockerDaemon: Root,", runner: greedy})
		assert.Regexp(s, small, s.await(s.queue("sized-root", steps(sayLimits, holdInDocker))))
	} else {
		s.Log("A root daemon's containers are not checked, since this machine has cgroup v2.")
	}
	assert.Contains(s, s.await(inJobPod), "Z limits: 4 CPU, 16384 MiB")
	s.removeSets()
}
