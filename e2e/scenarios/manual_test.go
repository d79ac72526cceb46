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

	"github.com/paddock/paddock/e2e/certmanager"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/manual"
	"github.com/paddock/paddock/e2e/tools"
)

var (
	// notRun are the commands that need a service outside this machine, and those that .ci/run calls itself.
	notRun   = regexp.MustCompile(`^(git |kind |make push |make (demo|test|image)\b)|https://github.com/cert-manager/|-n cert-manager `)
	onlyRead = regexp.MustCompile(`^(paddock |kubectl .* get )`)
)

// follow does what a page says, from top to bottom, and returns how many jobs its workflows have run.
func (u newUser) follow(page manual.Page) (jobs int) {
	for _, block := range page.Blocks() {
		for _, step := range block.Steps() {
			u.expect(step.Command, step.Output)
		}
		if labels := block.RunsOn(); labels != nil {
			u.untilSuccess(u.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: labels, Duration: time.Second}))
			jobs++
		} else if strings.HasSuffix(block.Comment(), ".yaml") {
			u.save(block.Comment(), block.Text)
		}
	}
	return jobs
}

// expect runs a command once. One that only reads is repeated until it prints what the page shows.
func (u newUser) expect(command, printed string) {
	step := manual.Step{Command: command, Output: printed}
	if notRun.MatchString(step.Command) {
		return
	}
	u.until(func() error {
		output, err := u.try(strings.Replace(step.Command, "=TOKEN", "="+u.Token, 1))
		if err == nil && !step.Shows(output) {
			err = errors.New("the page shows:\n" + step.Output)
		}
		if err != nil {
			err = fmt.Errorf("$ %s\n%s\n%w", step.Command, output, err)
		} else {
			u.Logf("$ %s\n%s", step.Command, output)
		}
		if !onlyRead.MatchString(step.Command) {
			require.NoError(u, err)
		}
		return err
	})
}

// Package manual checks that the README takes the same steps.
func TestANewUserFollowsThePageToAFirstJob(t *testing.T) {
	onOwnCluster(t)
	// Apart from GitHub's address, the flags are the chart's own.
	u := startNewUser(t, "paddock-system", args("--github-enterprise-url=http://github.paddock.test"))
	require.NoError(t, certmanager.Start(t.Context(), u.Cluster))
	assert.Equal(t, 1, u.follow(manual.Read(t, "docs/getting-started.md")))
}

// wholes are the manifests into which a fragment is merged, by the comment with which it starts.
var wholes = map[string]string{
	"Part of a RunnerSet": `{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: part},
		spec: {organization: acme, registration: ScaleSet}}`,
	"Part of a HorizontalRunnerAutoscaler": `{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler,
		metadata: {name: part}, spec: {scaleTargetRef: {kind: RunnerSet, name: part}, minReplicas: 0, maxReplicas: 9}}`,
	"Part of the ConfigMap argocd-cm": `{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}}`,
}

func TestEveryManifestInTheDocsApplies(t *testing.T) {
	onCluster(t)
	tm := start(t, withReceiver(values(provideAccount)))
	applied := 0
	for _, page := range manual.All(t) {
		for _, block := range page.Blocks() {
			if block.Language != "yaml" || block.RunsOn() != nil || block.Comment() == "Chart values" {
				continue
			}
			manifest := strings.ReplaceAll(block.Text, "  namespace: web\n", "")
			if whole, isPart := wholes[block.Comment()]; isPart {
				var err error
				manifest, err = tm.Kubectl(tm.ctx, whole, "patch", "--local", "-f", "-", "--type=merge", "-p", block.Text, "-o=yaml")
				require.NoError(t, err, page.Path)
			}
			output, err := tm.Kubectl(tm.ctx, manifest, "-n", tm.namespace, "apply", "--dry-run=server", "-f", "-")
			assert.NoError(t, err, "%s has a block that is no manifest, and does not say what it is part of:\n%s", page.Path, block.Text)
			assert.NotContains(t, output, "Warning", page.Path)
			applied++
		}
	}
	assert.Greater(t, applied, 8)
}

func TestEachBuildExampleNeedsTheLevelThatItsPageSays(t *testing.T) {
	onCluster(t)
	rows := regexp.MustCompile(`\(\.\./(manifests/examples/builds/\S+)\) \| .(\w+). \|`).FindAllStringSubmatch(manual.Read(t, "docs/containers.md").Text, -1)
	examples, err := filepath.Glob(filepath.Join(tools.Root(), "manifests/examples/builds/*"))
	require.NoError(t, err)
	require.Len(t, rows, len(examples))

	levels, tm := []string{"privileged", "baseline", "restricted"}, start(t, values(trustEachOther))
	teams := map[string]*team{}
	for _, level := range levels {
		teams[level] = tm.other(allowedScopes)
		teams[level].patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "` + level + `"}}`)
	}
	for _, row := range rows {
		path, level := row[1], row[2]
		assert.NotContains(t, teams[level].kubectl("apply", "-f", path), "Warning", path)
		objects, err := harness.Decode([]byte(manual.Read(t, path).Text))
		require.NoError(t, err)
		name := objects[0].GetName()
		pod := get[corev1.Pod](teams[level], name+"-0")
		if strings.Contains(path, "user-namespace") {
			hasFeature := version.MustParseGeneric(tools.KubernetesVersion()).AtLeast(version.MajorMinor(1, 33))
			assert.Equal(t, hasFeature, pod.Spec.HostUsers != nil)
		}
		if level == "restricted" {
			continue
		}
		stricter := teams[levels[slices.Index(levels, level)+1]]
		stricter.kubectl("apply", "-f", path)
		stricter.untilPrints(`violates PodSecurity`, "status", name)
		assert.Error(t, tm.Client.Get(tm.ctx, client.ObjectKey{Namespace: stricter.namespace, Name: pod.Name}, pod))
	}
}
