package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/jferrl/go-githubauth"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
)

// authenticate wraps base so that it signs each request. The owner matters only to an App that serves many.
func authenticate(
	credential Credential, owner string, endpoint Endpoint, base http.RoundTripper, options Options,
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
	findInstallation := func() (int64, error) { return strconv.ParseInt(credential.AppInstallationID, 10, 64) }
	app := &appTransport{base: base}
	if app.asApp, err = newAPI(&oauth2.Transport{Source: signer, Base: base}, endpoint, options); err != nil {
		return nil, err
	}
	if method == methodAppEverywhere {
		findInstallation = (&installationFinder{api: app.asApp, owner: owner}).find
	}
	app.mint = func() (*oauth2.Token, error) {
		installation, err := findInstallation()
		if err != nil {
			return nil, err
		}
		app.installation.Store(installation)
		// A source holds a lock while it asks, and takes no caller's context, so each is used once.
		return githubauth.NewInstallationTokenSource(installation, signer,
			githubauth.WithHTTPClient(&http.Client{Transport: base, Timeout: options.Timeout}),
			githubauth.WithBaseURL(endpoint.API.String()),
			githubauth.WithRetryOnThrottle(false)).Token()
	}
	return app, nil
}

const (
	// renewBefore is the life at which the next token is minted, while the last still serves.
	renewBefore = 5 * time.Minute
	// minTokenLife keeps a token from expiring on its way to GitHub.
	minTokenLife = 30 * time.Second
	// settling is how long a new token may be refused. Another new one would be too.
	settling = 5 * time.Second
)

// appTransport signs requests with an installation token. It mints in the background,
// so that a caller can give up at any time, and one that does fails no other.
type appTransport struct {
	base    http.RoundTripper
	mint    func() (*oauth2.Token, error)
	minting singleflight.Group
	// asApp signs with the App's own key, and installation is the one of the last token.
	asApp        *gogithub.Client
	installation atomic.Int64

	mu                sync.Mutex
	token             *oauth2.Token
	mintedAt, renewAt time.Time
	// granted is what GitHub last said of the installation's permissions.
	granted Permissions
}

func (t *appTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.current(request.Context())
	if err != nil {
		return nil, err
	}
	response, err := (&oauth2.Transport{Source: oauth2.StaticTokenSource(token), Base: t.base}).RoundTrip(request)
	if HasStatus(err, http.StatusUnauthorized) {
		t.drop(token)
	}
	return response, err
}

// current waits for a new token only if the last cannot be used.
func (t *appTransport) current(ctx context.Context) (*oauth2.Token, error) {
	t.mu.Lock()
	token, isDue := t.token, !time.Now().Before(t.renewAt)
	t.mu.Unlock()
	if token != nil && time.Until(token.Expiry) > minTokenLife {
		if isDue {
			t.minting.DoChan("", t.renew)
		}
		return token, nil
	}
	select {
	case result := <-t.minting.DoChan("", t.renew):
		token, _ = result.Val.(*oauth2.Token)
		return token, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *appTransport) renew() (any, error) {
	token, err := t.mint()
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.renewAt = now.Add(settling); err == nil {
		life := token.Expiry.Sub(now)
		t.token, t.mintedAt, t.renewAt = token, now, now.Add(max(life-renewBefore, life/2))
	}
	return token, err
}

// drop forgets a token that GitHub has revoked, rather than use it for the rest of its hour.
func (t *appTransport) drop(token *oauth2.Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token == token && time.Since(t.mintedAt) > settling {
		t.token = nil
	}
}
