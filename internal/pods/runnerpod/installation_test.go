package runnerpod_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func TestANewPodNameIsARunnersNameOnlyInItsOwnNamespaceAndInstallation(t *testing.T) {
	ours, theirs := runnerpod.NewInstallation("cluster", "enabled"), runnerpod.NewInstallation("cluster", "other")
	podIn := func(namespace, name string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: "uid"}}
	}
	for _, stem := range []string{"ci-runner", "a.b-runner", strings.Repeat("a", 31) + "." + strings.Repeat("b", 200)} {
		name, next := ours.NewPodName("team", stem), ours.NewPodName("team", stem)
		assert.Empty(t, validation.IsDNS1123Label(name), name)
		assert.NotEqual(t, name[:min(len(name), v1alpha1.MaxKubernetesModePodName)], next[:min(len(next), v1alpha1.MaxKubernetesModePodName)],
			"the hooks name a job's pod after this part")
		assert.Equal(t, name, ours.RunnerName(podIn("team", name)))
		assert.True(t, ours.Named(name), "the sweeper knows it")
		assert.False(t, theirs.Named(name))
		assert.NotEqual(t, name, ours.RunnerName(podIn("other-team", name)))
		assert.NotEqual(t, name, theirs.RunnerName(podIn("team", name)))
	}
	other := ours.RunnerName(podIn("team", "ci-0"))
	assert.NotEqual(t, other, ours.RunnerName(podIn("team", other)), "a pod that is named after another's runner")
}

// If this fails, an upgrade would no longer find an AutoscalingRunnerSet's busy runners at GitHub.
func TestAPodsNameStaysItsRunners(t *testing.T) {
	const name = "ci-runner-bcdfghjk-0123abcd-96fde0b0229b"
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}}
	assert.Equal(t, name, runnerpod.Installation{Mark: "0123abcd"}.RunnerName(pod))
}
