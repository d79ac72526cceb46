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

	options := corev1.EnvVar{Name: envNodeOptions, Value: loadRedirect}
	own, sources := v1alpha1.FindEnv(container, envNodeOptions), nodeOptionsIn(container.EnvFrom)
	switch {
	case own == nil:
	case strings.HasPrefix(own.Value, loadRedirect):
		return
	case own.ValueFrom != nil:
		sources = append(sources, corev1.EnvVar{Name: envOwnNodeOptions, ValueFrom: own.ValueFrom})
	default:
		sources, options.Value = nil, loadRedirect+" "+own.Value
	}
	if setEnv(container, options); len(sources) > 0 {
		// The kubelet takes the last of them that exists. Without the empty one it could leave the reference as it is.
		at := slices.IndexFunc(container.Env, envNamed(envNodeOptions))
		container.Env[at].Value += " $(" + envOwnNodeOptions + ")"
		sources = slices.Insert(sources, 0, corev1.EnvVar{Name: envOwnNodeOptions})
		container.Env = slices.Insert(container.Env, at, sources...)
	}
}

// nodeOptionsIn refers to the key in each of the sources that would give NODE_OPTIONS, if it has one.
func nodeOptionsIn(sources []corev1.EnvFromSource) (references []corev1.EnvVar) {
	for _, source := range sources {
		key, isPossible := strings.CutPrefix(envNodeOptions, source.Prefix)
		from := &corev1.EnvVarSource{}
		switch {
		case !isPossible || key == "":
			continue
		case source.ConfigMapRef != nil:
			from.ConfigMapKeyRef = &corev1.ConfigMapKeySelector{
				LocalObjectReference: source.ConfigMapRef.LocalObjectReference, Key: key, Optional: new(true),
			}
		case source.SecretRef != nil:
			from.SecretKeyRef = &corev1.SecretKeySelector{
				LocalObjectReference: source.SecretRef.LocalObjectReference, Key: key, Optional: new(true),
			}
		}
		references = append(references, corev1.EnvVar{Name: envOwnNodeOptions, ValueFrom: from})
	}
	return references
}
