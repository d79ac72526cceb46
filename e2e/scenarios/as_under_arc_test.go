package scenarios

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

func TestEachRunnerOfAnAutoscalingRunnerSetHasANewNameThatIsItsPods(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.add(pool{kind: autoscalingSet, config: "maxRunners: 1"})
		var names []string
		for i := range 4 {
			job, _ := tm.holdIn("ci")
			name := tm.GitHub.Job(job).Runner
			require.Contains(t, tm.names("Pod"), "Pod/"+name)
			assert.Regexp(t, "^ci-runner-", name)
			assert.NotContains(t, names, name)
			names = append(names, name)
			if i == 1 {
				tm.restart()
			}
			tm.requireRefusal(tm.evict(name), "is running a job")
			tm.finish(job)
			tm.untilGone("Pod", name)
		}
		tm.untilLeft(0, 0)
	})
}

func TestWhatHooksLeaveIsDeletedWhereverATemplateNamesThem(t *testing.T) {
	const hooks = "env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s-novolume/index.js}]"
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		config := map[string]string{runnerSet: inSet + ", dockerEnabled: false"}[kind]
		p := tm.up(pool{kind: kind, replicas: 1, config: config, pod: "containers: [" + chartRunner(hooks) + "]"})
		runner := p.podNames()[0]
		job := tm.mayKill(tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: githubsim.Held}))
		tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
		tm.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: left, labels: {runner-pod: %s}},
			spec: {containers: [{name: job, image: %s}]}}`, runner, jobImage))
		tm.create("{apiVersion: v1, kind: Secret, metadata: {name: left, labels: {runner-pod: " + runner + "}}}")

		tm.Nodes.RunOutOfMemory(tm.namespace, runner)
		tm.untilGone("Pod", "left")
		tm.untilGone("Secret", "left")
	}, autoscalingSet, runnerSet)
}

func TestAHostThatIsNotAllowedIsNamedWhenThePoolIsApplied(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithSets(t)
		tm.putSecret(tm.namespace, "far", map[string]string{"github_token": "hunter2", "github_enterprise_url": "https://git.other.test"})
		const (
			far  = "githubAPICredentialsFrom: {secretRef: {name: far}}"
			hint = `.*://(git|proxy).other.test.*--allowed-github-hosts`
		)
		for want, p := range map[string]pool{
			`spec.githubConfigUrl`:                        {kind: autoscalingSet, scope: "https://git.other.test/acme"},
			`spec.proxy`:                                  {kind: autoscalingSet, name: "proxied", config: "proxy: {https: {url: 'http://me:hunter2@proxy.other.test'}}"},
			`spec.githubAPICredentialsFrom`:               {kind: runnerSet, config: far},
			`spec.template.spec.githubAPICredentialsFrom`: {kind: deployment, config: far},
			`runner-config\].githubAPICredentialsFrom`:    {kind: statefulSet, name: "plain", config: far},
		} {
			if p.tm = tm; p.name == "" {
				p.name = "ci"
			}
			output, err := tm.tryApply(p.manifest())
			require.NoError(t, err)
			assert.Regexp(t, `Warning: \S*`+want+": "+hint, output)
			assert.NotContains(t, output, "hunter2")
		}
		output, err := tm.tryApply(`{apiVersion: ` + legacyAPI + `, kind: HorizontalRunnerAutoscaler, metadata: {name: ci},
			spec: {scaleTargetRef: {name: ci}, minReplicas: 0, maxReplicas: 1, ` + far + `}}`)
		require.NoError(t, err)
		assert.Regexp(t, "Warning: spec.githubAPICredentialsFrom: "+hint, output)

		for _, p := range []pool{
			{tm: tm, kind: autoscalingSet, name: "near"},
			{tm: tm, kind: runnerSet, name: "own", config: ownCredential},
			{tm: tm, kind: runnerSet, name: "early", config: "githubAPICredentialsFrom: {secretRef: {name: to-come}}"},
		} {
			output, err := tm.tryApply(p.manifest())
			require.NoError(t, err)
			assert.Empty(t, output, p.name)
		}
		(&pool{tm: tm, kind: autoscalingSet, name: "near"}).untilSettled()
	})
}

// Helm adopts an object that bears its release's name, even one that is being deleted.
func TestAPoolThatDrainsNoLongerBelongsToItsHelmRelease(t *testing.T) {
	const release = "meta.helm.sh/release-name"
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, values(harness.ScaleSets))
		tm.giveToken()
		p := tm.up(pool{kind: kind, replicas: 1, config: map[string]string{runnerSet: inSet}[kind]})
		tm.annotate(kind, "ci", release, "ci")
		releaseOf := func() string {
			object, err := p.read()
			require.NoError(t, err)
			return object.GetAnnotations()[release]
		}
		job, pod := tm.holdIn("ci")
		assert.Equal(t, "ci", releaseOf())

		p.delete()
		tm.afterPasses()
		assert.Regexp(t, `^ci \([^()]*install again[^()]*\)$`, releaseOf())
		assert.Nil(t, get[corev1.Pod](tm, pod).DeletionTimestamp)
		tm.finish(job)
		tm.untilGone(kind, "ci")
	}, autoscalingSet, runnerSet)
}
