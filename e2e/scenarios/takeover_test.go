package scenarios

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/actions/scaleset"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
)

const arcAPI = "actions.github.com/v1alpha1"

var otherKindsOfARC = []string{"EphemeralRunnerSet", "EphemeralRunner", "AutoscalingListener"}

// looseCRD stands for one of ARC's, and keeps any field.
func looseCRD(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s},
		spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]ss}, versions: [{name: v1alpha1, served: true, storage: true,
		subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), group, kind)
}

// installOtherCRDs adds ARC's three other kinds of that group for the length of the test.
func (a arc) installOtherCRDs() {
	for _, kind := range otherKindsOfARC {
		plural := strings.ToLower(kind) + "s"
		a.create(looseCRD("actions.github.com", kind))
		a.until(func() error { _, err := a.tryKubectl("get", plural); return err })
		a.Cleanup(func() { a.kubectl("delete", "crd", plural+".actions.github.com", "--wait=false") })
	}
}

// dropConditions makes the CRD like ARC's, whose status has none, until the result is called.
func (a arc) dropConditions() (restore func()) {
	const crd = "crd/autoscalingrunnersets.actions.github.com"
	const path = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/conditions"
	schema := a.kubectl("get", crd, "-o=jsonpath={.spec.versions[0].schema.openAPIV3Schema.properties.status.properties.conditions}")
	a.kubectl("patch", crd, "--type=json", "-p", fmt.Sprintf(`[{"op": "remove", "path": %q}]`, path))
	restore = sync.OnceFunc(func() {
		a.kubectl("patch", crd, "--type=json", "-p", fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, path, schema))
	})
	a.Cleanup(restore)
	return restore
}

// scaleSet makes a set at GitHub, and its object.
func (a arc) scaleSet(name string) (id int64, owned string) {
	id = a.GitHub.AddScaleSet("acme/app", name)
	return id, a.store(arcAPI, autoscalingSet, name,
		fmt.Sprintf("finalizers: [%s], annotations: {runner-scale-set-id: '%d'}", githubv1alpha1.FinalizerARC, id),
		fmt.Sprintf("{githubConfigUrl: %q, githubConfigSecret: github, minRunners: 1, maxRunners: 5, template: {spec: {containers: [%s]}}}",
			a.GitHubURL+"/acme/app", chartRunner("")))
}

// listener holds the set's session, and has the rights that ARC gives it.
func (a arc) listener(set string, id int64) {
	a.GitHub.SeizeSession(id)
	a.store(arcAPI, "AutoscalingListener", "listener", "finalizers: [autoscalinglistener.actions.github.com/finalizer]",
		fmt.Sprintf("{autoscalingRunnerSetName: %s, autoscalingRunnerSetNamespace: %s}", set, a.namespace))
	a.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: listener, labels: {auto-scaling-listener-name: listener}}}")
}

// ephemeralRunner registers a runner with GitHub's own client, as ARC does, and starts its pod.
func (a arc) ephemeralRunner(name, set string, setID int64, owned string) {
	api, err := scaleset.NewClientWithPersonalAccessToken(
		scaleset.NewClientWithPersonalAccessTokenConfig{GitHubConfigURL: a.GitHubURL + "/acme/app", PersonalAccessToken: a.Token},
		scaleset.WithProxy(func(*http.Request) (*url.URL, error) { return url.Parse(a.Network.ProxyURL()) }))
	require.NoError(a, err)
	config, err := api.GenerateJitRunnerConfig(a.ctx, &scaleset.RunnerScaleSetJitRunnerSetting{Name: name}, int(setID))
	require.NoError(a, err)
	owned = a.store(arcAPI, "EphemeralRunner", name, owned+", finalizers: [ephemeralrunner.actions.github.com/finalizer, "+
		"ephemeralrunner.actions.github.com/runner-registration-finalizer]", "{}")
	a.create(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, stringData: {jitToken: %s}}", name, owned, config.EncodedJITConfig))
	a.store("v1", "Pod", name, owned+", labels: {actions-ephemeral-runner: 'True', actions.github.com/scale-set-name: "+set+"}", "{restartPolicy: Never, containers: ["+
		chartRunner("env: [{name: ACTIONS_RUNNER_INPUT_JITCONFIG, valueFrom: {secretKeyRef: {name: "+name+", key: jitToken}}}]")+"]}")
}

func TestPaddockTakesScaleSetsOverFromARC(t *testing.T) {
	aloneOnCluster(t) // It changes CRDs, and ARC's controller would hold every installation back.
	tm := startWithSets(t)
	a := arc{tm}

	t.Log("Where ARC's other CRDs are absent")
	id, _ := a.scaleSet("alone")
	tm.runIn("alone")
	assert.Equal(t, id, tm.untilSet(5).ID)
	tm.kubectl("delete", autoscalingSet, "alone", "--timeout=90s")
	tm.untilNoSet()

	t.Log("While ARC's controller runs")
	a.installOtherCRDs()
	restoreCRD := a.dropConditions()
	a.store("apps/v1", "Deployment", "arc", "labels: {app.kubernetes.io/part-of: gha-rs-controller}",
		"{selector: {matchLabels: {app: arc}}, template: {metadata: {labels: {app: arc}}, spec: {nodeSelector: {no: such}, containers: [{name: manager, image: arc}]}}}")
	tm.kubectl("patch", "deployment", "arc", "--subresource=status", "--type=merge", "-p", `{"status": {"replicas": 1}}`)
	id, owned := a.scaleSet("ci")
	a.listener("ci", id)
	owned = a.store(arcAPI, "EphemeralRunnerSet", "ci-abcde", owned+", finalizers: [ephemeralrunner.actions.github.com/finalizer]", "{}")
	a.ephemeralRunner("ci-abcde-runner-busy", "ci", id, owned)
	tm.GitHub.SetCapacity(id, 5)
	job := tm.queueFor("ci", githubsim.Held)
	tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
	a.ephemeralRunner("ci-abcde-runner-idle", "ci", id, owned)
	tm.untilOnline("", 2)
	assert.Contains(t, tm.untilEvent(v1alpha1.ReasonServedByARC), tm.namespace+"/arc")
	assert.Equal(t, []string{githubv1alpha1.FinalizerARC}, tm.autoscalingSet().Finalizers)
	assert.Empty(t, tm.pods())

	t.Log("Once it has gone")
	tm.kubectl("delete", "deployment", "arc")
	left := func() string {
		return tm.kubectl("get", "autoscalinglisteners,roles,ephemeralrunnersets,ephemeralrunners", "-o=jsonpath={.items[*].metadata.name}")
	}
	untilEqual(tm, "ARC's objects", "ci-abcde ci-abcde-runner-busy", left)
	tm.GitHub.EndSession(id) // As a listener does when its pod stops.
	assert.Equal(t, id, tm.untilSet(5).ID)
	tm.runIn("ci")
	untilEqual(tm, "Paddock's spare runner and ARC's busy one", []int{1, 2}, func() []int {
		return []int{len(tm.pods()), int(tm.autoscalingSet().Status.RunningEphemeralRunners)}
	})
	tm.diagnose("kind", "ARC's CRD")
	tm.requireRefusal(tm.evict("ci-abcde-runner-busy"), "is running a job")

	restoreCRD()
	tm.finish(job)
	untilEqual(tm, "ARC's objects", "", left)
	(&pool{tm: tm, kind: autoscalingSet, name: "ci", replicas: 1}).untilSettled()
	untilEqual(tm, "finalizers", []string{v1alpha1.FinalizerDrain}, func() []string { return tm.autoscalingSet().Finalizers })
	tm.kubectl("delete", autoscalingSet, "ci", "--timeout=90s")
	tm.kubectl("delete", "secret", "github")
	tm.untilEmpty()
	tm.untilNoSet()
}
