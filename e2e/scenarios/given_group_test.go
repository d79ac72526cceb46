package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/manual"
	"github.com/paddock/paddock/internal/report/inventory"
)

func (tm *team) addGroups(names ...string) {
	tm.GitHub.Configure(func(s *githubsim.Settings) {
		for _, name := range names {
			s.Groups = append(s.Groups, githubsim.Group{Scope: "acme", Name: name, Repositories: []string{"acme/app"}})
		}
	})
}

func TestAPoolThatNamesNoGroupFollowsItsNamespacesOnlyOne(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		tm.addGroups("Web", "ml")
		registration := inSet
		if kind == statefulSet {
			registration = jit
		}
		p := tm.up(pool{kind: kind, replicas: 1, scope: "organization: acme", config: registration})
		untilIn := func(group string) {
			untilEqual(tm, "the groups of the runners online", []string{group}, func() (groups []string) {
				for _, runner := range tm.online("") {
					groups = append(groups, runner.Group)
				}
				return groups
			})
			p.untilSettled()
		}
		before := tm.online("")[0].Group

		tm.setPolicy("allowed-groups=Web")
		untilIn("Web")
		untilEqual(tm, "the group that the commands see", "web", func() string {
			pools, err := inventory.Read(tm.ctx, tm.Client, tm.namespace)
			require.NoError(t, err)
			return pools[0].Describe().Group
		})
		pods := tm.uids()
		tm.restart()
		tm.afterPasses()
		assert.Equal(t, pods, tm.uids())

		tm.setPolicy("allowed-groups=ml")
		untilIn("ml")
		tm.setPolicy("allowed-groups=*")
		untilIn(before)
		tm.setPolicy("allowed-groups=web,ml")
		p.untilReason(v1alpha1.ReasonGroupNotAllowed)
		tm.untilOnline("", 0)
	})
}

func TestOneRefusalTellsATeamAllThatItsFirstPoolLacks(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.addGroups("web")
	annotate := manual.Read(t, "docs/teams.md").Commands()[1]
	output, err := tm.shell(t.TempDir(), strings.Replace(annotate, "namespace web", "--overwrite namespace "+tm.namespace, 1))
	require.NoError(t, err, output)
	tm.patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}`)
	apply := func(name, fields string) (string, error) {
		return tm.tryApply(fmt.Sprintf("{apiVersion: %s, kind: RunnerSet, metadata: {name: %s}, spec: %s}", legacyAPI, name,
			flow("organization: acme, sizes: [small, large]", fields)))
	}

	_, err = apply("ci", "autoscaling: {}, replicas: 1, dockerDaemon: root, labels: [fast, big]")
	for _, want := range []string{
		"spec.autoscaling.maxReplicas: Required", "remove replicas, or remove autoscaling", `spec.dockerDaemon: Unsupported value: "root"`,
		`may not use label "fast" or "big"`, `may not use "ci-large"`, "allowed-labels=web-*,fast,big,ci-*'",
	} {
		assert.ErrorContains(t, err, want)
	}
	_, err = apply("ci", upToThree)
	assert.ErrorContains(t, err, `may not use "ci-small"`)
	assert.ErrorContains(t, err, "set dockerEnabled: false")

	output, err = apply("web", upToThree+", dockerEnabled: false")
	require.NoError(t, err)
	assert.NotContains(t, output, "Warning")
	job, _ := tm.holdIn("web-large")
	assert.Equal(t, "web", tm.online("")[0].Group)
	tm.finish(job)
}
