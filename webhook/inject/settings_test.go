package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

func initContainer(spec *corev1.PodSpec, name string) *corev1.Container {
	return v1alpha1.FindContainer(spec.InitContainers, name)
}

func runnerWith(fields string) string { return "containers: [{name: runner, " + fields + "}]" }

func TestDockerSeesTheRunnersDirectories(t *testing.T) {
	for mounts, want := range map[string]string{
		"{name: own, mountPath: /runner/_work}":       "own:/runner/_work runner:/runner var-run:/run",
		"{name: own, mountPath: /runner/_work/_tool}": "own:/runner/_work/_tool runner:/runner work:/runner/_work var-run:/run",
		"{name: own, mountPath: /runner}":             "own:/runner work:/runner/_work var-run:/run",
		"{name: own, mountPath: /var/run}":            "own:/var/run runner:/runner work:/runner/_work",
		"{name: node, mountPath: /var/run}":           "runner:/runner work:/runner/_work var-run:/run",
		"{name: work, mountPath: /elsewhere}":         "runner:/runner work:/runner/_work var-run:/run",
	} {
		spec := injected(t, root, runnerWith("volumeMounts: ["+mounts+"]")+", volumes: [{name: own, emptyDir: {}}, {name: node, hostPath: {path: /run}}]")
		assert.Equal(t, "docker privileged "+want, layout(spec)[0], mounts)
		assert.Contains(t, layout(spec)[2], ":/runner/_work", mounts)
	}
	spec := injected(t, "", runnerWith("env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], "+
		"volumeMounts: [{name: own, mountPath: /runner/_work, subPathExpr: $(POD)}]"))
	assert.Contains(t, env(&spec.InitContainers[0])["POD"], "metadata.name")
}

func TestDockerGetsRootAndTheRunnerItsGroup(t *testing.T) {
	const stranger = "securityContext: {runAsNonRoot: true, runAsUser: 1234, supplementalGroups: [5]}"
	spec := injected(t, official+", "+root, stranger)
	assert.JSONEq(t, `{"privileged": true, "runAsUser": 0, "runAsGroup": 0, "runAsNonRoot": false}`, toJSON(initContainer(spec, "docker").SecurityContext))
	assert.Equal(t, []int64{5, 123}, spec.SecurityContext.SupplementalGroups)
	assert.Equal(t, "/home/runner", env(&spec.Containers[0])["HOME"])

	spec = injected(t, "", stranger+", containers: [{name: docker, image: mine, command: [dockerd], env: [{name: DOCKER_GROUP_GID, value: '7'}]}]")
	assert.JSONEq(t, `{"privileged": true}`, toJSON(spec.InitContainers[0].SecurityContext))
	assert.Equal(t, []int64{5, 7}, spec.SecurityContext.SupplementalGroups)
	assert.Equal(t, "--host=unix:///run/docker.sock", spec.InitContainers[0].Args[0])
}

func TestWindowsGetsNoSidecar(t *testing.T) {
	const affinity = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
		"[{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}]}}}"
	for _, windows := range []string{"os: {name: windows}", "nodeSelector: {kubernetes.io/os: windows}, containers: [{name: docker}]", affinity} {
		spec := injected(t, "image: windows, "+selfRegistering, windows)
		assert.Equal(t, []string{"runner runner:/runner"}, layout(spec), windows)
		assert.Equal(t, "false", env(&spec.Containers[0])["DOCKER_ENABLED"])
		assert.Nil(t, spec.SecurityContext)
	}
	assert.Len(t, layout(injected(t, "", strings.Replace(affinity, "[windows]", "[windows, linux]", 1))), 3)
}

func TestAWorkVolumeIsAddedOnlyWhereTheRunnerCouldNotWrite(t *testing.T) {
	for config, want := range map[string]bool{
		"workDir: /scratch": true, official + ", workDir: /scratch": true,
		"workDir: /runner/jobs": false, official + ", workDir: /tmp/jobs": false, "image: mine, workDir: /prepared": false,
	} {
		assert.Equal(t, want, v1alpha1.IsMounted(injected(t, config+", dockerEnabled: false", ""), "work"), config)
	}
	const check = "cannot write to"
	assert.Contains(t, injected(t, official, "").InitContainers[2].Command[2], check)
	assert.NotContains(t, injected(t, official, runnerWith("command: [/prepare-and-run]")).InitContainers[2].Command[2], check)
}

func TestOfficialFlavorInUnusualPods(t *testing.T) {
	const bare = official + ", dockerEnabled: false"
	spec := injected(t, bare, runnerWith("securityContext: {runAsUser: 0, readOnlyRootFilesystem: true}, env: [{name: DISABLE_RUNNER_UPDATE, value: 'true'}]"))
	const mounts = " runner:/runner paddock-tmp:/tmp paddock-home:/home/runner"
	assert.Equal(t, []string{"paddock-home paddock-home:/mnt/home", "paddock-register" + mounts, "runner" + mounts}, layout(spec))
	assert.Subset(t, env(&spec.Containers[0]), map[string]string{"RUNNER_ALLOW_RUNASROOT": "1", "RUNNER_MANUALLY_TRAP_SIG": "1"})
	assert.Subset(t, env(&spec.InitContainers[1]), map[string]string{"RUNNER_ALLOW_RUNASROOT": "1", "ACTIONS_RUNNER_INPUT_DISABLEUPDATE": "true"})
	assert.NotContains(t, toJSON(injected(t, bare, "")), "RUNASROOT")

	derived := runnerWith("image: tools, command: [/home/runner/run.sh]")
	assert.NotNil(t, initContainer(injected(t, "", derived), v1alpha1.ContainerRegister))
	assert.Nil(t, initContainer(injected(t, "imageFlavor: Summerwind", derived), v1alpha1.ContainerRegister))
}

func TestTheClaimAndTheImageChooseTheHooks(t *testing.T) {
	const bare = "containerMode: kubernetes"
	for config, want := range map[string][]string{
		bare:                    {"/runner/k8s/index.js", podtemplate.NodeRuntimesImage, "emptyDir"},
		hooks:                   {"/runner/k8s/index.js", podtemplate.NodeRuntimesImage, "ephemeral"},
		official + ", " + bare:  {"/home/runner/k8s-novolume/index.js", "ghcr.io/actions/actions-runner", "emptyDir"},
		official + ", " + hooks: {"/home/runner/k8s/index.js", "ghcr.io/actions/actions-runner", "ephemeral"},
	} {
		spec := injected(t, config, "")
		variables := env(&spec.Containers[0])
		assert.Equal(t, want[:2], []string{variables["ACTIONS_RUNNER_CONTAINER_HOOKS"], variables["ACTIONS_RUNNER_IMAGE"]}, config)
		assert.Contains(t, toJSON(v1alpha1.FindVolume(spec, "work")), want[2], config)
	}
}

func TestOldHooksGetAWorkDirThatWorksAndRoomForTheirJob(t *testing.T) {
	const config = hooks + ", workDir: /scratch, jobPodTemplate: {resources: {limits: {memory: 4Gi, nvidia.com/gpu: 1}}}"
	spec := injected(t, official+", "+config, runnerWith("resources: {requests: {cpu: 2}}"))
	assert.Equal(t, "/home/runner/_work", env(&spec.Containers[0])["RUNNER_WORKDIR"])
	reserve := initContainer(spec, v1alpha1.ContainerReserve)
	require.NotNil(t, reserve)
	assert.JSONEq(t, `{"cpu": "100m", "memory": "4Gi"}`, toJSON(reserve.Resources.Requests))
	assert.Equal(t, corev1.ContainerRestartPolicyAlways, *reserve.RestartPolicy)

	spec = injected(t, config, "")
	assert.Equal(t, "/scratch", env(&spec.Containers[0])["RUNNER_WORKDIR"])
	assert.Nil(t, initContainer(spec, v1alpha1.ContainerReserve), "the default image's job pods are scheduled")
}

func TestWhatWorkedIsLeftAlone(t *testing.T) {
	spec := injected(t, "containerMode: kubernetes", runnerWith("envFrom: [{configMapRef: {name: mirror}}]"))
	assert.NotContains(t, env(&spec.Containers[0]), "ACTIONS_RUNNER_IMAGE", "envFrom may name a mirror")

	spec = injected(t, hooks+", image: mine, jobPodTemplate: {resources: {limits: {cpu: 16}}}", "")
	assert.Nil(t, initContainer(spec, v1alpha1.ContainerReserve), "its hooks may be 0.8, which need no room here")

	spec = injected(t, official+", dockerEnabled: false, workDir: /home/runner",
		runnerWith("volumeMounts: [{name: cache, mountPath: /home/runner/.cache}]"))
	assert.Nil(t, v1alpha1.FindVolume(spec, v1alpha1.VolumeWork), "it would hide the agent")
}
