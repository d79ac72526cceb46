package jit_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// gitHub answers in memory. It knows acme/app, and acme/old, which has moved to acme/app.
type gitHub struct {
	mu       sync.Mutex
	requests []github.JITRequest
}

func (g *gitHub) RoundTrip(r *http.Request) (*http.Response, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := httptest.NewRecorder()
	switch rest, hasMoved := strings.CutPrefix(r.URL.Path, "/repos/acme/old/"); {
	case hasMoved:
		http.Redirect(w, r, "/repositories/7/"+rest, http.StatusTemporaryRedirect)
	case r.URL.Path == "/repositories/7":
		fmt.Fprint(w, `{"full_name": "acme/app"}`)
	case r.Method == http.MethodPost:
		var request github.JITRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		g.requests = append(g.requests, request)
		fmt.Fprint(w, `{"runner": {"id": 5}, "encoded_jit_config": "config"}`)
	default:
		w.WriteHeader(http.StatusBadGateway) // No list ever replaces what the registration has told.
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

func newIssuer(t *testing.T, repository, allowed string) (*jit.Issuer, jit.Order, *gitHub) {
	server, scopes, installation := &gitHub{}, newScopes(), runnerpod.NewInstallation("cluster", "enabled")
	store := &credentials.Store{
		Reader: scopes.Client, Own: github.Credential{Token: "token"}, Refresh: time.Minute,
		Options: github.Options{Transport: server, Timeout: time.Minute, ReadsPerHour: 1000},
	}
	order := jit.Order{
		Config: &v1alpha1.RunnerConfig{Repository: repository, Registration: v1alpha1.RegistrationJIT, Labels: []string{"gpu"}},
		Pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "team", Name: "ci-0", UID: "uid", Annotations: map[string]string{v1alpha1.AnnotationJITSecret: "paddock-jit-0"},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "runner"}}},
		},
	}
	order.Namespace.AllowedScopes = v1alpha1.ParseAllowedScopes(allowed)
	return &jit.Issuer{
		Client: scopes.Client, Live: scopes.Client, Credentials: store, Installation: installation, Scopes: scopes,
		Registry: registry.NewHub(t.Context(), store, installation, registry.Settings{PollInterval: time.Minute, FastPollInterval: time.Second}),
	}, order, server
}

func TestAConfigIsStoredForItsPodAndServesAnotherTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, order, server := newIssuer(t, "acme/app", "acme/*")
		order.Secret = &corev1.Secret{Data: map[string][]byte{"https_proxy": []byte("proxy")}}
		issuer.Registry.Scope(registry.KeyOf("team", order.Config))
		synctest.Wait()
		issued, err := issuer.Issue(t.Context(), order)
		require.NoError(t, err)
		assert.Equal(t, jit.Issued{Host: "https://github.com/", At: time.Now()}, issued)
		require.Len(t, server.requests, 1)
		assert.Equal(t, issuer.Installation.RunnerName(order.Pod), server.requests[0].Name)
		assert.Contains(t, server.requests[0].Labels, "gpu")
		assert.Len(t, recordsIn(t, issuer.Scopes), 1, "the sweeper can find the scope")

		secret := &corev1.Secret{}
		require.NoError(t, issuer.Client.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: "paddock-jit-0"}, secret))
		assert.Equal(t, map[string][]byte{runnerpod.JITKey: []byte("config"), "https_proxy": []byte("proxy")}, secret.Data)
		assert.Equal(t, order.Pod.UID, jit.Holder(secret).UID)

		// The fake cluster does not date its objects.
		require.NoError(t, issuer.Client.Delete(t.Context(), secret))
		secret.ResourceVersion, secret.CreationTimestamp = "", metav1.Now()
		require.NoError(t, issuer.Client.Create(t.Context(), secret))
		time.Sleep(jit.ReuseFor - time.Second)
		again, err := issuer.Issue(t.Context(), order)
		require.NoError(t, err)
		assert.WithinDuration(t, issued.At, again.At, 0)
		assert.Len(t, server.requests, 1)

		jit.Trim(secret)
		assert.Empty(t, secret.Data, "the cache keeps no key")
	})
}

func TestAStoredConfigServesNoTryInAnotherScaleSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, order, _ := newIssuer(t, "acme/app", "acme/*")
		order.Pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
		issuer.Registry.Scope(registry.KeyOf("team", order.Config))
		synctest.Wait()
		order.SetID = 7
		_, err := issuer.Issue(t.Context(), order)
		require.NoError(t, err)
		secret, name := &corev1.Secret{}, client.ObjectKey{Namespace: "team", Name: "paddock-jit-0"}
		require.NoError(t, issuer.Client.Get(t.Context(), name, secret))
		require.NoError(t, issuer.Client.Delete(t.Context(), secret))
		secret.ResourceVersion, secret.CreationTimestamp = "", metav1.Now()
		require.NoError(t, issuer.Client.Create(t.Context(), secret))
		_, err = issuer.Issue(t.Context(), order)
		require.NoError(t, err, "it serves the same set")

		order.SetID = 8
		_, err = issuer.Issue(t.Context(), order)
		require.ErrorContains(t, err, "502", "the old registration must go first, and this GitHub removes none")
		assert.ErrorContains(t, issuer.Client.Get(t.Context(), name, secret), "not found")
	})
}

func TestASecretThatIsNotThePodsOwnIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, order, server := newIssuer(t, "acme/app", "acme/*")
		other := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "paddock-jit-0"}}
		require.NoError(t, issuer.Client.Create(t.Context(), other))
		_, err := issuer.Issue(t.Context(), order)
		require.Error(t, err)
		assert.Equal(t, v1alpha1.ReasonNameConflict, github.AsError(err).Reason)
		assert.Empty(t, server.requests)
		require.NoError(t, issuer.Client.Get(t.Context(), client.ObjectKeyFromObject(other), other))
	})
}

func TestAConfigFollowsARepositoryOnlyToANameThatIsAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, order, server := newIssuer(t, "acme/old", "acme/old")
		_, err := issuer.Issue(t.Context(), order)
		require.ErrorContains(t, err, "acme/old to acme/app, and ")
		assert.Equal(t, v1alpha1.ReasonRepositoryMoved, github.AsError(err).Reason)
		assert.Empty(t, server.requests)

		order.Namespace.AllowedScopes = v1alpha1.ParseAllowedScopes("acme/*")
		_, err = issuer.Issue(t.Context(), order)
		require.NoError(t, err)
		assert.Len(t, server.requests, 1)
	})
}
