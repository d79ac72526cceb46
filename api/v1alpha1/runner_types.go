package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunnerSpec is a runner config and the fields of its pod.
type RunnerSpec struct {
	RunnerConfig `json:",inline"`
	FollowUp     `json:",inline"`

	// Suspend drains the runner and starts no other, until it is unset. In a template it suspends the whole pool.
	Suspend bool `json:"suspend,omitempty"`

	// Containers are the pod's.
	// Those named runner and docker are the base of Paddock's, and their fields beat the flat ones below.
	Containers []corev1.Container `json:"containers,omitempty"`
	// SidecarContainers are appended to the containers.
	SidecarContainers []corev1.Container `json:"sidecarContainers,omitempty"`
	// InitContainers run before Docker and the runner start.
	InitContainers []corev1.Container `json:"initContainers,omitempty"`
	// EphemeralContainers are accepted and ignored: no pod can be created with them.
	EphemeralContainers []corev1.EphemeralContainer `json:"ephemeralContainers,omitempty"`
	// Volumes are the pod's. One named work replaces Paddock's, outside kubernetes mode.
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	// Env is for the runner container.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// EnvFrom is for the runner container.
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// Resources is for the runner container.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// ImagePullPolicy is for the runner container. Defaults to Always.
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// VolumeMounts is for the runner container.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// DockerEnv is for the Docker sidecar.
	DockerEnv []corev1.EnvVar `json:"dockerEnv,omitempty"`
	// DockerVolumeMounts is for the Docker sidecar.
	DockerVolumeMounts []corev1.VolumeMount `json:"dockerVolumeMounts,omitempty"`
	// DockerdContainerResources is for the Docker sidecar.
	DockerdContainerResources *corev1.ResourceRequirements `json:"dockerdContainerResources,omitempty"`

	// Affinity is passed to the pod.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// AutomountServiceAccountToken is passed to the pod.
	AutomountServiceAccountToken *bool `json:"automountServiceAccountToken,omitempty"`
	// DNSConfig is passed to the pod.
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig,omitempty"`
	// DNSPolicy is passed to the pod.
	DNSPolicy corev1.DNSPolicy `json:"dnsPolicy,omitempty"`
	// EnableServiceLinks is passed to the pod.
	EnableServiceLinks *bool `json:"enableServiceLinks,omitempty"`
	// HostAliases is passed to the pod.
	HostAliases []corev1.HostAlias `json:"hostAliases,omitempty"`
	// ImagePullSecrets is passed to the pod.
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// NodeSelector is passed to the pod.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// PriorityClassName is passed to the pod.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// RuntimeClassName is passed to the pod.
	RuntimeClassName *string `json:"runtimeClassName,omitempty"`
	// SecurityContext is passed to the pod.
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// TerminationGracePeriodSeconds is passed to the pod.
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
	// Tolerations is passed to the pod.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// TopologySpreadConstraints is passed to the pod.
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
}

// RunnerStatus describes a Runner's pod. Paddock never puts a token there.
type RunnerStatus struct {
	// ObservedGeneration is the generation that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Phase is the pod's phase. With the status hook, the image writes Registering, Idle and Running.
	Phase string `json:"phase,omitempty"`
	// Ready is true only while the pod is ready.
	// +optional
	Ready bool `json:"ready"`
	// Reason says in a word why the pod is not ready.
	Reason string `json:"reason,omitempty"`
	// Message says why the pod is not ready, and what to do.
	Message string `json:"message,omitempty"`
	// Workflow is the job in progress, as the status hook reports it.
	Workflow *WorkflowStatus `json:"workflow,omitempty"`
	// Registration is ARC's, which needs it in the namespaces that it still serves. Paddock removes it.
	// +kubebuilder:pruning:PreserveUnknownFields
	Registration *ARCRegistration `json:"registration,omitempty"`
	// Conditions are Ready, and while they hold, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ARCRegistration has no fields, so that the token in it is never decoded.
type ARCRegistration struct{}

// WorkflowStatus is what the Summerwind image's status hook says of a job.
type WorkflowStatus struct {
	// Name is the workflow's name.
	Name string `json:"name,omitempty"`
	// Repository is the job's repository, as owner/name.
	Repository string `json:"repository,omitempty"`
	// RepositoryOwner is that repository's owner.
	RepositoryOwner string `json:"repositoryOwner,omitempty"`
	// RunNumber counts the workflow's runs.
	RunNumber string `json:"runNumber,omitempty"`
	// RunID identifies the run.
	RunID string `json:"runID,omitempty"`
	// Job is the job's key in the workflow.
	Job string `json:"job,omitempty"`
	// Action is the running action.
	Action string `json:"action,omitempty"`
}

// Runner keeps one runner pod, of the same name.
// +kubebuilder:printcolumn:name="Enterprise",type=string,JSONPath=`.spec.enterprise`
// +kubebuilder:printcolumn:name="Organization",type=string,JSONPath=`.spec.organization`
// +kubebuilder:printcolumn:name="Repository",type=string,JSONPath=`.spec.repository`
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.spec.group`
// +kubebuilder:printcolumn:name="Labels",type=string,JSONPath=`.spec.labels`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="WF Repo",type=string,JSONPath=`.status.workflow.repository`
// +kubebuilder:printcolumn:name="WF Run",type=string,JSONPath=`.status.workflow.runID`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Runner struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunnerSpec `json:"spec,omitempty"`
	// +kubebuilder:default={observedGeneration:-1}
	Status RunnerStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *Unreadable `json:"-"`
}

// RunnerList is a list of Runners.
// +kubebuilder:object:root=true
type RunnerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Runner `json:"items"`
}
