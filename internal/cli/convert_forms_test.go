package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const controllerChart = "gha-runner-scale-set-controller"

func TestConvertReadsTheWrappersThatItKnows(t *testing.T) {
	const values = "{serviceAccount: {name: own}}"
	flux := "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {chart: {spec: {chart: " + controllerChart + "}}, values: " + values + "}}"
	for _, text := range []string{
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nhelmCharts:\n- {name: other, valuesInline: {a: b}}\n- {name: " + controllerChart + ", valuesInline: " + values + "}\n",
		"helmCharts: [{name: " + controllerChart + ", valuesInline: " + values + "}]\n",
		"{apiVersion: v1, kind: List, items: [" + flux + "]}",
		"{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, spec: {template: {spec: {source: {chart: " + controllerChart + ", helm: {valuesObject: " + values + "}}}}}}",
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: actions-runner-controller}}\n---\n" + flux,
	} {
		code, out, messages := run(t, text, "convert", "values", "-")
		assert.Zero(t, code, text)
		assert.Empty(t, messages, text)
		assert.YAMLEq(t, "{serviceAccount: {name: own}, scaleSets: {enabled: true}}", out, text)
	}
	_, _, messages := run(t, "helmCharts:\n- name: "+controllerChart+"\n  valuesFile: arc.yaml\n", "convert", "values", "-")
	assert.Contains(t, messages, "line 3: helmCharts[0].valuesFile is not read")
}

func TestConvertFailsForAWrapperThatItCannotRead(t *testing.T) {
	for _, text := range []string{
		"apiVersion: helm.cattle.io/v1\nkind: HelmChart\nspec: {chart: 'oci://ghcr.io/actions/actions-runner-controller-charts/" + controllerChart + "'}\n",
		"releases:\n- name: arc\n  chart: arc/actions-runner-controller\n  values: [{syncPeriod: 1m}]\n",
		"apiVersion: v2\ndependencies:\n- name: " + controllerChart + "\n",
		"apiVersion: helm.crossplane.io/v1beta1\nkind: Release\nspec: {forProvider: {chart: {name: " + controllerChart + "}}}\n",
	} {
		code, out, messages := run(t, text, "convert", "values", "-")
		assert.Equal(t, 1, code, text)
		assert.Empty(t, out, text)
		assert.Regexp(t, `line 3: .*names ARC's chart.*helm get values`, messages, text)
	}
	code, _, _ := run(t, "podLabels: {chart: actions-runner-controller}\n", "convert", "values", "-")
	assert.Zero(t, code)
}

func TestConvertAllowsEachHostThatATeamNames(t *testing.T) {
	const team = "{githubConfigUrl: 'https://me:hunter2@GHE.example.com/acme', proxy: {https: {url: 'proxy.example.com:3128'}}}"
	const own = controllerChart + ": {flags: {logLevel: warn}}\n"
	for _, text := range []string{
		team, own + "gha-runner-scale-set: " + team, own + "build: " + team + "\ntest: " + team,
		own + "---\n{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet, spec: " + team + "}",
		own + "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {source: {chart: gha-runner-scale-set, helm: {values: \"" + team + "\"}}}",
	} {
		code, out, messages := run(t, text, "convert", "values", "-")
		assert.Zero(t, code, text)
		assert.Contains(t, out, "allowedGitHubHosts:\n- github.com\n- api.github.com\n- '*.ghe.com'\n- ghe.example.com\n- http://proxy.example.com:3128\n", text)
		assert.Equal(t, 1, strings.Count(messages, "will call ghe.example.com"), messages)
		assert.Contains(t, messages, "will call http://proxy.example.com:3128")
		assert.NotContains(t, out+messages, "hunter2")
	}
	for _, text := range []string{
		own + "a: {githubConfigUrl: 'https://github.com/acme'}\nb: {githubConfigUrl: 'https://acme.ghe.com/acme'}",
		"arc: {githubEnterpriseServerURL: 'https://ghe.example.com'}\na: {githubConfigUrl: 'https://ghe.example.com/acme'}",
	} {
		_, out, messages := run(t, text, "convert", "values", "-")
		assert.NotContains(t, out+messages, "allowedGitHubHosts", text)
	}
}

func TestWhatSelectsARCsControllerIsRewrittenOrNamed(t *testing.T) {
	const paddock, name = "{matchLabels: {app.kubernetes.io/name: paddock}}", "app.kubernetes.io/name"
	spread := func(selector string) string {
		return "topologySpreadConstraints: [{maxSkew: 1, labelSelector: " + selector + "}]"
	}
	apart := func(selector string) string {
		return "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: " + selector + "}}]}}"
	}
	for _, c := range []struct{ arc, paddock, says string }{
		{spread("{matchLabels: {" + name + ": gha-rs-controller, app.kubernetes.io/instance: arc}}"), spread(paddock), `:2: topologySpreadConstraints\[0\].labelSelector: .*now selects Paddock's`},
		{spread("{matchLabels: {app.kubernetes.io/instance: arc}}"), spread(paddock), "now selects Paddock's"},
		{spread("{matchLabels: {app.kubernetes.io/part-of: gha-rs-controller}}"), spread(paddock), "now selects Paddock's"},
		{apart("{matchExpressions: [{key: " + name + ", operator: In, values: [actions-runner-controller]}]}"), apart(paddock), "now selects Paddock's"},
		{"nameOverride: own, " + apart("{matchLabels: {"+name+": own}}"), "nameOverride: own, " + apart(paddock), "now selects Paddock's"},
		{apart("{matchExpressions: [{key: " + name + ", operator: In, values: [gha-rs-controller, vault]}]}"), "", "if it is meant for ARC's controller"},
		{apart("{matchLabels: {app.kubernetes.io/instance: arc}}"), "", "if it is meant for ARC's controller"},
		{spread("{matchLabels: {app: arc}}"), "", "if it is meant for ARC's controller"},
		{"podLabels: {app: arc}, " + spread("{matchLabels: {app: arc}}"), "", "^$"},
		{apart("{matchLabels: {" + name + ": vault}}"), "", "^$"},
		{spread(paddock), "", "^$"},
	} {
		if c.paddock == "" {
			c.paddock = c.arc
		}
		code, out, messages := run(t, "{flags: {logLevel: info},\n"+c.arc+"}", "convert", "values", "-")
		assert.Zero(t, code, c.arc)
		assert.YAMLEq(t, "{logLevel: info, scaleSets: {enabled: true}, "+c.paddock+"}", out, c.arc)
		assert.Regexp(t, c.says, messages, c.arc)
	}
	_, _, messages := run(t, "flags: {logLevel: info}\n---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nspec:\n"+
		"  podSelector: {matchLabels: {"+name+": gha-rs-controller}}\n", "convert", "values", "-")
	assert.Contains(t, messages, "line 6: spec.podSelector selects ARC's controller")
}

// largeFiles give the input of a command that has that many things to say.
var largeFiles = map[string]struct {
	args []string
	text func(count int) string
}{
	"unknown keys":   {convertArgs, func(n int) string { return lines(n, "unknown%d: 1\n") }},
	"many documents": {convertArgs, func(n int) string { return lines(n, "---\nimage: {unknown%d: 1}\n") }},
	"many variables": {convertArgs, func(n int) string {
		return "githubWebhookServer:\n  enabled: true\n  env:\n" + lines(n, "    V%d: a\n")
	}},
	"pools": {[]string{"render"}, func(n int) string { return lines(n, "---\n"+strings.Replace(set, "ci\n", "ci-%d\n", 1)) }},
	"a list of misfits": {[]string{"render"}, func(n int) string {
		return "apiVersion: v1\nkind: List\nitems:\n" + lines(n, "- "+strings.Replace(setJSON, `"repo`, `"replicas": "%d", "repo`, 1)+"\n")
	}},
}

var convertArgs = []string{"convert", "values", "-"}

func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func runQuietly(ctx context.Context, stdin io.Reader, args ...string) int {
	return Main(ctx, append([]string{"paddock"}, args...), stdin, io.Discard, io.Discard)
}

func TestTenTimesTheFileCostsTenTimesTheWork(t *testing.T) {
	for name, file := range largeFiles {
		allocations := func(count int) float64 {
			return testing.AllocsPerRun(1, func() { runQuietly(t.Context(), strings.NewReader(file.text(count)), file.args...) })
		}
		assert.Less(t, allocations(150), 12*allocations(15), name)
	}
}

func BenchmarkFiles(b *testing.B) {
	for name, file := range largeFiles {
		for _, count := range []int{1000, 10000} {
			b.Run(fmt.Sprint(name, "/", count), func(b *testing.B) {
				text := file.text(count)
				measure(b, func() { runQuietly(b.Context(), strings.NewReader(text), file.args...) })
			})
		}
	}
}

func TestAFileBeyondALimitIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"line 1: .*nested more than 100 deep": "a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101),
		"line 1: .*aliases.*over 64 MiB":      "a: &a " + strings.Repeat("x", 1<<17) + "\nb: [" + strings.Repeat("*a,", 520) + "]",
	} {
		for _, args := range [][]string{convertArgs, {"render"}} {
			code, _, messages := run(t, text, args...)
			assert.Equal(t, 1, code, args)
			assert.Regexp(t, want, messages, args)
		}
	}
}

func TestACommandEndsWhenItIsInterrupted(t *testing.T) {
	for _, args := range [][]string{convertArgs, {"render"}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			silence, end := io.Pipe()
			defer end.Close()
			code := make(chan int, 1)
			go func() { code <- runQuietly(ctx, silence, args...) }()
			synctest.Wait()
			interrupt()
			time.Sleep(time.Second)
			require.Len(t, code, 1, args)
			assert.Equal(t, 130, <-code)
		})
	}
}
