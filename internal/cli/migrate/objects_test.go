package migrate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachKindIsToldHowItDiffers(t *testing.T) {
	const (
		named   = ", metadata: {namespace: a, name: ci}, spec: "
		account = "organization: acme, serviceAccountName: ci"
		arcSet  = "apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet" + named
	)
	for manifest, want := range map[string]string{
		arcKind + "Runner" + named + "{" + account + "}":                               `^\[it gets a new pod after each job[^\]]*one\]$`,
		arcKind + "RunnerDeployment" + named + "{template: {spec: {" + account + "}}}": `^\[\]$`,
		runnerSet("a", "ci", account):                                                  `^\[spec.serviceAccountName takes effect`,
		runnerSet("a", "ci", account+", containerMode: kubernetes"):                    `^\[\]$`,
		runnerSet("a", "ci", "volumeClaimTemplates: [{metadata: {name: cache}}]"):      `^\[its runners get new claims`,
		arcSet + "{maxRunners: 10000}":                                                 `^\[\]$`,
		arcSet + "{maxRunners: 10001}":                                                 `^\[spec.maxRunners counts as 10000\]$`,
	} {
		assert.Regexp(t, want, fmt.Sprint(differences(surveyOf(t, manifest).Objects["a"][0])), manifest)
	}
}

func TestAScaleSetBringsItsModeItsGitHubAndItsProxy(t *testing.T) {
	plan := planFor(t, namespace("a", ""), `apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, metadata: {namespace: a, name: ci},
		spec: {githubConfigUrl: "https://git.test/acme", githubConfigSecret: own, proxy: {https: {url: "proxy.test:3128"}, noProxy: [local]}}`)
	assert.Equal(t, map[string]any{"enabled": true}, plan.Values["scaleSets"])
	assert.Subset(t, plan.Values["allowedGitHubHosts"], []any{"git.test", "http://proxy.test:3128"})
	assert.Empty(t, plan.Namespaces[0].Scopes, "it has a credential of its own")
}
