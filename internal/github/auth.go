package github

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/jferrl/go-githubauth"
	"golang.org/x/oauth2"
)

// authenticate wraps base so that it signs each request.
func authenticate(
	credential Credential, endpoint Endpoint, base http.RoundTripper, timeout time.Duration,
) (http.RoundTripper, error) {
	method, err := credential.method()
	switch {
	case err != nil:
		return nil, err
	case method == methodBasic:
		return &gogithub.BasicAuthTransport{
			Username: credential.BasicAuthUsername, Password: credential.BasicAuthPassword,
			AllowedOrigins: []*url.URL{endpoint.API}, Transport: base,
		}, nil
	case method == methodToken:
		return &oauth2.Transport{Source: githubauth.NewPersonalAccessTokenSource(credential.Token), Base: base}, nil
	}
	// Keys pasted into env files often have their line breaks spelled out.
	key := strings.NewReplacer(`\n`, "\n", "\r\n", "\n").Replace(credential.AppPrivateKey)
	// Under GitHub's ten minutes, so that a clock that runs a little fast is tolerated.
	signer, err := githubauth.NewApplicationTokenSource(credential.AppID, []byte(key),
		githubauth.WithApplicationTokenExpiration(9*time.Minute))
	if err != nil {
		return nil, errors.New("github_app_private_key must be the App's RSA key as PEM text, in PKCS#1 or PKCS#8")
	}
	installation, _ := strconv.ParseInt(credential.AppInstallationID, 10, 64) // method has checked it.
	return &appTransport{base: base, newSource: func() oauth2.TokenSource {
		return githubauth.NewInstallationTokenSource(installation, signer,
			githubauth.WithHTTPClient(&http.Client{Transport: base, Timeout: timeout}),
			githubauth.WithBaseURL(endpoint.API.String()),
			githubauth.WithRetryOnThrottle(false))
	}}, nil
}

// appTransport drops an installation token that GitHub has revoked, rather than use it for the rest of its hour.
type appTransport struct {
	base      http.RoundTripper
	newSource func() oauth2.TokenSource

	mu      sync.Mutex
	source  oauth2.TokenSource
	created time.Time
}

func (t *appTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	if t.source == nil {
		t.source, t.created = t.newSource(), time.Now()
	}
	source, created := t.source, t.created
	t.mu.Unlock()

	response, err := (&oauth2.Transport{Source: source, Base: t.base}).RoundTrip(request)
	// A new token may be refused for a few seconds, and another new one would be too.
	const settling = 5 * time.Second
	if HasStatus(err, http.StatusUnauthorized) && time.Since(created) > settling {
		t.mu.Lock()
		t.source = nil
		t.mu.Unlock()
	}
	return response, err
}
