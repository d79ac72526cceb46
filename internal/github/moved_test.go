package github

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestOnlyDrainingFollowsARepositoryThatHasMoved(t *testing.T) {
	var reached []string
	client := clientFor(t, func(w http.ResponseWriter, r *http.Request) {
		if rest, ok := strings.CutPrefix(r.URL.RequestURI(), "/repos/acme/app/"); ok {
			http.Redirect(w, r, "/repositories/7/"+rest, http.StatusTemporaryRedirect)
			return
		}
		if r.URL.Path == "/repositories/7" {
			fmt.Fprint(w, `{"id": 7, "full_name": "Other/App"}`)
			return
		}
		if reached = append(reached, r.Method); r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		fmt.Fprint(w, `{"id": 1, "total_count": 0, "runners": [], "token": "t", "expires_at": "2040-01-01T00:00:00Z"}`)
	})
	old := v1alpha1.NewScope(v1alpha1.ScopeRepository, "acme/app")

	_, tokenErr := client.CreateRegistrationToken(t.Context(), old)
	_, jobsErr := client.ActiveJobs(t.Context(), old.Name)
	_, jobErr := client.GetJob(t.Context(), old.Name, 1)
	for _, err := range []error{tokenErr, jobsErr, jobErr} {
		var moved *MovedError
		require.ErrorAs(t, err, &moved)
		assert.Equal(t, &MovedError{From: "acme/app", To: "other/app"}, moved)
		assert.Equal(t, v1alpha1.ReasonRepositoryMoved, AsError(err).Reason)
	}
	assert.Empty(t, reached)

	_, err := client.ListRunners(t.Context(), old)
	require.NoError(t, err)
	_, _, err = client.FindRunner(t.Context(), old, "runner")
	require.NoError(t, err)
	require.NoError(t, client.RemoveRunner(t.Context(), old, 1))
	_, err = client.CreateRegistrationToken(t.Context(), v1alpha1.NewScope(v1alpha1.ScopeRepository, "other/app"))
	require.NoError(t, err)
	assert.Equal(t, []string{"GET", "GET", "DELETE", "POST"}, reached)
}

func TestFollowGoesOnOnceAndOnlyWherePolicyAllows(t *testing.T) {
	moves := map[string]string{"acme/old": "acme/new", "acme/older": "acme/old", "acme/sold": "other/app"}
	call := func(scope v1alpha1.Scope) (string, error) {
		if to := moves[scope.Name]; to != "" {
			return "", &MovedError{From: scope.Name, To: to}
		}
		return scope.Name, nil
	}
	denial := func(to string) string { return map[string]string{"other/app": "that is not allowed"}[to] }
	const moved = "GitHub has renamed or transferred "
	for from, want := range map[string][3]string{
		"acme/new":   {"acme/new", "", ""},
		"acme/old":   {"acme/new", "acme/new", ""},
		"acme/older": {"", "acme/old", moved + "acme/old to acme/new; write the new name in the spec"},
		"acme/sold":  {"", "other/app", moved + "acme/sold to other/app, and that is not allowed"},
	} {
		reached, movedTo, err := Follow(v1alpha1.ParseScope(from), denial, call)
		got := [3]string{reached, movedTo}
		if err != nil {
			got[2] = AsError(err).Message
		}
		assert.Equal(t, want, got, from)
	}
}
