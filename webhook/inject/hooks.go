package inject

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/layout"
)

const (
	// Any group will do, since the kubelet adds it to the runner's.
	// This is the runner user's own, and the one that hooks 0.8 use.
	defaultFSGroup = layout.RunnerUID

	jobTemplateVolume = "paddock-job-template"
	jobTemplateDir    = "/etc/paddock"
	jobTemplateFile   = "job-pod-template.yaml"
)

// addContainerHooks sets up kubernetes mode.
func (b builder) addContainerHooks() {
	claim, runner := b.Config.WorkVolumeClaimTemplate, b.Runner()
	// Hooks 0.8 copy the Node runtimes out of this image. Summerwind's has them in another place.
	externals := b.Defaults.NodeRuntimes()
	if b.Flavor == v1alpha1.FlavorOfficial {
		externals = runner.Image
	}
	setEnv(runner,
		fieldVar("ACTIONS_RUNNER_POD_NAME", "metadata.name"),
		fieldVar("ACTIONS_RUNNER_JOB_NAMESPACE", "metadata.namespace"),
		textVar("ACTIONS_RUNNER_REQUIRE_SAME_NODE",
			strconv.FormatBool(claim != nil && slices.Contains(claim.AccessModes, corev1.ReadWriteOnce))),
	)
	// A variable here would beat a mirror that envFrom names, which the built-in image is no reason to do.
	if externals != podtemplate.NodeRuntimesImage || b.Flavor == v1alpha1.FlavorOfficial ||
		len(runner.EnvFrom) == 0 {
		defaultEnv(runner, textVar("ACTIONS_RUNNER_IMAGE", externals))
	}
	defaultEnv(runner,
		textVar(v1alpha1.EnvContainerHooks, b.HooksPath),
		// Without a job container, job code would run with an account that reads every Secret in the namespace.
		textVar("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true"),
	)
	if !b.IsWindows() {
		// A fresh volume belongs to root, and the runner is not root.
		pod := b.podSecurityContext()
		pod.FSGroup = cmp.Or(pod.FSGroup, new(int64(defaultFSGroup)))
	}
	if b.Config.JobPodTemplate != nil || !b.mayHaveOwnTemplate() {
		b.withJobSize().addJobPodTemplate()
	}
	b.withJobSize().reserveRoomForJob()
}

// mayHaveOwnTemplate reports whether the hooks may read a file that Paddock's would take the place of.
func (b builder) mayHaveOwnTemplate() bool {
	return v1alpha1.FindEnv(b.Runner(), v1alpha1.EnvHookTemplate) != nil || len(b.Runner().EnvFrom) > 0 ||
		!b.Image().IsStock()
}

// hookTemplate is the hooks' template file.
// They let each field that is present replace theirs, so nothing unset may be encoded.
type hookTemplate struct {
	Metadata metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec     struct {
		Containers         []hookContainer               `json:"containers,omitempty"`
		Tolerations        []corev1.Toleration           `json:"tolerations,omitempty"`
		ServiceAccountName string                        `json:"serviceAccountName,omitempty"`
		MountsAccountToken *bool                         `json:"automountServiceAccountToken,omitempty"`
		NodeSelector       map[string]string             `json:"nodeSelector,omitempty"`
		Affinity           *corev1.Affinity              `json:"affinity,omitempty"`
		SecurityContext    *corev1.PodSecurityContext    `json:"securityContext,omitempty"`
		Volumes            []corev1.Volume               `json:"volumes,omitempty"`
		ImagePullSecrets   []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	} `json:"spec"`
}

type hookContainer struct {
	Name            string                       `json:"name"`
	Resources       *corev1.ResourceRequirements `json:"resources,omitempty"`
	SecurityContext *corev1.SecurityContext      `json:"securityContext,omitempty"`
	Env             []corev1.EnvVar              `json:"env,omitempty"`
	VolumeMounts    []corev1.VolumeMount         `json:"volumeMounts,omitempty"`
}

func (b builder) hookTemplate() (file hookTemplate) {
	own, spec := cmp.Or(b.Config.JobPodTemplate, &v1alpha1.JobPodTemplate{}).DeepCopy(), &file.Spec
	file.Metadata.Labels, file.Metadata.Annotations = own.Labels, own.Annotations
	spec.Tolerations, spec.NodeSelector, spec.Affinity = own.Tolerations, own.NodeSelector, own.Affinity
	spec.ServiceAccountName, spec.Volumes, spec.ImagePullSecrets = own.ServiceAccountName, own.Volumes,
		own.ImagePullSecrets
	// The webhook for job pods sees to this too, but it lets them pass while no replica answers.
	spec.MountsAccountToken = own.AutomountServiceAccountToken
	if cmp.Or(own.ServiceAccountName, "default") == "default" {
		spec.MountsAccountToken = cmp.Or(spec.MountsAccountToken, new(false))
	}
	if spec.SecurityContext = own.SecurityContext; own.SecurityContext != nil && b.Hooks != v1alpha1.HooksSharedVolume {
		// The hooks' own would be lost.
		own.SecurityContext.FSGroup = cmp.Or(own.SecurityContext.FSGroup, new(int64(defaultFSGroup)))
	}
	job := hookContainer{
		Resources: own.Resources, SecurityContext: own.ContainerSecurityContext, Env: own.Env,
		VolumeMounts: own.VolumeMounts,
	}
	if !reflect.ValueOf(job).IsZero() {
		job.Name = "$job"
		spec.Containers = []hookContainer{job}
	}
	return file
}

// addJobPodTemplate delivers the file through the downward API, so there is no ConfigMap to keep or leak.
func (b builder) addJobPodTemplate() {
	text, _ := json.Marshal(b.hookTemplate()) // Plain data always encodes, and JSON is YAML.
	metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, v1alpha1.AnnotationJobPodTemplate, string(text))

	b.addVolume(runnerpod.AnnotationVolume(jobTemplateVolume, jobTemplateFile, v1alpha1.AnnotationJobPodTemplate))
	mountVolume(b.Runner(), jobTemplateVolume, jobTemplateDir)
	setEnv(b.Runner(), textVar(v1alpha1.EnvHookTemplate, jobTemplateDir+"/"+jobTemplateFile))
}

// reserveRoomForJob has the scheduler find room for a job pod that will never pass through it. The requests are those
// of an idle sidecar, not added to the runner's, so that a LimitRange which admits both containers still does.
func (b builder) reserveRoomForJob() {
	reserved := b.ReservedForJob()
	// A size spares this container, so there it is made anew, whatever the pod has under its name.
	exists := v1alpha1.FindContainer(b.Spec.InitContainers, v1alpha1.ContainerReserve) != nil
	if len(reserved) == 0 || exists && b.Config.Size == "" {
		return
	}
	b.defaultOfficialUser()
	sidecar := b.helperContainer(v1alpha1.ContainerReserve, "/bin/sh", "-c",
		`trap 'exit 0' TERM; sleep 2147483647 & wait`)
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	// A quota may need every container to name what the runner names.
	runner := sidecar.Resources
	for name, little := range map[corev1.ResourceName]string{
		corev1.ResourceCPU: "100m", corev1.ResourceMemory: "128Mi",
	} {
		own, named := runner.Requests[name]
		if _, isReserved := reserved[name]; named && !isReserved {
			reserved[name] = slices.MinFunc([]resource.Quantity{own, resource.MustParse(little)},
				func(a, b resource.Quantity) int { return a.Cmp(b) })
		}
	}
	sidecar.Resources = corev1.ResourceRequirements{Requests: reserved, Limits: reserved.DeepCopy()}
}
