package doctor

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/report/inventory"
)

// checksOf examines a deployment in that state, in a namespace that says that of its pod, or else admits it.
func checksOf(t *testing.T, reason v1alpha1.Reason, refusal string) map[string]Result {
	deployment := &v1alpha1.RunnerDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	deployment.Spec.Template.Spec.Organization = "acme"
	condition.Set(&deployment.Status.Conditions, 0, condition.New(reason, "so it says"))
	pool, isPool := inventory.PoolOf(deployment)
	require.True(t, isPool)
	e := &examination{
		namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}},
		trials: interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				if refusal == "" {
					return nil
				}
				return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(refusal))
			},
		}),
	}
	e.cluster = e.trials
	results := map[string]Result{}
	for _, result := range e.checkPool(t.Context(), pool) {
		results[result.Check[len("runnerdeployment/ci "):]] = result
	}
	return results
}

func TestWhichCheckTellsOfAPoolsTrouble(t *testing.T) {
	for _, c := range []struct {
		reason         v1alpha1.Reason
		refusal, check string
		want           Verdict
	}{
		{v1alpha1.ReasonRollingOut, "", "runners", OK},
		{v1alpha1.ReasonStandby, "", "runners", OK},
		{v1alpha1.ReasonCapped, "", "runners", Warn},
		{v1alpha1.ReasonSlotSetAside, "", "runners", Warn},
		{v1alpha1.ReasonCrashLoop, "", "runners", Fail},
		{v1alpha1.ReasonScopeNotAllowed, "", "scope", Fail},
		{v1alpha1.ReasonScopeNotAllowed, "", "credential", Skip},
		{v1alpha1.ReasonLabelNotAllowed, "", "policy", Fail},
		{v1alpha1.ReasonGitHubRefused, "", "runners", Fail},
		{v1alpha1.ReasonStarting, "exceeded quota: team", "quota", Fail},
		{v1alpha1.ReasonStarting, "failed quota: team: must specify limits.cpu", "quota", Fail},
		{v1alpha1.ReasonStarting, `User "dev" cannot create resource "pods"`, "Pod Security and quota", Skip},
		{v1alpha1.ReasonStarting, "no PriorityClass", "pod", Fail},
	} {
		assert.Equal(t, c.want, checksOf(t, c.reason, c.refusal)[c.check].Verdict, "%+v", c)
	}
}

func TestTheFixForARefusedDockerChangesThePoolBeforeTheNamespace(t *testing.T) {
	result := checksOf(t, v1alpha1.ReasonPodRefused, `violates PodSecurity "baseline:latest": privileged (container "docker")`)["Pod Security"]
	assert.Equal(t, `kubectl -n team patch runnerdeployment/ci --type=merge -p `+
		`'{"spec": {"template": {"spec": {"dockerEnabled": false, "dockerdWithinRunnerContainer": false}}}}'`, result.Fix)
	assert.Contains(t, result.Otherwise, "enforce=privileged")
}
