package inject

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

const (
	// Any group will do, since the kubelet adds it to the runner's. This is the runner user's own.
	defaultFSGroup = 1001

	jobTemplateVolume = "paddock-job-template"
	jobTemplateDir    = "/etc/paddock"
	jobTemplateFile   = "job-pod-template.yaml"
)

// addContainerHooks sets up kubernetes mode.
func (b builder) addContainerHooks() {
	claim, runner := b.config.WorkVolumeClaimTemplate, b.runner()
	b.addVolume(claim.DeepCopy().Volume())
	mountOnce(runner, v1alpha1.VolumeWork, b.workDir())

	home := runnerHome
	if b.flavor == v1alpha1.FlavorOfficial {
		home = officialHome
		// Newer hooks start an init container from this image, and would otherwise pull the latest one.
		defaultEnv(runner, textVar("ACTIONS_RUNNER_IMAGE", runner.Image))
	}
	setEnv(runner,
		fieldVar("ACTIONS_RUNNER_POD_NAME", "metadata.name"),
		fieldVar("ACTIONS_RUNNER_JOB_NAMESPACE", "metadata.namespace"),
		textVar("ACTIONS_RUNNER_REQUIRE_SAME_NODE", strconv.FormatBool(slices.Contains(claim.AccessModes, corev1.ReadWriteOnce))),
	)
	defaultEnv(runner,
		textVar(runnerpod.EnvContainerHooks, home+"/k8s/index.js"),
		// Without a job container, job code would run with an account that reads every Secret in the namespace.
		textVar("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER", "true"),
	)
	if !b.isWindows() {
		// A fresh volume belongs to root, and the runner is not root.
		spec := &b.pod.Spec
		spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
		spec.SecurityContext.FSGroup = cmp.Or(spec.SecurityContext.FSGroup, new(int64(defaultFSGroup)))
	}
	if b.config.JobPodTemplate != nil {
		b.addJobPodTemplate()
	}
}

// addJobPodTemplate delivers the file through the downward API, so there is no ConfigMap to keep or leak.
func (b builder) addJobPodTemplate() {
	template := b.config.JobPodTemplate
	// The hooks let each field that is present replace theirs, so nothing unset may be encoded.
	var file struct {
		Spec struct {
			Containers         []corev1.Container  `json:"containers,omitempty"`
			Tolerations        []corev1.Toleration `json:"tolerations,omitempty"`
			ServiceAccountName string              `json:"serviceAccountName,omitempty"`
		} `json:"spec"`
	}
	file.Spec.Tolerations, file.Spec.ServiceAccountName = template.Tolerations, template.ServiceAccountName
	if template.Resources != nil {
		file.Spec.Containers = []corev1.Container{{Name: "$job", Resources: *template.Resources}}
	}
	text, _ := json.Marshal(file) // Plain data always encodes, and JSON is YAML.
	metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, v1alpha1.AnnotationJobPodTemplate, string(text))

	b.addVolume(corev1.Volume{Name: jobTemplateVolume, VolumeSource: corev1.VolumeSource{
		DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path:     jobTemplateFile,
			FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: annotationPath(v1alpha1.AnnotationJobPodTemplate)},
		}}},
	}})
	mountOnce(b.runner(), jobTemplateVolume, jobTemplateDir)
	setEnv(b.runner(), textVar("ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE", jobTemplateDir+"/"+jobTemplateFile))
}
