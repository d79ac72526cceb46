package podtemplate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
)

// Defaults are the operator's settings that shape a pod. The JSON names feed the spec hash and must not change.
type Defaults struct {
	RunnerImage          string   `json:"runnerImage,omitempty"`
	DockerImage          string   `json:"dockerImage,omitempty"`
	DockerGID            string   `json:"dockerGID,omitempty"`
	DockerRegistryMirror string   `json:"dockerRegistryMirror,omitempty"`
	ImagePullSecrets     []string `json:"imagePullSecrets,omitempty"`
	CommonLabels         []string `json:"commonLabels,omitempty"`
	// GitHubURL is the web address that goes with the operator's credential, with a trailing slash.
	GitHubURL        string `json:"githubURL,omitempty"`
	StatusUpdateHook bool   `json:"statusUpdateHook,omitempty"`
	// OfficialImage is the image of runners without a token, and gives the job pods of
	// Summerwind runners their Node runtimes. Empty means DefaultOfficialImage.
	OfficialImage string `json:"officialImage,omitempty"`
	// DockerDaemon is for sidecars that name neither a daemon nor an image.
	// RootlessDockerImage then takes the place of DockerImage, if that is Rootless.
	DockerDaemon        v1alpha1.DockerDaemon `json:"dockerDaemon,omitempty"`
	RootlessDockerImage string                `json:"rootlessDockerImage,omitempty"`
	// Pod is what an administrator has set for all pods.
	Pod poddefaults.Defaults `json:"pod,omitzero"`
	// Sizes are those that a config can name.
	Sizes sizes.Catalog `json:"sizes,omitempty"`
	// CacheURL is the address of the cluster's cache, if it has one.
	CacheURL string `json:"cacheURL,omitempty"`
}

// The built-in images.
const (
	// DefaultOfficialImage follows the newest agent, since GitHub refuses each version of it after some months.
	DefaultOfficialImage = "ghcr.io/actions/actions-runner:latest"
	// NodeRuntimesImage is pinned, since hooks 0.8 would otherwise pull it for every job. Its agent never runs.
	NodeRuntimesImage          = "ghcr.io/actions/actions-runner:2.336.0"
	DefaultDockerImage         = "docker:29-dind"
	DefaultRootlessDockerImage = "docker:29-dind-rootless"
)

// NodeRuntimes is the image from which hooks 0.8 fill the job pods of a runner whose own image will not do.
func (d Defaults) NodeRuntimes() string {
	if d.OfficialImage == "" || d.OfficialImage == DefaultOfficialImage {
		return NodeRuntimesImage
	}
	return d.OfficialImage
}

// CacheFor is the address of the cache that a pool's jobs use. It is empty for GitHub's.
func (d Defaults) CacheFor(config *v1alpha1.RunnerConfig) string {
	if config.Cache != nil && !*config.Cache {
		return ""
	}
	return d.CacheURL
}

// Complete fills in what a pod spec needs to be valid before injection: the runner, images and the account.
func (d Defaults) Complete(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) {
	spec.EphemeralContainers = nil
	leaveToScheduler(spec)
	runner := ensureRunner(&spec.Containers)
	runner.Image = config.RunnerImage(spec, d.runnerImage(config))
	// These go into a template, where no LimitRange or default class has yet passed its values off as the team's.
	if size := d.Sizes.Of(config); size != nil {
		size.Schedule(spec)
	}
	d.Pod.Schedule(spec)
	d.Pod.Secure(spec)
	d.Pod.Provide(spec, runner)
	d.Pod.Export(runner)
	if len(spec.ImagePullSecrets) == 0 {
		for _, name := range d.ImagePullSecrets {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	if config.HasOwnTemplate() {
		return
	}
	runner.ImagePullPolicy = cmp.Or(runner.ImagePullPolicy, corev1.PullAlways)

	if docker := FindDocker(spec); docker != nil && config.Mode() == v1alpha1.ModeDockerSidecar {
		docker.Image = cmp.Or(docker.Image, d.SidecarImage(config))
	}
	account := config.NamedServiceAccount(spec)
	if config.Mode() == v1alpha1.ModeKubernetes {
		spec.Containers = WithoutDocker(spec.Containers)
		account = cmp.Or(account, v1alpha1.ProvidedServiceAccount)
	}
	if account != "" {
		spec.ServiceAccountName, spec.DeprecatedServiceAccount = account, account
	}
}

func ensureRunner(containers *[]corev1.Container) *corev1.Container {
	if v1alpha1.FindContainer(*containers, v1alpha1.ContainerRunner) == nil {
		*containers = slices.Insert(*containers, 0, corev1.Container{Name: v1alpha1.ContainerRunner})
	}
	return v1alpha1.FindContainer(*containers, v1alpha1.ContainerRunner)
}

// leaveToScheduler turns nodeName into an affinity for that node, as a DaemonSet has, since a bound pod has no gate.
func leaveToScheduler(spec *corev1.PodSpec) {
	if spec.NodeName == "" {
		return
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if *required == nil || len((*required).NodeSelectorTerms) == 0 {
		*required = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeName},
		})
	}
	spec.NodeName = ""
}

func (d Defaults) runnerImage(config *v1alpha1.RunnerConfig) string {
	if config.UsesToken() {
		return d.RunnerImage
	}
	return cmp.Or(d.OfficialImage, DefaultOfficialImage)
}

// inEffect keeps the defaults that still shape a pod whose spec Complete has filled in.
// Hashing only these keeps a changed default from restarting runners that do not use it.
func (d Defaults) inEffect(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) Defaults {
	mode := config.Mode()
	// The built-in image stays out of the hash, so that a release which pins a newer one restarts nothing.
	if mode != v1alpha1.ModeKubernetes || d.NodeRuntimes() == NodeRuntimesImage ||
		config.PodFlavor(spec, d.runnerImage(config)) == v1alpha1.FlavorOfficial {
		d.OfficialImage = ""
	}
	d.RunnerImage, d.ImagePullSecrets, d.Pod = "", nil, d.Pod.Unapplied()
	size := d.Sizes.Of(config)
	if d.Sizes = nil; size != nil {
		d.Sizes = sizes.Catalog{config.Size: *size}
	}
	// The sidecar's image stands for its kind of daemon too.
	d.DockerImage, d.DockerDaemon, d.RootlessDockerImage = d.SidecarImage(config), "", ""
	if mode != v1alpha1.ModeDockerSidecar {
		d.DockerImage, d.DockerGID = "", ""
	}
	if FindDocker(spec) != nil {
		d.DockerImage = ""
	}
	if config.DockerRegistryMirror != nil || mode == v1alpha1.ModeKubernetes || mode == v1alpha1.ModeNoDocker {
		d.DockerRegistryMirror = ""
	}
	if config.GitHubAPICredentialsFrom.SecretName() != "" {
		d.GitHubURL = ""
	}
	// The hook patches a Runner, whose controller turns it on and hashes that.
	d.StatusUpdateHook, d.CacheURL = false, d.CacheFor(config)
	return d
}

// RevisionHash is the spec hash of a pod from a hand-written StatefulSet. It does not read the
// pod, which other webhooks may have changed: the controller's revision stands for the template.
func (d Defaults) RevisionHash(revision string, config *v1alpha1.RunnerConfig) string {
	kept := d.inEffect(&corev1.PodSpec{}, config)
	kept.ImagePullSecrets, kept.Pod = d.ImagePullSecrets, d.Pod
	return hash.Strings(10, revision, hash.Value(kept))
}
