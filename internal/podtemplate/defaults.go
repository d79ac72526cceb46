package podtemplate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/hash"
	"github.com/paddock/paddock/internal/poddefaults"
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
	// Pod is what an administrator has set for all pods.
	Pod poddefaults.Defaults `json:"pod,omitzero"`
}

// DefaultOfficialImage is pinned, since hooks 0.8 would otherwise pull the latest tag for every job.
const DefaultOfficialImage = "ghcr.io/actions/actions-runner:2.336.0"

// Complete fills in what a pod spec needs to be valid before injection: the runner, images and the account.
func (d Defaults) Complete(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) {
	spec.EphemeralContainers = nil
	leaveToScheduler(spec)
	if v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerRunner) == nil {
		spec.Containers = slices.Insert(spec.Containers, 0, corev1.Container{Name: v1alpha1.ContainerRunner})
	}
	runner := v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerRunner)
	runner.Image = config.RunnerImage(spec, d.runnerImage(config))
	// These go into a template, where no LimitRange or default class has yet passed its values off as the team's.
	d.Pod.Schedule(spec)
	d.Pod.Size(spec, runner)
	if len(spec.ImagePullSecrets) == 0 {
		for _, name := range d.ImagePullSecrets {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	if config.IsComplete() {
		return
	}
	runner.ImagePullPolicy = cmp.Or(runner.ImagePullPolicy, corev1.PullAlways)

	if docker := FindDocker(spec); docker != nil && config.Mode() == v1alpha1.ModeDockerSidecar {
		docker.Image = cmp.Or(docker.Image, d.DockerImage)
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

// InEffect keeps the defaults that still shape a pod whose spec Complete has filled in.
// Hashing only these keeps a changed default from restarting runners that do not use it.
func (d Defaults) InEffect(spec *corev1.PodSpec, config *v1alpha1.RunnerConfig) Defaults {
	mode := config.Mode()
	// The built-in image stays out of the hash, so that a release which pins a newer one restarts nothing.
	if mode != v1alpha1.ModeKubernetes || d.OfficialImage == DefaultOfficialImage ||
		config.PodFlavor(spec, d.runnerImage(config)) == v1alpha1.FlavorOfficial {
		d.OfficialImage = ""
	}
	d.RunnerImage, d.ImagePullSecrets, d.Pod = "", nil, d.Pod.Unapplied()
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
	d.StatusUpdateHook = false
	return d
}

// RevisionHash is the spec hash of a pod from a hand-written StatefulSet. It does not read the
// pod, which other webhooks may have changed: the controller's revision stands for the template.
func (d Defaults) RevisionHash(revision string, config *v1alpha1.RunnerConfig) string {
	inEffect := d.InEffect(&corev1.PodSpec{}, config)
	inEffect.ImagePullSecrets, inEffect.Pod = d.ImagePullSecrets, d.Pod
	return hash.Strings(10, revision, hash.Value(inEffect))
}

// FindDocker returns the container that runs dockerd, wherever the spec has it, or nil.
func FindDocker(spec *corev1.PodSpec) *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(spec.Containers, v1alpha1.ContainerDocker),
		v1alpha1.FindContainer(spec.InitContainers, v1alpha1.ContainerDocker))
}

// WithoutDocker removes that container from a list.
func WithoutDocker(containers []corev1.Container) []corev1.Container {
	return slices.DeleteFunc(containers, func(c corev1.Container) bool { return c.Name == v1alpha1.ContainerDocker })
}
