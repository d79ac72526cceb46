package autoscaler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/reconcile/controller"
)

func TestAnAutoscalersSeriesGoWithItsNamespace(t *testing.T) {
	for _, labels := range []map[string]string{{v1alpha1.LabelOptIn: "another"}, nil} {
		r := newReconciler(t, newSet(), named(t, "leaving", "minReplicas: 1, maxReplicas: 1"))
		_, err := r.Reconcile(t.Context(), controller.Request("team", "leaving"))
		require.NoError(t, err)
		metrics.JobsQueued.WithLabelValues("leaving", "team").Inc()

		require.NoError(t, r.Tracker.Client.Update(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: labels}}))
		_, err = r.Reconcile(t.Context(), controller.Request("team", "leaving"))
		require.NoError(t, err)
		assert.False(t, metrics.AutoscalerDesired.DeleteLabelValues("leaving", "team"), labels)
		assert.False(t, metrics.JobsQueued.DeleteLabelValues("leaving", "team"), labels)
	}
}
