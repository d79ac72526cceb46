package grants

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
)

func TestAChangeWakesTheNamespacesThatItConcernsOnce(t *testing.T) {
	var woken []string
	cluster := fake.NewClientBuilder().Build()
	r := &Reconciler{
		Ledger:  &namespaces.Ledger{Client: cluster, Namespace: "paddock", Mark: "mark"},
		Refresh: time.Minute, Wake: func(namespace string) { woken = append(woken, namespace) },
	}
	namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}}.AmongTeams(r.Ledger)
	for _, step := range []struct {
		name, scopes string
		want         []string
	}{{"a", "acme", []string{"a"}}, {"b", "other", []string{"b"}}, {"c", "acme/app", []string{"a", "c"}}} {
		require.NoError(t, cluster.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: step.name, Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"},
			Annotations: map[string]string{v1alpha1.AnnotationAllowedScopes: step.scopes},
		}}))
		woken = nil
		for range 2 {
			result, err := r.Reconcile(t.Context(), reconcile.Request{})
			require.NoError(t, err)
			assert.Equal(t, time.Minute, result.RequeueAfter)
		}
		assert.Equal(t, step.want, woken)
	}
	stored, err := namespaces.Grants.List(t.Context(), cluster)
	require.NoError(t, err)
	require.Len(t, stored, 1)
	assert.Equal(t, "paddock-grants-mark", stored[0].Name)
	assert.JSONEq(t, `{"a": {"uid": "", "versions": [{"scopes": ["acme"], "turn": 1}]}, "b": {"uid": "", "versions": [{"scopes": ["other"], "turn": 2}]},
		"c": {"uid": "", "versions": [{"scopes": ["acme/app"], "turn": 3}]}}`, stored[0].Data["grants.v1.json"])
}
