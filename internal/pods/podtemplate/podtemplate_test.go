package podtemplate

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

var defaults = Defaults{RunnerImage: "summerwind/actions-runner:latest", DockerImage: "docker:dind", DockerGID: "1001", GitHubURL: "https://github.com/"}

func decode[T any](t *testing.T, spec string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{metadata: {name: ci, uid: u}, spec: {"+spec+"}}"), object))
	return object
}

func setHash(t *testing.T, spec string, defaults Defaults) string {
	t.Helper()
	template := ForRunnerSet(decode[v1alpha1.RunnerSet](t, "repository: acme/app, "+spec), defaults)
	return Hash(&template)
}

// These values are in users' clusters. If one changes, an upgrade replaces every runner or loses track of it.
func TestStoredHashesAndNamesNeverChange(t *testing.T) {
	const spec = "labels: [a], template: {spec: {containers: [{name: runner, resources: {limits: {memory: 1Gi}}}], volumes: [{name: a, emptyDir: {}}]}}"
	set := DeploymentReplicaSet(decode[v1alpha1.RunnerDeployment](t, "template: {spec: {repository: acme/app, env: [{name: A, value: b}]}}"))
	pod, installation := RunnerPod(ReplicaRunner(set, 0), defaults), runnerpod.NewInstallation("cluster", "enabled")
	pod.UID = "pod"
	config := &v1alpha1.RunnerConfig{Repository: "acme/app"}
	assert.Equal(t, "4d2bdb9579 bfb6bd1178 f6d4fb47e1 ci-ee92ac6-0-f6b0b827-425c89ed5bb7 paddock-token-613836ff81ffc4b7", strings.Join([]string{
		setHash(t, spec, defaults), defaults.RevisionHash("ci-1", config), pod.Labels[v1alpha1.LabelTemplateHash],
		installation.RunnerName(pod), installation.TokenSecretName(config),
	}, " "))
}

func TestHashCoversWhatShapesAPodAndNothingElse(t *testing.T) {
	base := setHash(t, "", defaults)
	for _, same := range []string{"replicas: 7", "selector: {matchLabels: {a: b}}", "effectiveTime: '2030-01-01T00:00:00Z'", "template: {spec: {securityContext: {}}}"} {
		assert.Equal(t, base, setHash(t, same, defaults), same)
	}
	for _, other := range []string{
		"labels: [a]", "githubAPICredentialsFrom: {secretRef: {name: a}}", "template: {metadata: {labels: {a: b}}}",
		"template: {metadata: {annotations: {a: b}}}", "template: {spec: {tolerations: [{operator: Exists}]}}",
	} {
		assert.NotEqual(t, base, setHash(t, other, defaults), other)
	}
	changed := defaults
	changed.RunnerImage, changed.DockerImage = "other", "other"
	assert.NotEqual(t, base, setHash(t, "", changed))
	const own = "image: mine, template: {spec: {containers: [{name: docker, image: mine}]}}"
	assert.Equal(t, setHash(t, own, defaults), setHash(t, own, changed), "those defaults are not in effect")
}

func TestOnlyAMirrorOfTheOfficialImageEntersTheHash(t *testing.T) {
	const hooks = "containerMode: kubernetes"
	pinned, mirrored := defaults, defaults
	pinned.OfficialImage, mirrored.OfficialImage = DefaultOfficialImage, "mirror"
	assert.Equal(t, setHash(t, hooks, defaults), setHash(t, hooks, pinned))
	assert.NotEqual(t, setHash(t, hooks, defaults), setHash(t, hooks, mirrored))
	for _, unaffected := range []string{"", hooks + ", imageFlavor: Official"} {
		assert.Equal(t, setHash(t, unaffected, defaults), setHash(t, unaffected, mirrored))
	}
}

func assertYAML[T any](t *testing.T, want string, got T) {
	t.Helper()
	data, err := json.Marshal(got)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(data))
}

func TestEveryPodFieldOfARunnerArrives(t *testing.T) {
	const passed = `affinity: {nodeAffinity: {}}, automountServiceAccountToken: false, dnsConfig: {searches: [a]}, dnsPolicy: None, enableServiceLinks: false,
		hostAliases: [{ip: a}], imagePullSecrets: [{name: a}], initContainers: [{name: i, resources: {}}], nodeSelector: {a: b}, priorityClassName: a, runtimeClassName: a,
		securityContext: {runAsUser: 1}, serviceAccountName: a, terminationGracePeriodSeconds: 7, tolerations: [{key: a}],
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: a}], volumes: [{name: v}]`
	spec := RunnerPod(decode[v1alpha1.Runner](t, passed+`, ephemeralContainers: [{name: dropped}],
		containers: [{name: first, image: a}], sidecarContainers: [{name: last, image: a}],
		env: [{name: R}], envFrom: [{prefix: R}], resources: {limits: {cpu: 1}}, imagePullPolicy: Never, volumeMounts: [{name: v, mountPath: /r}],
		dockerEnv: [{name: D}], dockerVolumeMounts: [{name: v, mountPath: /d}], dockerdContainerResources: {requests: {cpu: 2}}`), defaults).Spec

	assertYAML(t, `[
		{name: runner, image: "summerwind/actions-runner:latest", imagePullPolicy: Never, env: [{name: R}], envFrom: [{prefix: R}],
		 resources: {limits: {cpu: "1"}}, volumeMounts: [{name: v, mountPath: /r}]},
		{name: first, image: a, resources: {}},
		{name: docker, image: "docker:dind", env: [{name: D}], resources: {requests: {cpu: "2"}}, volumeMounts: [{name: v, mountPath: /d}]},
		{name: last, image: a, resources: {}}]`, spec.Containers)
	spec.Containers, spec.SchedulingGates = nil, nil
	assertYAML(t, "{containers: null, serviceAccount: a, "+passed+"}", spec)
}

func TestAContainersOwnFieldsBeatTheFlatOnes(t *testing.T) {
	runner := RunnerPod(decode[v1alpha1.Runner](t, `env: [{name: FLAT}], resources: {limits: {cpu: 1}, requests: {cpu: 1}},
		containers: [{name: runner, image: own, env: [{name: OWN}], resources: {limits: {cpu: 2}}}]`), defaults).Spec.Containers[0]
	assertYAML(t, `{name: runner, image: own, imagePullPolicy: Always, env: [{name: OWN}], resources: {limits: {cpu: "2"}, requests: {cpu: "1"}}}`, runner)
}

func TestLongNamesLeaveRoomForJobPods(t *testing.T) {
	names := map[string]bool{}
	for _, end := range []string{"a", "b"} {
		deployment := decode[v1alpha1.RunnerDeployment](t, "template: {}")
		deployment.Name = strings.Repeat("x", 62) + end
		name := ReplicaName(DeploymentReplicaSet(deployment), v1alpha1.MaxReplicas-1)
		assert.LessOrEqual(t, len(name), v1alpha1.MaxKubernetesModePodName)
		names[name] = true
	}
	assert.Len(t, names, 2)

	pod, installation := &corev1.Pod{}, runnerpod.NewInstallation("cluster", "enabled")
	pod.Name = strings.Repeat("a.", 100)
	assert.Regexp(t, `^[a-z0-9-]{1,63}$`, installation.RunnerName(pod))
	assert.True(t, installation.Named(installation.RunnerName(pod)))
	assert.False(t, runnerpod.NewInstallation("cluster", "other").Named(installation.RunnerName(pod)))
}

func TestNodeNameBecomesAnAffinityForThatNode(t *testing.T) {
	const zone = "{matchExpressions: [{key: zone, operator: Exists}]}"
	for _, affinity := range []string{"{}", "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + zone + ", " + zone + "]}}}"} {
		spec := ForRunnerSet(decode[v1alpha1.RunnerSet](t, "repository: acme/app, template: {spec: {nodeName: big, affinity: "+affinity+"}}"), defaults).Spec
		assert.Empty(t, spec.NodeName)
		terms := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		require.NotEmpty(t, terms)
		for _, term := range terms {
			assert.Equal(t, []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"big"}}}, term.MatchFields)
		}
	}
}

func TestAClaimTemplateNamedWorkBeatsTheWorkClaim(t *testing.T) {
	template := ForRunnerSet(decode[v1alpha1.RunnerSet](t, "repository: acme/app, containerMode: kubernetes, "+
		"workVolumeClaimTemplate: {accessModes: [ReadWriteOnce]}, volumeClaimTemplates: [{metadata: {name: work}}]"), defaults)
	assert.Nil(t, runnerpod.Config(template.Annotations).WorkVolumeClaimTemplate)
}

func TestOnlyAnInitContainerWithoutAPolicySendsItsLogToTheStatus(t *testing.T) {
	template := ForRunnerSet(decode[v1alpha1.RunnerSet](t, `organization: acme, template: {spec: {initContainers: [
		{name: plain}, {name: private, terminationMessagePolicy: File}, {name: sidecar, restartPolicy: Always}, {name: docker}]}}`), defaults)
	var policies []string
	for _, container := range append(template.Spec.InitContainers, template.Spec.Containers...) {
		policies = append(policies, string(container.TerminationMessagePolicy))
	}
	assert.Equal(t, []string{"FallbackToLogsOnError", "File", "", "", ""}, policies)
}
