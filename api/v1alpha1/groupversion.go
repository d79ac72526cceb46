// Package v1alpha1 is Paddock's API: the five kinds, the runner config that a
// plain pod carries, and the rules that both must follow. The group and its
// fields are those of actions-runner-controller's legacy mode, so that its
// manifests apply unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=actions.summerwind.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "actions.summerwind.dev", Version: "v1alpha1"}

// The kinds of this API, and the two built-in ones that Paddock serves.
const (
	KindRunnerSet        = "RunnerSet"
	KindRunner           = "Runner"
	KindRunnerReplicaSet = "RunnerReplicaSet"
	KindRunnerDeployment = "RunnerDeployment"
	KindAutoscaler       = "HorizontalRunnerAutoscaler"
	KindStatefulSet      = "StatefulSet"
	KindPod              = "Pod"
)

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RunnerSet{}, &RunnerSetList{},
		&Runner{}, &RunnerList{},
		&RunnerReplicaSet{}, &RunnerReplicaSetList{},
		&RunnerDeployment{}, &RunnerDeploymentList{},
		&HorizontalRunnerAutoscaler{}, &HorizontalRunnerAutoscalerList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
