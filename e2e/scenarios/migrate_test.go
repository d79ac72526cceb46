package scenarios

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const (
	legacyAPI = "actions.summerwind.dev/v1alpha1"

	// arcTemplates have what "paddock migrate" reads of ARC's controller. On the simulated nodes it does nothing.
	arcTemplates = `
{{- with .Values.authSecret }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $.Release.Name }}-credential, labels: {app.kubernetes.io/managed-by: Helm}}
stringData: {github_token: {{ .github_token }}}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: {app.kubernetes.io/part-of: {{ .Chart.Description }}}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: manager
          image: example.test/{{ .Chart.Name }}:1
          args: [{{ with .Values.scope }}--watch-namespace={{ .watchNamespace }}{{ end }}]
          env: [{name: GITHUB_TOKEN, valueFrom: {secretKeyRef: {name: {{ .Release.Name }}-credential, key: github_token, optional: true}}}]
`
)

// installARC saves a chart that stands for ARC's controller, and installs it.
func (u newUser) installARC(chart, partOf, group string, kinds []string, values string) {
	u.save("arc/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: %s, version: 1.0.0, description: %s}", chart, partOf))
	u.save("arc/templates/controller.yaml", arcTemplates)
	for _, kind := range kinds {
		u.save("arc/crds/"+kind+".yaml", "---\n"+looseCRD(group, kind)+"\n")
	}
	u.save("arc-values.yaml", values)
	u.enter("helm install arc ./arc -n arc-system --create-namespace -f arc-values.yaml --wait")
}

func (u newUser) installLegacyARC(values string) {
	u.installARC("actions-runner-controller", "arc", v1alpha1.GroupVersion.Group,
		[]string{v1alpha1.KindRunner, replicaSet, deployment, runnerSet, v1alpha1.KindAutoscaler},
		flow(values, fmt.Sprintf("authSecret: {create: true, github_token: %s}, githubEnterpriseServerURL: %q", u.Token, u.GitHubURL)))
}

// arcTeam makes a namespace in which ARC has runners.
func (u newUser) arcTeam(name string) arc {
	tm := *u.team
	tm.namespace = name
	tm.kubectl("create", "namespace", name)
	get[corev1.ServiceAccount](&tm, "default")
	return arc{&tm}
}

// deploy makes a RunnerDeployment of ARC's whose one runner has a job.
func (a arc) deploy(name, fields string) (job int64) {
	spec := "{replicas: 1, template: {spec: " + flow(fields, "organization: acme, labels: ["+name+"]") + "}}"
	owned := a.store(legacyAPI, deployment, name, "", spec)
	a.runner(name+"-abcde-fghij", "acme", a.store(legacyAPI, replicaSet, name+"-abcde", owned, spec))
	job = a.GitHub.Queue(githubsim.Job{Repository: "acme/app", Duration: githubsim.Held, OnlyOn: name + "-abcde-fghij"})
	a.untilWorking(job)
	return job
}

// carryOut runs the steps of a plan as it is printed.
func (u newUser) carryOut(plan string) {
	second := time.Now().Truncate(time.Second)
	u.untilTrue("ARC's pods are from an earlier second", func() bool { return time.Since(second) > time.Second })
	for _, step := range regexp.MustCompile(`\n# \d+\. .*\n`).Split(plan, -1)[1:] {
		if strings.HasPrefix(step, "paddock doctor") {
			u.expect(step, "...")
		} else {
			u.enter(step)
		}
	}
}

// goBack runs the steps under a heading, during the first wait of which a job is still running.
func (u newUser) goBack(heading string, job int64) {
	commands, hours := commandsUnder(u.T, "docs/from-arc.md", heading), regexp.MustCompile(`--timeout=\d+h`)
	u.enter(commands[0])
	_, err := u.try(hours.ReplaceAllString(commands[1], "--timeout=3s"))
	require.Error(u, err, "it waits for the job")
	u.finish(job)
	for _, command := range commands[1:] {
		u.enter(hours.ReplaceAllString(command, "--timeout="+timeout.String()))
	}
}

func TestMigrateFromTheLegacyModeAndBack(t *testing.T) {
	onOwnCluster(t)
	u := startNewUser(t, "arc-system", args(quick...))
	assert.Contains(t, u.enter("paddock migrate"), "nothing to move")
	u.installLegacyARC("syncPeriod: 2m, metrics: {proxy: {image: {tag: v1}}}, env: {HTTPS_PROXY: 'http://me:hunter2@proxy.test'}")
	a := u.arcTeam("team")
	arcsJob := a.deploy("old", "containerMode: Kubernetes")
	a.store(legacyAPI, runnerSet, "set", "", "{repository: acme/app, labels: [set], selector: {matchLabels: {app: set}}, serviceName: set, template: {metadata: {labels: {app: set}}}}")
	a.store(legacyAPI, deployment, "wrong", "", "{replicas: -1, template: {spec: {organization: acme}}}")

	before := u.kubectl("get", "namespace", "team", "-o=yaml")
	plan := u.enter("paddock migrate")
	assert.Equal(t, before, u.kubectl("get", "namespace", "team", "-o=yaml"), "the plan changes nothing")
	assert.Regexp(t, `(?s)arc-system/arc +legacy +all namespaces +arc\n.*team +yes +enabled +acme,acme/app +to be written.*`+
		`team/old\n +differs: .*containerMode.*team/wrong\n +refused: spec.replicas.*metrics.proxy: left out.*env.HTTPS_PROXY: left out.*syncPeriod: 2m`, plan)
	assert.NotContains(t, plan, "hunter2")
	u.kubectl("delete", deployment, "wrong")
	written := func() string {
		return u.kubectl("get", "runnerdeployments,runnersets", `-o=jsonpath={range .items[*]}{.metadata.uid} {.spec.template} {end}`)
	}
	manifests := written()

	u.carryOut(u.enter("paddock migrate"))
	assert.Regexp(t, `team +yes +enabled +acme,acme/app +unchanged`, u.enter("paddock migrate --apply"))
	u.requireRefusal(u.evict("old-abcde-fghij"), "is running a job")
	u.run(1, "old")
	u.finish(arcsJob)
	u.kubectl("wait", "--for=delete", "pod/old-abcde-fghij", "--timeout=90s")
	u.kubectl("wait", "--for=condition=Ready", "runnerdeployment/old", "runnerset/set", "--timeout=90s")

	u.goBack("Go back to the legacy mode", u.hold("set-0"))
	assert.Equal(t, manifests, written())
	assert.Empty(t, u.kubectl("get", "runnerdeployments,runnersets", "-o=jsonpath={.items[*].metadata.finalizers}"))
	untilEqual(u.team, "what is left of Paddock's", "configmap/kube-root-ca.crt\n", func() string {
		return u.kubectl("get", "runnerreplicasets,runners,statefulsets,pods,secrets,configmaps", "-o=name")
	})
	assert.Empty(t, u.GitHub.Runners(""))
}

func TestMigrateOneTeamAtATime(t *testing.T) {
	onOwnCluster(t)
	u := startNewUser(t, "paddock-system", args(quick...))
	u.installLegacyARC("")
	first, second := u.arcTeam("team"), u.arcTeam("other")
	jobs := []int64{first.deploy("first", ""), second.deploy("second", "")}
	first.kubectl("create", "rolebinding", "jobs", "--clusterrole=view", "--serviceaccount=team:default")
	first.store(legacyAPI, runnerSet, "hooks", "", "{replicas: 0, organization: acme, "+kubernetesMode+"}")
	output, err := u.try("paddock migrate team")
	require.Error(t, err)
	assert.Contains(t, output, "serves every namespace, so other would be left without one")

	u.enter("helm upgrade arc ./arc -n arc-system --reuse-values --set scope.singleNamespace=true,scope.watchNamespace=team --wait")
	u.enter("helm install arc-2 ./arc -n arc-system -f arc-values.yaml --set scope.singleNamespace=true,scope.watchNamespace=other --wait")
	u.carryOut(u.enter("paddock migrate team"))
	first.run(1, "first")
	pod := first.starts()[len(first.starts())-1].Pod
	assert.Contains(t, toJSON(pod.Spec.Volumes), "kube-api-access", "its jobs keep the account's token")
	assert.Equal(t, "docker:29-dind", pod.Spec.InitContainers[0].Image, "and Docker as root")
	assert.Equal(t, "true", first.kubectl("get", runnerSet, "hooks", "-o=jsonpath={.spec.jobPodTemplate.automountServiceAccountToken}"))
	jobs = append(jobs, second.deploy("later", ""))
	u.afterPasses()
	assert.Empty(t, second.pods(), "Paddock leaves ARC's team alone")
	assert.Contains(t, u.enter("paddock doctor -n other"), "is left to ARC")

	u.carryOut(u.enter("paddock migrate other"))
	second.requireRefusal(second.evict("later-abcde-fghij"), "is running a job")
	second.run(1, "later")
	u.finish(jobs...)
	untilEqual(u.team, "ARC's runners", false, func() bool {
		return slices.ContainsFunc(u.GitHub.Runners(""), func(r githubsim.Runner) bool { return strings.Contains(r.Name, "abcde") }) ||
			strings.Contains(u.kubectl("get", "runners,pods", "-A", "-o=name"), "abcde")
	})
}

func TestMigrateFromScaleSetsAndBack(t *testing.T) {
	onOwnCluster(t)
	u := startNewUser(t, "arc-system", harness.Options{Args: quick})
	u.installARC("gha-runner-scale-set-controller", "gha-rs-controller", "actions.github.com",
		append([]string{autoscalingSet}, otherKindsOfARC...), "flags: {logLevel: info, updateStrategy: eventual}")
	a := u.arcTeam("team")
	a.giveToken()
	id, owned := a.scaleSet("build")
	a.ephemeralRunner("build-abcde-runner-busy", "build", id, a.store(arcAPI, "EphemeralRunnerSet", "build-abcde", owned, "{}"))
	u.GitHub.SetCapacity(id, 5)
	arcsJob := u.queueFor("build", githubsim.Held)
	u.untilWorking(arcsJob)

	u.carryOut(u.enter("paddock migrate"))
	u.requireRefusal(u.evict("build-abcde-runner-busy"), "is running a job")
	u.runIn("build")
	u.finish(arcsJob)

	job := u.queueFor("build", githubsim.Held)
	u.untilWorking(job)
	u.goBack("Go back to ARC's scale sets", job)
	assert.Equal(t, fmt.Sprint(id), u.kubectl("get", autoscalingSet, "build", "-o=jsonpath={.metadata.annotations.runner-scale-set-id}{.metadata.finalizers}{.spec.suspend}"))
	require.Len(t, u.GitHub.ScaleSets(), 1)
	assert.Equal(t, id, u.GitHub.ScaleSets()[0].ID)
	untilEqual(u.team, "what is left", "", func() string { return u.kubectl("get", "pods,ephemeralrunners", "-o=name") })
	assert.Empty(t, u.GitHub.Runners(""))
}
