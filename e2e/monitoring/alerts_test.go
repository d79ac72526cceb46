package monitoring

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/tools"
)

func TestEachAlertFiresWhenItShould(t *testing.T) {
	const file = "testdata/alerts.yaml"
	require.NoError(t, tools.Install(t.Context(), "promtool"))
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", shipped(alertsFile)}, {"test", "rules", file}} {
		output, err := exec.CommandContext(t.Context(), tools.Path("promtool"), args...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}

	cases, err := os.ReadFile(file)
	require.NoError(t, err)
	rules, err := read(alertsFile)
	require.NoError(t, err)
	for _, rule := range rules {
		if rule.Alert != "" {
			assert.Contains(t, string(cases), `{alertname="`+rule.Alert+`"}`, "no case makes it fire")
		}
	}
}

func TestTheChartMovesTheObjective(t *testing.T) {
	require.NoError(t, tools.Install(t.Context(), "helm"))
	rendered, err := tools.Output(t.Context(), "helm", "template", "manifests/chart", "--kube-version", tools.KubernetesVersion(),
		"--show-only=templates/monitoring.yaml", "--set=metrics.prometheusRule.enable=true,metrics.prometheusRule.waitObjectiveSeconds=120")
	require.NoError(t, err)
	assert.Contains(t, string(rendered), `le=~"120([.]0)?"`)
	assert.Contains(t, string(rendered), "wait over 120 s")
	assert.NotRegexp(t, `le=~?"30| 30 s`, string(rendered))
}
