package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// arc makes objects as actions-runner-controller stores them.
type arc struct{ *team }

// store creates an object, and returns the metadata by which a child names it as its controller.
func (a arc) store(apiVersion, kind, name, metadata, spec string) (owned string) {
	a.create(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: %s, spec: %s}", apiVersion, kind, flow("name: "+name, metadata), spec))
	object := a.raw(kind, name)
	object.SetAPIVersion(apiVersion)
	require.NoError(a, a.Client.Get(a.ctx, a.key(name), object))
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		apiVersion, kind, name, object.GetUID())
}

// podSpec has the token and the name as literals, as ARC writes them.
func (a arc) podSpec(name, organization, fields string) string {
	return flow(fields, fmt.Sprintf(`containers: [{name: docker, image: docker}, {name: runner, image: summerwind/actions-runner, env: [
		{name: RUNNER_ORG, value: %s}, {name: RUNNER_REPO}, {name: RUNNER_ENTERPRISE}, {name: RUNNER_LABELS, value: arc}, {name: RUNNER_EPHEMERAL, value: "true"},
		{name: GITHUB_URL, value: %q}, {name: RUNNER_NAME, value: %s}, {name: RUNNER_TOKEN, value: %s}]}]`, organization, a.GitHubURL+"/", name, a.GitHub.RegistrationToken(organization)))
}

func (a arc) pod(name, organization, metadata string) {
	a.store("v1", "Pod", name, metadata+", finalizers: [actions.summerwind.dev/runner-pod, actions.summerwind.dev/linked-resources], "+
		"labels: {actions-runner: '', app: "+name+"}", a.podSpec(name, organization, "restartPolicy: Never"))
}

func (a arc) runner(name, organization, metadata string) {
	owned := a.store(legacyAPI, "Runner", name, strings.Trim("finalizers: [runner.actions.summerwind.dev], "+metadata, ", "),
		"{organization: "+organization+", dockerdContainerResources: {}, resources: {}, image: ''}")
	require.NoError(a, a.Client.Status().Patch(a.ctx, a.raw(runnerKind, name), client.RawPatch(types.MergePatchType,
		[]byte(`{"status": {"phase": "Running", "ready": true, "registration": {"token": "SECRET", "expiresAt": "2030-01-01T00:00:00Z"}, "lastRegistrationCheckTime": null}}`))))
	a.pod(name, organization, owned)
}

func TestPaddockTakesOverFromARC(t *testing.T) {
	aloneOnCluster(t) // The namespace has no label while ARC's objects are made.
	tm := install(t, harness.Options{})
	tm.namespace = newNamespaceName()
	tm.kubectl("create", "namespace", tm.namespace)
	t.Cleanup(func() { tm.closeNamespace(tm.namespace) })
	get[corev1.ServiceAccount](tm, "default")
	a := arc{tm}

	const spec = "{replicas: 2, effectiveTime: null, selector: null, template: {metadata: {}, spec: {organization: acme, labels: [new]}}}"
	owned := a.store(legacyAPI, "RunnerDeployment", "deploy", "", spec)
	owned = a.store(legacyAPI, "RunnerReplicaSet", "deploy-abcde", owned+", labels: {runner-deployment-name: deploy, runner-template-hash: 5f7}", spec)
	a.runner("deploy-abcde-busy", "acme", owned)
	a.runner("deploy-abcde-idle", "acme", owned)
	a.runner("single", "acme", "")
	a.runner("deleted", "acme", "")
	a.runner("deleted-idle", "acme", "")
	a.runner("forbidden", "rival", "")

	owned = a.store(legacyAPI, "RunnerSet", "set", "", "{organization: acme, labels: [new], selector: {matchLabels: {app: set}}, serviceName: set, template: {metadata: {labels: {app: set}}}}")
	for _, name := range []string{"set-busy", "set-idle"} {
		a.pod(name+"-0", "acme", "annotations: {sync-time: now}") // ARC's webhook gave it its token. The StatefulSet adopts it.
		a.store("apps/v1", "StatefulSet", name, owned, fmt.Sprintf(`{updateStrategy: {type: OnDelete}, selector: {matchLabels: {app: %[1]s-0}}, template: {metadata: {labels: {app: %[1]s-0, actions-runner: ''}},
			spec: {containers: [{name: runner, image: summerwind/actions-runner, env: [{name: RUNNER_ORG, value: acme}]}]}}}`, name))
	}
	tm.untilOnline("arc", 8)
	var jobs []int64
	for _, name := range []string{"deploy-abcde-busy", "set-busy-0", "deleted"} {
		jobs = append(jobs, tm.GitHub.Queue(githubsim.Job{Repository: "acme/app", Duration: githubsim.Held, OnlyOn: name}))
	}
	tm.untilTrue("the deleted Runner's job runs", func() bool { return tm.GitHub.Job(jobs[2]).Worked })
	tm.kubectl("delete", "runner", "deleted", "deleted-idle", "--wait=false")
	second := time.Now().Truncate(time.Second)
	tm.untilTrue("ARC's pods are older than the installation", func() bool { return time.Since(second) > time.Second })

	tm.startReplica()
	// That shows a pass before the opt-in, which must leave the busy one.
	tm.kubectl("wait", "--for=delete", "runner/deleted-idle", "--timeout=90s")
	require.NoError(t, tm.AddTeam(tm.ctx, tm.namespace, "acme"))
	tm.GitHub.AddRunner(githubsim.Runner{Scope: "acme", Name: "someone-elses", Online: true, Labels: []string{"arc"}})
	tm.create("{apiVersion: v1, kind: Pod, metadata: {name: someone-elses, labels: {actions-runner: ''}, " + owned + "}, spec: " +
		a.podSpec("someone-elses", "acme", "nodeSelector: {no: such}") + "}")
	left := func() (names []string) {
		for _, runner := range tm.online("arc") {
			names = append(names, runner.Name)
		}
		return slices.Sorted(slices.Values(names))
	}
	untilEqual(tm, "ARC's runners", []string{"deleted", "deploy-abcde-busy", "forbidden", "set-busy-0", "someone-elses"}, left)
	tm.untilOnline("new", 3)
	untilEqual(tm, "the standalone Runner's new pod", 1, func() int { return len(tm.GitHub.Runners("single-")) })
	tm.requireRefusal(tm.evict("deploy-abcde-busy"), "is running a job")
	tm.requireRefusal(tm.deletePod("set-busy-0"), "is running a job")

	tm.finish(jobs...)
	tm.kubectl("wait", "--for=condition=Ready", "rdeploy/deploy", "runnerset/set", "--timeout=90s")
	untilEqual(tm, "ARC's pods", "pod/forbidden\npod/someone-elses\n", func() string {
		return tm.kubectl("get", "pods", "-o=name", "-l", "actions-runner,!actions.summerwind.dev/runner")
	})
	assert.Equal(t, "statefulset.apps/set\n", tm.kubectl("get", "statefulsets", "-o=name"))
	assert.NotContains(t, tm.kubectl("get", "rrs,runners", "-o=yaml"), "abcde")
	assert.Equal(t, []string{"forbidden", "someone-elses"}, left())

	tm.kubectl("delete", "pod", "forbidden", "someone-elses", "--timeout=90s")
	tm.kubectl("delete", "runner", "forbidden", "--timeout=90s")
}
