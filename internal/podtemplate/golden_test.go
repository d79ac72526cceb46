package podtemplate

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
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

// The file was written by the release and is never regenerated. If this fails, an upgrade would replace those runners.
func TestSpecHashesAreThoseOfTheRelease(t *testing.T) {
	data, err := os.ReadFile("testdata/spec-hashes.v1.yaml")
	require.NoError(t, err)
	var runners []hashedRunner
	require.NoError(t, yaml.UnmarshalStrict(data, &runners))
	require.NotEmpty(t, runners)
	for _, runner := range runners {
		assert.Equal(t, runner.Hashes, runner.hashes(t), runner.Name)
	}
}
