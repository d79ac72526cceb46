package github

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	serviceVersion = "6.0-preview"
	// adminTokenMargin is the life under which the service's token is replaced.
	adminTokenMargin = time.Minute
)

// Service is the part of GitHub that keeps one scope's scale sets. It has an address and a token of its own, and
// its calls count against none of the credential's budgets. Like Client, it never retries and never sleeps.
type Service struct {
	client *Client
	scope  v1alpha1.Scope
	*connection
}

// connection is shared by all teams that use one credential in one scope.
type connection struct {
	connecting singleflight.Group

	mu     sync.Mutex
	admin  admin
	paused *Error
}

// admin is what a registration token is exchanged for.
type admin struct {
	base      *url.URL
	token     string
	expiresAt time.Time
	movedTo   string
}

// Service is the scope's. It makes no call.
func (c *Client) Service(scope v1alpha1.Scope) *Service {
	c = c.In(scope)
	known, _ := c.services.Get(scope)
	shared, isKnown := known.(*connection)
	if !isKnown { // Two callers may race here, which costs one more token.
		shared = &connection{}
		c.services.Add(scope, shared)
	}
	return &Service{client: c, scope: scope, connection: shared}
}

// Connect makes sure of a good token, which also shows that the credential may manage the scope's runners.
// It follows a repository that has moved, since draining is always allowed, and returns the new name.
func (s *Service) Connect(ctx context.Context) (movedTo string, _ error) {
	current, err := s.connect(ctx)
	return current.movedTo, err
}

func (s *Service) connect(ctx context.Context) (admin, error) {
	s.mu.Lock()
	current := s.admin
	s.mu.Unlock()
	if time.Until(current.expiresAt) > adminTokenMargin {
		return current, nil
	}
	select {
	case result := <-s.connecting.DoChan("", func() (any, error) { return s.exchange(context.WithoutCancel(ctx)) }):
		current, _ = result.Val.(admin)
		return current, result.Err
	case <-ctx.Done():
		return admin{}, AsError(ctx.Err())
	}
}

func (s *Service) exchange(ctx context.Context) (fresh admin, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.client.options.Timeout)
	defer cancel()
	scope, endpoint := s.scope, s.client.Endpoint
	token, err := s.client.CreateRegistrationToken(ctx, scope)
	if moved, ok := errors.AsType[*MovedError](err); ok {
		fresh.movedTo, scope = moved.To, v1alpha1.NewScope(v1alpha1.ScopeRepository, moved.To)
		token, err = s.client.CreateRegistrationToken(ctx, scope)
	}
	if err != nil {
		return admin{}, err
	}
	type request struct {
		URL   string `json:"url"`
		Event string `json:"runner_event"`
	}
	var reply struct{ URL, Token string }
	if err := s.send(ctx, call{
		method: http.MethodPost, url: endpoint.API.JoinPath("actions/runner-registration"), scheme: "RemoteAuth",
		token: token.Value, body: request{endpoint.Web.String() + scope.String(), "register"},
	}, &reply); err != nil {
		return admin{}, err
	}
	var claims jwt.RegisteredClaims
	_, _, err = jwt.NewParser().ParseUnverified(reply.Token, &claims)
	if fresh.base = s.parseAddress(reply.URL); err != nil || claims.ExpiresAt == nil || fresh.base == nil {
		return admin{}, malformed("address and token of the scale-set service")
	}
	fresh.token, fresh.expiresAt = reply.Token, claims.ExpiresAt.Time
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admin = fresh
	return fresh, nil
}

// parseAddress returns nil for an address to which a token should not go: one less secure than GitHub's own.
func (s *Service) parseAddress(text string) *url.URL {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != s.client.Endpoint.API.Scheme {
		return nil
	}
	return address
}

func malformed(what string) *Error {
	return &Error{
		Reason: v1alpha1.ReasonGitHubUnavailable, Message: "the reply holds no " + what + "; check any proxy",
	}
}

// do makes a call below the service's address. Unless the call has a token, it gets the service's.
func (s *Service) do(ctx context.Context, c call, path string, query url.Values, reply any) error {
	current, err := s.connect(ctx)
	if err != nil {
		return err
	}
	c.url = current.base.JoinPath(path)
	c.url.RawQuery = strings.TrimPrefix(query.Encode()+"&api-version="+serviceVersion, "&")
	c.token = cmp.Or(c.token, current.token)
	if err = s.send(ctx, c, reply); HasStatus(err, http.StatusUnauthorized) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.admin.token == c.token {
			s.admin = admin{}
			return &Error{
				Reason: v1alpha1.ReasonGitHubUnavailable, Message: "the scale-set service has ended its token early",
			}
		}
	}
	return err
}
