package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	serviceVersion = "6.0-preview"
	// adminTokenMargin is the life under which the service's token is replaced.
	adminTokenMargin = time.Minute
	// exchangeTries is how often one registration token is presented, as by GitHub's own client.
	exchangeTries = 5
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
	paused     atomic.Pointer[Error]
	// ticket belongs to the exchange under way, of which there is one at most.
	ticket ticket

	mu    sync.Mutex
	admin admin
}

// ticket is a registration token that has yet to be exchanged. GitHub may refuse one that it has only just issued.
type ticket struct {
	RegistrationToken
	scope     v1alpha1.Scope
	movedTo   string
	triesLeft int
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
		if result.Err != nil && !AsError(result.Err).Reason.NeedsAction() && time.Now().Before(current.expiresAt) {
			return current, nil
		}
		current, _ = result.Val.(admin)
		return current, result.Err
	case <-ctx.Done():
		return admin{}, AsError(ctx.Err())
	}
}

func (s *Service) exchange(ctx context.Context) (admin, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.client.options.Timeout)
	defer cancel()
	if err := s.renewTicket(ctx); err != nil {
		return admin{}, err
	}
	s.ticket.triesLeft--
	ticket, endpoint := s.ticket, s.client.Endpoint
	type request struct {
		URL   string `json:"url"`
		Event string `json:"runner_event"`
	}
	var reply struct{ URL, Token string }
	err := s.send(ctx, call{
		method: http.MethodPost, url: endpoint.API.JoinPath("actions/runner-registration"), scheme: "RemoteAuth",
		token: ticket.Value, body: request{endpoint.Web.String() + ticket.scope.String(), "register"},
	}, &reply)
	isRefused := HasStatus(err, http.StatusUnauthorized) || HasStatus(err, http.StatusForbidden)
	if isRefused && AsError(err).RetryAt.IsZero() {
		return admin{}, unavailable(fmt.Sprintf("GitHub has accepted the credential, and then answered %d to its own "+
			"registration token: %s", AsError(err).Status, AsError(err).Message))
	} else if err != nil {
		return admin{}, err
	}
	s.ticket.triesLeft = 0
	var claims jwt.RegisteredClaims
	_, _, err = jwt.NewParser().ParseUnverified(reply.Token, &claims)
	base := s.parseAddress(reply.URL)
	if err != nil || claims.ExpiresAt == nil || base == nil {
		return admin{}, malformed("address and token of the scale-set service")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admin = admin{base, reply.Token, claims.ExpiresAt.Time, ticket.movedTo}
	return s.admin, nil
}

func (s *Service) renewTicket(ctx context.Context) (err error) {
	if s.ticket.triesLeft > 0 && time.Until(s.ticket.ExpiresAt) > adminTokenMargin {
		return nil
	}
	fresh := ticket{triesLeft: exchangeTries}
	fresh.RegistrationToken, fresh.movedTo, err = Follow(s.scope, func(string) string { return "" },
		func(current v1alpha1.Scope) (RegistrationToken, error) {
			fresh.scope = current
			return s.client.CreateRegistrationToken(ctx, current)
		})
	if err == nil {
		s.ticket = fresh
	}
	return err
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
	return unavailable("the reply holds no " + what + "; check any proxy")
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
			return unavailable("the scale-set service has ended its token early")
		}
	}
	return err
}
