package githubv1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/paddock/paddock/api/v1alpha1"
)

// AutoscalingRunnerSetSpec is a scale set at GitHub and the pod of its runners.
type AutoscalingRunnerSetSpec struct {
	// GitHubConfigURL is the web address of a repository, an organization or an enterprise.
	GitHubConfigURL string `json:"githubConfigUrl,omitempty"`
	// GitHubConfigSecret names a Secret in the same namespace, with github_token or the three keys of an App.
	GitHubConfigSecret string `json:"githubConfigSecret,omitempty"`
	// RunnerGroup is the set's runner group. Left out, it is the default one.
	RunnerGroup string `json:"runnerGroup,omitempty"`
	// RunnerScaleSetName is the set's name at GitHub, which runs-on can give. Defaults to the object's name.
	RunnerScaleSetName string `json:"runnerScaleSetName,omitempty"`
	// RunnerScaleSetLabels are further words that runs-on can give.
	RunnerScaleSetLabels []string `json:"runnerScaleSetLabels,omitempty"`

	// MinRunners is the number of spare runners, beside one for each job. Defaults to 0.
	// +kubebuilder:validation:Minimum=0
	MinRunners *int64 `json:"minRunners,omitempty"`
	// MaxRunners is the most runners, and the most jobs that GitHub assigns. It is 10000 if it is left out or larger.
	// +kubebuilder:validation:Minimum=0
	MaxRunners *int64 `json:"maxRunners,omitempty"`
	// Suspend drains the runners and asks for no more jobs, until it is unset. No job is ended.
	Suspend bool `json:"suspend,omitempty"`

	// Template is the whole pod. Its container named runner runs GitHub's agent.
	// +optional
	Template corev1.PodTemplateSpec `json:"template,omitzero"`
	// EphemeralRunnerSetMetadata reaches each pod.
	EphemeralRunnerSetMetadata *ResourceMeta `json:"ephemeralRunnerSetMetadata,omitempty"`
	// EphemeralRunnerMetadata reaches each pod too, and gives way to the former. The template's own beats both.
	EphemeralRunnerMetadata *ResourceMeta `json:"ephemeralRunnerMetadata,omitempty"`
	// EphemeralRunnerConfigSecretMetadata reaches the Secret that holds a pod's JIT config.
	EphemeralRunnerConfigSecretMetadata *ResourceMeta `json:"ephemeralRunnerConfigSecretMetadata,omitempty"`

	// Proxy is for the operator's calls about this set, and for the runner container.
	Proxy *Proxy `json:"proxy,omitempty"`
	// GitHubServerTLS is a CA to trust in the operator's calls about this set.
	GitHubServerTLS *ServerTLS `json:"githubServerTLS,omitempty"`
	// VaultConfig is refused. Copy the credential into a Secret.
	// +kubebuilder:pruning:PreserveUnknownFields
	VaultConfig *runtime.RawExtension `json:"vaultConfig,omitempty"`
	// ListenerMetrics chooses the set's gha_ metrics and their labels. Left out, all are served.
	ListenerMetrics *Metrics `json:"listenerMetrics,omitempty"`

	// ListenerTemplate is accepted and ignored: there is no listener pod.
	// +kubebuilder:pruning:PreserveUnknownFields
	ListenerTemplate *runtime.RawExtension `json:"listenerTemplate,omitempty"`
	// ListenerConfig is accepted and ignored.
	// +kubebuilder:pruning:PreserveUnknownFields
	ListenerConfig *runtime.RawExtension `json:"listenerConfig,omitempty"`
	// AutoscalingListener is accepted and ignored.
	AutoscalingListener *ResourceMeta `json:"autoscalingListener,omitempty"`
	// ListenerServiceAccountMetadata is accepted and ignored.
	ListenerServiceAccountMetadata *ResourceMeta `json:"listenerServiceAccountMetadata,omitempty"`
	// ListenerRoleMetadata is accepted and ignored.
	ListenerRoleMetadata *ResourceMeta `json:"listenerRoleMetadata,omitempty"`
	// ListenerRoleBindingMetadata is accepted and ignored.
	ListenerRoleBindingMetadata *ResourceMeta `json:"listenerRoleBindingMetadata,omitempty"`
	// ListenerConfigSecretMetadata is accepted and ignored.
	ListenerConfigSecretMetadata *ResourceMeta `json:"listenerConfigSecretMetadata,omitempty"`
}

// ResourceMeta is metadata for objects that the operator makes.
type ResourceMeta struct {
	// Labels are added to the object's.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to the object's.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Proxy is the way to GitHub.
type Proxy struct {
	// HTTP is the proxy for plain requests.
	HTTP *ProxyServer `json:"http,omitempty"`
	// HTTPS is the proxy for requests over TLS.
	HTTPS *ProxyServer `json:"https,omitempty"`
	// NoProxy lists the hosts and domains that are reached directly.
	NoProxy []string `json:"noProxy,omitempty"`
}

// ProxyServer is one proxy.
type ProxyServer struct {
	// URL is its address. An administrator must have allowed its host.
	URL string `json:"url,omitempty"`
	// CredentialSecretRef names a Secret in the same namespace, with the keys username and password.
	CredentialSecretRef string `json:"credentialSecretRef,omitempty"`
}

// ServerTLS is a private CA.
type ServerTLS struct {
	// CertificateFrom says where it is.
	CertificateFrom *CertificateSource `json:"certificateFrom,omitempty"`
}

// CertificateSource holds certificates in PEM form.
type CertificateSource struct {
	// ConfigMapKeyRef is a key of a ConfigMap in the same namespace.
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
}

// Metrics lists the metrics to serve, by name.
type Metrics struct {
	// Counters count jobs.
	Counters map[string]*Metric `json:"counters,omitempty"`
	// Gauges are the set's statistics and sizes.
	Gauges map[string]*Metric `json:"gauges,omitempty"`
	// Histograms time jobs.
	Histograms map[string]*Metric `json:"histograms,omitempty"`
}

// Metric shapes one metric.
type Metric struct {
	// Labels are the names of its labels.
	Labels []string `json:"labels,omitempty"`
	// Buckets are a histogram's bounds, in seconds.
	Buckets []float64 `json:"buckets,omitempty"`
}

// AutoscalingRunnerSetStatus is that of any other pool, and ARC's own fields.
type AutoscalingRunnerSetStatus struct {
	v1alpha1.PoolStatus `json:",inline"`
	Summary             `json:",inline"`
}

// Summary is the status as ARC has it.
type Summary struct {
	// Phase is Pending until the set exists at GitHub, Outdated if GitHub refuses the agent's version, or else Running.
	// +optional
	Phase Phase `json:"phase"`
	// CurrentRunners is the sum of the pending, running and failed ones.
	// +optional
	CurrentRunners int32 `json:"currentRunners"`
	// PendingEphemeralRunners counts the pods whose runner has not started.
	// +optional
	PendingEphemeralRunners int32 `json:"pendingEphemeralRunners"`
	// RunningEphemeralRunners counts the pods whose runner has started, idle or busy.
	// +optional
	RunningEphemeralRunners int32 `json:"runningEphemeralRunners"`
	// FailedEphemeralRunners counts the pods that have failed and are not gone yet.
	// +optional
	FailedEphemeralRunners int32 `json:"failedEphemeralRunners"`
}

// Phase is how far a set has come.
type Phase string

// The phases.
const (
	PhasePending  Phase = "Pending"
	PhaseRunning  Phase = "Running"
	PhaseOutdated Phase = "Outdated"
)

// AutoscalingRunnerSet keeps a scale set at GitHub, and one runner pod for each of its jobs.
// +kubebuilder:printcolumn:name="Min",type=integer,JSONPath=`.spec.minRunners`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxRunners`
// +kubebuilder:printcolumn:name="Current",type=integer,JSONPath=`.status.currentRunners`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.pendingEphemeralRunners`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.runningEphemeralRunners`
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=`.status.busyReplicas`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type AutoscalingRunnerSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AutoscalingRunnerSetSpec   `json:"spec,omitempty"`
	Status AutoscalingRunnerSetStatus `json:"status,omitempty"`

	// Unreadable is set if the stored spec could not be decoded.
	Unreadable *v1alpha1.Unreadable `json:"-"`
	// UnknownFields are the paths of what the spec has beyond this type. The API server keeps them, so write no spec.
	UnknownFields []string `json:"-"`
}

// AutoscalingRunnerSetList is a list of AutoscalingRunnerSets.
// +kubebuilder:object:root=true
type AutoscalingRunnerSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AutoscalingRunnerSet `json:"items"`
}

// UnmarshalJSON takes whatever the API server has stored. See v1alpha1.Unreadable.
func (s *AutoscalingRunnerSet) UnmarshalJSON(data []byte) (err error) {
	s.Unreadable, err = v1alpha1.Decode(data, &s.TypeMeta, &s.ObjectMeta, &s.Spec, &s.Status)
	var strict []error
	if err == nil && s.Unreadable == nil {
		var onlySpec struct {
			Spec AutoscalingRunnerSetSpec `json:"spec"`
		}
		strict, _ = kjson.UnmarshalStrict(data, &onlySpec, kjson.DisallowUnknownFields)
	}
	s.Tolerate(strict)
	return err
}

// WhyUnreadable is for v1alpha1.UnreadableOf.
func (s *AutoscalingRunnerSet) WhyUnreadable() *v1alpha1.Unreadable { return s.Unreadable }

// Plain is for v1alpha1.UnmarshalStrict.
func (s *AutoscalingRunnerSet) Plain() metav1.Object {
	type plain AutoscalingRunnerSet
	return (*plain)(s)
}
