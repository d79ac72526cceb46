package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/inject"
)

// teamAllowed is a cluster whose namespace may use those scopes, and that counts the reads of it.
func teamAllowed(scopes string, reads *int) client.Client {
	return fake.NewClientBuilder().WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "team", Annotations: map[string]string{v1alpha1.AnnotationAllowedScopes: scopes},
		Labels: map[string]string{v1alpha1.LabelOptIn: "enabled", "pod-security.kubernetes.io/enforce": "restricted"},
	}}).WithInterceptorFuncs(interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			*reads++
			return c.Get(ctx, key, object)
		},
	}).Build()
}

func admissionOver(cache, live client.Client) *Admission {
	return &Admission{
		Cache: cache, Live: live, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}},
		Injector: inject.Injector{Installation: runnerpod.Installation{Mark: "mark"}, Defaults: podtemplate.Defaults{RunnerImage: "runner"}},
	}
}

func creationOf(t *testing.T, kind, manifest string) admission.Request {
	raw, err := yaml.YAMLToJSON([]byte(manifest))
	require.NoError(t, err)
	return admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Kind: kind}, Namespace: "team", Object: runtime.RawExtension{Raw: raw},
	}}
}

func TestOnlyADenialCostsAPodALiveReadOfItsNamespace(t *testing.T) {
	const pod = `{metadata: {name: ci, labels: {actions.summerwind.dev/runner: "true"},
		annotations: {actions.summerwind.dev/runner-config: "{organization: acme, dockerEnabled: false}"}}, spec: {containers: [{name: runner}]}}`
	for _, c := range []struct {
		cached, live string
		liveReads    int
		isAllowed    bool
	}{{"acme", "acme", 0, true}, {"other", "acme", 1, true}, {"other", "other", 1, false}} {
		var cacheReads, liveReads int
		request, decoded := creationOf(t, "Pod", pod), &corev1.Pod{}
		require.NoError(t, json.Unmarshal(request.Object.Raw, decoded))
		response := admissionOver(teamAllowed(c.cached, &cacheReads), teamAllowed(c.live, &liveReads)).mutatePod(t.Context(), request, decoded)
		assert.Equal(t, []int{1, c.liveReads}, []int{cacheReads, liveReads}, c)
		if assert.Equal(t, c.isAllowed, response.Allowed, c); c.isAllowed {
			patches, err := json.Marshal(response.Patches)
			require.NoError(t, err)
			assert.Contains(t, string(patches), `"runAsNonRoot":true`, "the pod is fitted to the namespace's level")
		}
	}
}

func TestAPoolIsWarnedOnlyOfARefusalThatWouldLast(t *testing.T) {
	const set = "{metadata: {namespace: team, name: ci}, spec: {organization: acme}}"
	for refusal, want := range map[string]string{
		"exceeded quota: team": "",
		"violates PodSecurity:\n" + `privileged (container "docker")`: `Docker needs .* violates PodSecurity: privileged`,
	} {
		cluster := teamAllowed("acme", new(0))
		a := admissionOver(cluster, cluster)
		a.DryRuns = interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				return apierrors.NewForbidden(corev1.Resource("pods"), "ci-0", errors.New(refusal))
			},
		})
		response := a.validateObject(t.Context(), creationOf(t, "RunnerSet", set))
		assert.True(t, response.Allowed)
		if want == "" {
			assert.Empty(t, response.Warnings)
		} else if assert.Len(t, response.Warnings, 1) {
			assert.Regexp(t, want, response.Warnings[0])
		}
	}
}

func TestWhilePaddockIsLeavingAPoolsPodIsOnlyGatedAndAnyOtherRefused(t *testing.T) {
	cluster := teamAllowed("acme", new(0))
	a := admissionOver(cluster, cluster)
	a.Policy.IsUninstalling = func() bool { return true }
	admit := func(owners, gates string) admission.Response {
		return a.forPods(a.mutatePod)(t.Context(), creationOf(t, "Pod", `{metadata: {name: ci-0, ownerReferences: [`+owners+`],
			labels: {actions.summerwind.dev/runner: "true"}}, spec: {schedulingGates: [`+gates+`], containers: [{name: runner}]}}`))
	}
	const owner = "{apiVersion: apps/v1, kind: StatefulSet, name: ci, uid: u, controller: true}"

	bare := admit("", "")
	assert.False(t, bare.Allowed)
	assert.Contains(t, bare.Result.Message, "told to uninstall")

	ungated := admit(owner, "")
	assert.True(t, ungated.Allowed)
	require.Len(t, ungated.Patches, 2)
	assert.JSONEq(t, `{"containers": [{"name": "runner"}], "schedulingGates": [{"name": "`+v1alpha1.SchedulingGate+`"}]}`,
		string(mustJSON(ungated.Patches[1].Value)))

	gated := admit(owner, "{name: "+v1alpha1.SchedulingGate+"}")
	assert.True(t, gated.Allowed)
	assert.Empty(t, gated.Patches)
}
