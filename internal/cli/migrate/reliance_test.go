package migrate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
)

func runnerSet(namespace, name, spec string) string {
	return fmt.Sprintf("%sRunnerSet, metadata: {namespace: %s, name: %s}, spec: {%s}", arcKind, namespace, name, spec)
}

var served = namespace("served", fmt.Sprintf("labels: {%s: enabled}, annotations: {%s: acme}", v1alpha1.LabelOptIn, v1alpha1.AnnotationAllowedScopes))

func TestDockerStaysRootWhereARCsJobsHadIt(t *testing.T) {
	plan := planFor(t, append(team("a"), plainARC)...)
	assert.Equal(t, "Root", plan.Values[arcvalues.DockerDaemon])
	assert.Regexp(t, "defaultDockerDaemon: .*root on its node", plan.Notes)

	plan = planFor(t, plainARC, namespace("a", ""), runnerSet("a", "none", "organization: acme, dockerEnabled: false"),
		runnerSet("a", "own", "organization: acme, template: {spec: {containers: [{name: docker, image: 'docker:27-dind'}]}}"),
		runnerSet("a", "windows", "organization: acme, template: {spec: {nodeSelector: {kubernetes.io/os: windows}}}"))
	assert.NotContains(t, plan.Values, arcvalues.DockerDaemon, "no pool would get another daemon")
}

func TestATeamThatArrivesMakesNoOtherTeamRoot(t *testing.T) {
	survey := surveyOf(t, append(team("a"), plainARC, served, runnerSet("served", "ci", "organization: acme"))...)
	survey.Paddock = installed(v1alpha1.DockerRootless)
	plan := planOf(t, survey)
	assert.NotContains(t, plan.Values, arcvalues.DockerDaemon)
	assert.Regexp(t, `(?s) deployment/manager\nkubectl --context=far -n a patch runnerset/ci --type=merge -p '\{"spec": \{"dockerDaemon": "Root"\}\}'\nhelm `, script(plan))
	assert.NotContains(t, script(plan), "-n served")

	survey.Paddock = installed(v1alpha1.DockerRoot)
	assert.NotContains(t, script(planOf(t, survey)), "dockerDaemon")
	survey.Paddock = installed("")
	assert.Contains(t, planOf(t, survey).Steps[0].Text, "earlier release")
}

func TestTeamsTrustEachOtherOnlyIfTheyShareAScope(t *testing.T) {
	plan := planFor(t, slices.Concat(team("a"), team("b"), []string{plainARC})...)
	assert.Equal(t, true, plan.Values[arcvalues.TeamsTrust])
	assert.Regexp(t, "teamsTrustEachOther: true, for a, b, .*take the others' jobs", plan.Notes)

	plan = planFor(t, append(team("a"), plainARC, namespace("b", ""), runnerSet("b", "ci", "organization: other"),
		namespace("c", ""), runnerSet("c", "ci", "organization: acme, githubAPICredentialsFrom: {secretRef: {name: own}}"))...)
	assert.NotContains(t, plan.Values, arcvalues.TeamsTrust)

	survey := surveyOf(t, append(team("a"), plainARC, served)...)
	survey.Paddock = installed(v1alpha1.DockerRootless)
	assert.Equal(t, true, planOf(t, survey).Values[arcvalues.TeamsTrust], "it shares with a team that has moved before")
}

func TestTheDefaultAccountsTokenIsKeptWhereThatHasRights(t *testing.T) {
	const binding = "apiVersion: rbac.authorization.k8s.io/v1, roleRef: {kind: ClusterRole, name: edit}, "
	for _, rights := range []string{
		"kind: RoleBinding, metadata: {namespace: a, name: ci}, subjects: [{kind: ServiceAccount, name: default}]",
		"kind: RoleBinding, metadata: {namespace: prod, name: ci}, subjects: [{kind: Group, name: 'system:serviceaccounts:a'}]",
		"kind: ClusterRoleBinding, metadata: {name: ci}, subjects: [{kind: ServiceAccount, namespace: a, name: default}]",
		"kind: ClusterRoleBinding, metadata: {name: ci}, subjects: [{kind: User, name: 'system:serviceaccount:a:default'}]",
	} {
		plan := planFor(t, slices.Concat(team("a"), team("b"), []string{
			plainARC, binding + rights, runnerSet("a", "hooks", "organization: acme, containerMode: kubernetes"),
			runnerSet("a", "named", "organization: acme, template: {spec: {serviceAccountName: ci}}"),
			runnerSet("a", "without", "organization: acme, template: {spec: {automountServiceAccountToken: false}}"),
		})...)
		_, after, _ := strings.Cut(script(plan), " deployment/manager\n")
		edits, _, _ := strings.Cut(after, "\nhelm ")
		assert.Equal(t, []string{
			"kubectl --context=far apply --server-side --force-conflicts -f manifests/base/crds.yaml",
			`kubectl --context=far -n a patch runnerset/ci --type=merge -p '{"spec": {"template": {"spec": {"automountServiceAccountToken": true}}}}'`,
			`kubectl --context=far -n a patch runnerset/hooks --type=merge -p '{"spec": {"jobPodTemplate": {"automountServiceAccountToken": true}}}'`,
		}, strings.Split(edits, "\n"), rights)
		assert.Regexp(t, "beside a/ci, a/hooks, .*can use those rights.*The jobs of b/ci lose the token", plan.Notes)
	}
}

func TestImagesThatMayNeedTheRegistrationTokenAreNamedAndNotGivenIt(t *testing.T) {
	plan := planFor(t, namespace("a", ""), runnerSet("a", "stock", "organization: acme, image: mirror.test/summerwind/actions-runner"),
		runnerSet("a", "official", "organization: acme, image: ghcr.io/actions/actions-runner"),
		runnerSet("a", "unnamed", "organization: acme"), runnerSet("a", "own", "organization: acme, image: example.test/tools"),
		runnerSet("a", "wrapped", "organization: acme, template: {spec: {containers: [{name: runner, args: [./wrap.sh]}]}}"))
	require.Len(t, plan.Findings, 2)
	assert.Regexp(t, "own .*unless image example.test/tools starts.*SelfRegistering.*wrapped .*own command", fmt.Sprint(plan.Findings))
	assert.NotContains(t, script(plan), "SelfRegistering")

	plan = planFor(t, append(team("a"), plainARC)...)
	assert.Contains(t, fmt.Sprint(plan.Findings), "unless image mirror.test/runner starts", "the controller's default image")
}
