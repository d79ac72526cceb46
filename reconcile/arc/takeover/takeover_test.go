package takeover

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool"
)

// move is a namespace as ARC leaves it. The set has no credential, so GitHub is never asked.
type move struct {
	*testing.T
	*Reconciler
	events *events.FakeRecorder
	set    *githubv1alpha1.AutoscalingRunnerSet
	busy   *corev1.Pod
	// made are ARC's objects, and two of another set's.
	made []client.Object
}

func ofARC(kind, namespace, name, owner string, fields map[string]string, under string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(githubv1alpha1.GroupVersion.WithKind(kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetUID(types.UID(name))
	object.SetFinalizers([]string{"its.actions.github.com/finalizer"})
	if owner != "" {
		object.SetOwnerReferences([]metav1.OwnerReference{{Name: owner, UID: types.UID(owner), Controller: new(true)}})
	}
	_ = unstructured.SetNestedStringMap(object.Object, fields, under)
	return object
}

func newMove(t *testing.T, others ...client.Object) *move {
	listener := func(name, set string) client.Object {
		return ofARC("AutoscalingListener", "arc", name, "",
			map[string]string{"autoscalingRunnerSetNamespace": "team", "autoscalingRunnerSetName": set}, "spec")
	}
	m := &move{
		T: t, events: events.NewFakeRecorder(9),
		set: &githubv1alpha1.AutoscalingRunnerSet{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "ci", UID: "ci", Finalizers: []string{githubv1alpha1.FinalizerARC},
		}},
		busy: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "busy", UID: "pod", Annotations: map[string]string{"a": "b"},
		}},
		made: []client.Object{
			listener("listener", "ci"),
			&rbacv1.Role{ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "role", Labels: map[string]string{"auto-scaling-listener-name": "listener"},
			}},
			ofARC("EphemeralRunnerSet", "team", "runners", "ci", nil, "spec"),
			ofARC("EphemeralRunner", "team", "busy", "runners", map[string]string{"jobId": "7"}, "status"),
			ofARC("EphemeralRunner", "team", "podless", "runners", nil, "status"),
			listener("other-listener", "other"),
			ofARC("EphemeralRunner", "team", "other-runner", "other", nil, "status"),
		},
	}
	known := runtime.NewScheme()
	require.NoError(t, errors.Join(scheme.AddToScheme(known), githubv1alpha1.AddToScheme(known)))
	team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}}
	cluster := fake.NewClientBuilder().WithScheme(known).WithObjects(team, m.set, m.busy).WithObjects(m.made...).WithObjects(others...).Build()
	m.Reconciler = &Reconciler{Engine: &pool.Engine{Client: cluster, Live: cluster, Events: m.events, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}}}}
	m.Cleaner = &pod.Reconciler{Engine: m.Engine}
	m.Settings.Patience, m.Settings.BusyWaitLimit = 15*time.Second, time.Hour
	return m
}

// step reconciles, and names the objects that are left.
func (m *move) step() (left []string) {
	result, err := m.Reconcile(m.Context(), controller.Request("team", "ci"))
	require.NoError(m, err)
	assert.Equal(m, m.ProgressOf(m.set).IsOver(), result.IsZero(), "it polls until it is over")
	for _, object := range m.made {
		err := m.Live.Get(m.Context(), client.ObjectKeyFromObject(object), object)
		if require.NoError(m, client.IgnoreNotFound(err)); err == nil {
			left = append(left, object.GetName())
		}
	}
	return left
}

func TestABusyRunnerHoldsItsSetUntilItsJobEnds(t *testing.T) {
	m := newMove(t)
	assert.False(t, m.ProgressOf(m.set).IsOver())
	assert.Equal(t, []string{"runners", "busy", "other-listener", "other-runner"}, m.step())
	assert.EqualValues(t, 1, m.ProgressOf(m.set).Runners)
	assert.Contains(t, m.ProgressOf(m.set).WaitsFor, "has left 1 runner")

	m.busy.Status.Phase = corev1.PodSucceeded
	require.NoError(t, m.Client.Status().Update(t.Context(), m.busy))
	assert.Equal(t, []string{"other-listener", "other-runner"}, m.step())
	assert.True(t, m.ProgressOf(m.set).IsOver())

	m.set.UID = "made again"
	assert.False(t, m.ProgressOf(m.set).HasBegun, "another object of the name inherits nothing")
}

func TestADeletedSetWaitsForAJobOnlyUntilTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMove(t)
		require.NoError(t, m.Client.Delete(t.Context(), m.set))
		time.Sleep(time.Hour - time.Minute)
		assert.Contains(t, m.step(), "busy")
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []string{"other-listener", "other-runner"}, m.step())
	})
}

func TestNothingIsTouchedWhileARCsControllerServesTheNamespace(t *testing.T) {
	for about, c := range map[string]struct {
		name, watches string
		replicas      int32
		isServed      bool
	}{
		"it runs":                       {replicas: 1, isServed: true},
		"it watches this namespace":     {replicas: 1, watches: "team", isServed: true},
		"it watches another":            {replicas: 1, watches: "other"},
		"it is scaled to zero":          {},
		"Paddock has its labels itself": {replicas: 1, name: "paddock"},
	} {
		arc := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "arc", Name: "controller", Labels: map[string]string{
			"app.kubernetes.io/part-of": "gha-rs-controller", "app.kubernetes.io/name": c.name,
			"actions.github.com/controller-watch-single-namespace": c.watches,
		}}, Status: appsv1.DeploymentStatus{Replicas: c.replicas}}
		m := newMove(t, arc)
		assert.Equal(t, c.isServed, len(m.step()) == len(m.made), about)
		assert.Equal(t, !c.isServed, m.ProgressOf(m.set).HasBegun, about)
		assert.Equal(t, c.isServed, len(m.events.Events) == 1, about)
	}
}
