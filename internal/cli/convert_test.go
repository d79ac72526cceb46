package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// reliance is what every conversion for the legacy mode adds, and onReliance what it says of that.
const (
	reliance   = "defaultDockerDaemon: Root\nteamsTrustEachOther: true\n"
	onReliance = `warning: .*defaultDockerDaemon.*\nwarning: .*teamsTrustEachOther.*\nwarning: .*automountServiceAccountToken.*\n`
)

func TestConvertFindsValuesWhereverPeopleKeepThem(t *testing.T) {
	const values = "authSecret:\n  create: true\n  github_app_id: 12345678901\nsyncPeriod: 2m\n"
	const application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    chart: actions-runner-controller\n    helm:\n"
	indented := func(by int) string {
		return regexp.MustCompile(`(?m)^.`).ReplaceAllString(values, strings.Repeat(" ", by)+"$0")
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(values)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain": values, "CRLF and a mark": "\ufeff" + strings.ReplaceAll(values, "\n", "\r\n"), "UTF-16": utf16,
		"helm get values":  "USER-SUPPLIED VALUES:\n" + values,
		"an alias":         "arc:\n" + indented(2),
		"Flux's reference": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  chartRef: {name: arc}\n  values:\n" + indented(4),
		"Argo CD's parameters": strings.Replace(application, "chart: ", "path: charts/", 1) + "      parameters: [{name: syncPeriod, value: 2m}]\n" +
			"      valuesObject: {authSecret: {create: true, github_app_id: 12345678901}}\n",
		"two documents":  "syncPeriod: 9m\n---\n" + values,
		"a parent chart": "other: {a: b}\nactions-runner-controller:\n" + indented(2),
		"Flux": other + "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n" +
			"  chart: {spec: {chart: actions-runner-controller}}\n  values:\n" + indented(4),
		"Argo CD's text":   application + "      values: |\n" + indented(8),
		"Argo CD's object": application + "      valuesObject:\n" + indented(8),
	} {
		code, out, messages := run(t, text, "convert", "values", "-")
		assert.Zero(t, code, name)
		assert.Regexp(t, "^"+onReliance+"$", messages, name)
		assert.YAMLEq(t, values+reliance, out, name)
		assert.Contains(t, out, "github_app_id: 12345678901\n", name)
	}
}

func TestConvertNamesCauseAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"scope:\n\tsingleNamespace: true\n":          "line 2: .*tab",
		"scope:\n\u00a0\u00a0singleNamespace: true":  "line 2: .*non-breaking space",
		"```yaml\nsyncPeriod: 1m\n```\n":             "line 1: .*code fence",
		"logLevel: info\nreplicaCount: {{ .n }}\n":   "line 2: this is a template[^{]*$",
		"logLevel: info\nsyncPeriod: soon\n":         ":2: syncPeriod: write a duration",
		"syncPeriod: 1m\nreplicaCount: two\n":        ":2: replicaCount: write a whole number",
		"syncPeriod: 1m\ntolerations: {key: hunter}": ":2: tolerations: write a list",
	} {
		code, out, messages := run(t, text, "convert", "values", "-")
		assert.Equal(t, 1, code, want)
		assert.Empty(t, out, want)
		assert.Regexp(t, want, messages)
		assert.NotContains(t, messages, "hunter", "a value may be a secret")
	}
}

func TestConvertWarnsInTheOrderOfTheFile(t *testing.T) {
	code, out, messages := run(t, "syncPeriodd: 1m\nreplicaCount: '3'\nimage: {repository: summerwind/actions-runner-controller}\n", "convert", "values", "-")
	assert.Zero(t, code)
	assert.YAMLEq(t, "replicaCount: 3\n"+reliance, out)
	assert.Regexp(t, "^"+onReliance+`warning: .*:1: syncPeriodd: .*did you mean syncPeriod\?\n.*:2: replicaCount: the quotes.*\n.*:3: image.repository: left out.*\n$`, messages)
}

func TestAFileWithNothingForTheCommandSaysSo(t *testing.T) {
	for _, text := range []string{"", "# soon\n", other} {
		code, _, messages := run(t, text, "convert", "values", "-")
		assert.Zero(t, code)
		assert.Contains(t, messages, "no values for ARC's controller")
		code, _, messages = run(t, text, "render")
		assert.Zero(t, code)
		assert.Contains(t, messages, "no pool")
	}
}

func TestConvertNamesValuesThatItCannotReach(t *testing.T) {
	_, _, messages := run(t, "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  chart: {spec: {chart: actions-runner-controller}}\n"+
		"  valuesFrom: [{kind: Secret, name: arc}]\n", "convert", "values", "-")
	assert.Contains(t, messages, "line 5: spec.valuesFrom is not read")
	code, out, _ := run(t, "USER-SUPPLIED VALUES:\nnull\n", "convert", "values", "-")
	assert.Zero(t, code)
	assert.Equal(t, reliance, out, "ARC's defaults gave as much")
}
