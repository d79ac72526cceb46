package jit

import (
	"context"
	"encoding/json"
	"sync"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/registry"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create;delete,roleName=own-namespace

const scopeLabelValue, scopeKey = "jit-scope", "scope.v1.json"

// Scopes records where configs have been made, in a ConfigMap each. After a restart, that is all that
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
	// Plain data always encodes.
	data, _ := json.Marshal(storedScope{
		key.Scope.String(), source.Namespace, source.Name, source.Shared, key.InSets, source.Route,
	})
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: s.Namespace, Name: "paddock-scope-" + hash.Strings(16, s.Mark, string(data)),
			Labels: map[string]string{v1alpha1.LabelInstallation: s.Mark, v1alpha1.LabelState: scopeLabelValue},
		},
		Data: map[string]string{scopeKey: string(data)},
	}
}

// Note records a scope before a config is made in it. Only the first call writes.
func (s *Scopes) Note(ctx context.Context, key registry.Key) error {
	record := s.record(key)
	_, err, _ := s.writing.Do(record.Name, func() (any, error) {
		if _, isNoted := s.noted.Load(record.Name); isNoted {
			return nil, nil
		}
		err := client.IgnoreAlreadyExists(s.Client.Create(ctx, record))
		if err == nil {
			s.noted.Store(record.Name, true)
		}
		return nil, err
	})
	return clusterTrouble(err)
}

// List gives the recorded scopes.
func (s *Scopes) List(ctx context.Context) (keys []registry.Key, _ error) {
	var list corev1.ConfigMapList
	err := s.Client.List(ctx, &list, client.InNamespace(s.Namespace),
		client.MatchingLabels{v1alpha1.LabelInstallation: s.Mark, v1alpha1.LabelState: scopeLabelValue})
	for i := range list.Items {
		var stored storedScope
		if json.Unmarshal([]byte(list.Items[i].Data[scopeKey]), &stored) == nil &&
			v1alpha1.ParseScope(stored.Scope).IsValid() {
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
