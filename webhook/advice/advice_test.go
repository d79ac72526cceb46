package advice_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook"
)

var rules = v1alpha1.Policy{
	AllowedScopes: v1alpha1.AllScopes(), ProvideServiceAccount: true, DefaultImage: "summerwind/actions-runner:latest", GitHubURL: "https://ghes.example:443/",
	DefaultDockerDaemon: v1alpha1.DockerRootless,
}

// warnings are what admission and render say of an object, which neither may refuse.
func warnings(t *testing.T, object client.Object, text string, rules v1alpha1.Policy) []string {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), object), text)
	findings := webhook.Validate(object, rules)
	require.Empty(t, findings.Refusals(), text)
	return findings.Warnings
}

func assertWarning(t *testing.T, want string, got []string, about string) {
	t.Helper()
	if want == "" {
		assert.Empty(t, got, about)
	} else if assert.Len(t, got, 1, about) {
		assert.Regexp(t, strings.NewReplacer("[", `\[`, "]", `\]`).Replace(want), got[0], about)
	}
}

const (
	official   = "image: ghcr.io/actions/actions-runner, "
	noDocker   = "dockerEnabled: false, "
	hooks      = "containerMode: kubernetes, "
	claim      = "workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, "
	ownWindows = "image: windows, imageFlavor: SelfRegistering, "
	windows    = "nodeSelector: {kubernetes.io/os: windows}, "
)

func mount(list, volume, path string) string {
	return fmt.Sprintf("%s: [{name: own, mountPath: %s}], volumes: [{name: own, %s}], ", list, path, volume)
}

func TestSettingsThatCannotWorkAreAcceptedWithAWarningThatNamesTheField(t *testing.T) {
	const disk, empty, sharedDisk = "hostPath: {path: /disk}", "emptyDir: {}", "persistentVolumeClaim: {claimName: one}"
	for spec, want := range map[string]string{
		"": "",
		official + "securityContext: {runAsNonRoot: true, runAsUser: 1001}":          "",
		mount("volumeMounts", empty, "/runner/_work"):                                "",
		mount("volumeMounts", disk, "/runner/_work/_tool"):                           "",
		mount("volumeMounts", empty, "/var/run"):                                     "",
		"env: [{name: DOCKER_HOST, value: 'unix:///var/run/docker.sock'}]":           "",
		"dockerVolumeMounts: [{name: work, mountPath: /runner/_work}]":               "",
		noDocker + "workDir: /scratch":                                               "",
		hooks:                                                                        "",
		hooks + claim + "workDir: /scratch":                                          "",
		windows + ownWindows + "dockerdWithinRunnerContainer: true, workDir: 'C:/w'": "",

		mount("dockerVolumeMounts", empty, "/runner/_work"):                                  "spec.dockerVolumeMounts[/runner/_work]: differs .* move it to spec.template.spec.volumeMounts",
		mount("volumeMounts", disk, "/var/run"):                                              "spec.volumeMounts[/var/run]: does not reach the Docker sidecar.*dockerEnabled: false",
		mount("volumeMounts", disk, "/var/run/docker.sock"):                                  "spec.volumeMounts[/var/run/docker.sock]: hides .*dockerEnabled: false",
		mount("volumeMounts", empty, "/var/lib/docker"):                                      "move it to spec.template.spec.dockerVolumeMounts",
		mount("volumeMounts", empty, "/data") + "workDir: /data/work":                        "volumeMounts[/data]: does not hold the work directory.* mount yours at /data/work",
		mount("volumeMounts", "configMap: {name: a}", "/runner/_work"):                       "volumeMounts[/runner/_work]: is read-only",
		mount("volumeMounts", sharedDisk, "/runner/_work"):                                   "only one job can use.*ephemeral volume",
		mount("dockerVolumeMounts", sharedDisk, "/var/lib/docker"):                           "dockerVolumeMounts[/var/lib/docker]: .*only one daemon can use.*ephemeral volume",
		mount("volumeMounts", empty, "/runner") + "volumeSizeLimit: 1Gi":                     "spec.volumeSizeLimit: has no effect.*volumes[own]",
		"volumes: [{name: runner, emptyDir: {sizeLimit: 1Gi}}], volumeStorageMedium: Memory": "spec.volumeStorageMedium: has no effect",
		noDocker + "volumes: [{name: work, " + disk + "}]":                                   "spec.volumes[work]: is not the work directory in this mode",
		noDocker + "volumeSizeLimit: 0":                                                      "spec.volumeSizeLimit: has no effect",
		noDocker + "volumeSizeLimit: 0, imageFlavor: SelfRegistering":                        "spec.volumeSizeLimit: the runner does not start without",
		noDocker + "image: mine, imageFlavor: Official, workDir: /scratch":                   "spec.workDir: every job fails unless",
		"env: [{name: RUNNER_WORKDIR, value: /w}]":                                           "spec.env[RUNNER_WORKDIR]: is overridden; set workDir",
		"env: [{name: DOCKER_HOST, value: 'tcp://docker:2375'}]":                             "spec.env[DOCKER_HOST]: is overridden.*dockerEnabled: false",
		"env: [{name: DOCKER_TLS_VERIFY, value: '1'}]":                                       "spec.env[DOCKER_TLS_VERIFY]",
		"env: [{name: GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT, value: mine}]":                 "write it as name/version",
		official + "env: [{name: STARTUP_DELAY_IN_SECONDS, value: '1'}]":                     "only the Summerwind image reads it",
		"env: [{name: A}], containers: [{name: runner, env: [{name: B}]}]":                   "spec.env: has no effect beside spec.template.spec.containers[runner].env",
		"sidecarContainers: [{name: dind, image: 'docker:dind'}]":                            "sidecarContainers[dind]: runs dockerd.*dockerEnabled: false",
		"dockerdWithinRunnerContainer: true":                                                 "spec.dockerdWithinRunnerContainer: .* starts no dockerd; set image: summerwind/actions-runner-dind",
		"image: summerwind/actions-runner-dind":                                              "spec.image: .*set dockerdWithinRunnerContainer: true",
		noDocker + "dockerMTU: 1400":                                                         "spec.dockerMTU: has no effect",
		"dockerMTU: 1400, containers: [{name: docker, args: [--mtu=1300]}]":                  "spec.dockerMTU: gives way to --mtu",
		"dockerVarRunVolumeSizeLimit: 1M":                                                    "spec.dockerVarRunVolumeSizeLimit: .*remove this field",
		"containers: [{name: docker, command: [sh, -c, start]}]":                             "containers[docker].command: must pass its arguments",
		"dockerDaemon: Root, containers: [{name: docker, securityContext: {runAsUser: 0}}]":  "containers[docker].securityContext: .*add privileged: true",
		"securityContext: {runAsUser: 1}, containers: [{name: docker, image: own}]":          "containers[docker].securityContext: dockerd must run as root",

		"env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}]":                                              "",
		"imageFlavor: SelfRegistering, env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}]":                "registers before it rebuilds.*SSL_CERT_DIR",
		official + "env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}]":                                   "",
		official + "env: [{name: RUNNER_UPDATE_CA_CERTS, value: '1'}], securityContext: {runAsUser: 12}": "needs root or sudo.*SSL_CERT_DIR",
		windows:                    "spec.image: .* runs only on Linux",
		windows + "image: windows": "spec.imageFlavor: .*write SelfRegistering",
		windows + ownWindows + "dockerEnabled: true":      "spec.dockerEnabled: has no effect",
		windows + "image: windows, imageFlavor: Official": "spec.imageFlavor",

		"containers: [{name: docker, securityContext: {privileged: true, runAsUser: 0}}]":                     "containers[docker].securityContext.runAsUser: is overridden.*dockerDaemon: Root",
		"dockerDaemon: Root, containers: [{name: docker, securityContext: {privileged: true, runAsUser: 0}}]": "",
		"securityContext: {runAsUser: 0}":                                            "runAsUser: .*cannot write to a workspace of root's.*dockerDaemon: Root",
		"containers: [{name: docker, command: [dockerd]}]":                           "containers[docker].command: skips the entrypoint",
		"dockerDaemon: Rootless, containers: [{name: docker, image: 'docker:dind'}]": "containers[docker].image: is not made for dockerDaemon: Rootless",
		noDocker + "dockerDaemon: Root":                                              "spec.dockerDaemon: has no effect",

		windows + ownWindows + "containers: [{name: docker, image: own}]": "containers[docker]: on Windows",

		noDocker + "securityContext: {runAsNonRoot: true}":                        "spec.securityContext.runAsUser: .*set 1001",
		official + "workDir: /home/runner":                                        "spec.workDir: a volume there hides the agent",
		"volumes: [{name: work, " + sharedDisk + "}]":                             "spec.volumes[work]: gives every runner the same /runner/_work",
		"volumes: [{name: runner, " + disk + "}]":                                 "spec.volumes[runner]: gives every runner the same /runner",
		"containers: [{name: runner, image: summerwind/actions-runner-dind}]":     "containers[runner].image: starts a dockerd",
		mount("volumeMounts", disk, "/runner/_work, subPathExpr: $(RUNNER_NAME)"): "",

		hooks + "image: mine, imageFlavor: Official": "spec.workVolumeClaimTemplate: is not set.*0.8",
		hooks + "image: mine":                        "spec.workVolumeClaimTemplate: is not set.*0.8",
		hooks + claim + "image: mine, jobPodTemplate: {resources: {limits: {cpu: 1}}}":          "spec.workVolumeClaimTemplate: .*has no room",
		hooks + claim + official + "workDir: /scratch":                                          "spec.workDir: is ignored.*/home/runner/_work",
		hooks + claim + official + "workDir: /home/runner/work":                                 "spec.workDir: .*container steps fail",
		hooks + claim + official + "jobPodTemplate: {nodeSelector: {a: b}}":                     "spec.jobPodTemplate.nodeSelector: hooks 0.7",
		hooks + claim + official + "jobPodTemplate: {resources: {limits: {nvidia.com/gpu: 1}}}": "jobPodTemplate.resources.limits[nvidia.com/gpu]",
	} {
		text := "{metadata: {name: ci}, spec: {template: {spec: {organization: acme, " + spec + "}}}}"
		assertWarning(t, want, warnings(t, &v1alpha1.RunnerDeployment{}, text, rules), spec)
	}
}

func TestEveryKindGetsTheWarningAtItsOwnPath(t *testing.T) {
	const (
		containers = "containers: [{name: runner, image: a, env: [{name: RUNNER_LABELS}]}]"
		plain      = `metadata: {name: ci, labels: {actions.summerwind.dev/runner: "true"}, annotations: {actions.summerwind.dev/runner-config: "organization: acme"}}, spec: {` + containers + "}"
		rest       = ".containers[runner].env[RUNNER_LABELS]: is overridden; set labels"
	)
	for kind, c := range map[string]struct{ spec, at string }{
		v1alpha1.KindRunnerSet:        {"organization: acme, template: {spec: {" + containers + "}}", "^spec.template.spec"},
		v1alpha1.KindStatefulSet:      {"podManagementPolicy: Parallel, template: {" + plain + "}", "^spec.template.spec"},
		v1alpha1.KindRunnerReplicaSet: {"template: {spec: {organization: acme, " + containers + "}}", "^spec.template.spec"},
		v1alpha1.KindRunner:           {"organization: acme, " + containers, "^spec"},
	} {
		assertWarning(t, c.at+rest, warnings(t, webhook.NewObject(kind), "{metadata: {name: ci}, spec: {"+c.spec+"}}", rules), kind)
	}
	assertWarning(t, "^spec"+rest, warnings(t, &corev1.Pod{}, "{"+plain+"}", rules), "Pod")
}

func TestAnEnterpriseAddressWithAPortGetsAWarning(t *testing.T) {
	withPort := rules
	withPort.GitHubURL = "https://ghes.example:8443/"
	assertWarning(t, "githubEnterpriseServerURL.*drops the port of ghes.example:8443",
		warnings(t, &v1alpha1.Runner{}, "{metadata: {name: ci}, spec: {organization: acme}}", withPort), "")
}
