package advice_test

import (
	"testing"

	"github.com/paddock/paddock/api/githubv1alpha1"
)

func TestAnAutoscalingRunnerSetIsWarnedOfGitHubsImageWithoutACommand(t *testing.T) {
	const warning = `spec.template.spec.containers[runner].command: .*/home/runner/run.sh`
	for runner, want := range map[string]string{
		official:                     warning,
		"":                           warning,
		official + "args: [--once]":  warning,
		official + "command: [run]":  "",
		official + "args: [./start]": "",
		"image: example.test/own":    "",
	} {
		got := warnings(t, &githubv1alpha1.AutoscalingRunnerSet{}, `{metadata: {name: ci}, spec: {githubConfigUrl: "https://github.com/acme",
			githubConfigSecret: github, template: {spec: {containers: [{name: runner, `+runner+`}]}}}}`, rules)
		assertWarning(t, want, got, runner)
	}
}
