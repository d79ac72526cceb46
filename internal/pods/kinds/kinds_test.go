package kinds

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

const (
	named     = "namespace: team, name: ci, uid: one"
	annotated = "labels: {actions.summerwind.dev/runner: 'true'}, annotations: {actions.summerwind.dev/runner-config: 'organization: acme'}"
	ready     = "status: {conditions: [{type: Ready}]}"
)

var manifests = map[string]string{
	"RunnerSet":            "{metadata: {" + named + "}, spec: {organization: acme, replicas: 3, suspend: true, volumeClaimTemplates: [{metadata: {name: cache}}]}, " + ready + "}",
	"StatefulSet":          "{metadata: {" + named + "}, spec: {replicas: 2, template: {metadata: {" + annotated + "}}, volumeClaimTemplates: [{metadata: {name: cache}}]}, " + ready + "}",
	"RunnerDeployment":     "{metadata: {" + named + "}, spec: {template: {spec: {organization: acme, suspend: true}}}, " + ready + "}",
	"RunnerReplicaSet":     "{metadata: {" + named + "}, spec: {replicas: 0, template: {spec: {organization: acme}}}, " + ready + "}",
	"Runner":               "{metadata: {" + named + "}, spec: {organization: acme, suspend: true}, " + ready + "}",
	"AutoscalingRunnerSet": "{metadata: {" + named + "}, spec: {githubConfigUrl: 'https://github.com/acme', maxRunners: 9}, status: {desiredReplicas: 4, conditions: [{type: Ready}]}}",
	"Pod":                  "{metadata: {" + named + ", " + annotated + "}}",
}

func read(t *testing.T, kind, manifest string) *Pool {
	t.Helper()
	object := Named(kind).New()
	require.NoError(t, yaml.Unmarshal([]byte(manifest), object), kind)
	return Of(object)
}

func TestEveryKindReadsAlike(t *testing.T) {
	type facts struct {
		desired, most          int32
		isSuspended, hasStatus bool
		conditions, claims     int
		group                  string
	}
	wants := map[string]facts{
		"RunnerSet":            {3, 3, true, true, 1, 1, "StatefulSet"},
		"StatefulSet":          {2, 2, false, false, 0, 1, "StatefulSet"},
		"RunnerDeployment":     {1, 1, true, true, 1, 0, "RunnerReplicaSet"},
		"RunnerReplicaSet":     {0, 0, false, true, 1, 0, "RunnerReplicaSet"},
		"Runner":               {1, 1, true, false, 1, 0, "Runner"},
		"AutoscalingRunnerSet": {4, 9, false, true, 1, 0, "AutoscalingRunnerSet"},
		"Pod":                  {1, 1, false, false, 0, 0, "Pod"},
	}
	require.Len(t, All(), len(wants))
	for _, kind := range All() {
		t.Run(kind.Name, func(t *testing.T) {
			p := read(t, kind.Name, manifests[kind.Name])
			assert.Same(t, kind, p.Kind)
			assert.Equal(t, kind.Name+"List", reflect.TypeOf(kind.NewList()).Elem().Name())
			assert.Equal(t, wants[kind.Name], facts{p.Desired, p.Max, p.IsSuspended, p.Status != nil, len(p.Conditions), len(p.Claims), p.Group().Kind})
			assert.Equal(t, "acme", p.Config.Organization)

			pod := p.FirstPod(podtemplate.Defaults{})
			assert.True(t, v1alpha1.AsksToBeRunner(pod.Labels))
			assert.Equal(t, "team", pod.Namespace)
			findings := p.Validate(v1alpha1.Policy{Namespace: "team"})
			assert.NotEmpty(t, findings.Refusals(), "the namespace is allowed no scope")
		})
	}
}

func TestADeploymentsGroupFollowsItsTemplateAndItsPoolDoesNot(t *testing.T) {
	before := read(t, "RunnerDeployment", manifests["RunnerDeployment"])
	after := read(t, "RunnerDeployment", "{metadata: {"+named+"}, spec: {template: {spec: {organization: other}}}}")
	assert.NotEqual(t, before.Group(), after.Group())
	assert.Equal(t, poolkey.Pool{Kind: "RunnerDeployment", Namespace: "team", Name: "ci"}, after.Key())
	assert.Equal(t, before.Key(), after.Key())
}

func TestWhatYieldsNoRunnerIsNoPool(t *testing.T) {
	assert.Nil(t, read(t, "StatefulSet", "{metadata: {"+named+"}}"))
	assert.Nil(t, read(t, "Pod", "{metadata: {"+named+"}}"))
	assert.Nil(t, Of(&v1alpha1.HorizontalRunnerAutoscaler{}))
	assert.Nil(t, Named(v1alpha1.KindAutoscaler))
}

func TestWhereEachManifestHasItsFields(t *testing.T) {
	const annotation, inTemplate = "metadata.annotations[actions.summerwind.dev/runner-config]", `{"spec": {"template": {"spec": {F}}}}`
	for kind, want := range map[string][3]string{
		"RunnerSet":        {"spec", "spec.template.spec", `{"spec": {F}}`},
		"RunnerDeployment": {"spec.template.spec", "spec.template.spec", inTemplate},
		"RunnerReplicaSet": {"spec.template.spec", "spec.template.spec", inTemplate},
		"Runner":           {"spec", "spec", `{"spec": {F}}`},
		"StatefulSet":      {"spec.template." + annotation, "spec.template.spec", ""},
		"Pod":              {annotation, "spec", ""},
	} {
		config, pod := Named(kind).Paths()
		assert.Equal(t, want, [3]string{config.String(), pod.String(), Named(kind).PatchConfig("F")}, kind)
	}
	assert.Empty(t, Named("AutoscalingRunnerSet").PatchConfig("F"))
}

func TestTheAdministratorsNodesDecideTheLabelsOfAPoolThatNamesNone(t *testing.T) {
	arm := poddefaults.Defaults{NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"}}
	p := read(t, "RunnerSet", manifests["RunnerSet"])
	assert.Equal(t, []string{"arm64", "common", "linux", "self-hosted"}, p.Describe([]string{"Common"}, arm, nil).Labels)
	assert.Contains(t, p.Describe(nil, poddefaults.Defaults{}, nil).Labels, "x64", "the object is left as it was")

	own := read(t, "Runner", "{spec: {organization: acme, nodeSelector: {kubernetes.io/arch: amd64}}}")
	assert.Contains(t, own.Describe(nil, arm, nil).Labels, "x64")
}

func TestOnlyAPodOfAWatchedOwnerIsGivenAnAccount(t *testing.T) {
	rules := v1alpha1.Policy{AllowedScopes: v1alpha1.AllScopes(), ProvideServiceAccount: true}
	pod := read(t, "RunnerSet", "{metadata: {"+named+"}, spec: {organization: acme, containerMode: kubernetes, image: ghcr.io/actions/actions-runner}}").FirstPod(podtemplate.Defaults{})
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	findings := Of(pod).Validate(rules)
	assert.ErrorContains(t, findings.Refusals().ToAggregate(), "serviceAccountName")

	pod.OwnerReferences = read(t, "StatefulSet", manifests["StatefulSet"]).FirstPod(podtemplate.Defaults{}).OwnerReferences
	findings = Of(pod).Validate(rules)
	assert.Empty(t, findings.Refusals())
}

func TestASizeDecidesTheArchitectureOverTheTemplate(t *testing.T) {
	arm := sizes.Size{NodeSelector: map[string]string{corev1.LabelArchStable: "arm64"}}
	p := read(t, "Runner", "{spec: {organization: acme, registration: JIT, size: arm, nodeSelector: {kubernetes.io/arch: amd64}}}")
	assert.Equal(t, []string{"arm64", "linux", "self-hosted"}, p.Describe(nil, poddefaults.Defaults{}, &arm).Labels)
}
