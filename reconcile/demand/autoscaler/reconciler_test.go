package autoscaler

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// newReconciler is at the default flags, and its scale sets have yet to answer. Its cluster has the namespace team.
func newReconciler(t *testing.T, objects ...client.Object) *Reconciler {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	scale := func(ctx context.Context, c client.Client, name string, object client.Object, options ...client.SubResourceUpdateOption) error {
		if set, isTarget := object.(*v1alpha1.RunnerSet); isTarget { // The fake scales only Kubernetes' own kinds.
			body := (&client.SubResourceUpdateOptions{}).ApplyOptions(options).SubResourceBody
			set.Spec.Replicas = &body.(*autoscalingv1.Scale).Spec.Replicas
			return c.Update(ctx, set)
		}
		return c.SubResource(name).Update(ctx, object, options...)
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).WithObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}},
	).WithStatusSubresource(&v1alpha1.HorizontalRunnerAutoscaler{}).WithInterceptorFuncs(interceptor.Funcs{SubResourceUpdate: scale}).Build()
	return &Reconciler{SyncPeriod: time.Minute, DefaultScaleDownDelay: 10 * time.Minute, Tracker: tracker.New(tracker.Options{
		Client: cluster, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}}, View: &view.View{}, Sets: &scaleset.Keeper{},
	})}
}

func named(t *testing.T, name, spec string) *v1alpha1.HorizontalRunnerAutoscaler {
	autoscaler := withSpec(t, "scaleTargetRef: {kind: RunnerSet, name: ci}, "+spec)
	autoscaler.Namespace, autoscaler.Name = "team", name
	return autoscaler
}

func newSet() *v1alpha1.RunnerSet {
	set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	set.Spec.Organization = "acme"
	return set
}

func TestATargetGrowsAtOnceAndShrinksAfterTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := newSet()
		autoscaler := named(t, "ci", "minReplicas: 1, maxReplicas: 9, capacityReservations: [{replicas: 3, expirationTime: '2000-01-01T00:02:00Z'}]")
		r := newReconciler(t, set, autoscaler)
		for _, step := range []struct {
			after time.Duration
			want  int32
		}{{0, 4}, {9 * time.Minute, 4}, {time.Minute, 1}} {
			time.Sleep(step.after)
			_, err := r.Reconcile(t.Context(), controller.Request("team", "ci"))
			require.NoError(t, err)
			require.NoError(t, r.Tracker.Client.Get(t.Context(), client.ObjectKeyFromObject(set), set))
			require.NoError(t, r.Tracker.Client.Get(t.Context(), client.ObjectKeyFromObject(set), autoscaler))
			assert.Equal(t, []*int32{&step.want, &step.want}, []*int32{set.Spec.Replicas, autoscaler.Status.DesiredReplicas}, step.after)
		}
	})
}

func TestAnAutoscalerThatIsBeingDeletedLeavesItsTargetToTheNext(t *testing.T) {
	held := named(t, "before", "minReplicas: 3, maxReplicas: 3")
	held.Finalizers, held.DeletionTimestamp = []string{"example.com/hold"}, new(metav1.Now())
	r := newReconciler(t, held, newSet(), named(t, "ci", "minReplicas: 0, maxReplicas: 1"))
	result, err := r.Reconcile(t.Context(), controller.Request("team", "before"))
	require.NoError(t, err)
	assert.Zero(t, result)
	require.NoError(t, r.Tracker.Client.Get(t.Context(), client.ObjectKeyFromObject(held), held))
	assert.Nil(t, held.Status.DesiredReplicas)
}

func TestANewPoolIsNotHeldAtASizeThatNobodyChose(t *testing.T) {
	for _, c := range []struct {
		replicas, want int32
		status         v1alpha1.PoolStatus
	}{
		{1, 0, v1alpha1.PoolStatus{}},
		{5, 0, v1alpha1.PoolStatus{}},
		{1, 0, v1alpha1.PoolStatus{ObservedGeneration: 1}},
		{1, 1, v1alpha1.PoolStatus{ObservedGeneration: 1, Replicas: 1}},
		{5, 5, v1alpha1.PoolStatus{ObservedGeneration: 1}},
	} {
		p := autoscaled(t, "minReplicas: 0, maxReplicas: 9")
		p.Target.Desired, p.Target.Status, p.Target.Config.Registration = c.replicas, &c.status, v1alpha1.RegistrationScaleSet
		assert.Equal(t, c.want, newReconciler(t).evaluate(t.Context(), p, time.Now()).replicas, "%+v", c)
	}
}

func TestAScaleSetHasNoDelayUnlessItAsks(t *testing.T) {
	reconciler := &Reconciler{DefaultScaleDownDelay: 10 * time.Minute}
	for _, c := range []struct {
		registration v1alpha1.Registration
		spec         string
		want         time.Duration
	}{
		{v1alpha1.RegistrationScaleSet, "", 0},
		{v1alpha1.RegistrationScaleSet, "scaleDownDelaySecondsAfterScaleOut: 60", time.Minute},
		{v1alpha1.RegistrationJIT, "", 10 * time.Minute},
	} {
		p := autoscaled(t, "minReplicas: 0, maxReplicas: 9, "+c.spec)
		p.Target.Config = &v1alpha1.RunnerConfig{Registration: c.registration}
		assert.Equal(t, c.want, reconciler.scaleDownDelay(p), "%+v", c)
	}
}
