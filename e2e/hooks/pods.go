package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// JobContainer is the name of the container in which steps run.
const JobContainer = "job"

var idle = []string{"tail", "-f", "/dev/null"}

func (h *Hooks) container(name string, from Container) corev1.Container {
	container := corev1.Container{
		Name: name, Image: from.Image, VolumeMounts: []corev1.VolumeMount{{Name: "work", MountPath: "/__w"}},
	}
	if from.EntryPoint != "" {
		container.Command, container.Args = []string{from.EntryPoint}, from.EntryPointArgs
	}
	switch {
	case h.Version == NoVolume:
		container.VolumeMounts = append(container.VolumeMounts,
			corev1.VolumeMount{Name: "externals", MountPath: "/__e"},
			corev1.VolumeMount{Name: "github", MountPath: "/github"})
	case name == JobContainer:
		container.VolumeMounts = append(container.VolumeMounts,
			corev1.VolumeMount{Name: "work", MountPath: "/__e", SubPath: "externals"},
			corev1.VolumeMount{Name: "work", MountPath: "/github/home", SubPath: "_temp/_github_home"},
			corev1.VolumeMount{Name: "work", MountPath: "/github/workflow", SubPath: "_temp/_github_workflow"})
	}
	return container
}

func (h *Hooks) jobPod(ctx context.Context, job Container, services []Container) (*corev1.Pod, error) {
	job.EntryPoint, job.EntryPointArgs = idle[0], idle[1:]
	pod := &corev1.Pod{
		ObjectMeta: h.meta("-workflow"),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{h.container(JobContainer, job)}},
	}
	for _, service := range services {
		name, _, _ := strings.Cut(path.Base(service.Image), ":")
		pod.Spec.Containers = append(pod.Spec.Containers, h.container(name, service))
	}
	if h.Version == NoVolume {
		const user = 1001
		pod.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(user))}
		pod.Spec.InitContainers = []corev1.Container{{
			Name: "fs-init", Image: cmp.Or(h.Env["ACTIONS_RUNNER_IMAGE"], "ghcr.io/actions/actions-runner:latest"),
			Command:         []string{"sh", "-c", "mv /home/runner/externals/* /mnt/externals/"},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(user)), RunAsGroup: new(int64(user))},
			VolumeMounts:    []corev1.VolumeMount{{Name: "externals", MountPath: "/mnt/externals"}},
		}}
	}
	return pod, h.finish(ctx, pod)
}

func (h *Hooks) stepPod(ctx context.Context, step Container) (*corev1.Pod, error) {
	if h.Version == NoVolume {
		step.EntryPoint, step.EntryPointArgs = idle[0], idle[1:]
	}
	pod := &corev1.Pod{
		ObjectMeta: h.meta(randomSuffix("step")),
		Spec:       corev1.PodSpec{Containers: []corev1.Container{h.container(JobContainer, step)}},
	}
	return pod, h.finish(ctx, pod)
}

// finish gives a pod its volumes and its node, and merges the template into it.
func (h *Hooks) finish(ctx context.Context, pod *corev1.Pod) error {
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	if h.Version == NoVolume {
		empty := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		pod.Spec.Volumes = []corev1.Volume{
			{Name: "externals", VolumeSource: empty}, {Name: "github", VolumeSource: empty},
			{Name: "work", VolumeSource: empty},
		}
		return h.mergeTemplate(pod)
	}
	runner, err := h.Cluster.CoreV1().Pods(h.Namespace).Get(ctx, h.runnerName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	claim := cmp.Or(h.Env["ACTIONS_RUNNER_CLAIM_NAME"], runner.Name+"-work")
	pod.Spec.NodeName = runner.Spec.NodeName
	pod.Spec.Volumes = []corev1.Volume{
		{
			Name: "work", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
			},
		},
	}
	return h.mergeTemplate(pod)
}

// fields is a JSON object. What matters is which keys it has, since even an empty one replaces the hooks' own value.
type fields map[string]json.RawMessage

func (h *Hooks) mergeTemplate(pod *corev1.Pod) error {
	var template struct {
		Metadata metav1.ObjectMeta
		Spec     fields
	}
	if err := yaml.Unmarshal(h.Template, &template); err != nil {
		return err
	}
	maps.Copy(pod.Labels, template.Metadata.Labels)
	pod.Annotations = template.Metadata.Annotations
	var containers []fields
	if raw, ok := template.Spec["containers"]; ok {
		if err := json.Unmarshal(raw, &containers); err != nil {
			return err
		}
		delete(template.Spec, "containers")
	}
	err := overlay(&pod.Spec, template.Spec, "volumes")
	for _, from := range containers {
		var name string
		err = errors.Join(err, json.Unmarshal(from["name"], &name))
		if !strings.HasPrefix(name, "$") {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{})
			err = errors.Join(err, overlay(&pod.Spec.Containers[len(pod.Spec.Containers)-1], from))
		} else if i := slices.IndexFunc(pod.Spec.Containers,
			func(c corev1.Container) bool { return "$"+c.Name == name }); i >= 0 {
			delete(from, "name")
			delete(from, "image")
			err = errors.Join(err, overlay(&pod.Spec.Containers[i], from, "env", "volumeMounts", "ports"))
		}
	}
	return err
}

// overlay replaces each field of base that from has, except for the named lists, which it appends to.
func overlay[T any](base *T, from fields, appended ...string) error {
	var own fields
	data, err := json.Marshal(base)
	err = errors.Join(err, json.Unmarshal(data, &own))
	for key, value := range from {
		if existing, ok := own[key]; ok && slices.Contains(appended, key) {
			var first, second []json.RawMessage
			err = errors.Join(err, json.Unmarshal(existing, &first), json.Unmarshal(value, &second))
			value, _ = json.Marshal(append(first, second...))
		}
		own[key] = value
	}
	data, _ = json.Marshal(own)
	*base = *new(T)
	return errors.Join(err, json.Unmarshal(data, base))
}
