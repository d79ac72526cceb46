package operator

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jit"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/statefulset"
)

// cacheOptions limit the cache to Paddock's own objects, so that memory follows the runners and not the cluster.
func (o *Options) cacheOptions(installation runnerpod.Installation) (cache.Options, error) {
	hasOptIn, err := labels.NewRequirement(v1alpha1.LabelOptIn, selection.Exists, nil)
	if err != nil {
		return cache.Options{}, err
	}
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{v1alpha1.LabelInstallation: installation.Mark})}
	options, state := cache.Options{DefaultTransform: cache.TransformStripManagedFields()}, ours
	if len(o.WatchNamespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, name := range o.WatchNamespaces {
			options.DefaultNamespaces[name] = cache.Config{}
		}
		state.Namespaces = maps.Clone(options.DefaultNamespaces)
		state.Namespaces[o.Namespace] = cache.Config{}
	}
	options.ByObject = map[client.Object]cache.ByObject{
		&corev1.Namespace{}: {Label: labels.NewSelector().Add(*hasOptIn)},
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
	return options, nil
}

func transform[T metav1.Object](trim func(T)) func(any) (any, error) {
	return func(object any) (any, error) {
		if typed, ok := object.(T); ok {
			trim(typed)
		}
		return object, nil
	}
}
