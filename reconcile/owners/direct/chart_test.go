package direct

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/pool"
)

func TestOnlyWhatTheChartMakesIsHeld(t *testing.T) {
	set := &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"actions.github.com/cleanup-github-secret-name": "github",
		"actions.github.com/cleanup-manager-role-name":  "../other",
		v1alpha1.AnnotationChartObjects:                 "Role/dropped,Secret/github,Deployment/web,Secret/",
	}}}
	held := heldObjects(set)
	assert.Equal(t, []chartObject{"Secret/github", "Role/dropped"}, held, "those that it names now come first")
	assert.True(t, recordHeld(set, held))
	assert.Equal(t, "Secret/github,Role/dropped", set.Annotations[v1alpha1.AnnotationChartObjects])
	assert.False(t, recordHeld(set, held))
}

func TestFreeingTakesOnlyTheChartsFinalizerAndCarriesOutADeferredDeletion(t *testing.T) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "github", Finalizers: []string{githubv1alpha1.FinalizerOfChart, "example.com/other"},
	}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "runner", Finalizers: []string{githubv1alpha1.FinalizerOfChart},
		Annotations: map[string]string{githubv1alpha1.AnnotationDeletionDeferred: "true"},
	}}
	ctx, cluster := t.Context(), fake.NewClientBuilder().WithObjects(secret, account).Build()
	o := &setOwner{Reconciler: &Reconciler{Engine: &pool.Engine{Client: cluster, Live: cluster}}}
	o.name.Namespace = "team"

	require.NoError(t, o.free(ctx, []chartObject{"Role/gone", "Secret/github", "ServiceAccount/runner"}))
	require.NoError(t, cluster.Get(ctx, client.ObjectKeyFromObject(secret), secret))
	assert.Equal(t, []string{"example.com/other"}, secret.Finalizers)
	assert.True(t, apierrors.IsNotFound(cluster.Get(ctx, client.ObjectKeyFromObject(account), account)))

	require.NoError(t, o.protect(ctx, []chartObject{"Secret/github"}))
	require.NoError(t, cluster.Get(ctx, client.ObjectKeyFromObject(secret), secret))
	assert.Contains(t, secret.Finalizers, githubv1alpha1.FinalizerOfChart)
}
