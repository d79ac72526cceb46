package hooks

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// authorizer answers reviews, and allows the account team/ci to get and to list.
type authorizer struct {
	client.Writer
	err error
}

func (a authorizer) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authorizationv1.LocalSubjectAccessReview)
	verb := review.Spec.ResourceAttributes.Verb
	review.Status.Allowed = review.Spec.User == "system:serviceaccount:team:ci" && (verb == "get" || verb == "list")
	return a.err
}

func TestMissingVerbsAreNamedByResource(t *testing.T) {
	lacking := []string{"pods: create, delete", "pods/exec: create", "pods/log: watch", "secrets: create, delete"}
	missing, err := MissingVerbs(t.Context(), authorizer{}, Need{Namespace: "team", Name: "ci", WithoutJobs: true})
	require.NoError(t, err)
	assert.Equal(t, lacking, missing)

	missing, err = MissingVerbs(t.Context(), authorizer{}, Need{Namespace: "team", Name: "ci"})
	require.NoError(t, err)
	assert.Equal(t, append(lacking, "jobs: create, delete"), missing)

	_, err = MissingVerbs(t.Context(), authorizer{err: errors.New("down")}, Need{Namespace: "team", Name: "ci"})
	assert.EqualError(t, err, "review the access of service account ci: down")
}

func TestAPodThatNamesNoAccountNeedsTheProvidedOne(t *testing.T) {
	config := &v1alpha1.RunnerConfig{}
	assert.Equal(t, Need{Namespace: "team", Name: v1alpha1.ProvidedServiceAccount, WithoutJobs: true},
		NeedOf("team", &corev1.PodSpec{}, config))
	assert.Equal(t, "mine", NeedOf("team", &corev1.PodSpec{ServiceAccountName: "mine"}, config).Name)
}
