package owner

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	annotationHelmRelease = "meta.helm.sh/release-name"
	// uninstalledSuffix is for whoever reads Helm's error, which quotes the annotation.
	uninstalledSuffix = " (deleted, and waiting for its jobs; install again when it has gone)"
)

// leaveHelmRelease keeps a new Helm release from adopting a deleted object, which it would lose when the jobs end.
// No webhook could do that, since Helm sends no request for an object that is as it should be.
func leaveHelmRelease(object client.Object) (changed bool) {
	annotations := object.GetAnnotations()
	release := annotations[annotationHelmRelease]
	if object.GetDeletionTimestamp() == nil || release == "" || strings.HasSuffix(release, uninstalledSuffix) {
		return false
	}
	annotations[annotationHelmRelease] = release + uninstalledSuffix
	object.SetAnnotations(annotations)
	return true
}
