package jit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
)

// releasedScopes are what the release was given to store. Together they use every field and kind of scope.
func releasedScopes() []registry.Key {
	route := v1alpha1.Route{URL: "https://github.example.com", Via: "ci"}
	return []registry.Key{
		{Scope: v1alpha1.ParseScope("acme")},
		{Scope: v1alpha1.ParseScope("acme"), InSets: true},
		{Scope: v1alpha1.ParseScope("enterprises/big"), Credential: credentials.Ref{Shared: "second"}},
		{Scope: v1alpha1.ParseScope("acme/app"), Credential: credentials.Ref{Namespace: "team", Name: "own"}},
		{Scope: v1alpha1.ParseScope("acme"), Credential: credentials.Ref{Namespace: "team", Name: "own", Route: route}, InSets: true},
	}
}

func newScopes(records ...corev1.ConfigMap) *jit.Scopes {
	cluster := fake.NewClientBuilder().WithLists(&corev1.ConfigMapList{Items: records}).Build()
	return &jit.Scopes{Client: cluster, Namespace: "paddock", Mark: "f6b0b827"}
}

func recordsIn(t *testing.T, scopes *jit.Scopes) []corev1.ConfigMap {
	t.Helper()
	var list corev1.ConfigMapList
	require.NoError(t, scopes.Client.List(t.Context(), &list))
	for i := range list.Items {
		list.Items[i].ResourceVersion = ""
	}
	return list.Items
}

// If this fails, an upgrade would leave registrations at GitHub, or records that nothing removes.
func TestScopesOfTheReleaseAreReadWholeAndCanBeDropped(t *testing.T) {
	scopes := newScopes(golden.Read[corev1.ConfigMap](t, "scopes.v2.yaml")...)
	keys, err := scopes.List(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, releasedScopes(), keys)
	for _, key := range keys {
		require.NoError(t, scopes.Drop(t.Context(), key))
	}
	assert.Empty(t, recordsIn(t, scopes))
}

func TestScopesAreWrittenAsByTheRelease(t *testing.T) {
	scopes := newScopes()
	for _, key := range releasedScopes() {
		require.NoError(t, scopes.Note(t.Context(), key))
	}
	assert.Equal(t, golden.Read[corev1.ConfigMap](t, "scopes.v2.yaml"), recordsIn(t, scopes))
}
