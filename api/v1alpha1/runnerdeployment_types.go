package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RunnerDeploymentSpec has the fields of the RunnerReplicaSets that it yields.
type RunnerDeploymentSpec struct {
	RunnerReplicaSetSpec `json:",inline"`
}

// RunnerDeployment keeps one RunnerReplicaSet per template, and moves from the old to the new without losing capacity.
// +kubebuilder:resource:shortName=rdeploy
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Enterprise",type=string,JSONPath=`.spec.template.spec.enterprise`
// +kubebuilder:printcolumn:name="Organization",type=string,JSONPath=`.spec.template.spec.organization`
// +kubebuilder:printcolumn:name="Repository",type=string,JSONPath=`.spec.template.spec.repository`
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.spec.template.spec.group`
// +kubebuilder:printcolumn:name="Labels",type=string,JSONPath=`.spec.template.spec.labels`
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Up-To-Date",type=integer,JSONPath=`.status.updatedReplicas`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.availableReplicas`
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=`.status.busyReplicas`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type RunnerDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunnerDeploymentSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status PoolStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *Unreadable `json:"-"`
}

// RunnerDeploymentList is a list of RunnerDeployments.
// +kubebuilder:object:root=true
type RunnerDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RunnerDeployment `json:"items"`
}
