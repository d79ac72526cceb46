//go:build realnode

package realnode

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/image"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
)

const (
	nodeName        = "real"
	summerwindImage = "standin.test/summerwind:22.04"
	officialImage   = "standin.test/actions/actions-runner:1"
	dockerImage     = "standin.test/docker:dind"
	pauseImage      = "standin.test/pause:1"
	operatorImage   = "standin.test/paddock"
	version         = "v0.0.0-node"
)

const containerdConfig = `version = 2
root = "%[1]s/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + pauseImage + `"
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "` + cniPlugins + `"
    conf_dir = "%[1]s"
`

const cniConfig = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": "` + podRange + `", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

// Nothing outside the sandbox can reach this kubelet, so it asks nobody to authenticate.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
resolvConf: ""
syncFrequency: 3s
volumePluginDir: /var/lib/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
`

func startNode(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	for name, content := range map[string]string{"containerd.toml": fmt.Sprintf(containerdConfig, c.Dir), "pods.conflist": cniConfig, "kubelet.yaml": kubeletConfig} {
		require.NoError(t, os.WriteFile(c.Path(name), []byte(content), 0o600))
	}
	containerd, err := c.Run("containerd", "--config="+c.Path("containerd.toml"))
	require.NoError(t, err)
	require.NoError(t, image.Save(c.Path("images.tar"), buildImages(t)))
	require.NoError(t, containerd.WaitUntil(t.Context(), func() error {
		if output, err := exec.Command("ctr", "--namespace=k8s.io", "images", "import", c.Path("images.tar")).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}))

	kubeconfig := "--kubeconfig=" + c.KubeconfigOf(cluster.UserNode)
	kubelet, err := c.Run(tools.Path("kubelet"), kubeconfig, "--config="+c.Path("kubelet.yaml"), "--root-dir="+c.Path("kubelet"),
		"--hostname-override="+nodeName, "--node-ip="+hostAddress)
	require.NoError(t, err)
	_, err = c.Run(tools.Path("kube-proxy"), kubeconfig, "--hostname-override="+nodeName, "--cluster-cidr="+podRange, "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	require.NoError(t, err)
	require.NoError(t, kubelet.WaitUntil(t.Context(), func() error {
		_, err := c.Kubectl(t.Context(), "", "wait", "--for=condition=Ready", "node/"+nodeName, "--timeout=5s")
		return err
	}))

	// A local volume belongs to root until the kubelet applies fsGroup, as a real one does.
	require.NoError(t, nodesim.Provision(t.Context(), c.Clientset, func(volume string) corev1.PersistentVolumeSource {
		_ = os.Mkdir(c.Path(volume), 0o755)
		return corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: c.Path(volume)}}
	}))
}

func buildImages(t *testing.T) map[string]v1.Image {
	t.Helper()
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return data
	}
	busybox, err := exec.LookPath("busybox")
	require.NoError(t, err)
	base := []image.File{
		{Path: "bin/", Mode: 0o755}, {Path: "etc/", Mode: 0o755}, {Path: "run/", Mode: 0o755}, {Path: "var/", Mode: 0o755}, {Path: "var/run", Link: "/run"},
		{Path: "home/", Mode: 0o755}, {Path: "home/runner/", Mode: 0o777}, {Path: "home/runner/externals/", Mode: 0o755}, {Path: "home/runner/externals/node", Mode: 0o644},
		{Path: "home/runner/config.sh", Link: "/bin/standin"}, {Path: "home/runner/run.sh", Link: "/bin/standin"},
		{Path: "bin/busybox", Mode: 0o755, Data: read(busybox)}, {Path: "bin/standin", Mode: 0o755, Data: read(tools.Path("standin"))},
		{Path: "etc/passwd", Mode: 0o644, Data: []byte("root:x:0:0::/:/bin/sh\nrunner:x:1001:1001::/home/runner:/bin/sh\n")},
	}
	for program, names := range map[string][]string{"busybox": {"sh", "cp", "mkdir", "ls"}, "standin": {"entrypoint.sh", "dockerd", "docker", "pause"}} {
		for _, name := range names {
			base = append(base, image.File{Path: "bin/" + name, Link: program})
		}
	}
	build := func(user, dockerGroup string, command ...string) v1.Image {
		groups := []image.File{{Path: "etc/group", Mode: 0o644, Data: []byte("root:x:0:\nrunner:x:1001:\ndocker:x:" + dockerGroup + ":runner\n")}}
		built, err := image.New(runtime.GOARCH, v1.Config{User: user, Cmd: command, Env: []string{"PATH=/bin"}}, base, groups)
		require.NoError(t, err)
		return built
	}
	program, err := image.Compile(t.Context(), runtime.GOARCH, version)
	require.NoError(t, err)
	operator, err := image.Operator(runtime.GOARCH, version, program)
	require.NoError(t, err)
	return map[string]v1.Image{
		summerwindImage: build("runner", "121", "entrypoint.sh"), officialImage: build("runner", "123"),
		dockerImage: build("root", "999", "dockerd"), pauseImage: build("runner", "999", "pause"), operatorImage + ":" + version: operator,
	}
}
