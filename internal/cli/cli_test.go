package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	set = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: ci
spec:
  repository: acme/app
`
	setJSON = `{"apiVersion": "actions.summerwind.dev/v1alpha1", "kind": "RunnerSet", "metadata": {"name": "ci"}, "spec": {"repository": "acme/app"}}`
	other   = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: |\n    ---\n"
)

func run(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, messages strings.Builder
	code = Main(t.Context(), append([]string{"paddock"}, args...), strings.NewReader(stdin), &out, &messages)
	return code, out.String(), messages.String()
}

func TestRenderReadsFilesAsPeopleSaveThem(t *testing.T) {
	_, want, _ := run(t, set, "render")
	require.Contains(t, want, "name: ci-0")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(set)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF and a mark": "\ufeff" + strings.ReplaceAll(set, "\n", "\r\n"),
		"UTF-16":          utf16,
		"among others":    "# ours\n---\n" + other + "--- # next\n\n" + set + "...\n---\n# nothing\n",
		"joined by cat":   other + "\ufeff---\n" + set,
		"JSON":            strings.ReplaceAll(setJSON, ", ", ",\n\t"),
		"JSON values":     `{"apiVersion": "v1", "kind": "Secret"}` + "\n" + setJSON,
		"an array":        "[" + setJSON + "]",
		"a List":          "apiVersion: v1\nkind: List\nitems:\n- " + setJSON,
		"with a status":   set + "status: {registration: {token: x}}\n",
	} {
		code, got, messages := run(t, text, "render", "-f", "-")
		assert.Zero(t, code, name)
		assert.Empty(t, messages, name)
		assert.Equal(t, want, got, name)
	}
}

func TestRenderNamesFileAndLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runners.yaml")
	for text, want := range map[string]string{
		other + "---\n" + set + "  labels: [a\n  group: b: c\n": "runners.yaml: line 14: ",
		other + "---\n" + set + "  repository: acme/b\n":        "line 14: key \"repository\" already set",
		"{\n\"kind\": \"RunnerSet\",\n\"spec\": {,}\n}":         "runners.yaml: line 3: ",
		other + "---\n# ours\n" + set + "  lables: [a]\n":       `runners.yaml:9: RunnerSet ci: unknown field "spec.lables"`,
		set + "  replicas: -5\n":                                `spec.replicas: Invalid value: -5`,
		set + "  labels: [a]\n  replicas: '2'\n":                "runners.yaml:8: RunnerSet: spec.replicas: Invalid value: the quotes make this text",
		"kind: List\napiVersion: v1\nitems:\n- {apiVersion: v1, kind: Secret}\n- " + strings.Replace(setJSON, `"repo`, "\n\"ephemeral\": \"true\", \"repo", 1): "runners.yaml:6: RunnerSet: spec.ephemeral",
		strings.Replace(set, ".dev", ".net", 1):                  "write apiVersion: actions.summerwind.dev/v1alpha1",
		strings.Replace(set, "RunnerSet", "Runnerset", 1):        "has no such kind",
		strings.Replace(set, "  name: ci", "  namespace: ci", 1): "metadata.name: Required",
		strings.Replace(set, "name: ci", "name: Größe", 1):       `metadata.name: Invalid value: "Größe"`,
		set + "  template: {metadata: {labels: {team: a b}}}\n":  `labels: Invalid value: "a b"`,
		"repository: acme/app\n":                                 "line 1: this is not a Kubernetes object",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		code, out, messages := run(t, "", "render", "-f", path)
		assert.Equal(t, 1, code, want)
		assert.Empty(t, out)
		assert.Contains(t, messages, want)
	}
}

func TestRenderWarnsAndAppliesPolicy(t *testing.T) {
	code, out, messages := run(t, set+"  group: a\n", "render")
	assert.Zero(t, code)
	assert.NotEmpty(t, out)
	assert.Contains(t, messages, "warning: standard input:1: RunnerSet ci: spec.group: has no effect")

	_, _, messages = run(t, set+"---\n{apiVersion: apps/v1, kind: Statefulset, metadata: {annotations: {actions.summerwind.dev/runner-config: a}}}", "render")
	assert.Contains(t, messages, "Statefulset: has a runner config but is not checked")

	code, _, messages = run(t, set+"  labels: [a,\u00a0b]\n", "render")
	assert.Zero(t, code)
	assert.Contains(t, messages, "line 7: this has a non-breaking space")

	code, _, messages = run(t, set, "render", "--allowed-scopes=other")
	assert.Equal(t, 1, code)
	assert.Contains(t, messages, "may not use the shared GitHub credential")
}

func TestRenderSaysHowToNameAFile(t *testing.T) {
	code, _, messages := run(t, set, "render", "ci.yaml")
	assert.Equal(t, 1, code)
	assert.Contains(t, messages, `"ci.yaml", write -f before it`)
}

func TestRenderTakesEveryExample(t *testing.T) {
	paths, err := filepath.Glob("../../manifests/examples/*.yaml")
	require.NoError(t, err)
	nested, err := filepath.Glob("../../manifests/examples/*/*.yaml")
	require.NoError(t, err)
	args := []string{"render", "--provide-service-account"}
	for _, path := range append(paths, nested...) {
		args = append(args, "-f", path)
	}
	code, out, messages := run(t, "", args...)
	assert.Zero(t, code)
	assert.Empty(t, messages)
	assert.Equal(t, 15, strings.Count(out, "\nkind: Pod\n"))
}

func TestBadSettingsStopTheOperatorBeforeItConnects(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "hunter2")
	for flag, want := range map[string]string{
		"-sync-period=-1s":                 "--sync-period is -1s",
		"--sweep-interval=0":               "--sweep-interval is 0s",
		"--opt-in-value=a b":               "must be a label value",
		"--github-enterprise-url=git.corp": "must be a URL",
		"--log-format=xml":                 "must be text or json",
	} {
		code, _, messages := run(t, "", flag, "--kubeconfig=/nonexistent")
		assert.Equal(t, 1, code)
		assert.Contains(t, messages, want)
	}
	_, help, _ := run(t, "", "--help")
	assert.Contains(t, help, "GITHUB_TOKEN")
	assert.NotContains(t, help, "hunter2")
}

func TestRenderKnowsEveryPolicyAnnotation(t *testing.T) {
	jit := strings.Replace(set, "repository: acme/app", "organization: acme", 1) + "  registration: JIT\n  labels: [gpu]\n  replicas: 3\n"
	for flag, want := range map[string]string{
		"--allowed-labels=cpu": `may not use label "gpu"`, "--allowed-groups=web,ml": `may not use runner group "default"`,
		"--max-runners=2": "may have only 2 runners", "--max-runners=two": "write a whole number",
		"--credential=server": v1alpha1.AnnotationCredential + ": server", "--pod-defaults={labels: {cost: ci}}": "cost: ci",
		"--pod-defaults={label: a}": `unknown field "label"`,
	} {
		_, out, messages := run(t, jit, "render", flag)
		assert.Contains(t, out+messages, want)
	}
	for fields, want := range map[string]string{
		"  imageFlavor: SelfRegistering\n": "cannot take a JIT config", "  ephemeral: false\n": "good for one job",
	} {
		code, _, messages := run(t, jit+fields, "render")
		assert.Equal(t, 1, code)
		assert.Contains(t, messages, want)
	}
}
