package atdefaults

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/operator"
)

type hosts map[string]*fakeGitHub

func (h hosts) RoundTrip(request *http.Request) (*http.Response, error) {
	return h[request.URL.Host].RoundTrip(request)
}

func TestOneHostsAnswersAreNotKeptForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var options operator.Options
		options.AddFlags(pflag.NewFlagSet("", pflag.PanicOnError))
		first, second := &fakeGitHub{}, &fakeGitHub{status: http.StatusBadGateway}
		options.GitHub.Transport = hosts{"api.first.ghe.com": first, "api.second.ghe.com": second}
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "github"},
			Data:       map[string][]byte{"github_token": []byte("t"), "github_enterprise_url": []byte("https://first.ghe.com")},
		}
		cluster := fake.NewClientBuilder().WithObjects(secret).Build()
		hub := registry.NewHub(t.Context(), &credentials.Store{
			Reader: cluster, AllowedHosts: options.AllowedHosts, Refresh: options.CredentialRefresh, Options: options.GitHub,
		}, installation, options.Registry)

		first.add(ours(0), false)
		scope := hub.Scope(registry.Key{Credential: credentials.Ref{Namespace: "team", Name: "github"}, Scope: acme.Scope})
		synctest.Wait()
		assert.True(t, scope.Sighting(ours(0)).Listed)
		assert.Equal(t, "https://first.ghe.com/", scope.Sighting(ours(0)).Host)

		secret.Data["github_enterprise_url"] = []byte("https://second.ghe.com")
		require.NoError(t, cluster.Update(t.Context(), secret))
		time.Sleep(time.Minute)
		assert.Equal(t, registry.Sighting{Host: "https://second.ghe.com/"}, scope.Sighting(ours(0)), "nothing is known")

		second.set(func() { second.status = 0 })
		time.Sleep(time.Minute)
		assert.False(t, scope.Sighting(ours(0)).At.IsZero())
		assert.Equal(t, "https://second.ghe.com/", scope.Sighting("").Host)
	})
}
