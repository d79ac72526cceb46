package operator

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/owners/statefulset"
)

// cacheOptions limit the cache to Paddock's own objects, so that memory follows the runners and not the cluster.
func (r *replica) cacheOptions() cache.Options {
	hasOptIn, _ := labels.Parse(v1alpha1.LabelOptIn) // It is a constant.
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelInstallation: r.installation.Mark})}
	options := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}
	state := ours
	if len(r.WatchNamespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, name := range r.WatchNamespaces {
			options.DefaultNamespaces[name] = cache.Config{}
		}
		state.Namespaces = maps.Clone(options.DefaultNamespaces)
		state.Namespaces[r.Namespace] = cache.Config{}
	}
	options.ByObject = map[client.Object]cache.ByObject{
		&corev1.Namespace{}: {Label: hasOptIn},
		&corev1.Pod{}: {
			Label:     labels.SelectorFromSet(labels.Set{v1alpha1.LabelRunner: "true"}),
			Transform: transform(runnerpod.Trim),
		},
		&appsv1.StatefulSet{}:    {Transform: transform(statefulset.Trim)},
		&corev1.ConfigMap{}:      state,
		&corev1.Secret{}:         {Label: ours.Label, Transform: transform(jit.Trim)},
		&corev1.ServiceAccount{}: ours,
		&rbacv1.Role{}:           ours,
		&rbacv1.RoleBinding{}:    ours,
	}
	return options
}

func transform[T metav1.Object](trim func(T)) func(any) (any, error) {
	return func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			trim(typed)
		}
		return object, nil
	}
}
