package scenarios

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/e2e/certmanager"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

var (
	// notRun are the commands that need a service outside this machine, and those that .ci/run calls itself.
	notRun   = regexp.MustCompile(`^(git |kind |make push |make (demo|test|image)\b)|https://github.com/cert-manager/|-n cert-manager `)
	onlyRead = regexp.MustCompile(`^(paddock |kubectl .* get )`)
	fileName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	// varying is what differs from run to run: times, the numbers of runs and jobs, nodes, and which runner took the job.
	varying = regexp.MustCompile(`\b(\d+m)?\d+(\.\d+)?m?s\b|/runs/\d+(/job/\d+)?|node-[ab]|kind-control-plane|ci-\d(-\w+)*|\d{4}-\d\d-\d\d`)
)

// shows reports whether the output is as a page prints it, where "..." stands for any text.
func shows(printed, output string) bool {
	plain := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "X")), " ")
	}
	pattern := regexp.MustCompile(` ?\\\.\\\.\\\. ?`).ReplaceAllString(regexp.QuoteMeta(plain(printed)), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(plain(output))
}

// runsOn is empty unless the text is a workflow.
func runsOn(t *testing.T, text string) (labels []string) {
	t.Helper()
	var workflow struct {
		Jobs map[string]struct {
			RunsOn []string `json:"runs-on"`
		}
	}
	if strings.Contains(text, "\njobs:\n") {
		require.NoError(t, yaml.Unmarshal([]byte(text), &workflow))
	}
	for _, job := range workflow.Jobs {
		labels = job.RunsOn
	}
	return labels
}

// follow does what a page says, from top to bottom, and returns how many jobs its workflows have run.
func (u newUser) follow(path string) (jobs int) {
	for _, b := range blocksIn(readPage(u.T, path)) {
		for _, command := range b.commands() {
			u.expect(command, "...")
		}
		if b.language == "console" {
			for _, entry := range strings.Split("\n"+strings.ReplaceAll(b.text, "\\\n", ""), "\n$ ")[1:] {
				command, printed, _ := strings.Cut(entry, "\n")
				u.expect(command, printed)
			}
		} else if labels := runsOn(u.T, b.text); labels != nil {
			u.untilSuccess(u.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: labels, Duration: time.Second}))
			jobs++
		} else if name := fileName.FindStringSubmatch(b.text); name != nil {
			u.save(name[1], b.text)
		}
	}
	return jobs
}

// expect runs a command once. One that only reads is repeated until it prints what the page shows.
func (u newUser) expect(command, printed string) {
	if notRun.MatchString(command) {
		return
	}
	u.until(func() error {
		output, err := u.try(strings.Replace(command, "=TOKEN", "="+u.Token, 1))
		if err == nil && !shows(printed, output) {
			err = errors.New("the page shows:\n" + printed)
		}
		if err != nil {
			err = fmt.Errorf("$ %s\n%s\n%w", command, output, err)
		} else {
			u.Logf("$ %s\n%s", command, output)
		}
		if !onlyRead.MatchString(command) {
			require.NoError(u, err)
		}
		return err
	})
}

func TestANewUserFollowsThePageToAFirstJob(t *testing.T) {
	for _, path := range []string{"README.md", "docs/getting-started.md"} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			// Apart from GitHub's address, the flags are the chart's own.
			u := startNewUser(t, "paddock-system", args("--github-enterprise-url=http://github.paddock.test"))
			require.NoError(t, certmanager.Start(t.Context(), u.Cluster))
			assert.Equal(t, 1, u.follow(path))
		})
	}
}

// wholes are the manifests into which a fragment is merged, by the comment with which it starts.
var wholes = map[string]string{
	"# Part of a RunnerSet\n": `{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: part},
		spec: {organization: acme}}`,
	"# Part of a HorizontalRunnerAutoscaler\n": `{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler,
		metadata: {name: part}, spec: {scaleTargetRef: {kind: RunnerSet, name: part}, minReplicas: 0, maxReplicas: 9,
		scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}}`,
	"# Part of a StatefulSet\n": `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: part}, spec: {selector: {matchLabels: {app: part}},
		template: {metadata: {labels: {app: part}}, spec: {containers: [{name: runner, image: summerwind/actions-runner}]}}}}`,
	"# Part of the ConfigMap argocd-cm\n": `{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}}`,
}

func TestEveryManifestInTheDocsApplies(t *testing.T) {
	t.Parallel()
	tm := start(t, withReceiver(values(provideAccount)))
	pages, err := filepath.Glob(filepath.Join(tools.Root(), "docs/*.md"))
	require.NoError(t, err)
	applied := 0
	for _, page := range append(pages, "../README.md") {
		page = "docs/" + strings.TrimPrefix(page, filepath.Join(tools.Root(), "docs")+"/")
		for _, b := range blocksIn(readPage(t, page)) {
			comment, _, _ := strings.Cut(b.text, "\n")
			manifest := strings.ReplaceAll(b.text, "  namespace: web\n", "")
			switch whole, isPart := wholes[comment+"\n"]; {
			case b.language != "yaml", runsOn(t, b.text) != nil:
				continue
			case comment == "# Chart values":
				helm := tm.Command(tm.ctx, "helm", "template", "manifests/chart", "--kube-version", tools.KubernetesVersion(), "-f", "-")
				helm.Stdin = strings.NewReader(b.text)
				output, err := helm.CombinedOutput()
				assert.NoError(t, err, "%s: %s", page, output)
				continue
			case isPart:
				manifest, err = tm.Kubectl(tm.ctx, whole, "patch", "--local", "-f", "-", "--type=merge", "-p", b.text, "-o=yaml")
				require.NoError(t, err, page)
			}
			output, err := tm.Kubectl(tm.ctx, manifest, "-n", tm.namespace, "apply", "--dry-run=server", "-f", "-")
			assert.NoError(t, err, "%s has a block that is no manifest, and does not say what it is part of:\n%s", page, b.text)
			assert.NotContains(t, output, "Warning", page)
			applied++
		}
	}
	assert.Greater(t, applied, 15)
}

func TestEachBuildExampleNeedsTheLevelThatItsPageSays(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile(`\(\.\./(manifests/examples/builds/\S+)\) \| .(\w+). \|`).FindAllStringSubmatch(readPage(t, "docs/builds.md"), -1)
	examples, err := filepath.Glob(filepath.Join(tools.Root(), "manifests/examples/builds/*"))
	require.NoError(t, err)
	require.Len(t, rows, len(examples))

	levels, tm := []string{"privileged", "baseline", "restricted"}, start(t, harness.Options{})
	teams := map[string]*team{}
	for _, level := range levels {
		teams[level] = tm.other(allowedScopes)
		teams[level].patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "` + level + `"}}`)
	}
	for _, row := range rows {
		path, level := row[1], row[2]
		assert.NotContains(t, teams[level].kubectl("apply", "-f", path), "Warning", path)
		objects, err := harness.Decode([]byte(readPage(t, path)))
		require.NoError(t, err)
		name := objects[0].GetName()
		pod := get[corev1.Pod](teams[level], name+"-0")
		if strings.Contains(path, "user-namespace") {
			hasFeature := version.MustParseGeneric(tools.KubernetesVersion()).AtLeast(version.MajorMinor(1, 33))
			assert.Equal(t, hasFeature, pod.Spec.HostUsers != nil)
		}
		stricter := teams[levels[slices.Index(levels, level)+1]]
		stricter.kubectl("apply", "-f", path)
		stricter.untilPrints(`violates PodSecurity`, "status", name)
		assert.Error(t, tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: stricter.namespace, Name: pod.Name}, pod))
	}
}

var (
	link     = regexp.MustCompile(`\]\(([^):#]*)(#[^)]+)?\)`)
	headings = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(filepath.Join(tools.Root(), "docs/*.md"))
	require.NoError(t, err)
	for _, page := range append(pages, filepath.Join(tools.Root(), "README.md")) {
		page, _ = filepath.Rel(tools.Root(), page)
		for _, match := range link.FindAllStringSubmatch(readPage(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if found, _ := filepath.Glob(filepath.Join(tools.Root(), target)); !assert.NotEmpty(t, found, "%s links to %s", page, target) || match[2] == "" {
				continue
			}
			assert.True(t, slices.ContainsFunc(headings.FindAllStringSubmatch(readPage(t, target), -1), func(heading []string) bool {
				words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
				return "#"+strings.ReplaceAll(words, " ", "-") == match[2]
			}), "%s links to %s%s", page, target, match[2])
		}
	}
}
