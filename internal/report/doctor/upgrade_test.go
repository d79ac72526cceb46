package doctor

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/operator"
)

const (
	chartLabels = "labels: {app.kubernetes.io/name: paddock, app.kubernetes.io/instance: paddock}"
	ownKind     = "apiVersion: actions.summerwind.dev/v1alpha1, kind: "
	sized       = "containers: [{name: runner, resources: {limits: {cpu: 1, memory: 1Gi}}}]"
	// untouched is the rest of a RunnerSet for which nothing changes.
	untouched = "image: ghcr.io/actions/actions-runner, dockerEnabled: false, template: {spec: {serviceAccountName: ci, " + sized + "}}"
)

func webhooks(annotations string) string {
	return fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
		metadata: {name: paddock, %s, annotations: {actions.summerwind.dev/serving-secret: home/cert, %s}},
		webhooks: [{namespaceSelector: {matchLabels: {%s: enabled}}}]`, chartLabels, annotations, v1alpha1.LabelOptIn)
}

func operatorWith(args string) string {
	return "apiVersion: apps/v1, kind: Deployment, metadata: {namespace: home, name: paddock, " + chartLabels +
		"}, spec: {template: {spec: {containers: [{args: [--log-level=info, --scale-sets=true, " + args + "]}]}}}"
}

func teamWith(name, scopes string) string {
	return fmt.Sprintf("apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: enabled}, annotations: {%s: %s}}",
		name, v1alpha1.LabelOptIn, v1alpha1.AnnotationAllowedScopes, scopes)
}

func poolWith(kind, spec string) string {
	return ownKind + kind + ", metadata: {namespace: team, name: ci, uid: u}, spec: {" + spec + "}"
}

func objectOf(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), object))
	return object
}

func clusterOf(t *testing.T, objects ...string) client.Client {
	t.Helper()
	scheme := operator.Scheme()
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).Build()
	for _, text := range objects {
		require.NoError(t, cluster.Create(t.Context(), objectOf(t, text)))
	}
	return cluster
}

// advice has a line for each result about the upgrade whose check starts that way.
func advice(t *testing.T, cluster client.Client, prefix string) (lines string) {
	t.Helper()
	for _, r := range ExamineAll(t.Context(), cluster) {
		if strings.HasPrefix(r.Check, prefix) && strings.HasSuffix(r.Check, upgradeCheck) {
			lines += fmt.Sprintf("%s %s: %s | fix: %s | keep: %s\n", r.Verdict, r.Check, r.Detail, r.Fix, r.Keep)
		}
	}
	return lines
}

func assertLines(t *testing.T, patterns []string, lines string) {
	t.Helper()
	var all string
	for _, pattern := range patterns {
		all += ".*" + pattern + ".*\n"
	}
	assert.Regexp(t, "^"+all+"$", lines)
}

func TestEachPoolIsToldWhatTheUpgradeChangesForIt(t *testing.T) {
	const (
		rootless, replaced = "becomes rootless.*--set defaultDockerDaemon=Root", "replaced once"
		token, account     = "no longer read the registration token.*SelfRegistering", "account default.*automountServiceAccountToken"
		requests           = "team upgrade: .*modest requests.*/ci .*LimitRange"
		hooks              = "containerMode: kubernetes, image: ghcr.io/actions/actions-runner, serviceAccountName: hooks, template: {spec: {" + sized + "}}"
	)
	set := func(spec string) string { return poolWith("RunnerSet", "organization: acme, "+spec) }
	const plain = `metadata: {namespace: team, name: ci, uid: u, labels: {actions.summerwind.dev/runner: "true"}, annotations: {actions.summerwind.dev/runner-config: "organization: acme"}}, `
	for name, c := range map[string]struct {
		objects, says []string
		args          string
	}{
		"defaults":  {objects: []string{set("")}, says: []string{rootless, token, account, replaced, requests}},
		"untouched": {objects: []string{set(untouched)}},
		"a Docker image of its own": {
			objects: []string{set("image: ghcr.io/actions/actions-runner, template: {spec: {automountServiceAccountToken: true, containers: [{name: docker, image: 'docker:27-dind'}]}}")},
			says:    []string{"against the pod's limits.*--cgroup-parent=/docker", requests},
		},
		"Windows": {
			objects: []string{set("image: example.test/windows, template: {spec: {serviceAccountName: ci, nodeSelector: {kubernetes.io/os: windows}, " + sized + "}}")},
			says:    []string{"on Windows the pool then stalls.*SelfRegistering", replaced},
		},
		"an image of its own": {objects: []string{set(strings.Replace(untouched, "ghcr.io/actions/actions-runner", "example.test/tools", 1))}, says: []string{"stalls unless image example.test/tools starts.*right after the upgrade: kubectl"}},
		"the administrator's image": {
			objects: []string{set(strings.Replace(untouched, "image: ghcr.io/actions/actions-runner,", "", 1))},
			args:    "--runner-image=example.test/tools", says: []string{"stalls unless image example.test/tools starts"},
		},
		"persistent": {objects: []string{set("ephemeral: false, " + untouched)}, says: []string{"paddock restart -n team runnerset/ci"}},
		"JIT": {
			objects: []string{set(strings.Replace(untouched, "image: ghcr.io/actions/actions-runner", "registration: JIT", 1))},
			says:    []string{"becomes ghcr.io/actions/actions-runner:latest.*officialRunnerRepositoryAndTag=ghcr.io/actions/actions-runner:2.336.0", replaced},
		},
		"JIT from a mirror": {
			objects: []string{set(strings.Replace(untouched, "image: ghcr.io/actions/actions-runner", "registration: JIT", 1))},
			args:    "--official-runner-image=mirror.test/actions/actions-runner",
		},
		"kubernetes mode":                 {objects: []string{set(hooks)}, says: []string{"account default.*right after.*jobPodTemplate"}},
		"kubernetes mode with an account": {objects: []string{set(hooks + ", jobPodTemplate: {serviceAccountName: jobs}")}},
		"a LimitRange": {objects: []string{
			set(strings.Replace(untouched, sized, "", 1)),
			"apiVersion: v1, kind: LimitRange, metadata: {namespace: team, name: own}, spec: {limits: [{defaultRequest: {cpu: 1, memory: 1Gi}}]}",
		}},
		"the administrator's requests reach Docker": {
			objects: []string{set("")}, args: `'--pod-defaults={"resources": {"requests": {"cpu": 1, "memory": "1Gi"}}}'`,
			says: []string{rootless, "its Docker gets podDefaults.resources too", token, account, replaced},
		},
		"the administrator's requests": {objects: []string{set(strings.Replace(untouched, sized, "", 1))}, args: `'--pod-defaults={"resources": {"requests": {"cpu": 1, "memory": "1Gi"}}}'`},
		"an autoscaled scale set": {
			objects: []string{set("registration: ScaleSet, " + untouched), poolWith("HorizontalRunnerAutoscaler", "scaleTargetRef: {kind: RunnerSet, name: ci}")},
			args:    "--default-scale-down-delay=5m", says: []string{`runnerset/ci upgrade: .*5m0s.*patch hra/ci .*AfterScaleOut": 300\}`},
		},
		"a StatefulSet": {
			objects: []string{"apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: team, name: ci, uid: u}, spec: {template: {" + plain + "spec: {containers: [{name: runner, image: summerwind/actions-runner}]}}}"},
			says:    []string{rootless, "add to the annotation actions.summerwind.dev/runner-config: .*SelfRegistering", account, replaced, requests},
		},
		"a bare pod": {
			objects: []string{"apiVersion: v1, kind: Pod, " + plain + "spec: {initContainers: [{name: docker, image: 'docker:dind'}], containers: [{name: runner, image: summerwind/actions-runner}]}"},
			says:    []string{rootless, token, "add to the spec: .*automountServiceAccountToken", requests},
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := append(c.objects, teamWith("team", "acme"), operatorWith(c.args))
			assertLines(t, c.says, advice(t, clusterOf(t, append(objects, webhooks(""))...), "team"))
			upgraded := clusterOf(t, append(objects, webhooks("actions.summerwind.dev/default-docker-daemon: Rootless"))...)
			assert.Empty(t, advice(t, upgraded, ""), "once it is upgraded")
		})
	}
}

func TestEachKindsPatchesEndTheAdviceThatGaveThem(t *testing.T) {
	const spec = "organization: acme, dockerEnabled: false"
	for _, manifest := range []string{
		poolWith("RunnerSet", spec), poolWith("Runner", spec), poolWith("RunnerSet", spec+", containerMode: kubernetes"),
		poolWith("RunnerDeployment", "template: {spec: {"+spec+"}}"), poolWith("RunnerReplicaSet", "template: {spec: {"+spec+"}}"),
	} {
		cluster := clusterOf(t, webhooks(""), operatorWith(""), teamWith("team", "acme"), manifest)
		patches := regexp.MustCompile(`patch \w+/ci --type=merge -p '(.*)'`).FindAllStringSubmatch(advice(t, cluster, "team"), -1)
		require.Len(t, patches, 2, manifest)
		for _, patch := range patches {
			require.NoError(t, cluster.Patch(t.Context(), objectOf(t, manifest), client.RawPatch(types.MergePatchType, []byte(patch[1]))))
		}
		assert.NotContains(t, advice(t, cluster, "team"), "token", manifest)
	}
}

func TestTheAdministratorIsToldWhatChangesForAll(t *testing.T) {
	const (
		first  = "earlier release.*helm upgrade paddock manifests/chart -n home --reset-then-reuse-values"
		limit  = "five days.*--busy-wait-limit=6h"
		guard  = "while no replica answers.*\n.*--no-hooks"
		policy = "--clusterrole=paddock-allow-scopes.*--set allowedScopesPolicy.enabled=false"
	)
	told := func(objects ...string) string {
		return advice(t, clusterOf(t, append(objects, webhooks(""), teamWith("team", "acme"))...), upgradeCheck)
	}
	assertLines(t, []string{first, limit, guard, policy}, told(operatorWith("--docker-image=docker:dind")))
	assertLines(t, []string{first, "skip .*taken to be the built-in ones", limit, guard, policy}, told())
	assertLines(t, []string{first, "mirror.test/docker:dind.*--set image.rootlessDindSidecarRepositoryAndTag=", guard},
		told(operatorWith("--docker-image=mirror.test/docker:dind, --busy-wait-limit, 1h"),
			"apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: paddock-allowed-scopes}"))
}

func TestNamespacesThatShareAScopeAreNamedBeforeTheyStall(t *testing.T) {
	cluster := clusterOf(t, webhooks(""), operatorWith(""), teamWith("team-a", "acme"), teamWith("team-b", "acme"), teamWith("team-c", "other"))
	assertLines(t, []string{
		"FAIL team-a upgrade: it shares a scope with team-b,.*--set teamsTrustEachOther=true", "FAIL team-b upgrade: it shares a scope with team-a,",
	}, advice(t, cluster, "team"))
}
