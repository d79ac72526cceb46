package trial

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestTheAPIServersRefusalsAreToldApart(t *testing.T) {
	for says, want := range map[string]struct {
		verdict Verdict
		mayPass bool
	}{
		`violates PodSecurity "baseline:latest": privileged (container "docker" must not set it)`: {Insecure, false},
		"exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2":                  {QuotaFull, true},
		"status unknown for quota: team, resources: pods":                                         {QuotaUncounted, true},
		"failed quota: team: must specify limits.cpu for: runner":                                 {QuotaUnmet, false},
		`error looking up service account quota/ci: serviceaccount "ci" not found`:                {AccountMissing, true},
		`User "dev" cannot create resource "pods" in API group ""`:                                {NoAccess, false},
		"no PriorityClass with name high was found":                                               {Failed, false},
	} {
		verdict := VerdictOf(apierrors.NewForbidden(corev1.Resource("pods"), "ci-0", errors.New(says)))
		assert.Equal(t, want.verdict, verdict, says)
		assert.Equal(t, want.mayPass, verdict.MayPass(), says)
	}
	assert.Equal(t, NameTaken, VerdictOf(apierrors.NewAlreadyExists(corev1.Resource("pods"), "ci-0")))
}

func TestATrialLeavesNoPod(t *testing.T) {
	cluster, pod := fake.NewClientBuilder().Build(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci-0"}}
	verdict, err := Create(t.Context(), cluster, pod)
	require.NoError(t, err)
	assert.Equal(t, Admitted, verdict)
	assert.True(t, apierrors.IsNotFound(cluster.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)))
}
