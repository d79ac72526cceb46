package podtemplate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/githubv1alpha1"
)

func setWith(t *testing.T, fields, templateMetadata string) *githubv1alpha1.AutoscalingRunnerSet {
	t.Helper()
	return decode[githubv1alpha1.AutoscalingRunnerSet](t, `githubConfigUrl: "https://github.com/acme", githubConfigSecret: github,
		template: {metadata: {`+templateMetadata+`}, spec: {containers: [{name: runner}]}}, `+fields)
}

func TestASetsPodsSayWhichSetAndGroupTheyAreIn(t *testing.T) {
	const name, group = "actions.github.com/runner-scale-set-name", "actions.github.com/runner-group-name"
	assert.Subset(t, ForAutoscalingSet(setWith(t, "", ""), Defaults{}).Annotations, map[string]string{name: "ci", group: "Default"})
	assert.Subset(t, ForAutoscalingSet(setWith(t, "runnerScaleSetName: Linux_x64, runnerGroup: web", ""), Defaults{}).Annotations,
		map[string]string{name: "Linux_x64", group: "web"})
}

func TestASetsPodsGetTheLabelsOfItsChartAndNotThoseOfGitOpsTools(t *testing.T) {
	const instance = "app.kubernetes.io/instance"
	set := setWith(t, "", "")
	ofChart := map[string]string{"app.kubernetes.io/name": "ci", instance: "ci", "app.kubernetes.io/managed-by": "Helm", "cost": "web"}
	set.Labels = ofChart
	assert.Subset(t, ForAutoscalingSet(set, Defaults{}).Labels, ofChart, "teams select on these")

	set.Labels = map[string]string{
		"app.kubernetes.io/name": "ci", instance: "an-application", "argocd.argoproj.io/instance": "an-application",
		"helm.toolkit.fluxcd.io/name": "an-application", "kustomize.toolkit.fluxcd.io/name": "an-application",
	}
	for key, value := range ForAutoscalingSet(set, Defaults{}).Labels {
		assert.NotEqual(t, "an-application", value, key)
	}
}

func TestASetsMetadataReachesItsPodsInARCsOrder(t *testing.T) {
	set := setWith(t, `ephemeralRunnerMetadata: {labels: {a: runner, b: runner, c: runner}, annotations: {a: runner, b: runner}},
		ephemeralRunnerSetMetadata: {labels: {b: set, c: set, actions.github.com/scale-set-name: set}, annotations: {b: set, c: set}}`,
		"labels: {d: template, app.kubernetes.io/component: template, actions-ephemeral-runner: template}, annotations: {c: template}")
	set.Labels = map[string]string{"c": "object", "d": "object"}
	set.Spec.GitHubConfigURL += "/" + strings.Repeat("r", 70)
	template := ForAutoscalingSet(set, Defaults{})
	assert.Subset(t, template.Labels, map[string]string{
		"a": "runner", "b": "set", "c": "object", "d": "template", "app.kubernetes.io/component": "template",
		"actions.github.com/scale-set-name": "ci", "actions-ephemeral-runner": "True", "pod-template-hash": Hash(template),
		"actions.github.com/repository": strings.Repeat("r", 58) + "-trim",
	})
	assert.Subset(t, template.Annotations, map[string]string{"a": "runner", "b": "set", "c": "template"})
}
