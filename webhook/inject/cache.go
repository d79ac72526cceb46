package inject

import (
	_ "embed"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cache/redirect"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

const (
	envNodeOptions = "NODE_OPTIONS"
	// envOwnNodeOptions takes over a reference that the team has given for those.
	envOwnNodeOptions = "PADDOCK_NODE_OPTIONS"

	cacheVolume, cacheDir, cacheFile = "paddock-cache", "/etc/paddock-cache", "redirect.js"
	loadRedirect                     = "--require " + cacheDir + "/" + cacheFile

	// dockerWrapperPath comes before the real program in the PATH of both images.
	dockerWrapperVolume, dockerWrapperPath = "paddock-cache-docker", "/usr/local/sbin/docker"
)

// dockerWrapper carries the redirect into a job's own container, which gets none of the runner's variables.
//
//go:embed docker.sh
var dockerWrapper string

// useCache sends the cache calls of the job's actions to the cluster's cache.
func (b builder) useCache() {
	address := b.Defaults.CacheFor(b.Config)
	if address == "" || b.IsWindows() {
		return
	}
	runner := b.Runner()
	redirectCache(b.pod, runner, redirect.Server{URL: address, CA: b.CacheCA}.Script())
	// An AutoscalingRunnerSet brings its own daemon.
	if b.Mode == v1alpha1.ModeDockerSidecar || b.Mode == v1alpha1.ModeDockerInRunner ||
		b.Mode == v1alpha1.ModeNoDocker && v1alpha1.FindEnv(runner, "DOCKER_HOST") != nil {
		metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, v1alpha1.AnnotationDockerWrapper, dockerWrapper)
		volume := runnerpod.AnnotationVolume(dockerWrapperVolume, "docker", v1alpha1.AnnotationDockerWrapper)
		volume.DownwardAPI.DefaultMode = new(int32(0o555))
		b.addVolume(volume)
		mountAt(runner, corev1.VolumeMount{Name: volume.Name, MountPath: dockerWrapperPath, SubPath: "docker"})
	}
}

// ShareCache gives a kubernetes-mode job's container the redirect, if its runner has it.
func ShareCache(runner, jobPod *corev1.Pod) {
	script := runner.Annotations[v1alpha1.AnnotationCacheRedirect]
	if job := v1alpha1.FindContainer(jobPod.Spec.Containers, "job"); job != nil && script != "" {
		redirectCache(jobPod, job, script)
	}
}

// redirectCache delivers the script through the downward API, since Node does not start if the file is missing.
func redirectCache(pod *corev1.Pod, container *corev1.Container, script string) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationCacheRedirect, script)
	if v1alpha1.FindVolume(&pod.Spec, cacheVolume) == nil {
		pod.Spec.Volumes = append(pod.Spec.Volumes,
			runnerpod.AnnotationVolume(cacheVolume, cacheFile, v1alpha1.AnnotationCacheRedirect))
	}
	mountVolume(container, cacheVolume, cacheDir)

	// The kubelet leaves a reference as it is if there is no such variable, and Node stops reading there.
	options := corev1.EnvVar{Name: envNodeOptions, Value: loadRedirect}
	switch own := v1alpha1.FindEnv(container, envNodeOptions); {
	case own != nil && strings.HasPrefix(own.Value, loadRedirect):
		return
	case own != nil && own.ValueFrom != nil:
		own.Name, options.Value = envOwnNodeOptions, loadRedirect+" $("+envOwnNodeOptions+")"
		container.Env = slices.Insert(container.Env, slices.IndexFunc(container.Env, envNamed(own.Name))+1, options)
		return
	case own != nil:
		options.Value += " " + own.Value
	case len(container.EnvFrom) > 0:
		options.Value += " $(" + envNodeOptions + ")"
	}
	setEnv(container, options)
}
