package history

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Pool is the object that a user wrote, and so outlasts a rollout. The JSON form is stored in clusters.
type Pool struct {
	Namespace string `json:"-"`
	Kind      string `json:"kind"`
	// Name is empty for the kind Pod. A namespace's bare pods and Jobs go with their jobs, so they share one history.
	Name string `json:"name,omitempty"`
}

// PoolOf is the pool whose history has a pod's jobs.
func PoolOf(pod *corev1.Pod) Pool {
	pool := Pool(runnerpod.PoolOf(pod))
	switch deployment := pod.Labels[v1alpha1.LabelRunnerDeploymentName]; {
	case pool.Kind == v1alpha1.KindStatefulSet && pod.Labels[v1alpha1.LabelRunnerSet] != "":
		pool.Kind = v1alpha1.KindRunnerSet
	case pool.Kind == v1alpha1.KindRunnerReplicaSet && deployment != "":
		pool.Kind, pool.Name = v1alpha1.KindRunnerDeployment, deployment
	case pool.Kind == v1alpha1.KindPod:
		pool.Name = ""
	}
	return pool
}

// String is namespace/name.
func (p Pool) String() string { return p.Namespace + "/" + cmp.Or(p.Name, "(pods)") }

func (p Pool) key(prefix string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.Namespace, Name: prefix + hash.Strings(12, p.Kind, p.Name)}
}

// Read reads the pool's object. It returns nil for the kind Pod, which has none.
func (p Pool) Read(ctx context.Context, live client.Reader) (*metav1.PartialObjectMetadata, error) {
	version := v1alpha1.GroupVersion
	switch p.Kind {
	case v1alpha1.KindPod:
		return nil, nil
	case v1alpha1.KindStatefulSet:
		version = appsv1.SchemeGroupVersion
	case v1alpha1.KindAutoscalingRunnerSet:
		version = githubv1alpha1.GroupVersion
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(version.WithKind(p.Kind))
	err := live.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: p.Name}, object)
	object.SetGroupVersionKind(version.WithKind(p.Kind))
	return object, err
}

// Create stores one of the pool's ConfigMaps, which then goes with the pool. If that has gone, it does nothing.
func (p Pool) Create(ctx context.Context, live client.Client, stored *corev1.ConfigMap) error {
	owner, err := p.Read(ctx, live)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if owner != nil {
		stored.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID},
		}
	}
	if err := live.Create(ctx, stored); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return client.IgnoreNotFound(err)
	}
	return nil
}
