package account

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/hooks"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

var provided = client.ObjectKey{Namespace: "team", Name: v1alpha1.ProvidedServiceAccount}

// team is an opted-in namespace with a Runner in kubernetes mode that names no account.
type team struct {
	*testing.T
	client.Client
	runner *v1alpha1.Runner
}

func newTeam(t *testing.T, others ...client.Object) team {
	scheme := runtime.NewScheme()
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}}
	runner := &v1alpha1.Runner{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	runner.Spec.Organization, runner.Spec.ContainerMode = "acme", "kubernetes"
	return team{t, fake.NewClientBuilder().WithScheme(scheme).WithObjects(append(others, namespace, runner)...).Build(), runner}
}

func (tm team) reconcile() error {
	p := &Provider{Client: tm.Client, Installation: runnerpod.Installation{Mark: "mark"}, Live: tm.Client}
	p.Policy.OptIn = "enabled"
	_, err := p.Reconcile(tm.Context(), controller.Request("", "team"))
	return err
}

func (tm team) has(object client.Object) bool { return tm.Get(tm.Context(), provided, object) == nil }

func TestTheAccountIsProvidedRepairedAndRemovedWithItsLastUser(t *testing.T) {
	tm, role, binding := newTeam(t), &rbacv1.Role{}, &rbacv1.RoleBinding{}
	require.NoError(t, tm.reconcile())
	require.True(t, tm.has(&corev1.ServiceAccount{}) && tm.has(role) && tm.has(binding))
	assert.Equal(t, hooks.Rules(false), role.Rules, "without a claim the hooks make no Jobs")
	assert.Equal(t, []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "team", Name: provided.Name}}, binding.Subjects)

	role.Rules = nil
	require.NoError(t, tm.Update(t.Context(), role))
	require.NoError(t, tm.reconcile())
	require.True(t, tm.has(role))
	assert.Equal(t, hooks.Rules(false), role.Rules)

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}, Spec: corev1.PodSpec{ServiceAccountName: provided.Name}}
	require.NoError(t, tm.Create(t.Context(), pod))
	require.NoError(t, tm.Delete(t.Context(), tm.runner))
	require.NoError(t, tm.reconcile())
	assert.True(t, tm.has(binding), "the last job keeps its access")

	require.NoError(t, tm.Delete(t.Context(), pod))
	require.NoError(t, tm.reconcile())
	assert.False(t, tm.has(&corev1.ServiceAccount{}) || tm.has(role) || tm.has(binding))
}

func TestSomeoneElsesAccountOfThatNameGetsNoRole(t *testing.T) {
	tm := newTeam(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: provided.Name}})
	assert.ErrorContains(t, tm.reconcile(), "already exists")
	assert.False(t, tm.has(&rbacv1.Role{}) || tm.has(&rbacv1.RoleBinding{}))
}

// authorizer gives every review the same answer.
type authorizer struct {
	client.Writer
	allows bool
}

func (a *authorizer) Create(_ context.Context, review client.Object, _ ...client.CreateOption) error {
	review.(*authorizationv1.LocalSubjectAccessReview).Status.Allowed = a.allows
	return nil
}

func TestWhatIsSaidOfAnAccountThatLacksVerbs(t *testing.T) {
	for _, c := range []struct {
		account      string
		providesOurs bool
		reason       v1alpha1.Reason
		message      string
	}{
		{"mine", true, v1alpha1.ReasonServiceAccountIncomplete, "pods/exec: get, create"},
		{provided.Name, true, v1alpha1.ReasonStarting, "waiting for the service account"},
		{provided.Name, false, v1alpha1.ReasonServiceAccountIncomplete, v1alpha1.NoServiceAccount},
	} {
		problem, err := NewChecker(&authorizer{}, c.providesOurs).Check(t.Context(), hooks.Need{Namespace: "team", Name: c.account})
		require.NoError(t, err)
		assert.Equal(t, c.reason, problem.Reason, c)
		assert.Contains(t, problem.Message, c.message)
	}
}

func TestANoStandsForSecondsAndAYesForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := &authorizer{}
		checker := NewChecker(cluster, true)
		passesAfter := func(wait time.Duration, allows bool) bool {
			time.Sleep(wait)
			cluster.allows = allows
			problem, err := checker.Check(t.Context(), hooks.Need{Namespace: "team", Name: "mine"})
			require.NoError(t, err)
			return !problem.IsSet()
		}
		assert.False(t, passesAfter(0, false))
		assert.False(t, passesAfter(decide.RecheckAfter-1, true))
		assert.True(t, passesAfter(1, true))
		assert.True(t, passesAfter(time.Minute-1, false))
		assert.False(t, passesAfter(1, false))
	})
}
