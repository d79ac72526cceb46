//go:build realnode

package realnode

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/tools"
)

// buildExamples runs the examples whose programs this node has. Only the image, the mirror and the scope are changed.
func (s site) buildExamples() {
	s.kubectl("taint", "node", nodeName, "reserved-")
	defer s.kubectl("taint", "node", nodeName, "reserved=yes:NoSchedule")
	local := strings.NewReplacer("ghcr.io/actions/actions-runner:latest", officialImage, "https://mirror.example.com", mirrorURL,
		"repository: acme/app", "organization: acme")
	for _, name := range []string{"tool-cache", "registry-mirror"} {
		text, err := os.ReadFile(filepath.Join(tools.Root(), "manifests/examples/builds", name+".yaml"))
		require.NoError(s, err)
		s.apply(local.Replace(string(text)))
	}
	pull := s.queue("mirrored", steps(readWorkspace))
	download := steps(`echo >> "$RUNNER_TOOL_CACHE/tools"; echo "$(wc -l < "$RUNNER_TOOL_CACHE/tools") in $RUNNER_TOOL_CACHE"`)
	assert.Contains(s, s.await(s.queue("tools", download)), "1 in /opt/hostedtoolcache")
	assert.Contains(s, s.await(s.queue("tools", download)), "2 in /opt/hostedtoolcache")
	assert.Contains(s, s.await(pull), "the container reads 42")
	s.removeSets()
}
