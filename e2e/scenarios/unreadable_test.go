package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
)

const slowQuantity = `"1e-2000000000"`

// spoil is a merge patch for each kind, with a value that an earlier schema took and that Paddock cannot read.
var spoil = map[string]string{
	runnerSet:               `{"spec":{"minReadySeconds":3000000000}}`,
	deployment:              `{"spec":{"template":{"spec":{"volumeSizeLimit":` + slowQuantity + `}}}}`,
	replicaSet:              `{"spec":{"effectiveTime":"2030-01-31t09:00:00z"}}`,
	v1alpha1.KindRunner:     `{"spec":{"volumeSizeLimit":` + slowQuantity + `}}`,
	v1alpha1.KindAutoscaler: `{"spec":{"maxReplicas":3000000000}}`,
}

// withoutChecks lets store write what was accepted before today's schemas and webhook were there.
func (tm *team) withoutChecks(store func()) {
	for kind := range spoil {
		crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
		crd.Name = strings.ToLower(kind) + "s." + v1alpha1.GroupVersion.Group
		const spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec"
		old := tm.kubectl("get", "crd", crd.Name, "-o", "jsonpath={.spec.versions[0].schema.openAPIV3Schema.properties.spec}")
		replace := func(schema string) {
			patch := fmt.Appendf(nil, `[{"op":"replace","path":%q,"value":%s}]`, spec, schema)
			require.NoError(tm, tm.Client.Patch(tm.ctx, crd, client.RawPatch(types.JSONPatchType, patch)))
		}
		replace(`{"type":"object","x-kubernetes-preserve-unknown-fields":true}`)
		defer replace(old)
	}
	webhooks := &admissionv1.ValidatingWebhookConfiguration{}
	require.NoError(tm, tm.Client.Get(tm.ctx, client.ObjectKey{Name: tm.Name}, webhooks))
	all := webhooks.Webhooks
	set := func(list []admissionv1.ValidatingWebhook) {
		before := webhooks.DeepCopy()
		webhooks.Webhooks = list
		require.NoError(tm, tm.Client.Patch(tm.ctx, webhooks, client.MergeFrom(before)))
	}
	set(slices.DeleteFunc(webhooks.DeepCopy().Webhooks, func(w admissionv1.ValidatingWebhook) bool {
		return strings.HasPrefix(w.Name, "validate.") || strings.HasPrefix(w.Name, "not-opted-in.")
	}))
	defer set(all)
	store()
}

// untilUnreadable waits for the condition, and returns its message.
func (tm *team) untilUnreadable(kind, name string) string {
	tm.Helper()
	var state condition.State
	untilEqual(tm, kind+" "+name, v1alpha1.ReasonUnreadable, func() v1alpha1.Reason {
		p := pool{tm: tm, kind: kind, name: name}
		state = p.state()
		return state.Reason
	})
	return state.Message
}

func TestAnUnreadableObjectStallsOnlyItself(t *testing.T) {
	aloneOnCluster(t) // It changes the CRDs.
	tm := start(t, values(trustEachOther))
	neighbour, outside := tm.other(allowedScopes), tm.other(allowedScopes)
	outside.patchNamespace(fmt.Sprintf(`{"labels":{%q:null}}`, v1alpha1.LabelOptIn))
	names := map[string]string{runnerSet: "set", deployment: "deploy", replicaSet: "replicas", v1alpha1.KindRunner: "single", v1alpha1.KindAutoscaler: "scaler"}
	tm.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: Runner, metadata: {name: single}, spec: {repository: acme/app}}`)
	tm.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: scaler},
		spec: {scaleTargetRef: {kind: RunnerSet, name: set}, minReplicas: 2, maxReplicas: 2}}`)
	for _, kind := range []string{runnerSet, deployment, replicaSet} {
		tm.add(pool{kind: kind, name: names[kind], replicas: 2, spec: map[string]string{runnerSet: "serviceName: kept"}[kind]})
	}
	tm.untilOnline("", 7)
	pods, jobs := tm.uids(), []int64{tm.hold("set-0"), tm.hold("single")}

	for kind, patch := range spoil {
		err := tm.tryPatch(kind, names[kind], patch)
		assert.True(t, apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "webhook"), "the schema of %s: %v", kind, err)
	}
	assert.ErrorContains(t, tm.tryPatch(runnerSet, "set", `{"spec":{"effectiveTime":[]}}`), "at least 1 items")

	tm.withoutChecks(func() {
		for kind, patch := range spoil {
			tm.until(func() error { return tm.tryPatch(kind, names[kind], patch) })
		}
		outside.create(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: stray},
			spec: {repository: acme/app, volumeSizeLimit: ` + slowQuantity + `}}`)
	})
	for kind, field := range map[string]string{
		runnerSet: "spec.minReadySeconds", deployment: "spec.template.spec.volumeSizeLimit", replicaSet: "spec.effectiveTime",
		v1alpha1.KindRunner: "spec.volumeSizeLimit", v1alpha1.KindAutoscaler: "spec.maxReplicas",
	} {
		assert.Regexp(t, field+".*: write a ", tm.untilUnreadable(kind, names[kind]))
		tm.untilTrue("an event names "+field, func() bool {
			return slices.ContainsFunc(tm.events(), func(event string) bool { return strings.HasPrefix(event, "Unreadable: "+field) })
		})
	}

	tm.restart()
	neighbour.up(pool{replicas: 1, scope: "organization: acme"})
	tm.afterPasses()
	assert.ElementsMatch(t, pods, tm.uids(), "no runner is drained or replaced")
	assert.Len(t, tm.online(""), 7+1)
	assert.Empty(t, get[v1alpha1.RunnerSet](outside, "stray").Status.Conditions, "nothing is written where Paddock does not serve")
	tm.untilPrints(`runnerdeployment/deploy .* Unreadable`, "status")

	require.NoError(t, tm.tryPatch(deployment, "deploy", `{"spec":{"template":{"spec":{"volumeSizeLimit":null}}}}`))
	(&pool{tm: tm, kind: deployment, name: "deploy", replicas: 2}).untilSettled()
	assert.ElementsMatch(t, pods, tm.uids(), "nor by the repair")

	for kind, name := range names {
		require.NoError(t, tm.Client.Delete(tm.ctx, tm.raw(kind, name)))
	}
	untilEqual(tm, "the busy runners and the neighbour are left", 2+1, func() int { return len(tm.online("")) })
	tm.finish(jobs...)
	for kind, name := range names {
		tm.untilGone(kind, name)
	}
}
