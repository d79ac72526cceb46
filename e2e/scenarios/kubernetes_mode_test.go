package scenarios

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
)

// untilEmpty waits until the namespace holds nothing that Paddock or a job made, and GitHub no runner.
func (tm *team) untilEmpty() {
	tm.Helper()
	untilEqual(tm, "pods", 0, func() int { return len(tm.pods()) })
	untilEqual(tm, "what is left", "configmap/kube-root-ca.crt\nserviceaccount/default\n", func() string {
		left, _ := tm.tryKubectl("get", "runnersets,rdeploy,rrs,runners,statefulsets,pods,jobs,secrets,pvc,configmaps,serviceaccounts,roles,rolebindings", "-o", "name")
		return left
	})
	untilEqual(tm, "registrations", 0, func() int { return len(tm.GitHub.Runners("")) })
}

func TestKubernetesModeCleansUpAfterEachJobAndLeaksNothing(t *testing.T) {
	forKinds(t, func(t *testing.T, kind string) {
		tm := start(t, values(provideAccount))
		p := tm.up(pool{kind: kind, replicas: 1, config: kubernetesMode})
		name := p.podNames()[0]
		pod := get[corev1.Pod](tm, name)
		assert.Equal(t, v1alpha1.ProvidedServiceAccount, pod.Spec.ServiceAccountName)
		assert.NotContains(t, toJSON(pod.Spec), "privileged")
		assert.Equal(t, corev1.ClaimBound, get[corev1.PersistentVolumeClaim](tm, name+"-work").Status.Phase)

		job := tm.hold(name)
		get[batchv1.Job](tm, name+"-step-1")
		get[corev1.Secret](tm, name+"-secret-1")
		var steps corev1.PodList
		tm.untilTrue("the step's pod", func() bool {
			tm.list(&steps, client.HasLabels{batchv1.JobNameLabel})
			return len(steps.Items) == 1
		})
		for _, jobPod := range []string{name + "-workflow", steps.Items[0].Name} {
			err := tm.evict(jobPod)
			assert.True(t, apierrors.IsTooManyRequests(err), err)
		}
		tm.finish(job)

		// The hooks use the same names again, so a job fails if anything of the last one is left.
		tm.run(2)
		p.delete()
		tm.untilEmpty()
	})
}

func TestNamedAccountThatLacksVerbsIsAConditionThatListsThem(t *testing.T) {
	t.Parallel()
	tm := start(t, harness.Options{})
	tm.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: hooks}}`)
	tm.kubectl("create", "role", "container-hooks", "--verb=get,list,create,delete", "--resource=pods,secrets,jobs")
	tm.kubectl("create", "rolebinding", "hooks", "--role=container-hooks", "--serviceaccount="+tm.namespace+":hooks")
	p := tm.add(pool{replicas: 1, config: kubernetesMode + ", serviceAccountName: hooks"})
	assert.Contains(t, p.untilReason(v1alpha1.ReasonServiceAccountIncomplete), "Role with pods/exec: get, create; pods/log: get, list, watch")
	assert.Empty(t, tm.released())

	tm.kubectl("apply", "-f", "manifests/examples/hooks-role.yaml")
	tm.run(1)
}

func TestFailedCleanUpIsRetriedBeforeTheNameIsUsedAgain(t *testing.T) {
	t.Parallel()
	tm := start(t, values(provideAccount))
	tm.create(fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [secrets]}]},
  validations: [{expression: "false", message: not now}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, tm.namespace))
	tm.up(pool{replicas: 1, config: kubernetesMode})
	token := tm.tokenSecrets()[0]
	tm.untilTrue("the policy applies", func() bool { return tm.Client.Delete(tm.ctx, &token, client.DryRunAll) != nil })
	first := tm.uids()

	tm.run(1)
	tm.untilLog("could not be deleted")
	tm.untilTrue("the job pod goes meanwhile", func() bool {
		return apierrors.IsNotFound(tm.Client.Get(tm.ctx, tm.key("ci-0-workflow"), &corev1.Pod{}))
	})
	require.Equal(t, first, tm.uids(), "the name is held")

	tm.kubectl("delete", "validatingadmissionpolicybinding", tm.namespace)
	tm.run(1)
}
