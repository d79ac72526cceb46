//go:build realnode

package realnode

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/cache"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

func init() {
	fetches = append(fetches, func(ctx context.Context) error {
		_, err := cache.InstallAction(ctx)
		return err
	})
}

// Node and the action are too large for an image, so they are mounted in the work directory. The hooks' stand-in copies
// no hidden folder from there.
const nodeMount, actionMount = ".node", ".action"

func nodeProgram(t testing.TB) string {
	t.Helper()
	program, err := filepath.EvalSymlinks(tools.Path("node"))
	require.NoError(t, err)
	return program
}

func (s site) addPoolsWithNode() {
	action, err := cache.InstallAction(s.Context())
	require.NoError(s, err)
	volumes := fmt.Sprintf("{name: node, hostPath: {path: %q}}, {name: action, hostPath: {path: %q}}", filepath.Dir(filepath.Dir(nodeProgram(s))), action)
	mountsIn := func(work string) string {
		return fmt.Sprintf("{name: node, mountPath: %[1]s/%[2]s, readOnly: true}, {name: action, mountPath: %[1]s/%[3]s, readOnly: true}", work, nodeMount, actionMount)
	}
	s.kubectl("create", "configmap", "node-options", "--from-literal=NODE_OPTIONS=--no-warnings")
	s.kubectl("create", "configmap", "no-options")
	const ownOptions = "envFrom: [{configMapRef: {name: node-options}}, {configMapRef: {name: no-options}}],"
	for name, config := range map[string]string{
		"saving": noDocker, "in-docker": "dockerDaemon: Root,",
		"in-pod": hooksMode + "jobPodTemplate: {volumes: [" + volumes + "], volumeMounts: [" + mountsIn("/__w") + "]},",
	} {
		s.add(set{name: name, config: official + config, pod: "volumes: [" + volumes + "],", runner: ownOptions + "volumeMounts: [" + mountsIn("/home/runner/_work") + "],"})
	}
	s.add(set{
		name: "summerwind", config: "dockerDaemon: Rootless, ephemeral: false,",
		pod: "volumes: [" + volumes + "],", runner: "volumeMounts: [" + mountsIn("/runner/_work") + "],",
	})
}

func (s site) sharedCache() {
	s.addPoolsWithNode()
	system := s
	system.namespace = "paddock-system"
	// The node has no DNS.
	resolve := fmt.Sprintf("echo %s paddock-cache.paddock-system.svc.cluster.local | $(command -v sudo) tee -a /etc/hosts",
		system.kubectl("get", "service", "paddock-cache", "-o=jsonpath={.spec.clusterIP}"))
	do := func(operation string) string {
		return githubsim.Uses("./../../"+actionMount, "do="+operation, "path=answer", "key=deps-1")
	}
	const isUsed = `Using the cluster's cache\..*`

	// This job speaks the newer protocol, and the others speak Enterprise Server's.
	save := steps(resolve, `echo "options: $NODE_OPTIONS."`, do("restore"), "echo $((6 * 7)) > answer", do("save"), do("upload"))
	save.IsOfGitHubCom = true
	assert.Regexp(s, "(?s)options: --require \\S+ --no-warnings\\..*protocol: newer.*"+isUsed+"outcome: miss.*"+isUsed+"outcome: saved.*outcome: artifact 7",
		s.await(s.queue("saving", save)))

	restore := steps(resolve, do("restore"), `echo "$PWD holds $(cat answer)"; rm answer`)
	const isRestored = "(?s)protocol: older.*" + isUsed + "outcome: deps-1.*Z %s/app/app holds 42"
	onRunner := s.queue("summerwind", restore)
	s.routeToContainersOf("in-docker-0")
	restore.Container = jobImage
	inContainers := []int64{s.queue("in-docker", restore), s.queue("in-pod", restore)}
	assert.Regexp(s, fmt.Sprintf(isRestored, "/runner/_work"), s.await(onRunner))
	s.routeToRootlessContainersOf("summerwind-0")
	for _, id := range append(inContainers, s.queue("summerwind", restore)) {
		assert.Regexp(s, fmt.Sprintf(isRestored, "/__w"), s.await(id), s.github.Job(id).Labels)
	}

	assert.Regexp(s, `\n\d+@10\.200\.0\.1\S* +1 `, system.kubectl("exec", "deployment/paddock-cache", "--", "/paddock", "cache-server", "list"))
	checks, _ := s.Command(s.Context(), "paddock", "doctor", "-n", s.namespace).CombinedOutput() // Other checks may fail.
	assert.Contains(s, string(checks), "servers ready: 1")
	s.removeSets()
}

// routeToRootlessContainersOf does for a rootless daemon what routeToContainersOf does for one that is root.
func (s site) routeToRootlessContainersOf(pod string) {
	s.kubectl("exec", pod, "--container=docker", "--", "sh", "-c",
		"nsenter -U -n --preserve-credentials -t $(pidof dockerd) sysctl -w net.ipv4.conf.tap0.proxy_arp=1")
}

// routeToContainersOf lets replies find a root daemon's containers, whose addresses no firewall here translates.
func (s site) routeToContainersOf(pod string) {
	s.untilOutput("Running", "get", "pod", pod, "-o=jsonpath={.status.phase}")
	output, err := exec.Command("ip", "route", "replace", "172.16.0.0/12", "via",
		s.kubectl("get", "pod", pod, "-o=jsonpath={.status.podIP}")).CombinedOutput()
	require.NoError(s, err, string(output))
}
