package inject_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/inject"
)

const (
	hooks           = "containerMode: kubernetes, workVolumeClaimTemplate: {storageClassName: '', accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	official        = "image: ghcr.io/actions/actions-runner"
	root            = "dockerDaemon: Root"
	selfRegistering = "imageFlavor: SelfRegistering"
)

var injector = inject.Injector{
	Installation: runnerpod.NewInstallation("cluster", "enabled"),
	Defaults: podtemplate.Defaults{
		RunnerImage: "summerwind/actions-runner", DockerImage: "docker:dind", RootlessDockerImage: "docker:dind-rootless", DockerDaemon: v1alpha1.DockerRootless, DockerGID: "1001", DockerRegistryMirror: "https://mirror", GitHubURL: "https://github.com/",
	},
}

func injected(t *testing.T, configFields, specFields string) *corev1.PodSpec {
	t.Helper()
	return injectedBy(t, injector, configFields, specFields)
}

func injectedBy(t *testing.T, injector inject.Injector, configFields, specFields string) *corev1.PodSpec {
	t.Helper()
	config, err := v1alpha1.ParseConfig("{repository: acme/app, " + configFields + "}")
	require.NoError(t, err)
	pod := &corev1.Pod{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+specFields+"}"), &pod.Spec))
	injector.Inject(pod, config)
	again := pod.DeepCopy()
	injector.Inject(again, config)
	require.JSONEq(t, toJSON(pod), toJSON(again), "a second injection changes nothing")
	return &pod.Spec
}

func toJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func env(container *corev1.Container) map[string]string {
	values := map[string]string{}
	for _, variable := range container.Env {
		if values[variable.Name] = variable.Value; variable.ValueFrom != nil {
			values[variable.Name] = toJSON(variable.ValueFrom)
		}
	}
	return values
}

// layout is each container's name, privilege and mounts, in the order in which they start.
func layout(spec *corev1.PodSpec) (lines []string) {
	for _, container := range append(spec.InitContainers, spec.Containers...) {
		line := container.Name
		if strings.Contains(toJSON(container.SecurityContext), `"privileged":true`) {
			line += " privileged"
		}
		for _, mount := range container.VolumeMounts {
			line += fmt.Sprintf(" %s:%s", mount.Name, mount.MountPath)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestLayoutOfEachMode(t *testing.T) {
	const officialMounts, template = " runner:/runner work:/home/runner/_work", " paddock-job-template:/etc/paddock"
	const shared, rootless = " runner:/runner work:/runner/_work var-run:/run", " paddock-docker-users:/etc/passwd paddock-docker-data:/var/lib/docker var-run:/paddock-run"
	for config, want := range map[string][]string{
		"":                                   {"docker privileged" + shared + rootless, "paddock-prepare" + shared, "runner" + shared},
		root + ", " + selfRegistering:        {"docker privileged" + shared, "runner" + shared},
		"dockerdWithinRunnerContainer: true": {"paddock-prepare privileged runner:/runner", "runner privileged runner:/runner"},
		"dockerEnabled: false":               {"paddock-prepare runner:/runner", "runner runner:/runner"},
		"dockerEnabled: false, volumeSizeLimit: 0":                     {"paddock-prepare runner:/runner", "runner runner:/runner"},
		"dockerEnabled: false, volumeSizeLimit: 0, " + selfRegistering: {"runner"},
		hooks + ", dockerdWithinRunnerContainer: true, workDir: /w":    {"paddock-prepare runner:/runner work:/w" + template, "runner runner:/runner work:/w" + template},
		official + ", " + hooks:                                        {"paddock-register" + officialMounts + template, "runner" + officialMounts + template},
		official + ", " + root: {
			"paddock-externals dind-externals:/home/runner/tmpDir",
			"docker privileged runner:/runner work:/home/runner/_work var-run:/var/run dind-externals:/home/runner/externals",
			"paddock-register" + officialMounts + " var-run:/var/run", "runner" + officialMounts + " var-run:/var/run",
		},
	} {
		spec := injected(t, config, "")
		assert.Equal(t, want, layout(spec), config)
		assert.Equal(t, corev1.RestartPolicyNever, spec.RestartPolicy)
		assert.True(t, runnerpod.IsGated(spec))
	}
}

func TestSummerwindEnvironment(t *testing.T) {
	spec := injected(t, "labels: [a, $(b)], ephemeral: false, "+selfRegistering, "containers: [{name: runner, env: [{name: RUNNER_NAME, value: x}, {name: RUNNER_NAME, value: z}]}]")
	assert.Subset(t, env(&spec.Containers[0]), map[string]string{
		"RUNNER_ORG": "", "RUNNER_REPO": "acme/app", "RUNNER_ENTERPRISE": "", "RUNNER_LABELS": "a,$$(b)", "RUNNER_GROUP": "",
		"DOCKER_ENABLED": "true", "DOCKERD_IN_RUNNER": "false", "GITHUB_URL": "https://github.com/", "RUNNER_WORKDIR": "/runner/_work",
		"RUNNER_EPHEMERAL": "false", "RUNNER_STATUS_UPDATE_HOOK": "false", "DOCKER_HOST": "unix:///run/docker.sock",
		"RUNNER_NAME":  `{"fieldRef":{"apiVersion":"v1","fieldPath":"metadata.annotations['actions.summerwind.dev/runner-name']"}}`,
		"RUNNER_TOKEN": `{"secretKeyRef":{"name":"` + injector.Installation.TokenSecretName(&v1alpha1.RunnerConfig{Repository: "ACME/app"}) + `","key":"token"}}`,
	})
	assert.Len(t, spec.Containers[0].Env, len(env(&spec.Containers[0])), "no duplicates")
	assert.Regexp(t, `^paddock/[\w.+-]+$`, env(&spec.Containers[0])["GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT"])
}

func TestDockerSettings(t *testing.T) {
	spec := injected(t, root+", dockerMTU: 1400, image: 'runner:ubuntu-22.04'", "containers: [{name: docker, args: [--debug], securityContext: {runAsUser: 5}}]")
	docker := &spec.InitContainers[0]
	assert.Equal(t, "dockerd --host=unix:///run/docker.sock --debug --group=$(DOCKER_GROUP_GID) --mtu 1400 --registry-mirror=https://mirror --cgroup-parent=docker", strings.Join(docker.Args, " "))
	assert.Equal(t, map[string]string{"DOCKER_GROUP_GID": "121", "DOCKERD_ROOTLESS_ROOTLESSKIT_MTU": "1400"}, env(docker))
	assert.JSONEq(t, `{"runAsUser": 5}`, toJSON(docker.SecurityContext), "the user's is not touched")
	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *docker.RestartPolicy)
	assert.Contains(t, docker.StartupProbe.Exec.Command, "--host=unix:///run/docker.sock")
	assert.Equal(t, "true", env(&spec.Containers[0])["ARC_DOCKER_MTU_PROPAGATION"])

	args := injected(t, official+", dockerMTU: 1400, dockerRegistryMirror: ''", "").InitContainers[1].Args
	assert.Contains(t, args, "--default-network-opt=bridge=com.docker.network.driver.mtu=1400")
	assert.NotContains(t, toJSON(args), "mirror")
	assert.Subset(t, env(&injected(t, "dockerdWithinRunnerContainer: true, dockerMTU: 1400", "").Containers[0]),
		map[string]string{"MTU": "1400", "DOCKER_REGISTRY_MIRROR": "https://mirror", "DOCKERD_IN_RUNNER": "true"})
	for _, config := range []string{"", "dockerdWithinRunnerContainer: true"} {
		assert.NotContains(t, toJSON(injected(t, config, "securityContext: {seLinuxOptions: {type: spc_t}}")), `"privileged":true`)
	}
}

func TestPlaceholdersAreReplacedAndOwnVolumesKept(t *testing.T) {
	spec := injected(t, root+", volumeSizeLimit: 1Gi, volumeStorageMedium: Memory", "volumes: [{name: runner, emptyDir: {}}, {name: work, hostPath: {path: /w}}]")
	assert.JSONEq(t, `[{"name": "runner", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}}, {"name": "work", "hostPath": {"path": "/w"}},
		{"name": "var-run", "emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}}]`, toJSON(spec.Volumes))
}

func TestKubernetesMode(t *testing.T) {
	spec := injected(t, hooks, "serviceAccountName: default, containers: [{name: docker}], volumes: [{name: work, emptyDir: {}}]")
	assert.JSONEq(t, `{"name": "work", "ephemeral": {"volumeClaimTemplate": {"metadata": {}, "spec": {"storageClassName": "", "volumeMode": "Filesystem",
		"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}}}`, toJSON(spec.Volumes[0]))
	require.Len(t, spec.Containers, 1)
	assert.Subset(t, env(&spec.Containers[0]), map[string]string{
		"ACTIONS_RUNNER_CONTAINER_HOOKS": "/runner/k8s/index.js", "ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER": "true",
		"ACTIONS_RUNNER_REQUIRE_SAME_NODE": "true", "DOCKER_ENABLED": "false",
	})
	assert.Equal(t, v1alpha1.ProvidedServiceAccount, spec.ServiceAccountName)
	assert.EqualValues(t, 1001, *spec.SecurityContext.FSGroup)
	assert.Zero(t, *injected(t, hooks, "securityContext: {fsGroup: 0}").SecurityContext.FSGroup)
}

func TestJobPodTemplateHoldsOnlyWhatWasSet(t *testing.T) {
	config, err := v1alpha1.ParseConfig("{repository: a/b, jobPodTemplate: {serviceAccountName: job, tolerations: [{key: gpu}]}, " + hooks + "}")
	require.NoError(t, err)
	pod := &corev1.Pod{}
	injector.Inject(pod, config)
	assert.JSONEq(t, `{"spec": {"serviceAccountName": "job", "tolerations": [{"key": "gpu"}]}}`, pod.Annotations[v1alpha1.AnnotationJobPodTemplate])
}

func TestOnlyTheOfficialImagesInitContainerSeesTheToken(t *testing.T) {
	spec := injected(t, official+", "+hooks, "containers: [{name: runner, command: [/start], env: [{name: https_proxy, value: p}, {name: RUNNER_TOKEN, value: x}]}]")
	runner, register := &spec.Containers[0], &spec.InitContainers[0]
	assert.NotContains(t, toJSON(runner), "TOKEN")
	assert.Contains(t, env(register)["ACTIONS_RUNNER_INPUT_TOKEN"], "secretKeyRef")
	assert.Equal(t, "p", env(register)["https_proxy"])
	assert.Equal(t, "/home/runner/k8s/index.js", env(runner)["ACTIONS_RUNNER_CONTAINER_HOOKS"])
	assert.Equal(t, "/start", runner.Command[len(runner.Command)-1])
	assert.EqualValues(t, 1001, *register.SecurityContext.RunAsUser)
}
