package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RunnerTemplate describes the Runners of a set.
type RunnerTemplate struct {
	// The labels and annotations reach each Runner and its pod.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// Spec is each Runner's spec.
	Spec RunnerSpec `json:"spec,omitempty"`
}

// RunnerReplicaSetSpec is a number of Runners and their template.
type RunnerReplicaSetSpec struct {
	FollowUp `json:",inline"`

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
	// Template describes the Runners.
	Template RunnerTemplate `json:"template"`
}

// IsSuspended reports whether either of the two fields that can suspend the pool does.
func (s *RunnerReplicaSetSpec) IsSuspended() bool { return s.Suspend || s.Template.Spec.Suspend }

// RunnerReplicaSet keeps a number of Runners.
// +kubebuilder:resource:shortName=rrs
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=`.status.busyReplicas`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type RunnerReplicaSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunnerReplicaSetSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status PoolStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *Unreadable `json:"-"`
}

// RunnerReplicaSetList is a list of RunnerReplicaSets.
// +kubebuilder:object:root=true
type RunnerReplicaSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RunnerReplicaSet `json:"items"`
}
