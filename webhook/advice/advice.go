// Package advice finds the settings that are accepted but cannot work or have no effect.
// Each warning names the field to change.
package advice

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/webhook/layout"
)

// review is one object's pod, before injection, and the places in the object that its parts come from.
type review struct {
	layout.Layout
	policy           v1alpha1.Policy
	configAt, specAt *field.Path
	// flat is set for the kinds that have ARC's flat pod fields.
	flat *v1alpha1.RunnerSpec
	// isPool is true for the kinds that make several pods of one spec.
	isPool bool
	// daemon is how a Docker sidecar would be set up, and sidecarImage its image unless it names one.
	daemon       v1alpha1.DockerDaemon
	sidecarImage string
	warnings     []string
}

// For returns the warnings for a pool that has passed validation.
func For(pool *kinds.Pool, policy v1alpha1.Policy) []string {
	config := pool.Config
	if config == nil {
		return nil
	}
	r := &review{policy: policy, flat: pool.Flat, isPool: pool.Kind.HasTemplate}
	r.configAt, r.specAt = pool.Kind.Paths()
	defaults := podtemplate.Defaults{
		RunnerImage: policy.DefaultImage, OfficialImage: policy.OfficialImage, DockerDaemon: policy.DefaultDockerDaemon,
		DockerImage: podtemplate.DefaultDockerImage, RootlessDockerImage: podtemplate.DefaultRootlessDockerImage,
	}
	spec := pool.PodSpec(defaults)
	defaults.Complete(spec, config)
	r.Layout, r.daemon, r.sidecarImage = layout.Of(spec, config), defaults.Daemon(spec, config),
		defaults.SidecarImage(config)
	if pool.Kind.ConfigIn == kinds.Nowhere { // The other checks are about what injection adds.
		r.checkCommand()
		return r.warnings
	}
	// A subPathExpr may use it.
	r.Runner().Env = append(slices.Clip(r.Runner().Env), corev1.EnvVar{Name: "RUNNER_NAME"})
	for _, check := range []func(){
		r.checkGitHubURL, r.checkWindows, r.checkUser, r.checkVariables, r.checkCertificates, r.checkShadowedFields,
		r.checkWorkDir, r.checkOwnVolumes, r.checkSharedDisks, r.checkDocker, r.checkHooks, r.checkSize,
	} {
		check()
	}
	return r.warnings
}

func (r *review) warn(at *field.Path, format string, args ...any) {
	r.warnings = append(r.warnings, at.String()+": "+fmt.Sprintf(format, args...))
}

func (r *review) docker() *corev1.Container {
	return cmp.Or(podtemplate.FindDocker(r.Spec),
		&corev1.Container{Name: v1alpha1.ContainerDocker, Image: r.sidecarImage})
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
