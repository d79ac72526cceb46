package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunnerSetSpec is a runner config and the fields of a StatefulSet.
// +kubebuilder:validation:XValidation:rule="!has(self.autoscaling) || !has(self.replicas)",message="spec.autoscaling sets the pool's size; remove replicas, or remove autoscaling for a fixed size"
type RunnerSetSpec struct {
	RunnerConfig `json:",inline"`
	FollowUp     `json:",inline"`

	// Replicas is the number of runners. Leave it out when an autoscaler sets it. Defaults to 1 without autoscaling.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas *int32 `json:"replicas,omitempty"`
	// Autoscaling makes the pool follow its jobs, in place of replicas.
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// Sizes names the sizes that the pool offers. A workflow picks one with runs-on: POOL-SIZE.
	// +kubebuilder:validation:MaxItems=20
	Sizes []string `json:"sizes,omitempty"`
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

// Autoscaling says how a RunnerSet follows its jobs. If the pool has sizes, it holds for each of them.
type Autoscaling struct {
	Scaling `json:",inline"`

	// PerSize replaces some of these settings for single sizes, by name.
	PerSize map[string]Scaling `json:"perSize,omitempty"`
}

// Scaling bounds the runners of a pool that follows its jobs.
type Scaling struct {
	// MinReplicas is the number of spare runners, on top of the jobs. Defaults to 0.
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// MaxReplicas is the greatest number of runners.
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// Priority orders the pools that could run the same job. A higher one fills first, and overflows to the next.
	Priority *int32 `json:"priority,omitempty"`
	// ScaleDownDelaySecondsAfterScaleOut is how long the count holds after it rose. Defaults to 0.
	ScaleDownDelaySecondsAfterScaleOut *int32 `json:"scaleDownDelaySecondsAfterScaleOut,omitempty"`
	// ScheduledOverrides replace the bounds at set times. The first active one wins.
	ScheduledOverrides []ScheduledOverride `json:"scheduledOverrides,omitempty"`
}

// RunnerSetStatus adds to a pool's status what only a RunnerSet has.
type RunnerSetStatus struct {
	PoolStatus `json:",inline"`

	// Autoscaling is the count that spec.autoscaling has chosen, and why.
	Autoscaling *HorizontalRunnerAutoscalerStatus `json:"autoscaling,omitempty"`
}

// RunnerSet keeps a number of runners in one StatefulSet.
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.status.desiredReplicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up-To-Date",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=`.status.busyReplicas`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.status.autoscaling.scheduledOverridesSummary`,priority=1
// +kubebuilder:printcolumn:name="Why",type=string,JSONPath=`.status.autoscaling.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type RunnerSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunnerSetSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status RunnerSetStatus `json:"status,omitempty"`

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
