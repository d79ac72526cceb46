package githubv1alpha1

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

// parse overlays a valid object with some fields of its spec.
func parse(t *testing.T, fields string) *AutoscalingRunnerSet {
	t.Helper()
	set := &AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{Name: "ci"}}
	for _, text := range []string{
		"githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {containers: [{name: runner}]}}", fields,
	} {
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), &set.Spec))
	}
	return set
}

func TestTheURLGivesHostAndScope(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/acme/":         "https://github.com acme",
		" https://GitHub.com/Acme/App ":    "https://github.com acme/app",
		"http://ghes:8080/enterprises/big": "http://ghes:8080 enterprises/big",
	} {
		config := parse(t, "githubConfigUrl: '"+address+"'").Config()
		assert.Equal(t, want, config.Route.URL+" "+config.Scope().String())
	}
}

func TestEachErrorNamesItsFieldAndNoPassword(t *testing.T) {
	for fields, want := range map[string]string{
		"githubConfigUrl: github.com/acme":                                           "spec.githubConfigUrl",
		"githubConfigUrl: 'https://github.com'":                                      "spec.githubConfigUrl",
		"githubConfigUrl: 'https://github.com/acme/app/actions'":                     "spec.githubConfigUrl",
		"githubConfigUrl: 'https://me:hunter2@github.com/acme'":                      "spec.githubConfigUrl",
		"githubConfigSecret: ghp_hunter2":                                            "spec.githubConfigSecret",
		"vaultConfig: {type: azure_key_vault}":                                       "spec.vaultConfig",
		"proxy: {https: {url: 'ftp://me:hunter2@proxy'}}":                            "spec.proxy.https.url",
		"githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ''}}}": "spec.githubServerTLS.certificateFrom.configMapKeyRef",
		"ephemeralRunnerConfigSecretMetadata: {labels: {a: 'no good'}}":              "spec.ephemeralRunnerConfigSecretMetadata.labels",
		"runnerScaleSetName: 'a,b'":                                                  "spec.runnerScaleSetName",
		`runnerScaleSetLabels: ["a\tb"]`:                                             "spec.runnerScaleSetLabels[0]",
		"template: {spec: {containers: [{name: agent}]}}":                            "spec.template.spec.containers",
	} {
		errs := parse(t, fields).Validate(v1alpha1.Policy{}).Errors
		require.Len(t, errs, 1, fields)
		assert.Equal(t, want, errs[0].Field)
		assert.NotContains(t, errs[0].Error(), "hunter2")
	}
}

func TestWhatHasNoEffectGetsAWarning(t *testing.T) {
	assert.Zero(t, parse(t, "minRunners: 1, maxRunners: 2147483647").Validate(v1alpha1.Policy{}))
	for fields, want := range map[string]string{
		"minRunners: 3, maxRunners: 2":                                 "spec.minRunners: is above the maximum, so there are 2 runners",
		"listenerRoleMetadata: {}":                                     "spec.listenerRoleMetadata: has no effect",
		"listenerMetrics: {gauges: {gha_x: {}}}":                       "spec.listenerMetrics.gauges[gha_x]: has no effect",
		"listenerMetrics: {gauges: {gha_idle_runners: {labels: [x]}}}": "labels: only these have an effect",
	} {
		findings := parse(t, fields).Validate(v1alpha1.Policy{})
		assert.Empty(t, findings.Errors, fields)
		require.Len(t, findings.Warnings, 1, fields)
		assert.Contains(t, findings.Warnings[0], want)
	}
}
