package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
)

// tenant gives out the service's tokens, which last for 20 minutes.
type tenant struct {
	// minted counts the registration tokens, and exchanges the requests that presented one.
	minted, exchanges int
	// exchangeStatus and callStatus, if they are set, refuse an exchange and any call to the service.
	exchangeStatus, callStatus int
	retryAfter                 string
}

func (g *tenant) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Retry-After", g.retryAfter)
	switch path := request.URL.Path; {
	case strings.HasSuffix(path, "/registration-token"):
		g.minted++
		fmt.Fprintf(reply, `{"token": "R%d", "expires_at": %q}`, g.minted, time.Now().Add(time.Hour).Format(time.RFC3339))
	case strings.HasSuffix(path, "/runner-registration"):
		if g.exchanges++; g.exchangeStatus != 0 {
			reply.WriteHeader(g.exchangeStatus)
			break
		}
		claims := jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(20 * time.Minute))}
		token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("key"))
		fmt.Fprintf(reply, `{"url": "https://service.test", "token": %q}`, token)
	case g.callStatus != 0:
		reply.WriteHeader(g.callStatus)
	}
	return reply.Result(), nil
}

func (g *tenant) service(t *testing.T) *Service {
	t.Helper()
	client, err := NewClient("test", Credential{Token: "token"}, Options{Transport: g, Timeout: time.Minute, ReadsPerHour: 3000})
	require.NoError(t, err)
	return client.Service(acme)
}

func TestARefusedExchangePassesAndIsTriedAgainWithTheSameToken(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		synctest.Test(t, func(t *testing.T) {
			g := &tenant{exchangeStatus: status}
			service := g.service(t)
			for range 5 {
				_, err := service.Connect(t.Context())
				require.Error(t, err)
				assert.Equal(t, v1alpha1.ReasonGitHubUnavailable, AsError(err).Reason)
				assert.NotContains(t, err.Error(), "replace the credential")
			}
			assert.Equal(t, []int{1, 5}, []int{g.minted, g.exchanges})

			g.exchangeStatus = 0
			require.NoError(t, service.DeleteSet(t.Context(), 1))
			assert.Equal(t, 2, g.minted, "a token that keeps being refused is replaced")
		})
	}
}

func TestTheServicesTokenIsUsedUntilItEndsWhileItsRenewalFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &tenant{}
		service := g.service(t)
		require.NoError(t, service.DeleteSet(t.Context(), 1))
		g.exchangeStatus = http.StatusUnauthorized
		time.Sleep(20*time.Minute - 30*time.Second)
		require.NoError(t, service.DeleteSet(t.Context(), 1))
		assert.Equal(t, 2, g.exchanges)
		time.Sleep(30 * time.Second)
		assert.Error(t, service.DeleteSet(t.Context(), 1))
	})
}

func TestTheServicesRefusalsAreClassifiedAndPausesKept(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		reason     v1alpha1.Reason
		pause      time.Duration
	}{
		{http.StatusRequestTimeout, "", v1alpha1.ReasonGitHubUnavailable, 0},
		{http.StatusForbidden, "", v1alpha1.ReasonGitHubRefused, 0},
		{http.StatusForbidden, "30", v1alpha1.ReasonRateLimited, 30 * time.Second},
		{http.StatusTooManyRequests, "", v1alpha1.ReasonRateLimited, 10 * time.Second},
		{http.StatusServiceUnavailable, "20", v1alpha1.ReasonGitHubUnavailable, 20 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := &tenant{}
			service := g.service(t)
			require.NoError(t, service.DeleteSet(t.Context(), 1))
			g.callStatus, g.retryAfter = c.status, c.retryAfter
			failure := AsError(service.DeleteSet(t.Context(), 1))
			assert.Equal(t, c.reason, failure.Reason, c)
			assert.Equal(t, c.pause, max(time.Until(failure.RetryAt), 0), c)
			g.callStatus = 0
			assert.Equal(t, c.pause > 0, service.DeleteSet(t.Context(), 1) != nil, c)
		})
	}
}

func TestARequestThatGitHubTimedOutIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := (&tenant{callStatus: http.StatusRequestTimeout}).service(t).client.ListRunners(t.Context(), acme)
		assert.Equal(t, v1alpha1.ReasonGitHubUnavailable, AsError(err).Reason)
	})
}
