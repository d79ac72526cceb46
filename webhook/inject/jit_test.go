package inject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func TestAJITRunnerNeedsNoInitContainerAndSeesNoToken(t *testing.T) {
	const jit, mounts = "registration: JIT, ", "runner runner:/runner work:/home/runner/_work paddock-job-template:/etc/paddock"
	for config, want := range map[string][]string{
		"dockerEnabled: false": {"runner runner:/runner"},
		"dockerEnabled: false, image: example.test/tools, volumeSizeLimit: 0": {"runner"},
		hooks: {mounts},
	} {
		spec := injected(t, jit+config, "containers: [{name: runner, env: [{name: RUNNER_TOKEN, value: own}]}]")
		assert.Equal(t, want, layout(spec), config)
		assert.NotContains(t, toJSON(spec), "TOKEN")
		assert.Contains(t, env(&spec.Containers[0])["ACTIONS_RUNNER_INPUT_JITCONFIG"], "secretKeyRef")
	}
	assert.Equal(t, podtemplate.DefaultOfficialImage, injected(t, jit, "").Containers[0].Image)
}

func TestEachPodNamesAnotherSecretButASecondCallKeepsIt(t *testing.T) {
	config := &v1alpha1.RunnerConfig{Repository: "acme/app", Registration: v1alpha1.RegistrationJIT}
	admit := func(pod *corev1.Pod, nonce string) string {
		injector.NameJITSecret(pod, nonce)
		injector.Inject(pod, config)
		return runnerpod.JITSecret(pod)
	}
	pod := &corev1.Pod{}
	first := admit(pod, "1")
	assert.Equal(t, first, admit(pod, "2"))
	pod.Spec.SchedulingGates = nil
	assert.NotEqual(t, first, admit(pod, "3"), "a copy of a released pod")
	config.Registration = ""
	assert.Empty(t, admit(&corev1.Pod{}, "4"))
}
