package migrate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/report/inventory"
)

const (
	arcKind = "apiVersion: actions.summerwind.dev/v1alpha1, kind: "
	// plainARC is a controller that Helm has no record of, as with Argo CD.
	plainARC = `apiVersion: apps/v1, kind: Deployment, metadata: {namespace: arc, name: manager}, spec: {template: {spec: {nodeSelector: {pool: ops},
		containers: [{name: manager, image: mirror.test/renamed, command: [/manager], args: [--runner-image, mirror.test/runner, --sync-period=5m, --github-token=hunter2],
		env: [{name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: own, key: github_token}}}, {name: GITHUB_APP_PRIVATE_KEY, value: hunter2}]}]}}}`
)

func script(plan *Plan) string {
	var commands []string
	for _, step := range plan.Steps {
		commands = append(commands, step.Commands...)
	}
	return strings.Join(commands, "\n")
}

func planFor(t *testing.T, objects ...string) *Plan {
	t.Helper()
	return planOf(t, surveyOf(t, objects...))
}

func surveyOf(t *testing.T, objects ...string) *Survey {
	t.Helper()
	cluster := fake.NewClientBuilder().WithScheme(operator.Scheme()).Build()
	for _, text := range objects {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), object))
		require.NoError(t, cluster.Create(t.Context(), object))
	}
	survey, err := Read(t.Context(), cluster, v1alpha1.DefaultOptInValue)
	require.NoError(t, err)
	return survey
}

func planOf(t *testing.T, survey *Survey, teams ...string) *Plan {
	t.Helper()
	plan, err := NewPlan(survey, Request{Settings: policy.Settings{OptIn: v1alpha1.DefaultOptInValue}, Teams: teams, Context: "far"}, time.Now())
	require.NoError(t, err)
	return plan
}

// installed is Paddock in the namespace home. An earlier release has no default daemon.
func installed(daemon v1alpha1.DockerDaemon) *Installation {
	return &Installation{Installation: inventory.Installation{Name: "paddock", Settings: map[string]string{
		string(inventory.SettingServingSecret): "home/cert", string(inventory.SettingDockerDaemon): string(daemon),
	}}}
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
	assert.Regexp(t, `(?s)--dry-run=server.*\npaddock migrate --context=far --apply\n`+
		`kubectl --context=far -n arc delete --cascade=foreground deployment/manager\nhelm --kube-context=far upgrade --install paddock `, script(plan))
	whole, err := yaml.Marshal(plan)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "hunter2")
}

func TestTextFromTheClusterStaysOneWordOfACommand(t *testing.T) {
	assert.Equal(t, "arc-1.2", quoted("arc-1.2"))
	assert.Equal(t, `'a'\''; $(b)'`, quoted("a'; $(b)"))
}

// helmsARC is a release of a controller for the namespace, or for all, with its Secrets, webhook and webhook server.
func helmsARC(t *testing.T, name, watches, manifest, values string) []string {
	t.Helper()
	var record bytes.Buffer
	zipper := gzip.NewWriter(&record)
	fmt.Fprintf(zipper, `{"config": %s, "manifest": %q}`, values, manifest)
	require.NoError(t, zipper.Close())
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const labels = "labels: {app.kubernetes.io/instance: NAME, app.kubernetes.io/managed-by: Helm, helm.toolkit.fluxcd.io/name: NAME, helm.toolkit.fluxcd.io/namespace: flux}"
	objects := []string{
		"apiVersion: v1, kind: Secret, metadata: {namespace: arc, name: NAME.v1, labels: {owner: helm, name: NAME, status: deployed}}, data: {release: " + encode(encode(record.String())) + "}",
		"apiVersion: v1, kind: Secret, metadata: {namespace: arc, name: NAME, " + labels + "}",
		"apiVersion: v1, kind: Service, metadata: {namespace: arc, name: NAME}, spec: {selector: {app: NAME}}",
		`apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: NAME},
			webhooks: [{clientConfig: {service: {namespace: arc, name: NAME, path: /mutate-actions-summerwind-dev-v1alpha1-runner}}}]`,
		"apiVersion: apps/v1, kind: Deployment, metadata: {namespace: arc, name: NAME, annotations: {meta.helm.sh/release-name: NAME}, " + labels + `},
			spec: {template: {metadata: {labels: {app: NAME}}, spec: {containers: [{image: actions-runner-controller, args: [--watch-namespace=` + watches + `], env: [
			{name: GITHUB_ENTERPRISE_URL, value: "https://NAME.corp"}, {name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: NAME, key: github_token}}}]}]}}}`,
		"apiVersion: apps/v1, kind: Deployment, metadata: {namespace: arc, name: NAME-hooks, " + labels + `}, spec: {template: {spec: {containers: [
			{name: github-webhook-server, env: [{name: A, valueFrom: {secretKeyRef: {name: NAME, key: github_webhook_secret_token}}}]}]}}}`,
	}
	for i := range objects {
		objects[i] = strings.ReplaceAll(objects[i], "NAME", name)
	}
	return objects
}

func team(name string) []string {
	return []string{namespace(name, ""), arcKind + "RunnerSet, metadata: {namespace: " + name + ", name: ci}, spec: {organization: acme}"}
}

func TestAParentChartIsNotUninstalledAndAnotherTeamKeepsItsPrograms(t *testing.T) {
	const parent = "# Source: ours/charts/arc/templates/deployment.yaml\n"
	survey := surveyOf(t, slices.Concat(team("a"), team("b"), helmsARC(t, "one", "a", parent, "{}"), helmsARC(t, "two", "b", parent, "{}"))...)
	commands := script(planOf(t, survey, "a"))
	assert.Contains(t, commands, "-n flux patch helmrelease one ")
	assert.Contains(t, commands, "delete --cascade=foreground deployment/one deployment/one-hooks mutatingwebhookconfiguration/one\n")
	assert.Contains(t, commands, `patch secret github-a -p '{"stringData":{"github_enterprise_url":"https://one.corp"}}'`)
	assert.NotRegexp(t, "uninstall|two", commands)
}

func TestAnInstalledPaddockGetsWhatGoesWithARCsRelease(t *testing.T) {
	const values = `{"dockerRegistryMirror": "https://mirror.test", "syncPeriod": "1m", "env": {"GITHUB_PAT": "hunter2"},
		"authSecret": {"create": true, "github_basicauth_username": "bob", "github_basicauth_password": "hunter2"}}`
	survey := surveyOf(t, append(team("a"), helmsARC(t, "arc", "", "# Source: arc/templates/deployment.yaml\n", values)...)...)
	assert.Contains(t, script(planOf(t, survey)), `patch secret paddock-github -p '{"stringData":{"github_basicauth_username":"bob"}}'`)
	assert.NotContains(t, script(planOf(t, survey)), "hunter2")

	survey.Paddock = installed(v1alpha1.DockerRootless)
	survey.Paddock.Values = map[string]any{"syncPeriod": "5m"}
	plan := planOf(t, survey)
	text, err := yaml.Marshal(plan.Values)
	require.NoError(t, err)
	assert.YAMLEq(t, "{defaultDockerDaemon: Root, dockerRegistryMirror: 'https://mirror.test', githubWebhookServer: {enabled: true, secret: {name: paddock-webhook}}}", string(text))
	assert.Equal(t, "github-arc", plan.Namespaces[0].annotations[v1alpha1.AnnotationCredential])
	assert.Regexp(t, `(?s)name: paddock-webhook, .*name: github-arc, .*"github_url":"https://api.github.com/".* > arc-values.saved.yaml.* uninstall arc `, script(plan))
	assert.Regexp(t, `delete --cascade=foreground deployment/\S+\nhelm\b.* uninstall arc -n \S+\n`, script(plan), "Helm 4 cannot be trusted to wait")
}
