package podtemplate

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/githubv1alpha1"
)

// If the hash changes, an upgrade would replace these runners.
func TestAnAutoscalingRunnerSetsHashStays(t *testing.T) {
	set := decode[githubv1alpha1.AutoscalingRunnerSet](t, `githubConfigUrl: "https://github.com/acme", githubConfigSecret: github,
		runnerGroup: web, proxy: {https: {url: "http://me:hunter2@proxy"}}, template: {spec: {containers: [{name: runner, image: runner}]}}`)
	template := ForAutoscalingSet(set, Defaults{})
	assert.Equal(t, "7f585b7349", Hash(template))
	assert.NotContains(t, fmt.Sprint(template), "hunter2")

	set.Labels, set.Spec.MinRunners = map[string]string{"app.kubernetes.io/version": "0.15.0"}, new(int64(3))
	assert.Equal(t, Hash(template), Hash(ForAutoscalingSet(set, Defaults{})))
	set.Spec.Proxy = nil
	assert.NotEqual(t, Hash(template), Hash(ForAutoscalingSet(set, Defaults{})))
}
