package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// untilEmpty waits until the namespace holds nothing that Paddock or a job made, and GitHub no runner.
func (tm *team) untilEmpty() {
	tm.Helper()
	untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	untilEqual(tm, "what is left", []string{"ConfigMap/kube-root-ca.crt", "ServiceAccount/default"}, func() []string {
		left := tm.names(runnerSet, deployment, replicaSet, runnerKind, statefulSet, "Pod", "Job", "Secret", "PersistentVolumeClaim", "ConfigMap", "ServiceAccount", "Role", "RoleBinding")
		// The history of bare pods and Jobs has no owner, and goes when its last job is too old. Totals of usage outlive their pools.
		return slices.DeleteFunc(left, func(name string) bool {
			return name == "ConfigMap/paddock-history-af56a9e5d568" || strings.HasPrefix(name, "ConfigMap/paddock-usage-")
		})
	})
	untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
}

func (tm *team) jobPods() []corev1.Pod {
	var list corev1.PodList
	tm.list(&list, client.HasLabels{v1alpha1.LabelRunnerPod})
	return list.Items
}

// withEverything is a job that makes the hooks create each kind of container.
var withEverything = githubsim.Job{Container: jobImage, Service: "example.test/postgres:17", ContainerStep: "example.test/action"}

func TestKubernetesModeCleansUpAfterEachJobAndLeaksNothing(t *testing.T) {
	forKinds(t, withCluster, func(t *testing.T, kind string) {
		tm := start(t, values(provideAccount))
		p := tm.up(pool{kind: kind, replicas: 1, config: oldHooks})
		name := p.podNames()[0]
		pod := get[corev1.Pod](tm, name)
		assert.Equal(t, v1alpha1.ProvidedServiceAccount, pod.Spec.ServiceAccountName)
		assert.NotContains(t, toJSON(pod.Spec), "privileged")
		assert.Equal(t, corev1.ClaimBound, get[corev1.PersistentVolumeClaim](tm, name+"-work").Status.Phase)

		job := tm.holdJob(name, withEverything)
		require.Len(t, tm.jobPods(), 2)
		for _, jobPod := range tm.jobPods() {
			err := tm.evict(jobPod.Name)
			assert.True(t, apierrors.IsTooManyRequests(err), err)
		}
		tm.finish(job) // The hooks leave the step's Job.
		p.untilSettled()

		// The hooks of a runner that is signalled leave everything.
		job = tm.mayKill(tm.holdJob(name, withEverything))
		steps, err := tm.Client.Watch(t.Context(), &corev1.PodList{}, client.InNamespace(tm.namespace), client.HasLabels{batchv1.JobNameLabel})
		require.NoError(t, err)
		defer steps.Stop()
		tm.kubectl("annotate", "pod", name, v1alpha1.AnnotationAllowDisruption+"=true")
		require.NoError(t, client.IgnoreNotFound(tm.deletePod(name)))
		for change := range steps.ResultChan() {
			if step, _ := change.Object.(*corev1.Pod); step.DeletionGracePeriodSeconds != nil {
				assert.EqualValues(t, 1, *step.DeletionGracePeriodSeconds, "a step's pod ignores SIGTERM, and would hold the name for its whole grace period")
				break
			}
		}
		tm.run(2)
		assert.True(t, tm.GitHub.Job(job).Killed)
		assert.Len(t, tm.killedJobs(), 1)
		p.delete()
		tm.untilEmpty()
	})
}

func TestNewHooksNeedNoClaimOrJobVerbsAndFollowTheRunner(t *testing.T) {
	onCluster(t)
	const mirror = "mirror.test/actions/actions-runner:2.336.0"
	tm := start(t, values(provideAccount, "image.officialRunnerRepositoryAndTag="+mirror))
	nodes, placement := tm.addNodes("chosen")
	for name, image := range map[string]string{"summerwind": "summerwind/actions-runner", "official": mirror} {
		tm.up(pool{name: name, replicas: 1, config: "containerMode: kubernetes, image: '" + image + "'", pod: placement + ", imagePullSecrets: [{name: mirror}]"})
		job := tm.holdJob(name+"-0", withEverything)
		jobPod := get[corev1.Pod](tm, name+"-0-workflow")
		assert.Equal(t, mirror, jobPod.Spec.InitContainers[0].Image)
		assert.Equal(t, "mirror", jobPod.Spec.ImagePullSecrets[0].Name)
		for _, pod := range tm.jobPods() {
			assert.Equal(t, nodes[0], pod.Spec.NodeName)
			assert.Nil(t, pod.Spec.Containers[0].SecurityContext, "nothing here refuses root")
			assert.Empty(t, pod.Spec.Containers[0].Resources)
		}
		tm.finish(job)
	}
	assert.Empty(t, tm.kubectl("get", "pvc", "-o=name"))
	assert.NotContains(t, tm.kubectl("get", "role", v1alpha1.ProvidedServiceAccount, "-o=yaml"), "jobs")
}

func TestJobsRunUnderRestrictedPodSecurityAndAQuota(t *testing.T) {
	t.Parallel()
	const runner = `securityContext: {runAsNonRoot: true, runAsUser: 1001, seccompProfile: {type: RuntimeDefault}}, containers: [{name: runner,
		securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {cpu: 1, memory: 1Gi}}}]`
	for name, config := range map[string]string{"0.7": oldHooks, "0.8": "containerMode: kubernetes"} {
		t.Run(name, func(t *testing.T) {
			onCluster(t)
			tm := start(t, values(provideAccount))
			tm.patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}`)
			tm.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {cpu: 9, requests.memory: 9Gi, limits.cpu: 99, limits.memory: 99Gi}}}")
			tm.untilTrue("the quota counts", func() bool { return len(get[corev1.ResourceQuota](tm, "all").Status.Used) > 0 })
			tm.up(pool{replicas: 1, config: config + ", jobPodTemplate: {resources: {requests: {cpu: 2}}}", pod: runner})
			job := tm.holdJob("ci-0", withEverything)
			assert.Len(t, tm.jobPods(), 2)
			tm.finish(job)
			tm.untilSuccess(job)
		})
	}
}

func TestAQuotaOnLimitsCountsAJobOnce(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: all}, spec: {hard: {limits.cpu: 3}}}")
	tm.untilTrue("the quota counts", func() bool { return len(get[corev1.ResourceQuota](tm, "all").Status.Used) > 0 })
	tm.up(pool{
		replicas: 1, config: oldHooks + ", jobPodTemplate: {resources: {limits: {cpu: 2}}}",
		pod: "containers: [{name: runner, resources: {limits: {cpu: 1}}}]",
	})
	// Kubernetes also charges for a creation that its StatefulSet controller repeats in vain, until it counts again.
	tm.kubectl("patch", "resourcequota", "all", "--type=merge", "-p", `{"spec": {"hard": {"pods": "9"}}}`)
	tm.untilPrints(`ok +runnerset/ci job pods`, "doctor")
	job := tm.hold("ci-0")
	assert.Len(t, tm.jobPods(), 1)
	tm.finish(job)
	tm.untilSuccess(job)
}

func TestDoctorFindsThatJobPodsWouldBeRefused(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.up(pool{replicas: 1, config: "containerMode: kubernetes, jobPodTemplate: {containerSecurityContext: {privileged: true}}"})
	tm.patchNamespace(`{"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}`)
	tm.untilPrints(`FAIL +runnerset/ci job pods: .*violates PodSecurity`, "doctor")
}

func TestJobPodTemplateReachesTheJobPod(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	nodes, placement := tm.addNodes("jobs")
	tm.up(pool{replicas: 1, config: "containerMode: kubernetes, jobPodTemplate: {" + placement + `,
		affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}},
		securityContext: {runAsUser: 7}, containerSecurityContext: {readOnlyRootFilesystem: true}, labels: {team: a}, annotations: {commit: "12e45678"},
		env: [{name: COMMIT, value: "12e45678"}], volumes: [{name: cache, emptyDir: {}}], volumeMounts: [{name: cache, mountPath: /cache}], imagePullSecrets: [{name: own}]}`})
	tm.create(`{apiVersion: v1, kind: Secret, metadata: {name: workflow, labels: {runner-pod: ci-0}}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	job := tm.hold("ci-0")

	pod := get[corev1.Pod](tm, "ci-0-workflow")
	container := &pod.Spec.Containers[0]
	assert.Equal(t, []string{nodes[0], "a", "12e45678", "12e45678"}, []string{pod.Spec.NodeName, pod.Labels["team"], pod.Annotations["commit"], envOf(container, "COMMIT").Value})
	assert.NotNil(t, pod.Spec.Affinity.NodeAffinity)
	assert.JSONEq(t, `{"runAsUser": 7, "fsGroup": 1001}`, toJSON(pod.Spec.SecurityContext))
	assert.True(t, *container.SecurityContext.ReadOnlyRootFilesystem)
	assert.Contains(t, container.VolumeMounts, corev1.VolumeMount{Name: "cache", MountPath: "/cache"})
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "own"}, {Name: "workflow"}}, pod.Spec.ImagePullSecrets)
	tm.finish(job)
}

func TestNamedAccountThatLacksVerbsIsAConditionThatListsThem(t *testing.T) {
	onCluster(t)
	tm := start(t, harness.Options{})
	tm.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: hooks}}`)
	tm.kubectl("create", "role", "container-hooks", "--verb=get,list,create,delete", "--resource=pods,secrets")
	tm.kubectl("create", "rolebinding", "hooks", "--role=container-hooks", "--serviceaccount="+tm.namespace+":hooks")
	p := tm.add(pool{replicas: 1, config: kubernetesMode + ", serviceAccountName: hooks"})
	assert.Regexp(t, "Role with pods/exec: get, create; pods/log: get, list, watch$", p.untilReason(v1alpha1.ReasonServiceAccountIncomplete))
	p.reconfigure(oldHooks + ", serviceAccountName: hooks")
	assert.Contains(t, p.untilReason(v1alpha1.ReasonServiceAccountIncomplete), "; jobs: get, list, create, delete")
	assert.Empty(t, tm.ungated())

	tm.kubectl("apply", "-f", "manifests/examples/hooks-role.yaml")
	tm.run(1)
}

func TestFailedCleanUpIsRetriedBeforeTheNameIsUsedAgain(t *testing.T) {
	onCluster(t)
	tm := start(t, values(provideAccount))
	tm.create(fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [secrets]}]},
  validations: [{expression: "false", message: not now}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, tm.namespace))
	tm.up(pool{replicas: 1, config: oldHooks})
	token := tm.tokenSecrets()[0]
	tm.untilTrue("the policy applies", func() bool { return tm.Client.Delete(tm.ctx, &token, client.DryRunAll) != nil })
	first := tm.uids()

	tm.mayKill(tm.holdJob("ci-0", withEverything))
	tm.kubectl("delete", "pod", "ci-0", "--force", "--wait=false")
	tm.untilLog("could not be deleted")
	tm.untilTrue("the job pod goes meanwhile", func() bool {
		return apierrors.IsNotFound(tm.Client.Get(tm.ctx, tm.key("ci-0-workflow"), &corev1.Pod{}))
	})
	require.Equal(t, first, tm.uids(), "the name is held")

	tm.kubectl("delete", "validatingadmissionpolicybinding", tm.namespace)
	tm.run(1)
}
