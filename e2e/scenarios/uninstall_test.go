package scenarios

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// uninstall starts the command. The channel gets its output and its error when it ends, as it does with the context.
func (tm *team) uninstall(ctx context.Context, flags ...string) <-chan string {
	ended := make(chan string, 1)
	go func() {
		output, err := tm.Command(ctx, "paddock", append([]string{"uninstall", "-n", tm.Installation.Namespace, tm.Name}, flags...)...).CombinedOutput()
		ended <- fmt.Sprint(string(output), "error: ", err)
	}()
	return ended
}

func (tm *team) untilEnds(command <-chan string, pattern string) {
	tm.Helper()
	tm.untilTrue("the command ends", func() bool { return len(command) > 0 })
	require.Regexp(tm, pattern, <-command)
}

const hasLetGo = `can be removed.\nerror: <nil>$`

// allFinalizers are Paddock's and those of the scale-set chart.
func (tm *team) allFinalizers() string {
	return strings.TrimSpace(tm.kubectl("get", "runnersets,rrs,runners,autoscalingrunnersets,pods,secrets,serviceaccounts,roles,rolebindings",
		"-o=jsonpath={.items[*].metadata.finalizers}"))
}

func TestUninstallLetsGoOfEverythingAndEndsNoJob(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount, harness.ScaleSets, trustEachOther))
	optedOut := tm.other(allowedScopes)
	optedOut.up(pool{name: "old", replicas: 1})
	optedOut.kubectl("label", "namespace", optedOut.namespace, v1alpha1.LabelOptIn+"-")
	tm.untilOnline("", 0)

	objects, annotations := tm.chartRelease(false)
	tm.create("---\n" + objects)
	tm.giveToken()
	pools := []*pool{
		tm.up(pool{name: "set", replicas: 2, config: oldHooks}), tm.up(pool{kind: deployment, name: "deploy", replicas: 1}).autoscale(1, 1, followJobs),
		tm.up(pool{kind: autoscalingSet, replicas: 1}), tm.up(pool{name: "jit", replicas: 1, config: jit, spec: "sizes: [small]"}),
	}
	patch, err := yaml.YAMLToJSON([]byte("{metadata: {annotations: " + annotations + "}}"))
	require.NoError(t, err)
	tm.kubectl("patch", autoscalingSet, "ci", "--type=merge", "-p", string(patch))
	plain := tm.up(pool{kind: statefulSet, name: "plain", replicas: 1, config: kubernetesMode})
	tm.create(runnerManifest())
	tm.untilOnline("", 7)
	job, set := tm.holdJob("set-0", withEverything), tm.GitHub.ScaleSets()[0]

	t.Log("It is undone while it waits")
	first := tm.uninstall(t.Context())
	tm.untilOnline("", 1)
	tm.untilEnds(tm.uninstall(t.Context(), "--undo"), "serves its pools again")
	tm.untilEnds(first, "has been undone")
	tm.untilOnline("", 7)

	t.Log("It is interrupted, the operator restarts, and it is repeated")
	ctx, interrupt := context.WithCancel(t.Context())
	tm.uninstall(ctx)
	tm.untilOnline("", 1)
	interrupt()
	tm.restart()
	last := tm.uninstall(t.Context())
	tm.requireRefusal(tm.evict("set-0"), "is running a job")
	require.ErrorContains(t, tm.Client.Create(tm.ctx, tm.runnerPod("bare", "repository: acme/app")), "told to uninstall")
	tm.afterPasses()
	require.Empty(t, last, "it waits for the job")
	tm.finish(job)
	tm.untilEnds(last, `(?s)Waiting for .*runner pods.*`+hasLetGo)

	tm.Replicas[0].Kill() // So all of this was true when the command ended.
	assert.Empty(t, tm.GitHub.Runners(""))
	assert.Empty(t, tm.tokenSecrets())
	assert.Empty(t, tm.ungated())
	assert.Empty(t, tm.jobPods())
	assert.Empty(t, tm.allFinalizers()+optedOut.allFinalizers())
	for _, p := range pools {
		assert.Contains(t, p.state().Message, "nobody serves this", p.name)
	}
	assert.Contains(t, pools[1].autoscalerState().Message, "nobody serves this")
	assert.False(t, plain.state().IsReady())

	t.Log("An operator that outlives its Service takes nothing back, and one behind a new Service does")
	tm.startReplica()
	service := tm.kubectl("get", "service", tm.Name, "-n", tm.Name, "-o=json")
	tm.kubectl("delete", "service", tm.Name, "-n", tm.Name)
	untilEqual(tm, "requests", "", func() string {
		return tm.kubectl("get", "configmaps", "-n", tm.Name, "-l", v1alpha1.LabelState+"=uninstall", "-o=name")
	})
	tm.untilLog("is being removed")
	assert.Empty(t, tm.allFinalizers())
	_, err = tm.Kubectl(tm.ctx, service, "create", "-f", "-")
	require.NoError(t, err)
	for _, p := range append(pools, plain) {
		p.untilSettled()
	}
	assert.Equal(t, set.ID, tm.untilSet(1).ID)
	assert.Contains(t, get[corev1.Secret](tm, "ci-gha-rs-github-secret").Finalizers, githubv1alpha1.FinalizerOfChart)
	tm.runIn("ci")
}

func TestHelmUninstallWaitsForJobsAndCanBeUndoneOrRepeated(t *testing.T) {
	onOwnCluster(t)
	u := startNewUser(t, "paddock-system", harness.Options{Args: quick})
	install := "helm install paddock manifests/chart -n paddock-system --create-namespace --wait --set certManagerEnabled=false" +
		" --set githubEnterpriseServerURL=" + u.GitHubURL + " --set authSecret.create=true --set authSecret.github_token=" + u.Token
	u.enter(install)
	u.kubectl("label", "namespace", "paddock-system", "pod-security.kubernetes.io/enforce=restricted")
	require.NoError(t, u.AddTeam(u.ctx, u.namespace, allowedScopes))
	p := u.up(pool{replicas: 2})
	job := u.hold("ci-0")

	_, err := u.try("helm uninstall paddock -n paddock-system --timeout=8s")
	require.Error(t, err)
	u.untilOnline("", 1)
	for _, command := range commandsUnder(t, "docs/install.md", "Undo an uninstall") {
		u.enter(command)
	}
	p.untilSettled()
	assert.Contains(t, u.enter("helm status paddock -n paddock-system"), "STATUS: deployed")

	ended := make(chan string, 1)
	go func() {
		output, err := u.try("helm uninstall paddock -n paddock-system")
		ended <- fmt.Sprint(output, "error: ", err)
	}()
	u.untilOnline("", 1)
	u.finish(job)
	u.untilEnds(ended, `uninstalled\nerror: <nil>$`)
	assert.Empty(t, u.GitHub.Runners(""))
	assert.Empty(t, u.tokenSecrets())
	assert.Zero(t, u.finalizers())
	assert.Contains(t, p.state().Message, "nobody serves this")

	u.enter(install)
	p.untilSettled()
	u.run(1)
}
