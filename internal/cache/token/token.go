// Package token reads a job's runtime token, which says what the job may read and write. The same token can request
// the job's OIDC tokens, so nothing here keeps it or quotes it.
package token

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
)

// GitHub is the issuer of github.com's tokens.
const GitHub = "https://token.actions.githubusercontent.com"

// ErrRefused is wrapped by every error of Verify.
var ErrRefused = errors.New("the token is not accepted")

// Grant is what a job may do.
type Grant struct {
	// Repository is its id at its issuer, as ID@ISSUER. A name would change, and could pass to someone else.
	Repository string
	// Reads has the job's own ref first, and Writes is empty if it may save nothing.
	Reads  []string
	Writes string
}

// Verifier checks tokens against their issuers' keys.
type Verifier struct {
	keys map[string]keyfunc.Keyfunc
}

// NewVerifier fetches the keys now, and again until the context ends. An issuer that is down is only reported.
func NewVerifier(ctx context.Context, issuers []string, report func(error)) (*Verifier, error) {
	v := &Verifier{keys: map[string]keyfunc.Keyfunc{}}
	for _, issuer := range issuers {
		if address, err := url.Parse(issuer); err != nil || address.Host == "" || address.User != nil {
			return nil, fmt.Errorf("an issuer must be an address such as %s", GitHub)
		}
		issuer = strings.TrimSuffix(issuer, "/")
		keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{issuer + "/.well-known/jwks"}, keyfunc.Override{
			HTTPTimeout: 5 * time.Second, RateLimitWaitMax: time.Second,
			RefreshUnknownKID: rate.NewLimiter(rate.Every(10*time.Second), 1),
			ValidationSkipAll: true, // Of a key's optional fields. The issuer vouches for the key.
			RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
				return func(_ context.Context, err error) {
					report(fmt.Errorf("fetch the keys of %s: %w", issuer, err))
				}
			},
		})
		if err != nil {
			return nil, err
		}
		v.keys[issuer] = keys
	}
	return v, nil
}

// HasKeys reports whether those of any issuer have been fetched. If not, it tries again.
func (v *Verifier) HasKeys(ctx context.Context) bool {
	for _, keys := range v.keys {
		if all, _ := keys.Storage().KeyReadAll(ctx); len(all) > 0 {
			return true
		}
	}
	for _, keys := range v.keys {
		_, _ = keys.Storage().KeyRead(ctx, "none") // A key that is not known has them fetched.
	}
	return false
}

type claims struct {
	jwt.RegisteredClaims
	RepositoryID json.Number `json:"repository_id"`
	// Scopes is JSON text. The issuer's OIDC tokens, which jobs hand to third parties, lack it.
	Scopes string `json:"ac"`
}

// Verify returns what a token grants.
func (v *Verifier) Verify(ctx context.Context, token string) (Grant, error) {
	var c claims
	_, err := jwt.ParseWithClaims(token, &c, func(parsed *jwt.Token) (any, error) {
		if keys := v.keys[c.Issuer]; keys != nil {
			return keys.KeyfuncCtx(ctx)(parsed)
		}
		return nil, jwt.ErrTokenInvalidIssuer
	}, jwt.WithValidMethods([]string{"RS256", "ES256"}), jwt.WithExpirationRequired(), jwt.WithLeeway(time.Minute))
	if err == nil {
		return c.grant()
	}
	// The library's own messages may quote a part of the token.
	for _, cause := range []error{jwt.ErrTokenInvalidIssuer, jwt.ErrTokenExpired, jwt.ErrTokenUnverifiable,
		jwt.ErrTokenSignatureInvalid, jwt.ErrTokenInvalidClaims} {
		if errors.Is(err, cause) {
			return Grant{}, fmt.Errorf("%w: %w", ErrRefused, cause)
		}
	}
	return Grant{}, fmt.Errorf("%w: %w", ErrRefused, jwt.ErrTokenMalformed)
}

var idPattern, notInName = regexp.MustCompile(`^[0-9]{1,20}$`), regexp.MustCompile(`[^a-z0-9.]`)

func (c claims) grant() (Grant, error) {
	const mayRead, mayWrite = 1, 2
	var scopes []struct {
		Scope      string
		Permission int
	}
	if json.Unmarshal([]byte(c.Scopes), &scopes) != nil || !idPattern.MatchString(c.RepositoryID.String()) {
		return Grant{}, fmt.Errorf("%w: it names no repository, or no scopes of a cache", ErrRefused)
	}
	grant := Grant{Repository: Repository(c.RepositoryID.String(), c.Issuer)}
	for _, scope := range scopes {
		place := len(grant.Reads)
		if scope.Permission&mayWrite != 0 && grant.Writes == "" {
			grant.Writes, place = scope.Scope, 0
		}
		if scope.Permission&mayRead != 0 {
			grant.Reads = slices.Insert(grant.Reads, place, scope.Scope)
		}
	}
	return grant, nil
}

// Repository is the name of the repository with that id at an issuer.
func Repository(id, issuer string) string {
	_, address, _ := strings.Cut(strings.ToLower(strings.TrimSuffix(issuer, "/")), "://")
	return id + "@" + notInName.ReplaceAllString(address, "-")
}
