package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/paddock/paddock/e2e/tools"
	_ "github.com/paddock/paddock/internal/base/metrics" // It registers them.
)

// captures gives the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// sourceUnder joins the Go files in these folders, without their tests.
func sourceUnder(t *testing.T, folders ...string) string {
	t.Helper()
	var source strings.Builder
	for _, folder := range folders {
		require.NoError(t, fs.WalkDir(os.DirFS(tools.Root()), folder, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
				source.WriteString(Read(t, name).Text)
			}
			return err
		}))
	}
	return source.String()
}

// anchorsOf are those that GitHub gives a page's headings.
func anchorsOf(page Page) (anchors []string) {
	for _, heading := range captures(`(?m)^#+ (.*)$`, fenced.ReplaceAllString(page.Text, "")) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range All(t) {
		for _, link := range captures(`\]\(([^):]*)\)`, page.Text) {
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			_, err := fs.Stat(os.DirFS(tools.Root()), target)
			if assert.NoError(t, err, "%s links to %s", page.Path, link) && hasAnchor {
				assert.Contains(t, anchorsOf(Read(t, target)), anchor, "%s links to %s", page.Path, link)
			}
		}
	}
}

func TestEveryReasonAndCauseIsExplained(t *testing.T) {
	reasons := captures(`\bReason += "(\w+)"`, sourceUnder(t, "api"))
	causes := captures(`\b(?:Cause|Outcome) += "(\w+)"`, sourceUnder(t, "internal"))
	require.Contains(t, reasons, "CrashLoop")
	require.Subset(t, causes, []string{"OutOfMemory", "NoSuchLabel"})

	firstCells := strings.Join(captures(`(?m)^\| ([^|]*)`, Read(t, "docs/reasons.md").Text), "")
	explained := captures("`([A-Z]\\w+)`", firstCells)
	assert.Subset(t, explained, slices.Concat(reasons, causes))
	assert.Subset(t, slices.Concat(reasons, causes), explained)
}

func TestEveryMetricIsExplained(t *testing.T) {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		metrics.Registry.(prometheus.Collector).Describe(descriptions)
	}()
	var served []string
	for description := range descriptions {
		served = append(served, captures(`fqName: "((?:paddock|github)_\w+)"`, description.String())...)
	}
	served = append(served, captures(`"(paddock_cache_\w+)"`, sourceUnder(t, "internal/cache"))...) // Another process serves them.
	require.Contains(t, served, "paddock_runners")
	assert.ElementsMatch(t, served, captures("`((?:paddock|github)_\\w+)`", Read(t, "docs/metrics.md").Text))
}

func TestTheChartTakesEveryBlockOfValues(t *testing.T) {
	require.NoError(t, tools.Install(t.Context(), "helm"))
	tried, file := 0, filepath.Join(t.TempDir(), "values.yaml")
	for _, page := range All(t) {
		for _, block := range page.Blocks() {
			if block.Comment() != "Chart values" {
				continue
			}
			require.NoError(t, os.WriteFile(file, []byte(block.Text), 0o600))
			_, err := tools.Output(t.Context(), "helm", "template", "manifests/chart",
				"--kube-version", tools.KubernetesVersion(), "-f", file)
			assert.NoError(t, err, page.Path)
			tried++
		}
	}
	assert.NotZero(t, tried)
}

// A scenario follows the tutorial on a cluster, and this makes that a test of the README too.
func TestTheREADMETakesTheStepsOfTheTutorial(t *testing.T) {
	readme, tutorial := Read(t, "README.md").Section("On your cluster"), Read(t, "docs/getting-started.md")
	steps := readme.Commands()
	require.Greater(t, len(steps), 2)
	assert.Contains(t, tutorial.Commands(), steps[0], "the image comes first")
	assert.Contains(t, strings.Join(tutorial.Commands(), "\n"), strings.Join(steps[1:], "\n"))
	assert.Regexp(t, `(?s)^helm install .* apply -f ci\.yaml$`, strings.Join(steps[1:], "\n"))

	manifest := readme.Blocks()[0]
	assert.Equal(t, "ci.yaml", manifest.Comment())
	assert.Contains(t, tutorial.Blocks(), manifest)
}

// A scenario runs a job through each example.
func TestTheREADMEsPoolsAreExamples(t *testing.T) {
	blocks := slices.DeleteFunc(Read(t, "README.md").Blocks(), func(block Block) bool { return block.Language != "yaml" })
	require.Len(t, blocks, 2)
	for i, name := range []string{"ci", "runnerset"} {
		assert.YAMLEq(t, Read(t, "manifests/examples/"+name+".yaml").Text, blocks[i].Text)
	}
}

func TestTheArchitecturePageMatchesTheTree(t *testing.T) {
	root, product := os.DirFS(tools.Root()), []string{"api", "certs", "internal", "reconcile", "webhook"}
	quoted := captures("`([\\w.]+(?:/[\\w./-]+)?)`", fenced.ReplaceAllString(Read(t, "docs/architecture.md").Text, ""))
	var folders []string
	for _, top := range product {
		require.NoError(t, fs.WalkDir(root, top, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
				folders = append(folders, path.Dir(name))
			}
			return err
		}))
	}
	for _, folder := range slices.Compact(folders) {
		assert.True(t, slices.Contains(quoted, folder) || slices.Contains(quoted, path.Base(folder)),
			"the page leaves out %s", folder)
	}

	declared := captures(`(?m)^(?:package |type |func (?:\([^)]*\) )?|\t)(\w+)`, sourceUnder(t, product...))
	for _, name := range quoted {
		if _, err := fs.Stat(root, name); err == nil {
			continue
		}
		for part := range strings.SplitSeq(name, ".") {
			assert.True(t, slices.Contains(declared, part), "%s is neither a path nor a name in the code", name)
		}
	}
}
