package podtemplate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// hashedRunner is one way to configure a runner, and the spec hash that a release gave it in each kind.
type hashedRunner struct {
	Name     string   `json:"name"`
	Defaults Defaults `json:"defaults"`
	// Config holds runner fields, and Pod the pod fields that every kind spells alike.
	Config string            `json:"config"`
	Pod    string            `json:"pod,omitempty"`
	Hashes map[string]string `json:"hashes"`
}

func (r hashedRunner) hashes(t *testing.T) map[string]string {
	t.Helper()
	flat := r.Config + ", " + r.Pod
	config, err := v1alpha1.ParseConfig("{" + r.Config + "}")
	require.NoError(t, err)
	setTemplate := ForRunnerSet(decode[v1alpha1.RunnerSet](t, r.Config+", template: {spec: {"+r.Pod+"}}"), r.Defaults)
	replicaSet := decode[v1alpha1.RunnerReplicaSet](t, "template: {spec: {"+flat+"}}")
	deployed := DeploymentReplicaSet(decode[v1alpha1.RunnerDeployment](t, "template: {spec: {"+flat+"}}"))
	podHash := func(runner *v1alpha1.Runner) string {
		return RunnerPod(runner, r.Defaults).Labels[v1alpha1.LabelTemplateHash]
	}
	return map[string]string{
		v1alpha1.KindRunnerSet:        Hash(&setTemplate),
		v1alpha1.KindStatefulSet:      r.Defaults.RevisionHash("ci-5d4f8", config),
		v1alpha1.KindRunner:           podHash(decode[v1alpha1.Runner](t, flat)),
		v1alpha1.KindRunnerReplicaSet: podHash(ReplicaRunner(replicaSet, 0)),
		v1alpha1.KindRunnerDeployment: deployed.Name + " " + podHash(ReplicaRunner(deployed, 0)),
	}
}

// The files were written by the releases and are never regenerated. If this fails, an upgrade would replace those
// runners even where it leaves their defaults as they were.
func TestSpecHashesAreThoseOfTheRelease(t *testing.T) {
	for _, file := range []string{"spec-hashes.v1.yaml", "spec-hashes.v2.yaml"} {
		for _, runner := range golden.Read[hashedRunner](t, file) {
			assert.Equal(t, runner.Hashes, runner.hashes(t), "%s: %s", file, runner.Name)
		}
	}
}

// hashedSet is an AutoscalingRunnerSet, and the first pod that a release made of it.
type hashedSet struct {
	Name     string   `json:"name"`
	Defaults Defaults `json:"defaults"`
	Spec     string   `json:"spec"`
	Hash     string   `json:"hash"`
	Pod      string   `json:"pod"`
	Config   string   `json:"config"`
}

func TestAutoscalingRunnerSetsPodsAreThoseOfTheRelease(t *testing.T) {
	for _, released := range golden.Read[hashedSet](t, "autoscaling-set-hashes.v2.yaml") {
		set := decode[githubv1alpha1.AutoscalingRunnerSet](t, released.Spec)
		template := ForAutoscalingSet(set, released.Defaults)
		assert.Equal(t, released.Hash, Hash(template), released.Name)
		assert.Equal(t, released.Pod, AutoscalingSetPod(set, template, 0).Name, released.Name)
		read := runnerpod.Config(map[string]string{v1alpha1.AnnotationConfig: released.Config})
		assert.Equal(t, set.Config(), read, "%s: the config by which its running pods are drained", released.Name)
	}
}
