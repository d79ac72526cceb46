package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
)

var acme = v1alpha1.NewScope(v1alpha1.ScopeOrganization, "acme")

func clientFor(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient("test", Credential{Token: "the-token", APIURL: server.URL},
		Options{Transport: http.DefaultTransport, Timeout: time.Minute, ReadsPerHour: 3000, RemovalsPerMinute: 8})
	require.NoError(t, err)
	return client
}

func TestEndpoints(t *testing.T) {
	for credential, want := range map[Credential]string{
		{}: "https://api.github.com/ https://github.com/",
		{EnterpriseURL: "https://www.github.com"}:                            "https://api.github.com/ https://github.com/",
		{EnterpriseURL: "https://Octo.ghe.com"}:                              "https://api.octo.ghe.com/ https://octo.ghe.com/",
		{APIURL: "https://api.octo.ghe.com"}:                                 "https://api.octo.ghe.com/ https://octo.ghe.com/",
		{EnterpriseURL: "https://api.git.corp"}:                              "https://api.git.corp/ https://api.git.corp/",
		{EnterpriseURL: "https://git.corp/api/v3"}:                           "https://git.corp/api/v3/ https://git.corp/",
		{EnterpriseURL: "https://git.corp:8443/", APIURL: "https://ignored"}: "https://git.corp:8443/api/v3/ https://git.corp:8443/",
		{APIURL: "http://proxy/github", RunnerURL: "https://github.com"}:     "http://proxy/github/ https://github.com/",
	} {
		endpoint, err := credential.Endpoint()
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(endpoint.API, " ", endpoint.Web))
	}
	for _, bad := range []string{"git.corp", "file:///etc", "https://user:hunter2@git.corp"} {
		_, err := Credential{EnterpriseURL: bad}.Endpoint()
		require.ErrorContains(t, err, "github_enterprise_url must be a URL")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestIncompleteCredentialNamesTheKey(t *testing.T) {
	for credential, want := range map[Credential]string{
		{}:                                   "neither github_token nor",
		{Token: "two words"}:                 "github_token has white space",
		{AppID: "1", AppInstallationID: "2"}: "needs both",
		{AppID: "1", AppInstallationID: "two", AppPrivateKey: "k"}: "github_app_installation_id must be",
		{AppID: "1", AppInstallationID: "2", AppPrivateKey: "k"}:   "github_app_private_key must be",
	} {
		_, err := NewClient("test", credential, Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestRefusalsAreClassifiedAndPausesKept(t *testing.T) {
	// GitHub's clock is an hour behind.
	theirNow := time.Now().Add(-time.Hour).UTC()
	for name, c := range map[string]struct {
		status  int
		headers []string
		body    string
		reason  v1alpha1.Reason
		pause   time.Duration
	}{
		"retry-after beats the reset": {429, []string{"Retry-After", "30", "X-Ratelimit-Remaining", "0"}, "", v1alpha1.ReasonRateLimited, 30 * time.Second},
		"primary":                     {403, []string{"X-Ratelimit-Remaining", "0"}, "", v1alpha1.ReasonRateLimited, 10 * time.Minute},
		"secondary by message":        {403, nil, `{"message": "exceeded a Secondary Rate Limit"}`, v1alpha1.ReasonRateLimited, time.Minute},
		"secondary by link":           {403, nil, `{"documentation_url": "x#abuse-rate-limits"}`, v1alpha1.ReasonRateLimited, time.Minute},
		"permission":                  {403, []string{"X-Ratelimit-Remaining", "9"}, `{"message": "not for the-token"}`, v1alpha1.ReasonGitHubRefused, 0},
		"outage with a pause":         {503, []string{"Retry-After", "20"}, "<html>", v1alpha1.ReasonGitHubUnavailable, 20 * time.Second},
		"a proxy's empty answer":      {200, nil, "{}", v1alpha1.ReasonGitHubUnavailable, 0},
	} {
		t.Run(name, func(t *testing.T) {
			requests := 0
			client := clientFor(t, func(w http.ResponseWriter, _ *http.Request) {
				requests++
				w.Header().Set("Date", theirNow.Format(http.TimeFormat))
				w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(theirNow.Add(10*time.Minute).Unix(), 10))
				for i := 0; i < len(c.headers); i += 2 {
					w.Header().Set(c.headers[i], c.headers[i+1])
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			})
			_, err := client.ListRunners(t.Context(), acme)
			require.Error(t, err)
			assert.Equal(t, c.reason, AsError(err).Reason)
			assert.NotContains(t, err.Error(), "the-token")

			_, _ = client.CreateRegistrationToken(t.Context(), acme)
			if c.pause == 0 {
				assert.Equal(t, 2, requests)
				return
			}
			assert.Equal(t, 1, requests, "no call is made during the pause")
			assert.WithinDuration(t, time.Now().Add(c.pause), AsError(err).RetryAt, 10*time.Second)
		})
	}
}

func TestRedirectKeepsTheMethodAndStaysOnTheHost(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the credential left its host") }))
	t.Cleanup(elsewhere.Close)
	client := clientFor(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/orgs/acme/actions/runners/1":
			http.Redirect(w, r, "/renamed", http.StatusMovedPermanently)
		case "/orgs/acme/actions/runners/2":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		default:
			assert.Equal(t, []string{http.MethodDelete, "Bearer the-token", apiVersion},
				[]string{r.Method, r.Header.Get("Authorization"), r.Header.Get("X-Github-Api-Version")})
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	assert.True(t, HasStatus(client.RemoveRunner(t.Context(), acme, 1), http.StatusUnprocessableEntity))
	assert.True(t, HasStatus(client.RemoveRunner(t.Context(), acme, 2), http.StatusTemporaryRedirect))
	assert.Equal(t, v1alpha1.ReasonRateLimited, AsError(client.RemoveRunner(t.Context(), acme, 1)).Reason, "the burst of removals is spent")
}

func TestOnlyChangedPagesCostBudget(t *testing.T) {
	etag := "a"
	client := clientFor(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Etag", etag); r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprintf(w, `{"runners": [{"id": 1, "name": %q, "status": "online"}]}`, etag)
	})
	client.limits.reads = newBudget("reads", 8, time.Hour, Options{})
	for _, etag = range []string{"a", "a", "a", "a", "b"} {
		assert.Zero(t, client.limits.reads.debt(party{purpose: forLists}))
		runners, err := client.ListRunners(t.Context(), acme)
		require.NoError(t, err)
		assert.Equal(t, []Runner{{ID: 1, Name: etag, Online: true}}, runners)
	}
	assert.Positive(t, client.limits.reads.debt(party{purpose: forLists}))
}

func TestCleanDropsAByteOrderMarkAndKeepsOtherBytes(t *testing.T) {
	assert.Equal(t, "token", Clean("\ufeff token\r\n"))
	assert.Equal(t, "a\xffb", Clean("a\xffb"))
	assert.Equal(t, "a\xffb", Clean("\ufeffa\xffb"))
	assert.Equal(t, "a", Clean("a"))
}
