package jit

import (
	"context"
	"sync"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create;delete,roleName=own-namespace

var scopeFormat = state.Format[storedScope]{Kind: "jit-scope", Key: "scope.v1.json"}

// Scopes records where runners have registered, in a ConfigMap each. After a restart, that is all that
// leads the sweeper to a registration whose pod, pool and namespace have gone meanwhile.
type Scopes struct {
	Client client.Client
	// Namespace is the operator's, and Mark the installation's.
	Namespace, Mark string

	noted   sync.Map
	writing singleflight.Group
}

// storedScope is a registry.Key as it is kept in clusters.
type storedScope struct {
	Scope     string         `json:"scope"`
	Namespace string         `json:"namespace,omitempty"`
	Secret    string         `json:"secret,omitempty"`
	Shared    string         `json:"shared,omitempty"`
	InSets    bool           `json:"inSets,omitempty"`
	Route     v1alpha1.Route `json:"route,omitzero"`
}

func (s *Scopes) record(key registry.Key) *corev1.ConfigMap {
	source := key.Credential.Source()
	value := storedScope{key.Scope.String(), source.Namespace, source.Name, source.Shared, key.InSets, source.Route}
	name := "paddock-scope-" + hash.Strings(16, s.Mark, state.Encode(value))
	return scopeFormat.New(client.ObjectKey{Namespace: s.Namespace, Name: name}, s.Mark, value)
}

// Note records a scope before a pod gets a config or a token for it. Only the first call writes.
func (s *Scopes) Note(ctx context.Context, key registry.Key) error {
	record := s.record(key)
	_, err, _ := s.writing.Do(record.Name, func() (any, error) {
		if _, isNoted := s.noted.Load(record.Name); isNoted {
			return nil, nil
		}
		err := client.IgnoreAlreadyExists(state.Save(ctx, s.Client, record))
		if err == nil {
			s.noted.Store(record.Name, true)
		}
		return nil, err
	})
	return github.ClusterTrouble("the scope cannot be recorded for the sweeper", err)
}

// List gives the recorded scopes.
func (s *Scopes) List(ctx context.Context) (keys []registry.Key, _ error) {
	records, err := scopeFormat.List(ctx, s.Client, client.InNamespace(s.Namespace), scopeFormat.Labels(s.Mark))
	for i := range records {
		if stored, _ := scopeFormat.Read(&records[i]); v1alpha1.ParseScope(stored.Scope).IsValid() {
			keys = append(keys, registry.Key{
				Credential: credentials.Ref{
					Namespace: stored.Namespace, Name: stored.Secret, Shared: stored.Shared, Route: stored.Route,
				},
				Scope: v1alpha1.ParseScope(stored.Scope), InSets: stored.InSets,
			})
		}
	}
	return keys, err
}

// Drop removes the record of a scope that is no longer in use.
func (s *Scopes) Drop(ctx context.Context, key registry.Key) error {
	record := s.record(key)
	defer s.noted.Delete(record.Name)
	return client.IgnoreNotFound(s.Client.Delete(ctx, record))
}
