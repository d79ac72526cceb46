package migrate

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/policy"
)

const (
	arcKind = "apiVersion: actions.summerwind.dev/v1alpha1, kind: "
	// plainARC is a controller that Helm has no record of, as with Argo CD.
	plainARC = `apiVersion: apps/v1, kind: Deployment, metadata: {namespace: arc, name: manager}, spec: {template: {spec: {nodeSelector: {pool: ops},
		containers: [{name: manager, image: mirror.test/renamed, command: [/manager], args: [--runner-image, mirror.test/runner, --sync-period=5m, --github-token=hunter2],
		env: [{name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: own, key: github_token}}}, {name: GITHUB_APP_PRIVATE_KEY, value: hunter2}]}]}}}`
)

func planFor(t *testing.T, objects ...string) *Plan {
	t.Helper()
	cluster := fake.NewClientBuilder().WithScheme(operator.Scheme()).Build()
	for _, text := range objects {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), object))
		require.NoError(t, cluster.Create(t.Context(), object))
	}
	survey, err := Read(t.Context(), cluster, v1alpha1.DefaultOptInValue)
	require.NoError(t, err)
	plan, err := NewPlan(survey, Request{Settings: policy.Settings{OptIn: v1alpha1.DefaultOptInValue}}, time.Now())
	require.NoError(t, err)
	return plan
}

func namespace(name, metadata string) string {
	return "apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", " + metadata + "}"
}

func TestANamespaceGetsOnlyTheScopesThatNeedTheSharedCredential(t *testing.T) {
	const own = "githubAPICredentialsFrom: {secretRef: {name: own}}"
	plan := planFor(t, namespace("a", "annotations: {"+v1alpha1.AnnotationAllowedScopes+": acme/web-*}"),
		namespace("b", "labels: {"+v1alpha1.LabelOptIn+": blue}"), namespace("empty", ""),
		"apiVersion: v1, kind: Secret, metadata: {namespace: a, name: own}, data: {github_enterprise_url: aHR0cHM6Ly9naXQuY29ycA==}",
		arcKind+"RunnerSet, metadata: {namespace: a, name: allowed}, spec: {repository: acme/web-shop}",
		arcKind+"RunnerSet, metadata: {namespace: a, name: shared}, spec: {enterprise: big}",
		arcKind+"RunnerSet, metadata: {namespace: a, name: own}, spec: {organization: private, "+own+"}",
		arcKind+"RunnerSet, metadata: {namespace: a, name: polled}, spec: {repository: acme/app, "+own+"}",
		arcKind+"HorizontalRunnerAutoscaler, metadata: {namespace: a, name: polled}, spec: {minReplicas: 1, maxReplicas: 2, "+
			"scaleTargetRef: {kind: RunnerSet, name: polled}, metrics: [{type: TotalNumberOfQueuedAndInProgressWorkflowRuns}]}",
		arcKind+"RunnerSet, metadata: {namespace: b, name: theirs}, spec: {organization: blue}")
	require.Len(t, plan.Namespaces, 2)
	assert.Equal(t, []string{"acme/web-*", "enterprises/big", "acme/app"}, plan.Namespaces[0].Scopes)
	assert.Contains(t, plan.Values["allowedGitHubHosts"], "git.corp")
	assert.Empty(t, plan.Findings)
	assert.True(t, plan.Namespaces[1].IsCurrent, "another installation's namespace is left alone")
}

func TestAControllerWithoutHelmGivesItsSettingsAndKeepsItsCRDs(t *testing.T) {
	plan := planFor(t, namespace("a", ""), plainARC, "apiVersion: v1, kind: Secret, metadata: {namespace: arc, name: own}",
		arcKind+"RunnerDeployment, metadata: {namespace: a, name: hooks}, spec: {template: {spec: {organization: acme, containerMode: kubernetes}}}")
	values, err := yaml.Marshal(plan.Values)
	require.NoError(t, err)
	assert.YAMLEq(t, `{authSecret: {name: own}, certManagerEnabled: false, syncPeriod: 5m, nodeSelector: {pool: ops},
		image: {actionsRunnerRepositoryAndTag: mirror.test/runner}, rbac: {allowGrantingKubernetesContainerModePermissions: true}}`, string(values))
	var commands []string
	for _, step := range plan.Steps {
		commands = append(commands, step.Commands...)
	}
	assert.Regexp(t, `(?s)migrate --apply\nkubectl -n arc delete --cascade=foreground deployment/manager\nhelm upgrade --install paddock `, strings.Join(commands, "\n"))
	whole, err := yaml.Marshal(plan)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "hunter2")
}

func TestTextFromTheClusterStaysOneWordOfACommand(t *testing.T) {
	assert.Equal(t, "arc-1.2", quoted("arc-1.2"))
	assert.Equal(t, `'a'\''; $(b)'`, quoted("a'; $(b)"))
}
