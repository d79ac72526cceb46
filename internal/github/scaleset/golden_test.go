package scaleset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// releasedLocks are what the release was given to store. Together they use every field and kind of owner.
func releasedLocks() []*Lock {
	return []*Lock{
		{
			Host: "https://github.com/", Address: Address{Scope: "acme", Group: "default", Name: "ci"}, GroupID: 1,
			WrittenName: "CI", Owner: poolkey.Pool{Kind: v1alpha1.KindRunnerSet, Namespace: "team", Name: "ci"},
		},
		{
			Host: "https://github.com/", Address: Address{Scope: "enterprises/big", Group: "web", Name: "ci"}, GroupID: 4,
			WrittenName: "ci", Owner: poolkey.Pool{Kind: v1alpha1.KindRunnerDeployment, Namespace: "team", Name: "ci"},
			Shared: "second", ID: 7, Session: "0b5f1c7e-52f4-4f0e-9d53-7a1e2c3b4d5e",
		},
		{
			Host: "https://github.example.com/", Address: Address{Scope: "acme/app", Group: "default", Name: "arc"}, GroupID: 1,
			WrittenName: "arc", Owner: poolkey.Pool{Kind: v1alpha1.KindAutoscalingRunnerSet, Namespace: "team", Name: "arc"},
			Secret: "own", Route: v1alpha1.Route{URL: "https://github.example.com", Via: "arc"}, ID: 8, IsTentative: true,
		},
	}
}

func newLocks(stored ...corev1.ConfigMap) *Locks {
	cluster := fake.NewClientBuilder().WithLists(&corev1.ConfigMapList{Items: stored}).Build()
	return &Locks{Client: cluster, Live: cluster, Namespace: "paddock", Mark: "f6b0b827"}
}

// writtenLocks saves the released locks, and returns what is then stored.
func writtenLocks(t *testing.T) []corev1.ConfigMap {
	t.Helper()
	locks := newLocks()
	for _, lock := range releasedLocks() {
		require.NoError(t, locks.save(t.Context(), lock))
	}
	var list corev1.ConfigMapList
	require.NoError(t, locks.Client.List(t.Context(), &list))
	for i := range list.Items {
		list.Items[i].ResourceVersion = ""
	}
	return list.Items
}

// If this fails, an upgrade would orphan a scale set, or let another team lock it.
func TestLocksOfTheReleaseAreFoundAndReadWhole(t *testing.T) {
	locks := newLocks(golden.Read[corev1.ConfigMap](t, "claims.v2.yaml")...)
	for _, want := range releasedLocks() {
		bySet, err := locks.find(t.Context(), want)
		require.NoError(t, err)
		require.NotNil(t, bySet, want.Owner)
		byOwner, err := locks.of(t.Context(), locks.Live, want.Owner)
		require.NoError(t, err)
		assert.Equal(t, []Lock{*bySet}, byOwner)
		bySet.stored = metav1.ObjectMeta{}
		assert.Equal(t, want, bySet)
	}
}

// The leader may be of either version during an upgrade.
func TestLocksAreWrittenAsByTheRelease(t *testing.T) {
	assert.Equal(t, golden.Read[corev1.ConfigMap](t, "claims.v2.yaml"), writtenLocks(t))
}
