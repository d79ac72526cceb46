package github

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAClassicTokensScopesAreKnownFromAnyReply(t *testing.T) {
	for scopes, want := range map[string]bool{"admin:org, repo": true, "admin:org, repo:status": false, "": true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Oauth-Scopes", scopes)
			w.WriteHeader(http.StatusNotFound)
		}))
		t.Cleanup(server.Close)
		client, err := NewClient("test", Credential{Token: "token", EnterpriseURL: server.URL},
			Options{Transport: server.Client().Transport, UserAgent: "test", Timeout: time.Minute, ReadsPerHour: 3000})
		require.NoError(t, err)
		_, err = client.Repository("acme/app").Run(t.Context(), 1)
		require.True(t, IsFinal(err))
		granted, err := client.Permissions(t.Context())
		require.NoError(t, err)
		assert.Equal(t, Permissions{ReadsActions: want, WritesActions: want, ReadsChecks: want}, granted, scopes)
	}
}
