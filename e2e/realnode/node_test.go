//go:build realnode

package realnode

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/image"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
)

const nodeName = "real"

const containerdConfig = `version = 2
root = "%[1]s/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + busyboxImage + `"
  restrict_oom_score_adj = true
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."local.test"]
    endpoint = ["` + mirrorURL + `"]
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
# Without cgroups for QoS classes, this kubelet can crash in its code for resizing pods.
featureGates: {KubeletInUserNamespace: true, InPlacePodVerticalScaling: false}
resolvConf: ""
syncFrequency: 3s
volumePluginDir: /var/lib/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
`

func startNode(t testing.TB, c *cluster.Cluster, images map[string]v1.Image) {
	t.Helper()
	for name, content := range map[string]string{"containerd.toml": fmt.Sprintf(containerdConfig, c.Dir), "pods.conflist": cniConfig, "kubelet.yaml": kubeletConfig} {
		require.NoError(t, os.WriteFile(c.Path(name), []byte(content), 0o600))
	}
	containerd, err := c.Run("containerd", "--config="+c.Path("containerd.toml"))
	require.NoError(t, err)
	require.NoError(t, image.Save(c.Path("images.tar"), images))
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
