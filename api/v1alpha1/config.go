package v1alpha1

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// RunnerConfig says what kind of runner a pod becomes. Every kind embeds it,
// and a plain pod carries it in the runner-config annotation.
type RunnerConfig struct {
	// Enterprise is the slug of the enterprise to register with.
	// Set exactly one of enterprise, organization and repository.
	Enterprise string `json:"enterprise,omitempty"`
	// Organization is the organization to register with.
	Organization string `json:"organization,omitempty"`
	// Repository is the repository to register with, as owner/name.
	Repository string `json:"repository,omitempty"`
	// Labels are the runner's labels at GitHub: at most 100, of at most 256 characters. A comma parts two labels.
	Labels []string `json:"labels,omitempty"`
	// Group is the runner group. Repository runners have none. Defaults to the namespace's, if that allows only one.
	Group string `json:"group,omitempty"`
	// Ephemeral runners take one job and are then replaced. Defaults to true.
	Ephemeral *bool `json:"ephemeral,omitempty"`
	// Registration says how a runner registers. With Token, it gets a token that is good for its whole scope.
	// With JIT, Paddock registers it, and the pod gets a config that is good for one runner and one job.
	// With ScaleSet, that runner belongs to a scale set, whose messages tell the pool's autoscaler of its jobs.
	// Defaults to ScaleSet for a RunnerSet with autoscaling, and otherwise to Token.
	// +kubebuilder:validation:Enum=Token;JIT;ScaleSet
	Registration Registration `json:"registration,omitempty"`
	// ScaleSetName is the set's name at GitHub, which runs-on can give. Defaults to the name of the pool.
	ScaleSetName string `json:"scaleSetName,omitempty"`

	// Size names one of the installation's sizes, which gives the pod its resources and its nodes.
	Size string `json:"size,omitempty"`
	// Image is the runner image. It beats the image of the runner container.
	Image string `json:"image,omitempty"`
	// ImageFlavor says which start-up contract the image follows. Defaults to Official for
	// images named actions/actions-runner and for the command /home/runner/run.sh, and to Summerwind otherwise.
	// Without a token, every image that is not named summerwind/... is taken for Official.
	// SelfRegistering is for an image whose own entrypoint needs RUNNER_TOKEN. Its jobs can read that token.
	// +kubebuilder:validation:Enum=Summerwind;Official;SelfRegistering
	ImageFlavor ImageFlavor `json:"imageFlavor,omitempty"`
	// WorkDir is where jobs run. Defaults to /runner/_work, or /home/runner/_work for the Official flavor.
	// A relative path starts at /runner, or /home/runner.
	WorkDir string `json:"workDir,omitempty"`
	// DockerEnabled adds a Docker sidecar. Defaults to true.
	DockerEnabled *bool `json:"dockerEnabled,omitempty"`
	// DockerDaemon says how that sidecar runs. With Root, a job is root on its node. Defaults to what the sidecar's
	// own image is made for, if it names one, and otherwise to the operator's default, which is Rootless.
	// +kubebuilder:validation:Enum=Rootless;Root
	DockerDaemon DockerDaemon `json:"dockerDaemon,omitempty"`
	// DockerdWithinRunnerContainer says that the image runs dockerd itself. It beats dockerEnabled.
	DockerdWithinRunnerContainer *bool `json:"dockerdWithinRunnerContainer,omitempty"`
	// DockerMTU is the MTU of Docker's default bridge and of the networks that jobs create.
	DockerMTU *int64 `json:"dockerMTU,omitempty"`
	// DockerRegistryMirror is Docker's registry mirror. An empty string turns the operator's default off.
	DockerRegistryMirror *string `json:"dockerRegistryMirror,omitempty"`
	// DockerVarRunVolumeSizeLimit is the size of the volume that holds Docker's socket and its containers' state.
	// Defaults to 256Mi.
	DockerVarRunVolumeSizeLimit *resource.Quantity `json:"dockerVarRunVolumeSizeLimit,omitempty"`
	// VolumeSizeLimit is the size of the volume named runner. Zero leaves that volume out.
	VolumeSizeLimit *resource.Quantity `json:"volumeSizeLimit,omitempty"`
	// VolumeStorageMedium is the medium of the volume named runner, such as Memory.
	VolumeStorageMedium *string `json:"volumeStorageMedium,omitempty"`
	// ContainerMode is empty, or kubernetes to run job containers as pods. It beats both Docker switches.
	ContainerMode string `json:"containerMode,omitempty"`
	// WorkVolumeClaimTemplate describes the work volume in kubernetes mode.
	// Each pod gets a new one. Hooks 0.8 need none.
	WorkVolumeClaimTemplate *WorkVolumeClaimTemplate `json:"workVolumeClaimTemplate,omitempty"`
	// JobPodTemplate shapes the pods that jobs run in, in kubernetes mode.
	JobPodTemplate *JobPodTemplate `json:"jobPodTemplate,omitempty"`
	// Cache, if false, keeps the pool's jobs with GitHub's cache in an installation that has one of its own.
	Cache *bool `json:"cache,omitempty"`
	// ServiceAccountName is the runner pod's service account. It beats the one in a pod template.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// GitHubAPICredentialsFrom names the team's own credential, to use instead of the operator's.
	GitHubAPICredentialsFrom *CredentialsFrom `json:"githubAPICredentialsFrom,omitempty"`

	// SharedCredential is the operator's Secret that the namespace has picked, or empty for the default one.
	// No user writes it: Policy.Bind sets it, and admission records it on the pod.
	SharedCredential string `json:"-"`
	// IsGroupGiven says that Policy.Bind has set the group. Admission records that on the pod too.
	IsGroupGiven bool `json:"-"`
	// Route is set only for the pods of an AutoscalingRunnerSet. It is in their annotation, and in no kind's spec.
	Route Route `json:"-"`
}

// Registration is how a runner comes to be known at GitHub.
type Registration string

// The ways to register.
const (
	// RegistrationToken has the runner register itself, with a token that lets it choose its labels and its group.
	RegistrationToken Registration = "Token"
	// RegistrationJIT has Paddock register the runner, just in time.
	RegistrationJIT Registration = "JIT"
	// RegistrationScaleSet has Paddock register it in a scale set.
	RegistrationScaleSet Registration = "ScaleSet"
)

// InScaleSet reports whether the runners belong to a scale set.
func (c *RunnerConfig) InScaleSet() bool { return c.Registration == RegistrationScaleSet }

// OfPool returns the config of a RunnerSet or RunnerDeployment, with the default for the name of its scale set.
func (c *RunnerConfig) OfPool(name string) *RunnerConfig {
	if !c.InScaleSet() || c.ScaleSetName != "" {
		return c
	}
	named := *c
	named.ScaleSetName = name
	return &named
}

// Config is what the set's pods get. As in any StatefulSet, a claim template beats a volume of the same name.
func (s *RunnerSet) Config() *RunnerConfig {
	config := s.Spec.runnerConfig().OfPool(s.Name)
	if !claimsWorkVolumeTwice(config, s.Spec.VolumeClaimTemplates) {
		return config
	}
	once := *config
	once.WorkVolumeClaimTemplate = nil
	return &once
}

func claimsWorkVolumeTwice(c *RunnerConfig, claims []corev1.PersistentVolumeClaim) bool {
	return c.Mode() == ModeKubernetes && c.WorkVolumeClaimTemplate != nil &&
		slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool { return claim.Name == VolumeWork })
}

// GroupName is the runner group in lower case, or DefaultGroup.
func (c *RunnerConfig) GroupName() string {
	if c.Group == "" || c.Repository != "" {
		return DefaultGroup
	}
	return strings.ToLower(c.Group)
}

// UsesToken reports whether a runner registers itself. Otherwise its pod gets a config for one runner.
func (c *RunnerConfig) UsesToken() bool {
	return c.Registration == "" || c.Registration == RegistrationToken
}

// WorkVolumeClaimTemplate is the claim for one pod's work volume.
type WorkVolumeClaimTemplate struct {
	// StorageClassName is the claim's class. Left out, the cluster's default applies.
	StorageClassName *string `json:"storageClassName,omitempty"`
	// AccessModes holds ReadWriteOnce, ReadWriteMany or both.
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	// Resources must request storage.
	// +optional
	Resources corev1.VolumeResourceRequirements `json:"resources,omitzero"`
}

// CredentialsFrom points to a GitHub credential.
type CredentialsFrom struct {
	// SecretRef is a Secret in the same namespace.
	// +optional
	SecretRef SecretReference `json:"secretRef,omitzero"`
}

// SecretReference names a Secret in the same namespace.
type SecretReference struct {
	// Name is the Secret's name.
	Name string `json:"name"`
}

// SecretName is the Secret's name, or empty for the operator's credential.
func (c *CredentialsFrom) SecretName() string {
	if c == nil {
		return ""
	}
	return c.SecretRef.Name
}

// DockerDaemon is the kind of user that the Docker sidecar runs as.
type DockerDaemon string

// The two kinds of daemon.
const (
	// DockerRootless runs as the runner's user, whom a job's containers see as root.
	DockerRootless DockerDaemon = "Rootless"
	// DockerRoot runs as the node's root.
	DockerRoot DockerDaemon = "Root"
)

// Mode is where a job's containers run.
type Mode string

// The four modes.
const (
	ModeDockerSidecar  Mode = "docker-sidecar"
	ModeDockerInRunner Mode = "docker-in-runner"
	ModeNoDocker       Mode = "no-docker"
	ModeKubernetes     Mode = "kubernetes"
)

// Mode resolves the three switches that choose it.
func (c *RunnerConfig) Mode() Mode {
	switch {
	case c.ContainerMode == string(ModeKubernetes):
		return ModeKubernetes
	case ptr.Deref(c.DockerdWithinRunnerContainer, false):
		return ModeDockerInRunner
	case ptr.Deref(c.DockerEnabled, true):
		return ModeDockerSidecar
	default:
		return ModeNoDocker
	}
}

// IsEphemeral reports whether a runner takes only one job.
func (c *RunnerConfig) IsEphemeral() bool { return ptr.Deref(c.Ephemeral, true) }

// RunnerImage is the image that the runner container of a pod would run.
func (c *RunnerConfig) RunnerImage(spec *corev1.PodSpec, defaultImage string) string {
	if runner := FindContainer(spec.Containers, ContainerRunner); runner != nil {
		return cmp.Or(c.Image, runner.Image, defaultImage)
	}
	return cmp.Or(c.Image, defaultImage)
}

// WorkDirectory is where jobs run.
func (c *RunnerConfig) WorkDirectory(flavor ImageFlavor) string {
	if isAbsolute(c.WorkDir) {
		return c.WorkDir
	}
	return path.Join(flavor.Home(), cmp.Or(c.WorkDir, "_work"))
}

var windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]`)

func isAbsolute(dir string) bool { return path.IsAbs(dir) || windowsPath.MatchString(dir) }

// RunnerLabels are the labels as the agent reads them, which splits at commas and skips what is empty.
// An AutoscalingRunnerSet's go to GitHub without passing the agent, so a comma is part of the label.
func (c *RunnerConfig) RunnerLabels() (labels []string) {
	for _, written := range c.Labels {
		labels = append(labels, c.labelsIn(written)...)
	}
	return labels
}

func (c *RunnerConfig) labelsIn(written string) (labels []string) {
	if strings.TrimSpace(written) != "" && (c.HasOwnTemplate() || !strings.Contains(written, ",")) {
		return []string{written}
	}
	for part := range strings.SplitSeq(written, ",") {
		if part = strings.TrimSpace(part); part != "" {
			labels = append(labels, part)
		}
	}
	return labels
}

// MTU is the one for Docker, or zero for its default.
func (c *RunnerConfig) MTU() int64 { return ptr.Deref(c.DockerMTU, 0) }

// HasRunnerVolume reports whether Paddock adds the volume named runner.
func (c *RunnerConfig) HasRunnerVolume() bool {
	return c.VolumeSizeLimit == nil || !c.VolumeSizeLimit.IsZero()
}

// NamedServiceAccount is the account that the user chose, or empty. The API
// server fills in "default" before any webhook runs, so that counts as none.
func (c *RunnerConfig) NamedServiceAccount(spec *corev1.PodSpec) string {
	if name := cmp.Or(c.ServiceAccountName, spec.ServiceAccountName, spec.DeprecatedServiceAccount); name != "default" {
		return name
	}
	return ""
}

// Volume is the work volume that the template yields. Its claim is named after the pod and dies with it.
func (t *WorkVolumeClaimTemplate) Volume() corev1.Volume {
	return corev1.Volume{Name: VolumeWork, VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: t.StorageClassName,
			AccessModes:      t.AccessModes,
			Resources:        t.Resources,
			VolumeMode:       new(corev1.PersistentVolumeFilesystem),
		}},
	}}}
}
