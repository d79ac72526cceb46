package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRenderTakesWhatLaterScaleSetChartsWrite(t *testing.T) {
	const manifest = `{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, metadata: {name: ci}, spec: {%s
  githubConfigUrl: "https://github.com/acme", githubConfigSecret: github,
  template: {spec: {%s containers: [{name: runner, image: ghcr.io/actions/actions-runner, command: [/home/runner/run.sh]}]}}}}`

	code, stdout, stderr := run(t, fmt.Sprintf(manifest, "listenerConfig: {scaler: {qps: 50}},", ""), "render", "-f", "-")
	assert.Zero(t, code, stderr)
	assert.Contains(t, stdout, "ci-runner-0")
	assert.NotContains(t, stderr, "listenerConfig", "no user wrote it")

	code, _, stderr = run(t, fmt.Sprintf(manifest, "ofTomorrow: {a: 1}, proxy: {socks: {}},", ""), "render", "-f", "-")
	assert.Zero(t, code, stderr)
	assert.Regexp(t, `(?s)warning: .*spec.ofTomorrow: has no effect.*warning: .*spec.proxy.socks: has no effect`, stderr)

	code, _, stderr = run(t, fmt.Sprintf(manifest, "", "nodeSelectr: {},"), "render", "-f", "-")
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, `unknown field "spec.template.spec.nodeSelectr"`)
}
