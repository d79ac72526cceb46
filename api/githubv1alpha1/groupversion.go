// Package githubv1alpha1 has the AutoscalingRunnerSet, the kind of actions-runner-controller's (ARC's) scale-set mode.
// Its fields are ARC's, so that Helm releases of the chart gha-runner-scale-set apply unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=actions.github.com
// +versionName=v1alpha1
package githubv1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/paddock/paddock/api/v1alpha1"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: v1alpha1.ScaleSetGroup, Version: "v1alpha1"}

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &AutoscalingRunnerSet{}, &AutoscalingRunnerSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

const keyPrefix = v1alpha1.ScaleSetGroup + "/"

// What ARC writes on an AutoscalingRunnerSet. Paddock keeps the annotations current, so that ARC can take it back.
const (
	AnnotationSetID     = "runner-scale-set-id"
	AnnotationSetName   = keyPrefix + "runner-scale-set-name"
	AnnotationGroupName = keyPrefix + "runner-group-name"
	// FinalizerARC stays until Paddock has wound down all that ARC made for the object.
	FinalizerARC = "autoscalingrunnerset." + keyPrefix + "finalizer"
)

// Labels that ARC puts on runner pods, and that teams' policies select on.
const (
	LabelSetName         = keyPrefix + "scale-set-name"
	LabelSetNamespace    = keyPrefix + "scale-set-namespace"
	LabelEnterprise      = keyPrefix + "enterprise"
	LabelOrganization    = keyPrefix + "organization"
	LabelRepository      = keyPrefix + "repository"
	LabelEphemeralRunner = "actions-ephemeral-runner"
)

// Keys on the objects that the chart makes beside an AutoscalingRunnerSet.
const (
	// FinalizerOfChart is on the other objects of an AutoscalingRunnerSet's Helm release. A controller removes it.
	FinalizerOfChart = keyPrefix + "cleanup-protection"
	// AnnotationDeletionDeferred is on such a service account if it was deleted while jobs needed it.
	AnnotationDeletionDeferred = "actions.summerwind.dev/deletion-deferred"
)
