package doctor

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
)

// volumeClasses are those that the cluster's volumes name. A run reads them at most once, however many pools ask.
type volumeClasses struct {
	once  sync.Once
	names sets.Set[string]
	err   error
}

// hasVolumeOf finds volumes that were made by hand, which bind by the name of a class that need not exist.
// For a user who may not list volumes, runners that are online show as much.
func (p poolExamination) hasVolumeOf(ctx context.Context, class string) bool {
	v := p.volumes
	v.once.Do(func() {
		v.names = sets.New[string]()
		v.err = inventory.Each(ctx, p.cluster, &corev1.PersistentVolumeList{}, func(volume *corev1.PersistentVolume) {
			v.names.Insert(volume.Spec.StorageClassName)
		})
	})
	return v.names.Has(class) || v.err != nil && p.Reason.Is(v1alpha1.Serving) && p.Desired > 0
}
