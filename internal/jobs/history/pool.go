package history

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/kinds"
)

func nameOf(prefix string, pool poolkey.Pool) client.ObjectKey {
	return client.ObjectKey{Namespace: pool.Namespace, Name: prefix + hash.Strings(12, pool.Kind, pool.Name)}
}

// objectOf reads the pool's object. It returns nil for bare pods and for KindNone, which have none.
func objectOf(ctx context.Context, live client.Reader, pool poolkey.Pool) (*metav1.PartialObjectMetadata, error) {
	kind := kinds.Named(pool.Kind)
	if kind == nil || pool.IsLoose() {
		return nil, nil
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind.Version.WithKind(kind.Name))
	err := live.Get(ctx, pool.ObjectKey(), object)
	object.SetGroupVersionKind(kind.Version.WithKind(kind.Name))
	return object, err
}

// Save is state.Save for one of a pool's ConfigMaps. A new one goes with the pool, and is not made if that has gone.
func Save(ctx context.Context, live client.Client, pool poolkey.Pool, stored *corev1.ConfigMap) error {
	if stored.ResourceVersion != "" {
		return state.Save(ctx, live, stored)
	}
	owner, err := objectOf(ctx, live, pool)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if owner != nil {
		stored.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID},
		}
	}
	if err := state.Save(ctx, live, stored); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
