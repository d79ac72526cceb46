package scenarios

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

func TestEachPodTakesOneJobAndIsReplaced(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		p := tm.up(pool{kind: kind, replicas: 2})
		first := tm.uids()

		runners := map[string]bool{}
		for _, job := range tm.run(6) {
			runners[job.Runner] = true
		}
		assert.Len(t, runners, 6, "each job has a runner of its own")
		p.untilSettled()
		assert.NotContains(t, tm.uids(), first[0])
		assert.Len(t, tm.tokenSecrets(), 1)
		assert.Empty(t, tm.events(), "ordinary work is no news")
	}, runnerSet, statefulSet, deployment, replicaSet)
}

func TestRunnerSetThroughKubectl(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	output, err := tm.tryApply(`
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: smallest}
spec:
  ephemeral: false
  replicas: 2
  repository: acme/app
  serviceName: smallest
  selector: {matchLabels: {app: smallest}}
  template: {metadata: {labels: {app: smallest}}}
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: bare}
spec: {organization: acme, labels: [bare]}
`)
	require.NoError(t, err)
	assert.NotContains(t, output, "Warning")
	tm.kubectl("wait", "--for=condition=Ready", "runnersets", "--all", "--timeout=90s")
	tm.hold("smallest-0")
	untilEqual(tm, "the table", "NAME DESIRED CURRENT UP-TO-DATE READY AVAILABLE BUSY REASON AGE smallest 2 2 2 2 2 1 RunnersOnline", func() string {
		fields := strings.Fields(tm.kubectl("get", "runnerset", "smallest"))
		return strings.Join(fields[:len(fields)-1], " ")
	})
	assert.Equal(t, "pod/smallest-0\npod/smallest-1\n", tm.kubectl("get", "pods", "-l", "app=smallest,runnerset-name=smallest", "-o", "name"))

	tm.kubectl("scale", "runnerset", "bare", "--replicas=3")
	tm.untilOnline("bare", 3)
	assert.Contains(t, tm.kubectl("get", "runnerset", "bare", "--subresource=scale", "-o", "yaml"), "selector: "+v1alpha1.LabelRunnerSet+"=bare")

	tm.up(pool{kind: deployment, replicas: 1, config: "labels: [new]"})
	assert.Regexp(t, `ci +acme/app +\["new"\] +1 +1 +1 +1 +0 +RunnersOnline`, tm.kubectl("get", "rdeploy"))

	_, err = tm.tryApply((&pool{kind: runnerSet, name: "typo", pod: "containers: [{name: runner, resource: {}}]"}).manifest())
	require.ErrorContains(t, err, `unknown field "spec.template.spec.containers[0].resource"`)
}

func TestReadyDoesNotFlipBetweenJobs(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 1})
		changes, err := tm.Client.Watch(t.Context(), &v1alpha1.RunnerSetList{}, client.InNamespace(tm.namespace))
		require.NoError(t, err)
		defer changes.Stop()

		tm.run(5)
		tm.restart()
		tm.run(1)
		tm.afterPasses()
		tm.annotate(runnerSet, "ci", "end", "true")
		for change := range changes.ResultChan() {
			set, _ := change.Object.(*v1alpha1.RunnerSet)
			require.NotEqual(t, watch.Error, change.Type)
			assert.True(t, meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionReady), set.Status.Conditions)
			if set.Annotations["end"] != "" {
				return
			}
		}
	})
}

func TestWholeTemplateReachesThePod(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		nodes, placement := tm.addNodes("tainted")
		tm.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {A: b}}")
		p := tm.up(pool{replicas: 1, pod: placement + `, securityContext: {runAsUser: 1234},
    affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}},
    initContainers: [{name: prepare, image: busybox, volumeMounts: [{name: work, mountPath: /w}]}],
    containers: [
      {name: logs, image: busybox, volumeMounts: [{name: runner, mountPath: /r}]},
      {name: docker, resources: {limits: {memory: 1Gi}}},
      {name: runner, envFrom: [{configMapRef: {name: settings}}], env: [{name: MINE, value: x}, {name: RUNNER_TOKEN, value: mine}]}]`})

		pod := get[corev1.Pod](tm, "ci-0")
		assert.Equal(t, nodes[0], pod.Spec.NodeName)
		assert.EqualValues(t, 1234, *pod.Spec.SecurityContext.RunAsUser)
		assert.NotNil(t, pod.Spec.Affinity.NodeAffinity)
		assert.Equal(t, "x", envOf(runnerOf(pod), "MINE").Value)
		assert.Equal(t, corev1.EnvVar{Name: "RUNNER_TOKEN", Value: "not-a-token"}, envOf(runnerOf(pod), "RUNNER_TOKEN"))
		require.Len(t, pod.Spec.InitContainers, 3)
		assert.NotNil(t, envOf(&pod.Spec.InitContainers[2], "ACTIONS_RUNNER_INPUT_TOKEN").ValueFrom.SecretKeyRef)
		docker := pod.Spec.InitContainers[1]
		assert.Equal(t, []string{"prepare", "docker:29-dind-rootless", "1Gi"}, []string{pod.Spec.InitContainers[0].Name, docker.Image, docker.Resources.Limits.Memory().String()})

		// The sidecar named logs keeps the pod Running after each job.
		tm.run(2)
		p.untilSettled()
	})
}

func TestEveryModeAndFlavorRunsAJob(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	const official = "image: 'ghcr.io/actions/actions-runner:2.336.0', "
	modes := map[string]string{
		"sidecar": "dockerEnabled: true", "inside": "dockerdWithinRunnerContainer: true", "none": "dockerEnabled: false", "hooks": kubernetesMode,
		"official-sidecar": official + "dockerMTU: 1400", "official-none": official + "dockerEnabled: false", "official-hooks": official + kubernetesMode,
		"official-no-claim": official + "containerMode: kubernetes",
	}
	for name, config := range modes {
		tm.add(pool{name: name, replicas: 1, config: config + ", labels: [" + name + "]"})
	}
	for name := range modes {
		assert.True(t, strings.HasPrefix(tm.run(1, name)[0].Runner, name+"-0-"))
	}
}

func TestTheOfficialCommandTellsADerivedImageAndSettingsThatCannotWorkAreNamed(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		p := &pool{tm: tm, kind: runnerSet, name: "ci", replicas: 1, pod: "containers: [{name: runner, image: " + nodesim.ImageDerived +
			", command: [/home/runner/run.sh], env: [{name: RUNNER_WORKDIR, value: /w}]}]"}
		output, err := tm.tryApply(p.manifest())
		require.NoError(t, err)
		assert.Contains(t, output, "Warning: spec.template.spec.containers[runner].env[RUNNER_WORKDIR]: is overridden; set workDir")
		tm.run(1)
	})
}

func TestLabelsAndGroupsStayText(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, values("commonRunnerLabels={shared}"))
		labels, group := []string{`$(RUNNER_ORG)`, `$$ "quoted" 'too'`, "größe 2", "; rm -rf"}, `$(HOME) & "co"`
		tm.GitHub.Configure(func(s *githubsim.Settings) { s.Groups = []githubsim.Group{{Scope: "acme", Name: group}} })
		config := fmt.Sprintf("labels: %s, group: %q", toJSON(labels), group)
		tm.add(pool{replicas: 1, scope: "organization: acme", config: config})
		tm.add(pool{kind: statefulSet, name: "plain", replicas: 1, scope: "organization: acme", config: config + ", image: ghcr.io/actions/actions-runner"})

		tm.untilOnline("", 2)
		for _, runner := range tm.online("") {
			assert.Equal(t, slices.Concat([]string{"self-hosted", "Linux", "X64"}, labels, []string{"shared"}), runner.Labels)
			assert.Equal(t, group, runner.Group)
		}
	})
}

func TestPersistentRunnerKeepsItsPod(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.up(pool{replicas: 1, config: "ephemeral: false"})
		before := tm.uids()
		jobs := tm.run(3)
		assert.Equal(t, jobs[0].Runner, jobs[2].Runner)
		tm.afterPasses()
		assert.Equal(t, before, tm.uids())
	})
}

func TestBarePodAndJobBecomeRunners(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	template := func(label string) string {
		return fmt.Sprintf(`labels: {%s: "true"}, annotations: {%s: "{repository: acme/app, labels: [%s]}"}}, `+
			`spec: {restartPolicy: Never, containers: [{name: runner, image: summerwind/actions-runner}]}`, v1alpha1.LabelRunner, v1alpha1.AnnotationConfig, label)
	}
	tm.create("{apiVersion: v1, kind: Pod, metadata: {name: bare, " + template("bare") + "}")
	tm.create("{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {completions: 2, template: {metadata: {" + template("batch") + "}}}")
	tm.run(1, "bare")
	tm.run(2, "batch")
	untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	untilEqual(tm, "token Secrets", 0, func() int { return len(tm.tokenSecrets()) })
}

func TestAnotherWebhooksChangeRestartsNothing(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.addMutatingWebhook(`[
		{"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "AWS_ROLE_ARN", "value": "arn:aws:iam::1:role/ci"}},
		{"op": "add", "path": "/spec/volumes/-", "value": {"name": "aws-iam-token", "emptyDir": {}}}]`)
	for _, kind := range []string{runnerSet, statefulSet, deployment} {
		tm.up(pool{kind: kind, name: strings.ToLower(kind), replicas: 1})
	}
	before := tm.uids()
	tm.afterPasses()
	assert.Equal(t, before, tm.uids())
	assert.Len(t, tm.starts(), 3)
	for _, pod := range tm.pods() {
		assert.NotEmpty(t, envOf(runnerOf(&pod), "AWS_ROLE_ARN").Value)
	}
}

func TestForeignStatefulSetIsNeverAdopted(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.create(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ci}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: db, image: postgres}]}}}}`)
		p := tm.add(pool{replicas: 1})
		assert.Contains(t, p.untilReason(v1alpha1.ReasonNameConflict), "StatefulSet ci is not this RunnerSet's")
		set := get[appsv1.StatefulSet](tm, "ci")
		assert.Empty(t, set.OwnerReferences)
		assert.EqualValues(t, 1, set.Generation)

		require.NoError(t, tm.Client.Delete(tm.ctx, set))
		p.untilSettled()
	})
}

func TestEditedStatefulSetIsRestoredAndABadTemplateKeepsTheLastGoodOne(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 1})
	tm.kubectl("set", "image", "statefulset/ci", "runner=other")
	untilEqual(tm, "the image", "summerwind/actions-runner:latest", func() string {
		return get[appsv1.StatefulSet](tm, "ci").Spec.Template.Spec.Containers[0].Image
	})

	p.pod = "containers: [{name: runner, volumeMounts: [{name: undeclared, mountPath: /x}]}]"
	p.apply()
	assert.Contains(t, p.untilReason(v1alpha1.ReasonInvalidSpec), "undeclared")
	tm.run(2)
}

func TestTokenSecretIsRepairedAndAForeignOneReported(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	p := tm.up(pool{replicas: 1})
	secret := tm.tokenSecrets()[0]
	good := string(secret.Data["token"])

	secret.Data["token"], secret.Labels, secret.Immutable = []byte("tampered"), nil, new(true)
	require.NoError(t, tm.Client.Update(tm.ctx, &secret))
	untilEqual(tm, "the token is restored", true, func() bool { return string(get[corev1.Secret](tm, secret.Name).Data["token"]) == good })
	tm.run(2)

	p.scale(0)
	untilEqual(tm, "token Secrets", 0, func() int { return len(tm.tokenSecrets()) })
	tm.putSecret(tm.namespace, secret.Name, map[string]string{"token": "theirs"})
	p.scale(1)
	assert.Contains(t, p.untilReason(v1alpha1.ReasonNameConflict), "delete secret "+secret.Name)
	assert.Empty(t, tm.ungated())
	assert.Equal(t, "theirs", string(get[corev1.Secret](tm, secret.Name).Data["token"]))

	tm.kubectl("delete", "secret", secret.Name)
	p.untilSettled()
}

func TestSetsOfOneScopeShareAListAndAToken(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		for i := range 4 {
			tm.up(pool{name: fmt.Sprint("set", i), replicas: 1, scope: "organization: ACME"})
		}
		assert.Equal(t, 1, tm.requests(func(r githubsim.Request) bool { return r.Method == http.MethodPost }))
		tm.afterPasses()
		tm.afterPasses()
		requests := tm.GitHub.Requests()
		for _, request := range requests[len(requests)-2:] {
			assert.Equal(t, http.StatusNotModified, request.Status, "an unchanged list is free")
		}
	})
}
