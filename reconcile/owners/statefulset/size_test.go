package statefulset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/owners/owner"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func TestTheSizeOfARunnerSetsStatefulSet(t *testing.T) {
	policy := func(whenScaled string) *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
		return &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.PersistentVolumeClaimRetentionPolicyType(whenScaled)}
	}
	for about, c := range map[string]struct {
		declared, stored  string
		replicas, current int32
		planned, needed   int
		parked            []int
		want              int
	}{
		"it follows the planner":               {"Retain", "Retain", 1, 4, 1, 2, nil, 2},
		"it drains":                            {"Retain", "Retain", 4, 4, 4, 0, nil, 0},
		"the pool plans for only a part":       {"Retain", "Retain", 4000, 4000, 1002, 1002, nil, 4000},
		"a pod has a huge ordinal":             {"Retain", "Retain", 1, 1, 1, 1e9, nil, v1alpha1.MaxReplicas},
		"claims go with parked pods":           {"Delete", "Delete", 1, 4, 1, 1, []int{1, 3}, 3},
		"a drain keeps the declared claims":    {"Delete", "Delete", 2, 3, 2, 0, []int{0, 1, 2}, 2},
		"the new policy is not stored yet":     {"Retain", "Delete", 1, 3, 1, 1, []int{1, 2}, 3},
		"someone has scaled the StatefulSet":   {"Delete", "Delete", 1, 1e8, 1, 1, nil, v1alpha1.MaxReplicas},
		"it grows, whatever happens to claims": {"Delete", "Delete", 5, 2, 5, 5, nil, 5},
	} {
		o := runnerSetOwner{planned: c.planned, runnerSet: &v1alpha1.RunnerSet{}, set: &appsv1.StatefulSet{}}
		o.runnerSet.Spec.Replicas, o.runnerSet.Spec.PersistentVolumeClaimRetentionPolicy = &c.replicas, policy(c.declared)
		o.set.Spec.Replicas, o.set.Spec.PersistentVolumeClaimRetentionPolicy = &c.current, policy(c.stored)
		assert.Equal(t, c.want, o.nextSize(decide.Report{Size: c.needed, Parked: c.parked}, nil), about)
	}
}

func TestASetShrinksOverAPodThatIsRefused(t *testing.T) {
	policy := &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType}
	o := runnerSetOwner{runnerSet: &v1alpha1.RunnerSet{}, set: &appsv1.StatefulSet{}}
	o.runnerSet.Spec.Replicas, o.runnerSet.Spec.PersistentVolumeClaimRetentionPolicy = new(int32(0)), policy
	o.set.Spec.Replicas, o.set.Spec.PersistentVolumeClaimRetentionPolicy = new(int32(5)), policy
	size := func(isLongParked bool, refused int) int {
		return o.nextSize(decide.Report{Parked: []int{0, 1}, IsLongParked: isLongParked}, func(slot int) bool { return slot == refused })
	}
	assert.Equal(t, 0, size(true, 4))
	assert.Equal(t, 5, size(false, 4), "a quota is slow to see a pod go")
	assert.Equal(t, 5, size(true, -1), "its controller is only slow")
}

func TestAHugeCountIsReportedAndPlannedForOnlyAsPodsCome(t *testing.T) {
	key := poolkey.Group{Namespace: "team", Kind: v1alpha1.KindStatefulSet, Name: "ci"}
	pod := &corev1.Pod{}
	pod.Namespace, pod.Name = "team", "ci-0"
	cluster := fake.NewClientBuilder().WithObjects(pod).
		WithIndex(pod, "pool", func(client.Object) []string { return []string{key.String()} }).Build()
	subject := owner.Subject{Engine: &pool.Engine{Client: cluster}, Group: key}
	for replicas, want := range map[int32]struct {
		planned int
		reason  v1alpha1.Reason
	}{3: {3, ""}, v1alpha1.MaxReplicas: {1001, ""}, 1e8: {1001, v1alpha1.ReasonTooManyReplicas}} {
		set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: &replicas}}
		set.Spec.Template.Labels = map[string]string{v1alpha1.LabelRunner: "true"}
		spec := handWritten(t.Context(), subject, set)
		assert.Equal(t, want.planned, spec.Desired)
		assert.Equal(t, want.reason, spec.Problem.Reason)
	}
}
