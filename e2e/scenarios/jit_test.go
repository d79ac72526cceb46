package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func (tm *team) calls(suffix string) int {
	return tm.requests(func(r githubsim.Request) bool { return strings.HasSuffix(r.Path, suffix) })
}

func (tm *team) configsMade() int { return tm.calls("/generate-jitconfig") }

// untilLeft waits for these numbers of registrations and of Paddock's Secrets.
func (tm *team) untilLeft(registrations, secrets int) {
	tm.Helper()
	untilEqual(tm, "registrations and Secrets", []int{registrations, secrets}, func() []int {
		return []int{len(tm.GitHub.Runners("")), len(tm.tokenSecrets())}
	})
}

// untilOnlyAnotherThan waits until a new registration is the only one.
func (tm *team) untilOnlyAnotherThan(name string) {
	tm.Helper()
	tm.untilTrue("only a new registration is left", func() bool {
		runners := tm.GitHub.Runners("")
		return len(runners) == 1 && runners[0].Name != name
	})
}

// barePod is a hand-written runner pod.
func barePod(name, config, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s: "true"}, annotations: {%s: %q}}, spec: %s}`,
		name, v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, "{"+config+"}",
		flow("containers: [{name: runner, image: ghcr.io/actions/actions-runner}]", spec))
}

func TestEachJITPodGetsOneConfigAndNoToken(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, values("commonRunnerLabels={shared}"))
		tm.GitHub.Configure(func(s *githubsim.Settings) {
			s.Groups = []githubsim.Group{{Scope: "acme", Name: "Web Team", Repositories: []string{"acme/app"}}}
		})
		p := tm.up(pool{kind: kind, replicas: 2, scope: "organization: acme", config: jit + ", group: web team, labels: [GPU, linux]"})
		runner := tm.online("")[0]
		assert.Equal(t, []any{"Web Team", true, []string{"self-hosted", "Linux", "X64", "GPU", "shared"}}, []any{runner.Group, runner.Ephemeral, runner.Labels})
		tm.run(4, "gpu")
		p.untilSettled()
		tm.untilLeft(2, 0)
		assert.Equal(t, []int{6, 0, 1}, []int{tm.configsMade(), tm.calls("/registration-token"), tm.calls("runner-groups?per_page=100&page=1")})

		job := tm.hold(p.podNames()[0])
		p.reconfigure(jit + ", labels: [new]")
		tm.untilTrue("a new runner is online beside the job", func() bool { return len(tm.online("new")) > 0 })
		tm.finish(job)
		tm.untilOnline("new", 2)
		p.delete()
		tm.untilLeft(0, 0)
	}, runnerSet, statefulSet, deployment, replicaSet)
}

func TestJITServesARunnerABarePodAndKubernetesMode(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: one}, spec: {repository: acme/app, labels: [one], ` + jit + `}}`)
	tm.create(barePod("bare", "repository: acme/app, labels: [bare], "+jit, ""))
	tm.add(pool{name: "old", replicas: 1, config: jit + ", labels: [old], " + kubernetesMode})
	tm.add(pool{name: "new", replicas: 1, config: jit + ", labels: [new], containerMode: kubernetes"})
	for _, label := range []string{"one", "bare", "old", "new"} {
		tm.run(1, label)
	}
	tm.untilLeft(3, 0)
	assert.Zero(t, tm.calls("/registration-token"))
	assert.Contains(t, tm.scrape(), `paddock_runner_seconds_total{kind="Pod",name=""`, "the bare pod's usage outlives it")
}

func TestRealAgentRunsAJobWithAJITConfig(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 1, config: jit + ", " + realOfficial})
	assert.Empty(t, tm.pods()[0].Spec.InitContainers)
	name := tm.online("")[0].Name
	log := tm.runScript(`echo "$((6 * 7)) on $RUNNER_NAME, config ${ACTIONS_RUNNER_INPUT_JITCONFIG-unset}, token ${RUNNER_TOKEN-unset}"`)
	assert.Contains(t, log, "42 on "+name+", config unset, token unset")
	p.scale(0)
	tm.untilLeft(0, 0)
	assert.Empty(t, tm.events())
}

func TestAJITConfigInAPodsLastWordsIsRedacted(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{replicas: 1, config: jit + ", dockerEnabled: false, image: " + nodesim.ImageCrash})
		assert.Contains(t, p.untilReason(v1alpha1.ReasonCrashLoop), "RUNNER_TOKEN=[redacted]")
		p.delete()
		tm.untilLeft(0, 0)
	})
}

func TestLostRepliesLeakNoRegistration(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--sweep-interval=1h"))
		tm.GitHub.SetFault(githubsim.When(githubsim.IsJITConfig, githubsim.LostReplies()))
		p := tm.add(pool{replicas: 3, config: jit})
		p.untilReason(v1alpha1.ReasonGitHubUnavailable)
		tm.untilTrue("a second try", func() bool { return tm.configsMade() > 3 })
		assert.Empty(t, tm.ungated())

		// With lists that show nothing, only the 409 tells of the earlier registration.
		isList := func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/runners") && !r.URL.Query().Has("name")
		}
		tm.GitHub.SetFault(githubsim.When(isList, githubsim.Outage()))
		tm.restart()
		tm.untilOnline("", 3)
		assert.Positive(t, tm.requests(func(r githubsim.Request) bool { return r.Status == http.StatusConflict }))
		tm.untilLeft(3, 0)
	})
}

// refuse has the API server turn down the operator's requests of one kind in the namespace, until the result is called.
func (tm *team) refuse(operation, resource string) (allow func()) {
	tm.Helper()
	name := tm.namespace + "-" + resource
	tm.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
	  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}, resourceRules: [
	    {apiGroups: [""], apiVersions: [v1], operations: [%[3]s], resources: [%[4]s]}, {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates]}]},
	  validations: [{expression: "request.resource.resource != 'podtemplates' && !request.userInfo.username.endsWith(':%[5]s')", message: held back}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`,
		name, tm.namespace, operation, resource, tm.Name))
	tm.untilTrue("the policy holds", func() bool {
		return tm.tryCreate(`{apiVersion: v1, kind: PodTemplate, metadata: {name: probe}, template: {spec: {containers: [{name: a, image: a}]}}}`, client.DryRunAll) != nil
	})
	return func() { tm.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", name) }
}

func TestARestartBetweenAnyTwoStepsOfAJITStartLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		operation, resource  string
		secrets, configsMade int
	}{
		"before the Secret":               {"CREATE", "secrets", 0, 0},
		"before the gate lifts":           {"UPDATE", "pods", 1, 1},
		"before the Secret is taken away": {"DELETE", "secrets", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t)
			tm := start(t, args("--sweep-interval=1h"))
			allow := tm.refuse(c.operation, c.resource)
			p := tm.add(pool{replicas: 1, config: jit})
			tm.untilLeft(1, c.secrets)
			tm.Replicas[0].Kill()
			allow()
			tm.startReplica()
			p.untilSettled()
			tm.untilLeft(1, 0)
			if c.configsMade > 0 {
				assert.Equal(t, c.configsMade, tm.configsMade(), "a stored config is used")
			}
			tm.run(1)
		})
	}
}

func TestARegistrationIsSweptAlthoughItsNamespaceWentWhileTheOperatorWasDown(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.create(barePod("bare", "repository: acme/app, "+jit, "nodeSelector: {nowhere: at-all}"))
		tm.untilLeft(1, 1)
		tm.Replicas[0].Kill()
		require.NoError(t, tm.deletePod("bare"))
		tm.patchNamespace(fmt.Sprintf(`{"labels":{%q:null}}`, v1alpha1.LabelOptIn))
		tm.startReplica()
		tm.untilLeft(0, 0)
	})
}

func TestAJITPodWithoutANodeIsReplacedBeforeItsConfigLapses(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, args("--sweep-interval=1h"))
		p := tm.add(pool{replicas: 1, config: jit, pod: "nodeSelector: {nowhere: at-all}"})
		p.untilReason(v1alpha1.ReasonUnschedulable)
		first := tm.GitHub.Runners("")[0].Name
		tm.annotate("Pod", "ci-0", v1alpha1.AnnotationJITIssuedAt, time.Now().Add(-runnerpod.JITLife).Format(time.RFC3339))
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonRunnerReplaced), "lapses")
		tm.untilOnlyAnotherThan(first)
		p.scale(0)
		tm.untilLeft(0, 0)
	})
}

func TestAJITPodWhoseConfigGitHubHasDroppedIsReplaced(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := tm.add(pool{replicas: 1, config: jit, pod: fmt.Sprintf("nodeSelector: {team: %[1]s}, tolerations: [{key: team, value: %[1]s}]", tm.namespace)})
		tm.untilLeft(1, 1)
		tm.GitHub.Remove(tm.GitHub.Runners("")[0].Name)
		tm.addNodes("late")
		p.untilSettled()
		tm.untilLeft(1, 0)
		assert.Len(t, tm.starts(), 2)
	})
}

func TestTeamsTakeTurnsAtGitHubsRateForConfigs(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		big := start(t, args("--github-jit-configs-per-minute=20", "--teams-trust-each-other"))
		small := big.other(allowedScopes)
		for _, name := range []string{"a", "b", "c"} {
			big.add(pool{name: name, replicas: 15, config: jit})
		}
		assert.Contains(t, big.untilEvent(v1alpha1.ReasonPaced), "namespaces take turns")
		small.up(pool{name: "small", replicas: 3, config: jit})
		assert.Less(t, len(big.ungated()), 45, "the small team did not wait for the big one's backlog")
	})
}

func TestAPodBehindAnotherGateWaitsWithoutAConfigOrAFailure(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		const gate = "kueue.x-k8s.io/admission"
		tm := start(t, harness.Options{})
		p := tm.add(pool{replicas: 2, config: jit, pod: "schedulingGates: [{name: " + gate + "}]"})
		p.untilSays(v1alpha1.ReasonHeldByGate, "ci-0 waits for the scheduling gate "+gate)
		tm.elapse(11 * time.Minute) // Past the start deadline.
		assert.Zero(t, tm.configsMade())

		require.NoError(t, tm.Client.Patch(tm.ctx, tm.raw("Pod", "ci-1"), client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec": {"schedulingGates": [{"$patch": "delete", "name": "`+gate+`"}]}}`))))
		job := tm.mayKill(tm.hold("ci-1"))
		assert.Equal(t, 1, tm.configsMade())
		assert.Zero(t, tm.metric("paddock_runner_failures_total"))

		// Kueue sets this condition, and then deletes the pod that it preempts.
		tm.requireRefusal(tm.deletePod("ci-1"), "is running a job")
		pod := get[corev1.Pod](tm, "ci-1")
		require.NoError(t, tm.Client.Status().Patch(tm.ctx, pod, client.RawPatch("application/strategic-merge-patch+json",
			[]byte(`{"status": {"conditions": [{"type": "TerminationTarget", "status": "True", "reason": "WorkloadEvictedDueToPreempted"}]}}`))))
		require.NoError(t, tm.deletePod("ci-1"))
		untilEqual(tm, "the job's status", githubsim.StatusCompleted, func() string { return tm.GitHub.Job(job).Status })
	})
}
