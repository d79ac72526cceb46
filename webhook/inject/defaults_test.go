package inject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/inject"
)

func TestOnlyAnImageThatAsksGetsTheTokenInTheRunner(t *testing.T) {
	holders := func(config string) (names []string) {
		spec := injected(t, config, runnerWith("env: [{name: RUNNER_TOKEN, value: own}]"))
		for _, container := range append(spec.InitContainers, spec.Containers...) {
			if strings.Contains(toJSON(container.Env), `"key":"token"`) {
				names = append(names, container.Name)
			}
		}
		return names
	}
	for config, want := range map[string][]string{
		"": {v1alpha1.ContainerPrepare}, "image: mine": {v1alpha1.ContainerPrepare}, hooks: {v1alpha1.ContainerPrepare},
		official: {v1alpha1.ContainerRegister}, selfRegistering: {v1alpha1.ContainerRunner},
		"registration: JIT, image: summerwind/actions-runner": nil,
	} {
		assert.Equal(t, want, holders(config), config)
	}
	runner := &injected(t, "registration: ScaleSet, image: summerwind/actions-runner", "").Containers[0]
	assert.Contains(t, env(runner)["ACTIONS_RUNNER_INPUT_JITCONFIG"], "secretKeyRef")
	assert.NotEmpty(t, env(runner)["RUNNER_TOKEN"], "the entrypoint insists on one")
	assert.Empty(t, runner.Command)
}

func TestDockerIsRootOnlyWhereThatIsAskedFor(t *testing.T) {
	const asRunner = `"runAsUser":1001,"runAsGroup":1001,"runAsNonRoot":true`
	rootByDefault := injector
	rootByDefault.Defaults.DockerDaemon = v1alpha1.DockerRoot
	for name, c := range map[string]struct {
		injector            inject.Injector
		config, spec        string
		wantImage, wantUser string
	}{
		"nothing set":                {injector, "", "", "docker:dind-rootless", asRunner},
		"the pool asks":              {injector, root, "", "docker:dind", ""},
		"the operator asks":          {rootByDefault, "", "", "docker:dind", ""},
		"the pool beats it":          {rootByDefault, "dockerDaemon: Rootless", "", "docker:dind-rootless", asRunner},
		"an image of its own":        {injector, "", "containers: [{name: docker, image: mine}]", "mine", ""},
		"a pinned rootless image":    {injector, "", "containers: [{name: docker, image: 'docker:29.1-dind-rootless'}]", "docker:29.1-dind-rootless", asRunner},
		"and what it is made for":    {injector, "dockerDaemon: Rootless", "containers: [{name: docker, image: mine}]", "mine", asRunner},
		"root for the sidecar":       {injector, "", "containers: [{name: docker, securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}}]", "docker:dind-rootless", asRunner},
		"root for the pod":           {injector, "", "securityContext: {runAsUser: 0, runAsGroup: 0}", "docker:dind-rootless", asRunner},
		"another user":               {injector, "", "securityContext: {runAsUser: 7, runAsGroup: 8}", "docker:dind-rootless", `"runAsUser":7,"runAsGroup":8,"runAsNonRoot":true`},
		"an image with another user": {injector, "image: 'summerwind/actions-runner:ubuntu-20.04'", "", "docker:dind-rootless", `"runAsUser":1000,"runAsGroup":1000,"runAsNonRoot":true`},
	} {
		spec := injectedBy(t, c.injector, c.config, c.spec)
		docker := initContainer(spec, v1alpha1.ContainerDocker)
		assert.Equal(t, c.wantImage, docker.Image, name)
		assert.JSONEq(t, strings.TrimSuffix(`{"privileged":true,`+c.wantUser, ",")+"}", toJSON(docker.SecurityContext), name)
		assert.Equal(t, c.wantUser != "", strings.Contains(toJSON(spec.Containers[0].SecurityContext), `"drop":["MKNOD"]`), name)
	}
}

func TestACacheVolumeGetsAFolderForTheRootlessDaemon(t *testing.T) {
	const mount = "containers: [{name: docker, volumeMounts: [{name: cache, mountPath: /var/lib/docker}]}], volumes: [{name: cache, "
	lines := layout(injected(t, "", mount+"persistentVolumeClaim: {claimName: cache}}]"))
	assert.Equal(t, "paddock-docker-data cache:/var/lib/docker", lines[0])
	assert.NotContains(t, lines[1], "paddock-docker-data")
	assert.Len(t, layout(injected(t, "", mount+"emptyDir: {medium: Memory}}]")), len(lines)-1, "anyone can write there")
}

func TestTheDefaultAccountsTokenIsMountedOnlyWhereItIsAskedFor(t *testing.T) {
	const mounted = "volumes: [{name: kube-api-access-x1, projected: {}}], containers: [{name: runner, volumeMounts: [{name: kube-api-access-x1, mountPath: /token}]"
	for _, c := range []struct {
		config, spec string
		want         bool
	}{
		{"", "serviceAccountName: default, " + mounted + "}]", false},
		{official, mounted + "}]", false},
		{"", "automountServiceAccountToken: true, " + mounted + "}]", true},
		{"", "serviceAccountName: deployer, " + mounted + "}]", true},
		{"serviceAccountName: deployer", "serviceAccountName: default, " + mounted + "}]", true},
		{hooks, mounted + "}]", true},
		{"", mounted + ", env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /own.js}]}]", true},
	} {
		text := toJSON(injected(t, c.config, c.spec))
		assert.Equal(t, c.want, strings.Contains(text, "kube-api-access"), c)
		assert.Equal(t, !c.want, strings.Contains(text, `"automountServiceAccountToken":false`), c)
	}
}

func TestTheHooksThemselvesKeepTheDefaultAccountsTokenFromJobPods(t *testing.T) {
	const without = `{"spec":{"automountServiceAccountToken":false}}`
	for fields, want := range map[string]string{
		"": without, "jobPodTemplate: {}": without, "image: mine": "",
		"jobPodTemplate: {automountServiceAccountToken: true}": `{"spec":{"automountServiceAccountToken":true}}`,
	} {
		config, err := v1alpha1.ParseConfig("{repository: a/b, containerMode: kubernetes, " + fields + "}")
		require.NoError(t, err)
		pod := &corev1.Pod{}
		injector.Inject(pod, config)
		assert.Equal(t, want, pod.Annotations[v1alpha1.AnnotationJobPodTemplate], fields)
	}
	own := injected(t, hooks, runnerWith("env: [{name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /own.yaml}]"))
	assert.Equal(t, "/own.yaml", env(&own.Containers[0])["ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE"])
}

func TestRequestsAreFilledInWhereNobodyGivesAny(t *testing.T) {
	requests := func(injector inject.Injector, fields string) []string {
		spec := injectedBy(t, injector, "", fields)
		return []string{toJSON(spec.Containers[0].Resources.Requests), toJSON(initContainer(spec, "docker").Resources.Requests)}
	}
	const docker = `{"cpu":"100m","memory":"256Mi"}`
	assert.Equal(t, []string{`{"cpu":"100m","memory":"512Mi"}`, docker}, requests(injector, ""))
	assert.Equal(t, []string{`{"cpu":"2"}`, docker}, requests(injector, runnerWith("resources: {requests: {cpu: 2}, limits: {memory: 64Mi}}")))
	assert.Equal(t, []string{"null", "null"}, requests(injector, "resources: {limits: {cpu: 1}}"))

	ruled := injector
	ruled.Namespace.LimitRanges = []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Mi")}},
	}}}}
	assert.Equal(t, []string{`{"cpu":"100m"}`, `{"cpu":"100m"}`}, requests(ruled, ""))
}

func TestEveryContainerIsFittedToARestrictedNamespace(t *testing.T) {
	restricted := injector
	restricted.Namespace.PodSecurity = "restricted"
	for _, config := range []string{"dockerEnabled: false", official + ", dockerEnabled: false", hooks} {
		spec := injectedBy(t, restricted, config, "containers: [{name: logs, image: logs}]")
		require.Len(t, layout(spec), 3, config)
		for _, container := range append(spec.InitContainers, spec.Containers...) {
			assert.JSONEq(t, `{"runAsUser": 1001, "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
				"seccompProfile": {"type": "RuntimeDefault"}}`, toJSON(container.SecurityContext), container.Name)
		}
	}
	assert.Nil(t, injected(t, "dockerEnabled: false", "").Containers[0].SecurityContext, "elsewhere jobs keep their sudo")
}

func TestOnlyPaddocksOwnInitContainersSendTheirLogToTheStatus(t *testing.T) {
	spec := injected(t, "", "initContainers: [{name: own, image: own, terminationMessagePolicy: File}]")
	for _, container := range append(spec.InitContainers, spec.Containers...) {
		assert.Equal(t, container.Name == v1alpha1.ContainerPrepare,
			container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError, container.Name)
	}
}
