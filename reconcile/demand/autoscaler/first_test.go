package autoscaler

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
)

func TestHowLongAPoolWaitsForItsFirstCount(t *testing.T) {
	const absent = "absent"
	for name, c := range map[string]struct {
		replicas, runners int32
		age               time.Duration
		reason            v1alpha1.Reason
		desired           *int32
		want              time.Duration
	}{
		"for an autoscaler that may follow":  {replicas: 1, reason: absent, want: companionWait},
		"not if its size was written":        {replicas: 2, reason: absent},
		"nor once it is older":               {replicas: 1, age: time.Hour, reason: absent},
		"for one that has said nothing":      {replicas: 2, age: time.Hour, want: firstCountLimit},
		"for one that has yet to find it":    {replicas: 1, reason: v1alpha1.ReasonTargetNotFound, want: firstCountLimit},
		"for the end of its own suspension":  {replicas: 1, reason: v1alpha1.ReasonSuspended, want: firstCountLimit},
		"for the count to reach it":          {replicas: 1, reason: v1alpha1.ReasonScaled, desired: new(int32(0)), want: firstCountLimit},
		"not once it has":                    {replicas: 1, reason: v1alpha1.ReasonScaled, desired: new(int32(1))},
		"not for one that can give no count": {replicas: 1, reason: v1alpha1.ReasonInvalidSpec},
		"never with a runner":                {replicas: 1, runners: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			scheme := runtime.NewScheme()
			require.NoError(t, v1alpha1.AddToScheme(scheme))
			cluster := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1alpha1.HorizontalRunnerAutoscaler{}).Build()
			meta := metav1.ObjectMeta{Namespace: "team", Name: "ci"}
			if c.reason != absent {
				autoscaler := withSpec(t, "scaleTargetRef: {name: ci}, minReplicas: 0, maxReplicas: 9")
				autoscaler.ObjectMeta = meta
				require.NoError(t, cluster.Create(t.Context(), autoscaler))
				if autoscaler.Status.DesiredReplicas = c.desired; c.reason != "" {
					condition.Set(&autoscaler.Status.Conditions, autoscaler.Generation, condition.State{Reason: c.reason})
				}
				require.NoError(t, cluster.Status().Update(t.Context(), autoscaler))
			}
			pool := &v1alpha1.RunnerDeployment{ObjectMeta: meta, Status: v1alpha1.PoolStatus{Replicas: c.runners}}
			pool.Spec.Replicas, pool.CreationTimestamp = &c.replicas, metav1.NewTime(time.Now().Add(-c.age))
			first, began := NewFirstCount(cluster), time.Now()
			served := policy.Namespace{OptedIn: true}
			for wait := first.Wait(t.Context(), served, pool); wait > 0; wait = first.Wait(t.Context(), served, pool) {
				time.Sleep(wait)
			}
			assert.Equal(t, c.want, time.Since(began), name)
		})
	}
}
