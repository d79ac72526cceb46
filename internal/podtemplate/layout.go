package podtemplate

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/paddock/paddock/internal/hash"
)

// LayoutHash covers the fields that a StatefulSet cannot change. It is stored
// in clusters, and a set whose hash differs is drained and made again.
func LayoutHash(spec *appsv1.StatefulSetSpec) string {
	return hash.Value(appsv1.StatefulSetSpec{
		VolumeClaimTemplates: spec.VolumeClaimTemplates,
		ServiceName:          spec.ServiceName,
		Ordinals:             &appsv1.StatefulSetOrdinals{Start: int32(FirstOrdinal(spec))},
	})
}
