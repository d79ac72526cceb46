package v1alpha1

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

const (
	claim = "workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	hooks = "organization: acme, containerMode: kubernetes, serviceAccountName: hooks, " + claim
)

var acmeOnly = Policy{Namespace: "team", AllowedScopes: AllowedScopes{"acme", "acme/*"}}

func decode[T any](t *testing.T, name, spec string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: %s}, spec: {%s}}", name, spec), object))
	return object
}

// assertOnly checks that there is exactly one finding, and what it says.
func assertOnly(t *testing.T, findings Findings, want, about string) {
	t.Helper()
	var said []string
	for _, refusal := range findings.Refusals() {
		said = append(said, refusal.Error())
	}
	for _, warning := range findings.Warnings {
		said = append(said, "warning "+warning)
	}
	if want == "" {
		assert.Empty(t, said, about)
	} else if assert.Len(t, said, 1, about) {
		assert.Contains(t, said[0], want)
	}
}

func TestRunnerSetRules(t *testing.T) {
	pod := func(fields string) string { return ", template: {spec: {" + fields + "}}" }
	for spec, want := range map[string]string{
		"repository: acme/app": "",
		hooks + pod("containers: [{name: logs, image: a, volumeMounts: [{name: work, mountPath: /w}]}]"): "",
		"organization: rival, githubAPICredentialsFrom: {secretRef: {name: own}}":                        "",
		"organization: acme, volumeSizeLimit: 0" + pod("volumes: [{name: runner, emptyDir: {}}]"):        "",

		"": "spec.repository: Required value: set exactly one",
		"organization: acme, repository: acme/app":                "found organization and repository",
		"organization: rival":                                     "kubectl annotate --overwrite namespace team 'actions.summerwind.dev/allowed-scopes=acme,acme/*,rival'",
		"repository: 'https://u:secret@github.com/acme/app.git/'": `spec.repository: Invalid value: write it as "acme/app"`,
		"repository: 'git@github.com:acme/app.git'":               `write it as "acme/app"`,
		"repository: github.com/acme/app":                         `write it as "acme/app"`,
		"repository: acme/app.git":                                `write it as "acme/app"`,
		"repository: acme/..":                                     "write it as owner/name",
		"repository: enterprises/big":                             "write it as owner/name",
		"organization: acme/app":                                  "write repository: acme/app",
		"enterprise: 'https://github.com/enterprises/big'":        `write it as "big"`,

		"organization: acme, containerMode: Kubernetes":                                 `warning spec.containerMode: "Kubernetes" has no effect; write "kubernetes"`,
		"organization: acme, labels: [a, 'b,c']":                                        "warning spec.labels[1]: is split",
		"organization: acme, labels: [" + strings.Repeat("x", 257) + "]":                "shorten it to 256",
		"organization: acme, labels: [" + strings.Repeat("x,", 101) + "]":               "at most 100",
		"organization: acme, replicas: 10001":                                           "spec.replicas",
		"organization: acme, workDir: work":                                             "warning spec.workDir",
		"organization: acme, dockerMTU: 0":                                              "",
		"organization: acme, dockerMTU: 5, dockerEnabled: false":                        "",
		"organization: acme, enterprise: big":                                           "warning spec.enterprise: has no effect beside organization",
		"organization: acme, labels: [' ']":                                             "warning spec.labels[0]: has no effect",
		"organization: acme, labels: ['" + strings.Repeat("x,", 101) + "']":             "at most 100",
		"organization: acme, dockerMTU: 5":                                              "spec.dockerMTU",
		"organization: acme, volumeSizeLimit: 0":                                        "spec.volumeSizeLimit",
		"organization: acme" + pod("nodeName: a"):                                       "warning spec.template.spec.nodeName",
		"organization: acme" + pod("containers: [{name: logs}]"):                        "spec.template.spec.containers[0].image",
		"organization: acme, imageFlavor: Official, dockerdWithinRunnerContainer: true": "does not start dockerd",

		"organization: acme, containerMode: kubernetes, serviceAccountName: a":                                              "",
		"organization: acme, containerMode: kubernetes, serviceAccountName: a, image: 'summerwind/actions-runner:v2.328.0'": "spec.workVolumeClaimTemplate: Required",
		strings.Replace(hooks, "[ReadWriteOnce]", "[ReadWriteOnce, ReadOnlyMany]", 1):                                       "warning spec.workVolumeClaimTemplate.accessModes[1]",
		strings.Replace(hooks, "[ReadWriteOnce]", "[ReadOnlyMany]", 1):                                                      "accessModes[0]: Unsupported",
		strings.Replace(hooks, "[ReadWriteOnce]", "[]", 1):                                                                  "accessModes: Required",
		strings.Replace(hooks, "1Gi", "0", 1):                                                                               "requests.storage",
		strings.Replace(hooks, "hooks", "default", 1):                                                                       "serviceAccountName: Required",
		hooks + pod("volumes: [{name: work, emptyDir: {}}]"):                                                                "spec.template.spec.volumes[0]",
		hooks + ", volumeClaimTemplates: [{metadata: {name: work}}]":                                                        "warning spec.workVolumeClaimTemplate: has no effect",
		hooks + pod("containers: [{name: runner, volumeMounts: [{name: work, mountPath: /w}]}]"):                            "volumeMounts[0]",
		hooks + pod("containers: [{name: runner, volumeMounts: [{name: a, mountPath: /runner/_work/}]}]"):                   "volumeMounts[0]",

		hooks + ", jobPodTemplate: {labels: {runner-pod: a}}":                      "spec.jobPodTemplate.labels[runner-pod]",
		hooks + ", jobPodTemplate: {nodeSelector: {a: 'b c'}}":                     "spec.jobPodTemplate.nodeSelector",
		hooks + ", jobPodTemplate: {volumes: [{name: work}]}":                      "spec.jobPodTemplate.volumes[0].name",
		hooks + ", jobPodTemplate: {volumeMounts: [{name: cache, mountPath: /c}]}": "add a volume of that name to spec.jobPodTemplate.volumes",

		hooks + ", githubAPICredentialsFrom: {secretRef: {name: own}}":                         "can read every Secret in the namespace, own included",
		hooks + ", dockerEnabled: true":                                                        "warning spec.dockerEnabled",
		hooks + ", dockerdWithinRunnerContainer: true":                                         "warning spec.dockerdWithinRunnerContainer",
		hooks + pod("containers: [{name: docker}]"):                                            "warning spec.template.spec.containers[0]",
		"organization: acme, " + claim:                                                         "warning spec.workVolumeClaimTemplate",
		"repository: acme/app, group: a":                                                       "warning spec.group",
		"organization: acme, podManagementPolicy: OrderedReady":                                "warning spec.podManagementPolicy",
		"organization: acme" + pod("ephemeralContainers: [{name: a}]"):                         "warning spec.template.spec.ephemeralContainers",
		"organization: acme" + pod("containers: [{name: runner, env: [{name: RUNNER_NAME}]}]"): "RUNNER_NAME is overridden",
	} {
		findings := decode[RunnerSet](t, "ci", spec).Validate(acmeOnly)
		assertOnly(t, findings, want, spec)
		assert.NotContains(t, fmt.Sprint(findings.Refusals()), "u:secret")
	}
}

func TestNameLimits(t *testing.T) {
	name := func(length int) string { return strings.Repeat("a", length) }
	assertOnly(t, decode[RunnerSet](t, name(52), "organization: acme").Validate(acmeOnly), "", "52")
	assertOnly(t, decode[RunnerSet](t, name(53), "organization: acme").Validate(acmeOnly), "shorten it to 52", "53")
	assertOnly(t, decode[RunnerSet](t, name(50), hooks).Validate(acmeOnly), "shorten it to 49", "50")
	assertOnly(t, decode[RunnerSet](t, "a.b", "organization: acme").Validate(acmeOnly), "replace the dots", "dots")
	assertOnly(t, decode[Runner](t, name(55), hooks).Validate(acmeOnly), "warning metadata.name", "Runner")
	assertOnly(t, decode[Runner](t, name(64), hooks).Validate(acmeOnly), "shorten it to 63", "Runner")
}

func TestStatefulSetMayHoldAPlaceholderForTheWorkVolume(t *testing.T) {
	const mounts = "{name: logs, image: a, volumeMounts: [{name: work, mountPath: /w}]}"
	for pod, want := range map[string]string{
		"containers: [" + mounts + "], volumes: [{name: work, emptyDir: {}}]":               "",
		"containers: [" + mounts + "], volumes: [{name: work, emptyDir: {medium: Memory}}]": "volumes[0]",
		"volumes: [{name: work, emptyDir: {}}]":                                             "volumes[0]",
	} {
		spec := fmt.Sprintf("podManagementPolicy: Parallel, template: {metadata: {annotations: {%s: '{%s}'}}, spec: {%s}}", AnnotationConfig, hooks, pod)
		assertOnly(t, ValidateStatefulSet(decode[appsv1.StatefulSet](t, "ci", spec), acmeOnly), want, pod)
	}
}

func TestRunnerKindsPointAtTheirOwnFields(t *testing.T) {
	for spec, want := range map[string]string{
		hooks + ", volumeMounts: [{name: work, mountPath: /w}]": "spec.template.spec.volumeMounts[0]",
		hooks + ", dockerEnv: [{name: A}]":                      "warning spec.template.spec.dockerEnv",
		hooks + ", dockerdContainerResources: {}":               "",
		"organization: acme, env: [{name: RUNNER_TOKEN}]":       "warning spec.template.spec.env[0]",
		"organization: acme, sidecarContainers: [{name: a}]":    "spec.template.spec.sidecarContainers[0].image",
	} {
		assertOnly(t, decode[RunnerDeployment](t, "ci", "template: {spec: {"+spec+"}}").Validate(acmeOnly), want, spec)
	}
}

func TestAutoscalerRules(t *testing.T) {
	const busy, base = "metrics: [{type: PercentageRunnersBusy, ", "scaleTargetRef: {name: ci}, minReplicas: 1, maxReplicas: 3, "
	override := func(fields string) string {
		return base + "scheduledOverrides: [{startTime: '2030-01-01T00:00:00Z', endTime: '2030-01-03T00:00:00Z', " + fields + "}]"
	}
	for spec, want := range map[string]string{
		base + busy + "scaleUpFactor: '2'}, {type: " + MetricQueuedJobs + "}]":   "",
		override("recurrenceRule: {frequency: Weekly}, timeZone: Europe/Berlin"): "",

		"scaleTargetRef: {name: ci}, minReplicas: 0":                                           "spec.maxReplicas: Required",
		"scaleTargetRef: {name: ci}, minReplicas: -1, maxReplicas: 1":                          "warning spec.minReplicas: is negative",
		"scaleTargetRef: {name: ci}, minReplicas: 1, maxReplicas: 99999":                       "warning spec.maxReplicas: counts as 10000",
		base + "scaleDownDelaySecondsAfterScaleOut: -1":                                        "warning spec.scaleDownDelay",
		base + "capacityReservations: [{replicas: -1}]":                                        "",
		base + busy + "scaleDownThreshold: '-1'}]":                                             "",
		"scaleTargetRef: {name: ci}, minReplicas: 2, maxReplicas: 1":                           "warning spec.minReplicas: is above maxReplicas",
		"minReplicas: 0, maxReplicas: 1":                                                       "spec.scaleTargetRef.name",
		base + busy + "scaleUpThreshold: '0,8'}]":                                              "spec.metrics[0].scaleUpThreshold",
		base + busy + "scaleDownFactor: NaN}]":                                                 "spec.metrics[0].scaleDownFactor",
		base + busy + "scaleDownAdjustment: -1}]":                                              "spec.metrics[0].scaleDownAdjustment",
		base + busy + "scaleUpFactor: '2', scaleUpAdjustment: 1}]":                             "set either this or scaleUpFactor",
		base + busy + "repositoryNames: [acme/app]}]":                                          "warning spec.metrics[0].repositoryNames[0]",
		base + busy + "}, {type: PercentageRunnersBusy}]":                                      "warning spec.metrics[1]: has no effect",
		base + busy + "}, {type: a}, {type: b}]":                                               "spec.metrics: Forbidden",
		base + "scaleUpTriggers: [{githubEvent: {checkRun: {}}}]":                              "warning spec.scaleUpTriggers[0]",
		override("recurrenceRule: {frequency: Daily}"):                                         "would overlap",
		override("timeZone: CEST"):                                                             "timeZone",
		override("minReplicas: 4"):                                                             "warning spec.scheduledOverrides[0].minReplicas",
		override("recurrenceRule: {frequency: Weekly, untilTime: '2029-01-01T00:00:00Z'}"):     "the window never opens",
		strings.Replace(override(""), "01-03", "01-01", 1):                                     "warning spec.scheduledOverrides[0].endTime",
		strings.Replace(override("recurrenceRule: {frequency: Monthly}"), "01-03", "01-31", 1): "",
	} {
		assertOnly(t, decode[HorizontalRunnerAutoscaler](t, "ci", spec).Validate(acmeOnly), want, spec)
	}
}

func TestPolicySeesEachLabelBehindAComma(t *testing.T) {
	policy := acmeOnly
	policy.AllowedLabels = Patterns{"web*"}
	findings := decode[RunnerSet](t, "ci", "organization: acme, registration: JIT, labels: ['web, gpu']").Validate(policy)
	require.Len(t, findings.Denials, 1)
	assert.Contains(t, findings.Denials[0].Detail, `may not use label "gpu"`)
}

func TestValuesThatARCMakesSenseOf(t *testing.T) {
	set := decode[RunnerSet](t, "ci", "labels: [a, 'b, c,', '', ' d'], workDir: ./jobs, containerMode: dind")
	assert.Equal(t, []string{"a", "b", "c", " d"}, set.Spec.RunnerLabels())
	assert.Equal(t, "/runner/jobs", set.Spec.WorkDirectory(FlavorSummerwind))
	assert.Equal(t, ModeDockerSidecar, set.Spec.Mode())

	spec := decode[HorizontalRunnerAutoscaler](t, "ci", "minReplicas: -3, maxReplicas: 99999, metrics: [{type: "+
		MetricQueuedJobs+", repositoryNames: [Web, ACME/app, rival/app, web]}, {type: PercentageRunnersBusy}]").Spec
	assert.EqualValues(t, 1, spec.Minimum())
	assert.EqualValues(t, 10000, spec.Maximum())
	assert.Equal(t, []string{"acme/app", "acme/web"}, spec.Repositories("Acme"))
	assert.Nil(t, spec.Metric(MetricPercentageBusy), "only the first of an unknown pair counts")
}
