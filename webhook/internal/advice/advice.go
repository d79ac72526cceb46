// Package advice finds the settings that are accepted but cannot work or have no effect.
// Each warning names the field to change.
package advice

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/webhook/internal/layout"
)

// review is one object's pod, before injection, and the places in the object that its parts come from.
type review struct {
	layout.Layout
	policy           v1alpha1.Policy
	configAt, specAt *field.Path
	// flat is set for the kinds that have ARC's flat pod fields.
	flat *v1alpha1.RunnerSpec
	// isPool is true for the kinds that make several pods of one spec.
	isPool   bool
	warnings []string
}

// For returns the warnings for an object that has passed validation.
func For(object client.Object, policy v1alpha1.Policy) []string {
	at := field.NewPath("spec")
	r := &review{
		policy: policy, configAt: at.Child("template", "spec"), specAt: at.Child("template", "spec"), isPool: true,
	}
	defaults := podtemplate.Defaults{
		RunnerImage: policy.DefaultImage, OfficialImage: policy.OfficialImage, DockerImage: "docker:dind",
	}
	var (
		config *v1alpha1.RunnerConfig
		spec   *corev1.PodSpec
	)
	switch object := object.(type) {
	case *v1alpha1.HorizontalRunnerAutoscaler:
		return NeverRises(object, true)
	case *v1alpha1.RunnerSet:
		config, spec, r.configAt = &object.Spec.RunnerConfig, object.Spec.Template.Spec.DeepCopy(), at
	case *appsv1.StatefulSet:
		config, spec = runnerpod.Config(object.Spec.Template.Annotations), object.Spec.Template.Spec.DeepCopy()
		r.configAt = at.Child("template", "metadata", "annotations").Key(v1alpha1.AnnotationConfig)
	case *corev1.Pod:
		config, spec, r.specAt, r.isPool = runnerpod.Config(object.Annotations), object.Spec.DeepCopy(), at, false
		r.configAt = field.NewPath("metadata", "annotations").Key(v1alpha1.AnnotationConfig)
	case *v1alpha1.Runner:
		r.flat, r.configAt, r.specAt, r.isPool = &object.Spec, at, at, false
	case *v1alpha1.RunnerReplicaSet:
		r.flat = &object.Spec.Template.Spec
	case *v1alpha1.RunnerDeployment:
		r.flat = &object.Spec.Template.Spec
	}
	if r.flat != nil {
		config, spec = &r.flat.RunnerConfig, new(podtemplate.ForRunner(&v1alpha1.Runner{Spec: *r.flat}, defaults).Spec)
	}
	if config == nil {
		return nil
	}
	defaults.Complete(spec, config)
	r.Layout = layout.Of(spec, config)
	// A subPathExpr may use it.
	r.Runner().Env = append(slices.Clip(r.Runner().Env), corev1.EnvVar{Name: "RUNNER_NAME"})
	for _, check := range []func(){
		r.checkGitHubURL, r.checkWindows, r.checkUser, r.checkVariables, r.checkCertificates, r.checkShadowedFields,
		r.checkWorkDir, r.checkOwnVolumes, r.checkSharedDisks, r.checkDocker, r.checkHooks,
	} {
		check()
	}
	return r.warnings
}

func (r *review) warn(at *field.Path, format string, args ...any) {
	r.warnings = append(r.warnings, at.String()+": "+fmt.Sprintf(format, args...))
}

func (r *review) docker() *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(r.Spec.Containers, v1alpha1.ContainerDocker),
		v1alpha1.FindContainer(r.Spec.InitContainers, v1alpha1.ContainerDocker),
		&corev1.Container{Name: v1alpha1.ContainerDocker, Image: "docker:dind"})
}

func (r *review) containerAt(name string) *field.Path {
	switch {
	case v1alpha1.FindContainer(r.Spec.InitContainers, name) != nil:
		return r.specAt.Child("initContainers").Key(name)
	case r.flat != nil && v1alpha1.FindContainer(r.flat.SidecarContainers, name) != nil:
		return r.specAt.Child("sidecarContainers").Key(name)
	default:
		return r.specAt.Child("containers").Key(name)
	}
}

// written is a container as the user wrote it, without what the flat fields add.
func (r *review) written(name string) *corev1.Container {
	return cmp.Or(v1alpha1.FindContainer(r.flat.Containers, name), &corev1.Container{})
}

func (r *review) imageAt() *field.Path {
	if r.Config.Image == "" && r.Runner().Image != r.policy.DefaultImage {
		return r.containerAt(v1alpha1.ContainerRunner).Child("image")
	}
	return r.configAt.Child("image")
}

func (r *review) envAt(variable string) *field.Path {
	if r.flat != nil && len(r.written(v1alpha1.ContainerRunner).Env) == 0 {
		return r.specAt.Child("env").Key(variable)
	}
	return r.containerAt(v1alpha1.ContainerRunner).Child("env").Key(variable)
}

func (r *review) mountsAt(container string) *field.Path {
	switch {
	case r.flat == nil || len(r.written(container).VolumeMounts) > 0:
		return r.containerAt(container).Child("volumeMounts")
	case container == v1alpha1.ContainerDocker:
		return r.specAt.Child("dockerVolumeMounts")
	default:
		return r.specAt.Child("volumeMounts")
	}
}

// checkShadowedFields finds the flat lists that a container's own list takes the place of.
func (r *review) checkShadowedFields() {
	if r.flat == nil {
		return
	}
	runner, docker := r.written(v1alpha1.ContainerRunner), r.written(v1alpha1.ContainerDocker)
	shadowed := func(name string, flat, own int, container, list string) {
		if flat > 0 && own > 0 {
			r.warn(r.specAt.Child(name), "has no effect beside %s; move its items there",
				r.containerAt(container).Child(list))
		}
	}
	shadowed("env", len(r.flat.Env), len(runner.Env), runner.Name, "env")
	shadowed("envFrom", len(r.flat.EnvFrom), len(runner.EnvFrom), runner.Name, "envFrom")
	shadowed("dockerEnv", len(r.flat.DockerEnv), len(docker.Env), docker.Name, "env")
	shadowed("dockerVolumeMounts", len(r.flat.DockerVolumeMounts), len(docker.VolumeMounts), docker.Name,
		"volumeMounts")
}
