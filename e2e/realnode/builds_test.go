//go:build realnode

package realnode

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/tools"
)

// buildExamples runs the examples whose programs this node has, with this site's image, mirror, scope and taint.
func (s site) buildExamples() {
	for _, name := range []string{"tool-cache", "registry-mirror"} {
		text, err := os.ReadFile(filepath.Join(tools.Root(), "manifests/examples/builds", name+".yaml"))
		require.NoError(s, err)
		var example v1alpha1.RunnerSet
		require.NoError(s, yaml.Unmarshal([]byte(strings.Replace(string(text), "https://mirror.example.com", mirrorURL, 1)), &example))
		example.Spec.Image, example.Spec.Repository, example.Spec.Organization = officialImage, "", "acme"
		pod := &example.Spec.Template.Spec
		if len(pod.Containers) == 0 {
			pod.Containers = []corev1.Container{{Name: v1alpha1.ContainerRunner}}
		}
		pod.Containers[0].ImagePullPolicy = corev1.PullNever
		pod.Tolerations = []corev1.Toleration{{Key: "reserved", Operator: corev1.TolerationOpExists}}
		text, err = yaml.Marshal(example)
		require.NoError(s, err)
		s.apply(string(text))
	}
	pull := s.queue("mirrored", steps(readWorkspace))
	download := steps(`echo >> "$RUNNER_TOOL_CACHE/tools"; echo "$(wc -l < "$RUNNER_TOOL_CACHE/tools") in $RUNNER_TOOL_CACHE"`)
	assert.Contains(s, s.await(s.queue("tools", download)), "1 in /opt/hostedtoolcache")
	assert.Contains(s, s.await(s.queue("tools", download)), "2 in /opt/hostedtoolcache")
	assert.Contains(s, s.await(pull), "the container reads 42")
	s.removeSets()
}
