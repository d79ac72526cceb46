package scenarios

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// addMutatingWebhook applies a patch to the team's runner pods, after Paddock's webhook.
func (tm *team) addMutatingWebhook(patch string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(tm, json.NewDecoder(r.Body).Decode(&review))
		marked := strings.Replace(patch, "[", `[{"op": "add", "path": "/metadata/labels/patched", "value": "yes"},`, 1)
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(marked), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		assert.NoError(tm, json.NewEncoder(w).Encode(review))
	}))
	tm.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	tm.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
		name: other.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %[2]q, caBundle: %[3]s},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, objectSelector: {matchLabels: {%[4]s: "true"}},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`, tm.namespace, server.URL, toJSON(ca), v1alpha1.LabelRunner))
	tm.until(func() error {
		pod := tm.runnerPod("probe", "{repository: acme/app}")
		pod.Spec.AutomountServiceAccountToken = new(true) // So its volumes are where a kubernetes-mode pod has them.
		if err := tm.Client.Create(tm.ctx, pod, client.DryRunAll); err != nil || pod.Labels["patched"] == "" {
			return fmt.Errorf("the other webhook is not in effect: %w", err)
		}
		return nil
	})
}

func (tm *team) runnerPod(name, config string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: tm.namespace, Name: name,
			Labels: map[string]string{v1alpha1.LabelRunner: "true"}, Annotations: map[string]string{v1alpha1.AnnotationConfig: config},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: v1alpha1.ContainerRunner, Image: "summerwind/actions-runner"}}},
	}
}

const plainPod = "{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: app, image: app}]}}"

func TestEveryKindIsRefusedByTheSameRules(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	const config = `labels: ["a\tb"], containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadOnlyMany]}`
	for kind, path := range map[string]string{
		runnerSet: "spec", deployment: "spec.template.spec", replicaSet: "spec.template.spec",
		statefulSet: "spec.template.metadata.annotations[" + v1alpha1.AnnotationConfig + "]",
	} {
		p := pool{kind: kind, name: "bad", scope: "repository: 'https://github.com/acme/app.git'", config: config, pod: "volumes: [{name: work, emptyDir: {}}]"}
		output, err := tm.tryApply(p.manifest())
		require.Error(t, err, kind)
		for _, want := range []string{
			path + `.repository: Invalid value: write it as "acme/app"`, path + ".labels[0]",
			path + ".workVolumeClaimTemplate.accessModes[0]", path + ".workVolumeClaimTemplate.resources.requests.storage",
			"spec.template.spec.volumes[0]: Forbidden", "spec.template.spec.serviceAccountName: Required",
		} {
			assert.Contains(t, output, want, kind)
		}
	}
	require.ErrorContains(t, tm.Client.Create(tm.ctx, tm.runnerPod("typo", "repository: acme/app\nlables: [a]")), `unknown field "lables"`)
	require.ErrorContains(t, tm.Client.Create(tm.ctx, tm.runnerPod("scope", "organization: rival")), "may not use the shared GitHub credential for rival")
	require.ErrorContains(t, tm.tryCreate("{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: r}, spec: {organization: rival}}"), "spec.organization")
	assert.Empty(t, tm.kubectl("get", "runnersets,rdeploy,rrs,runners,statefulsets,pods", "-o", "name"), "nothing is created")
	assert.Empty(t, tm.GitHub.Requests(), "admission never calls GitHub")
}

func TestWhatHasNoEffectIsAWarning(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values(provideAccount))
		manifest := (&pool{kind: statefulSet, name: "plain", config: kubernetesMode + ", dockerEnabled: true, group: g"}).manifest()
		output, err := tm.tryApply(strings.Replace(manifest, "Parallel", "OrderedReady", 1))
		require.NoError(t, err)
		for _, want := range []string{".dockerEnabled: has no effect", ".group: has no effect", "Warning: spec.podManagementPolicy: is not Parallel"} {
			assert.Contains(t, output, want)
		}
	})
}

func TestFinalPodIsValidatedAndKeepsItsIdentity(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.up(pool{replicas: 1})
	for _, change := range [][]string{
		{"label", "pod", "ci-0", v1alpha1.LabelRunner + "-"},
		{"annotate", "--overwrite", "pod", "ci-0", v1alpha1.AnnotationConfig + "=organization: rival"},
	} {
		_, err := tm.tryKubectl(change...)
		require.ErrorContains(t, err, "cannot change on an existing pod")
	}
	tm.kubectl("label", "pod", "ci-0", "anything=else")

	tm.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: hooks}}")
	tm.addMutatingWebhook(`[{"op": "replace", "path": "/spec/volumes/2", "value": {"name": "work", "hostPath": {"path": "/"}}}]`)
	pod := tm.runnerPod("swapped", flow("repository: acme/app", kubernetesMode, "serviceAccountName: hooks"))
	require.ErrorContains(t, tm.Client.Create(tm.ctx, pod), "the work volume comes from workVolumeClaimTemplate")
}

func TestWithoutTheOperatorOnlyRunnerPodsAreRefused(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 1})
	tm.Replicas[0].Kill()

	require.ErrorContains(t, tm.Client.Create(tm.ctx, tm.runnerPod("runner", "repository: acme/app")), "failed calling webhook")
	tm.create(plainPod)
	require.NoError(t, tm.deletePod("plain"))
	tm.create(strings.Replace(plainPod, "{name: plain}", "{name: own, namespace: "+tm.Name+"}", 1))
	tm.create(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: db, image: postgres}]}}}}`)

	require.ErrorContains(t, tm.deletePod("ci-0"), "failed calling webhook", "the guard fails closed")
	require.NoError(t, tm.deletePod("ci-0", client.GracePeriodSeconds(0)))
	p.delete()
	tm.kubectl("patch", "runnerset", "ci", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
}

func TestOptInFailsLoudlyAndTakesEffectAtOnce(t *testing.T) {
	aloneOnCluster(t) // Every installation answers for a namespace that none serves.
	tm := install(t, harness.Options{OptIn: v1alpha1.DefaultOptInValue})
	tm.startReplica()
	tm.namespace = newNamespaceName()
	tm.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + tm.namespace + "}}")
	t.Cleanup(func() { tm.closeNamespace(tm.namespace) })
	command := "kubectl label namespace " + tm.namespace + " actions.summerwind.dev/runners=enabled"

	set := &pool{tm: tm, kind: runnerSet, name: "set", replicas: 1}
	output, err := tm.tryApply(set.manifest())
	require.NoError(t, err)
	assert.Contains(t, output, command, "a warning")
	pools := []*pool{set, tm.add(pool{kind: statefulSet, name: "plain", replicas: 1}), tm.add(pool{kind: deployment, name: "deploy", replicas: 1})}
	for _, p := range pools {
		assert.Contains(t, p.untilReason(v1alpha1.ReasonNotOptedIn), command)
	}
	assert.Empty(t, envOf(runnerOf(get[corev1.Pod](tm, "plain-0")), "RUNNER_TOKEN").Name, "nothing is injected")
	assert.Len(t, tm.pods(), 1)

	tm.kubectl(strings.Fields(command)[1:]...)
	for _, p := range pools {
		assert.Contains(t, p.untilReason(v1alpha1.ReasonScopeNotAllowed), "allowed-scopes=acme/app")
	}
	assert.Empty(t, tm.GitHub.Requests())
	tm.allowScopes("ACME/a*")
	for _, p := range pools {
		p.untilSettled()
	}
}

func TestTwoInstallationsLeaveEachOtherAlone(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		first, second := start(t, harness.Options{}), start(t, args("--runner-image=second", "--teams-trust-each-other"))
		first.up(pool{replicas: 1})
		second.up(pool{replicas: 2})
		job := first.hold("ci-0")
		assert.Len(t, first.GitHub.Runners(""), 1)
		assert.Equal(t, "second", runnerOf(get[corev1.Pod](second, "ci-0")).Image)

		// A namespace that moves keeps its job, and then runs under the other installation.
		first.patchNamespace(fmt.Sprintf(`{"labels":{%q:%q}}`, v1alpha1.LabelOptIn, second.OptIn))
		first.afterPasses()
		first.finish(job)
		second.untilOnline("", 3)
		untilEqual(first, "runners", 0, func() int { return len(first.GitHub.Runners("")) })
	})
}
