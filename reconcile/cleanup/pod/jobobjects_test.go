package pod

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/pool"
)

func TestAJobPodsGracePeriodIsCutOnlyWhereItsNameIsNeededAgain(t *testing.T) {
	for owner, want := range map[[2]string]*int64{
		{"apps/v1", "StatefulSet"}:                              new(int64(1)),
		{"actions.github.com/v1alpha1", "AutoscalingRunnerSet"}: nil,
	} {
		runner := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "ci",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: owner[0], Kind: owner[1], Controller: new(true)}},
		}}
		var periods []*int64
		cluster := fake.NewClientBuilder().WithObjects(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "ci-workflow", Labels: map[string]string{v1alpha1.LabelRunnerPod: "ci"},
		}}).WithInterceptorFuncs(interceptor.Funcs{
			Delete: func(_ context.Context, _ client.WithWatch, _ client.Object, options ...client.DeleteOption) error {
				periods = append(periods, (&client.DeleteOptions{}).ApplyOptions(options).GracePeriodSeconds)
				return nil
			},
		}).Build()
		_, err := (&Reconciler{Engine: &pool.Engine{Client: cluster, Live: cluster}}).DeleteJobObjects(t.Context(), runner)
		require.NoError(t, err)
		assert.Equal(t, []*int64{want}, periods, owner)
	}
}
