package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunnerSetSpec is a runner config and the fields of a StatefulSet.
type RunnerSetSpec struct {
	RunnerConfig `json:",inline"`

	// Replicas is the number of runners. Leave it out when an autoscaler sets it.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas *int32 `json:"replicas,omitempty"`
	// Suspend drains the runners and starts no more, until it is unset. No job is ended, and no cache deleted.
	Suspend bool `json:"suspend,omitempty"`
	// EffectiveTime is accepted and ignored.
	// +nullable
	EffectiveTime *metav1.Time `json:"effectiveTime,omitempty"`
	// Selector is accepted and ignored: Paddock finds its pods by ownership.
	// +nullable
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Template is the base of every pod. The runner and docker containers may be partial or missing.
	// +optional
	Template corev1.PodTemplateSpec `json:"template,omitzero"`
	// VolumeClaimTemplates are caches that stay with an ordinal. Changing them drains the set first.
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
	// PersistentVolumeClaimRetentionPolicy says when those claims are deleted. By default they are kept.
	PersistentVolumeClaimRetentionPolicy *appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy `json:"persistentVolumeClaimRetentionPolicy,omitempty"`
	// ServiceName is passed to the StatefulSet. Changing it drains the set first.
	ServiceName string `json:"serviceName,omitempty"`
	// Ordinals is passed to the StatefulSet. Changing it drains the set first.
	Ordinals *appsv1.StatefulSetOrdinals `json:"ordinals,omitempty"`
	// RevisionHistoryLimit is passed to the StatefulSet when that is created.
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// MinReadySeconds is passed to the StatefulSet.
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// PodManagementPolicy is accepted and ignored: runners always start in parallel.
	PodManagementPolicy appsv1.PodManagementPolicyType `json:"podManagementPolicy,omitempty"`
	// UpdateStrategy is accepted and ignored: Paddock replaces runners between jobs.
	UpdateStrategy *appsv1.StatefulSetUpdateStrategy `json:"updateStrategy,omitempty"`
}

// RunnerSet keeps a number of runners in one StatefulSet.
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up-To-Date",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=`.status.busyReplicas`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type RunnerSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunnerSetSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status PoolStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *Unreadable `json:"-"`
}

// RunnerSetList is a list of RunnerSets.
// +kubebuilder:object:root=true
type RunnerSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RunnerSet `json:"items"`
}
