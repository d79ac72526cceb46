package webhook

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	jsonpatchapply "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/webhook/inject"
)

var injector = inject.Injector{Defaults: podtemplate.Defaults{RunnerImage: "runner", DockerImage: "docker", DockerRegistryMirror: "https://$mirror"}}

// admit applies the patch to the raw pod, as the API server does, and says how many operations it had.
func admit(t require.TestingT, raw []byte, config *v1alpha1.RunnerConfig) (patched []byte, operations int) {
	pod := &corev1.Pod{}
	require.NoError(t, json.Unmarshal(raw, pod))
	patch := Patch(raw, pod, func(pod *corev1.Pod) { injector.Inject(pod, config) })
	if len(patch) == 0 {
		return raw, 0
	}
	decoded, err := jsonpatchapply.DecodePatch(mustJSON(patch))
	require.NoError(t, err)
	patched, err = decoded.Apply(raw)
	require.NoError(t, err)

	result := &corev1.Pod{}
	require.NoError(t, json.Unmarshal(patched, result))
	require.JSONEq(t, string(mustJSON(pod)), string(mustJSON(result)), "the patch has the effect of the injection")
	return patched, len(patch)
}

func mustJSON[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

func TestFieldsNewerThanOurTypesStayWhereTheyWere(t *testing.T) {
	patched, _ := admit(t, []byte(`{"future": "pod", "metadata": {"name": "a"}, "spec": {"future": "spec", "activeDeadlineSeconds": 9007199254740993,
		"volumes": [{"name": "mine", "futureSource": {"a": 1}}],
		"initContainers": [{"name": "prepare", "image": "a", "future": "prepare"}],
		"containers": [
			{"name": "docker", "future": "docker", "env": [{"name": "A", "valueFrom": {"futureRef": {}}}]},
			{"name": "logs", "image": "a", "future": "logs"}]}}`), &v1alpha1.RunnerConfig{Repository: "a/b", ImageFlavor: v1alpha1.FlavorOfficial})

	type container struct{ Name, Future string }
	var pod struct {
		Future string
		Spec   struct {
			Future                     string
			InitContainers, Containers []container
		}
	}
	require.NoError(t, json.Unmarshal(patched, &pod))
	assert.Equal(t, []string{"pod", "spec"}, []string{pod.Future, pod.Spec.Future})
	assert.Equal(t, []container{{"runner", ""}, {"logs", "logs"}}, pod.Spec.Containers)
	assert.Equal(t, []container{{"prepare", "prepare"}, {"paddock-externals", ""}, {"docker", "docker"}, {"paddock-register", ""}}, pod.Spec.InitContainers)
	for _, kept := range []string{"futureSource", "futureRef", "9007199254740993"} {
		assert.Equal(t, 1, strings.Count(string(patched), kept), kept)
	}
}

func some[T any](t *rapid.T, label string, options ...T) []T {
	return rapid.Permutation(options).Draw(t, label)[:rapid.IntRange(0, len(options)).Draw(t, label+" count")]
}

func drawConfig(t *rapid.T) *v1alpha1.RunnerConfig {
	return &v1alpha1.RunnerConfig{
		Organization: "acme", Labels: some(t, "labels", "a", "$(B)", "c d"),
		ImageFlavor:                  rapid.SampledFrom([]v1alpha1.ImageFlavor{"", v1alpha1.FlavorOfficial}).Draw(t, "flavor"),
		ContainerMode:                rapid.SampledFrom([]string{"", "", "kubernetes"}).Draw(t, "mode"),
		DockerEnabled:                rapid.Ptr(rapid.Bool(), true).Draw(t, "docker"),
		DockerdWithinRunnerContainer: rapid.Ptr(rapid.Bool(), true).Draw(t, "inside"),
		DockerMTU:                    rapid.Ptr(rapid.Just(int64(1400)), true).Draw(t, "mtu"),
		JobPodTemplate:               rapid.Ptr(rapid.Just(v1alpha1.JobPodTemplate{ServiceAccountName: "job"}), true).Draw(t, "job"),
		WorkVolumeClaimTemplate: &v1alpha1.WorkVolumeClaimTemplate{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
		},
	}
}

func drawContainers(t *rapid.T, names ...string) (containers []corev1.Container) {
	for _, name := range some(t, "containers", names...) {
		container := corev1.Container{Name: name, Image: "own", Args: some(t, "args", "--debug", "--mtu=9000")}
		for _, variable := range some(t, "env", "MINE", "MINE_TOO", "RUNNER_TOKEN", "RUNNER_LABELS", "DOCKER_GROUP_GID") {
			container.Env = append(container.Env, corev1.EnvVar{Name: variable, Value: "own"})
		}
		container.VolumeMounts = some(t, "mounts",
			corev1.VolumeMount{Name: "mine", MountPath: "/mine"}, corev1.VolumeMount{Name: "mine", MountPath: "/run/"},
			corev1.VolumeMount{Name: "work", MountPath: "/elsewhere"}, corev1.VolumeMount{Name: "runner", MountPath: "/runner"})
		containers = append(containers, container)
	}
	return containers
}

// On a failure rapid prints the seed that repeats it.
func TestInjectionIsIdempotentAndLosesNothing(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			config := drawConfig(t)
			before := &corev1.Pod{Spec: corev1.PodSpec{
				InitContainers: drawContainers(t, "prepare", "fetch"), Containers: drawContainers(t, "runner", "docker", "logs"),
				SchedulingGates: some(t, "gates", corev1.PodSchedulingGate{Name: "mine"}),
				Volumes: some(t, "volumes",
					corev1.Volume{Name: "mine", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}},
					corev1.Volume{Name: "runner", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}),
			}}
			raw := mustJSON(before)
			if rapid.Bool().Draw(t, "has an unknown field") {
				raw = append([]byte(`{"future": 1,`), raw[1:]...)
			}
			patched, _ := admit(t, raw, config)
			_, operations := admit(t, patched, config)
			require.Zero(t, operations, "a second call changes nothing")

			after := &corev1.Pod{}
			require.NoError(t, json.Unmarshal(patched, after))
			require.Subset(t, after.Spec.Volumes, append([]corev1.Volume{}, before.Spec.Volumes...))
			require.Subset(t, after.Spec.SchedulingGates, append([]corev1.PodSchedulingGate{}, before.Spec.SchedulingGates...))
			requireDistinct(t, after.Spec.Volumes, func(v corev1.Volume) string { return v.Name })
			all := slices.Concat(after.Spec.InitContainers, after.Spec.Containers)
			requireDistinct(t, all, func(c corev1.Container) string { return c.Name })
			for _, container := range all {
				requireDistinct(t, container.Env, func(v corev1.EnvVar) string { return v.Name })
				requireDistinct(t, container.VolumeMounts, func(m corev1.VolumeMount) string { return path.Clean(m.MountPath) })
			}
			for _, own := range slices.Concat(before.Spec.InitContainers, before.Spec.Containers) {
				if own.Name != "docker" || config.Mode() != v1alpha1.ModeKubernetes {
					requireKept(t, own, v1alpha1.FindContainer(all, own.Name))
				}
			}
		})
	}
}

func requireDistinct[T any](t *rapid.T, items []T, key func(T) string) {
	seen := map[string]bool{}
	for _, item := range items {
		require.False(t, seen[key(item)], "%s is there twice", key(item))
		seen[key(item)] = true
	}
}

func requireKept(t *rapid.T, own corev1.Container, injected *corev1.Container) {
	require.NotNil(t, injected, own.Name)
	require.Equal(t, own.Image, injected.Image)
	for _, arg := range own.Args {
		require.Contains(t, injected.Args, arg)
	}
	for _, mount := range own.VolumeMounts {
		require.Contains(t, injected.VolumeMounts, mount)
	}
	for _, variable := range own.Env {
		if own.Name != "runner" || !strings.HasPrefix(variable.Name, "RUNNER_") {
			require.Contains(t, injected.Env, variable)
		}
	}
}

func TestUpdatesThatLeaveRunnersAlone(t *testing.T) {
	const old = `{"metadata": {"finalizers": ["a"]}, "spec": {"replicas": 2, "organization": "withdrawn"}}`
	for updated, want := range map[string]bool{
		`{"spec": {"replicas": 2, "organization": "withdrawn"}}`:     true,
		`{"spec": {"organization": "withdrawn"}}`:                    true,
		`{"spec": {"replicas": 10001, "organization": "withdrawn"}}`: false,
		`{"spec": {"replicas": 2, "organization": "other"}}`:         false,
	} {
		assert.Equal(t, want, leavesRunnersAlone([]byte(old), []byte(updated)), updated)
	}
}
