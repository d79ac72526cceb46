package state

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
)

type count struct {
	Jobs  int `json:"jobs"`
	Other int `json:"other,omitempty"`
}

var (
	counts = Format[count]{Kind: "count", Key: "count.v1.json"}
	name   = client.ObjectKey{Namespace: "team", Name: "counted"}
)

func TestAValueIsStoredAsJSONUnderItsLabelsAndOwner(t *testing.T) {
	owner := metav1.OwnerReference{Kind: "RunnerSet", Name: "ci"}
	stored := counts.New(name, "mark", count{Jobs: 2}, owner)
	assert.Equal(t, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "team", Name: "counted", OwnerReferences: []metav1.OwnerReference{owner},
			Labels: map[string]string{v1alpha1.LabelInstallation: "mark", v1alpha1.LabelState: "count"},
		},
		Data: map[string]string{"count.v1.json": `{"jobs":2}`},
	}, stored)
	assert.True(t, counts.Is(stored))
	assert.False(t, Kind("other").Is(stored))
	assert.False(t, counts.Set(stored, count{Jobs: 2}))
	assert.True(t, counts.Set(stored, count{Jobs: 3}))
	assert.NotContains(t, counts.Empty(name, "").Labels, v1alpha1.LabelInstallation)
}

func TestADamagedValueIsNotReadInPart(t *testing.T) {
	for _, stored := range []*corev1.ConfigMap{
		nil, {}, {Data: map[string]string{counts.Key: `{"jobs":2,"other":"text"}`}},
	} {
		value, ok := counts.Read(stored)
		assert.False(t, ok)
		assert.Zero(t, value)
	}
}

func TestSaveLosesARaceAndOverwriteWinsIt(t *testing.T) {
	ctx, cluster := t.Context(), fake.NewClientBuilder().Build()
	load := func() *corev1.ConfigMap {
		stored := counts.Empty(name, "mark")
		require.NoError(t, Load(ctx, cluster, stored))
		return stored
	}
	first, second := load(), load()
	require.NoError(t, Save(ctx, cluster, first))
	assert.True(t, IsRace(Save(ctx, cluster, second)), "both found none")

	second = load()
	counts.Set(first, count{Jobs: 1})
	require.NoError(t, Save(ctx, cluster, first))
	assert.True(t, IsRace(Save(ctx, cluster, second)), "it has changed since it was read")

	require.NoError(t, Overwrite(ctx, cluster, counts.New(name, "", count{Jobs: 2})))
	value, ok := counts.Read(load())
	assert.True(t, ok)
	assert.Equal(t, count{Jobs: 2}, value)
	assert.NotContains(t, load().Labels, v1alpha1.LabelInstallation, "the labels are the stored ones")
}

func TestListFindsOnlyItsKind(t *testing.T) {
	ctx, cluster := t.Context(), fake.NewClientBuilder().Build()
	for _, stored := range []*corev1.ConfigMap{
		counts.Empty(client.ObjectKey{Name: "ours"}, "mark"), counts.Empty(client.ObjectKey{Name: "theirs"}, "other"),
		Kind("other").Empty(name, "mark"),
	} {
		require.NoError(t, Overwrite(ctx, cluster, stored))
	}
	all, err := counts.List(ctx, cluster)
	require.NoError(t, err)
	assert.Len(t, all, 2)
	ours, err := counts.List(ctx, cluster, counts.Labels("mark"))
	require.NoError(t, err)
	require.Len(t, ours, 1)
	assert.Equal(t, "ours", ours[0].Name)
}
