// Package uninstall has an installation let go of everything before it is removed. A command stores a request.
// The operator then treats every namespace as one that asks for another installation, which drains its pools, deletes
// its tokens and lifts its finalizers, and says in the request what is left.
package uninstall

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// keyLeft is absent from a request until the operator has answered, and empty once nothing is left.
const keyLeft = "left.v1"

func requestKey(namespace string, installation runnerpod.Installation) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: "paddock-uninstall-" + installation.Mark}
}

// NewRequest is the request to the operator behind a Service. It goes when that does, so a later installation serves.
func NewRequest(service *corev1.Service, installation runnerpod.Installation) *corev1.ConfigMap {
	return state.Kind("uninstall").Empty(requestKey(service.Namespace, installation), installation.Mark,
		metav1.OwnerReference{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID})
}

// IsFor is false of a request that an earlier installation has left. The request may be nil.
func IsFor(request *corev1.ConfigMap, service *corev1.Service) bool {
	return request != nil && len(request.OwnerReferences) > 0 && request.OwnerReferences[0].UID == service.UID
}

// Left is what the operator still waits for. It is done if it has answered with nothing.
func Left(request *corev1.ConfigMap) (left string, isAnswered bool) {
	left, isAnswered = request.Data[keyLeft]
	return left, isAnswered
}
