package inject_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/inject"
)

const loadRedirect = "--require /etc/paddock-cache/redirect.js"

func withCache() inject.Injector {
	cached := injector
	cached.Defaults.CacheURL, cached.CacheCA = "https://cache.test", "PEM"
	return cached
}

func TestTheCacheKeepsATeamsOwnNodeOptions(t *testing.T) {
	for runner, want := range map[string]string{
		"": loadRedirect,
		"env: [{name: NODE_OPTIONS, value: --max-old-space-size=$(SIZE)}]":               loadRedirect + " --max-old-space-size=$(SIZE)",
		"env: [{name: NODE_OPTIONS, valueFrom: {configMapKeyRef: {name: own, key: k}}}]": loadRedirect + " $(PADDOCK_NODE_OPTIONS)",
		"envFrom: [{configMapRef: {name: own}}]":                                         loadRedirect + " $(PADDOCK_NODE_OPTIONS)",
		"envFrom: [{secretRef: {name: other}, prefix: APP_}]":                            loadRedirect,
	} {
		for _, config := range []string{"", official, hooks, "registration: JIT, dockerEnabled: false"} {
			spec := injectedBy(t, withCache(), config, "containers: [{name: runner, "+runner+"}]")
			variables := env(&spec.Containers[0])
			assert.Equal(t, want, variables["NODE_OPTIONS"], config)
			assert.Equal(t, strings.Contains(runner, "name: own"), strings.Contains(variables["PADDOCK_NODE_OPTIONS"], `"own"`))
			assert.Contains(t, toJSON(spec.Containers[0].VolumeMounts), "/etc/paddock-cache")
			assert.Equal(t, config == "" || config == official, strings.Contains(toJSON(spec.Containers[0].VolumeMounts), "/usr/local/sbin/docker"))
		}
	}
}

func TestAPoolWithoutTheCacheIsAsBefore(t *testing.T) {
	assert.Equal(t, injected(t, "", ""), injectedBy(t, withCache(), "cache: false", ""))
	assert.Equal(t, injected(t, "", "os: {name: windows}"), injectedBy(t, withCache(), "", "os: {name: windows}"))
	on, off := &v1alpha1.RunnerConfig{}, &v1alpha1.RunnerConfig{Cache: new(false)}
	assert.Equal(t, injector.Defaults.RevisionHash("1", off), withCache().Defaults.RevisionHash("1", off))
	assert.NotEqual(t, injector.Defaults.RevisionHash("1", on), withCache().Defaults.RevisionHash("1", on))
}

func TestAJobPodGetsItsRunnersRedirect(t *testing.T) {
	for _, i := range []inject.Injector{injector, withCache()} {
		runner, job := &corev1.Pod{}, &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "job"}, {Name: "redis"}}}}
		i.Inject(runner, &v1alpha1.RunnerConfig{Repository: "acme/app", ContainerMode: "kubernetes"})
		inject.ShareCache(runner, job)
		inject.ShareCache(runner, job)
		assert.Equal(t, corev1.Container{Name: "redis"}, job.Spec.Containers[1])
		if i.CacheCA == "" {
			assert.Equal(t, corev1.Container{Name: "job"}, job.Spec.Containers[0])
			continue
		}
		assert.Equal(t, loadRedirect, env(&job.Spec.Containers[0])["NODE_OPTIONS"])
		assert.Len(t, job.Spec.Volumes, 1)
		assert.Contains(t, job.Annotations[v1alpha1.AnnotationCacheRedirect], `main({"url":"https://cache.test","ca":"PEM"});`)
	}
}

func TestTheDockerWrapperChangesOnlyTheAgentsJobContainer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("The wrapper is for Linux pods.")
	}
	first, second, work := t.TempDir(), t.TempDir(), t.TempDir()
	wrapper, err := os.ReadFile("docker.sh")
	require.NoError(t, err)
	file := filepath.Join(first, "redirect.js")
	for name, content := range map[string]string{
		file: "script", first + "/docker": strings.ReplaceAll(string(wrapper), "/etc/paddock-cache/redirect.js", file),
		second + "/docker": "#!/bin/sh\n[ $1$4 = inspectnode:24 ] && echo NODE_OPTIONS=--own || printf '%s|' \"$@\"",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o700))
	}
	docker := func(arguments string) string {
		command := exec.Command("/bin/sh", "-c", "docker "+arguments)
		command.Env = []string{"PATH=" + first + ":" + second + ":/usr/bin:/bin"}
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	assert.Equal(t, "run|a b|", docker("run 'a b'"))
	assert.Equal(t, "create|--entrypoint|tail|own|", docker("create --entrypoint tail own"))
	assert.Equal(t,
		"create|-v|"+work+"/.paddock-cache.js:"+file+":ro|-e|NODE_OPTIONS=--require "+file+" --own|-v|"+work+":/__w|--entrypoint|tail|node:24|-f|/dev/null|",
		docker("create -v "+work+":/__w --entrypoint tail node:24 -f /dev/null"))
	assert.FileExists(t, work+"/.paddock-cache.js")
}
