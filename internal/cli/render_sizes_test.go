package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRenderPrintsAPodForEachSizeOfAPool(t *testing.T) {
	const manifest = `{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: ci},
  spec: {organization: acme, autoscaling: {maxReplicas: 20}, sizes: [%s]}}`

	code, stdout, stderr := run(t, fmt.Sprintf(manifest, "small, large"), "render", "-f", "-")
	assert.Zero(t, code)
	assert.Empty(t, stderr)
	assert.Regexp(t, `(?s)/size: small\n.*name: ci-small-0\n.*---.*/size: large\n.*name: ci-large-0\n`, stdout)

	code, stdout, stderr = run(t, fmt.Sprintf(manifest, "small, huge"), "render", "-f", "-")
	assert.Equal(t, 1, code)
	assert.Empty(t, stdout)
	assert.Regexp(t, `RunnerSet ci: spec.sizes\[1\]: .*the known ones are: large, medium, small`, stderr)
}
