package githubsim

import (
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Uses matches the requests of one credential, which is a personal token or an App's id. An App's include
// the minting of its tokens. With When, it confines a fault to that credential.
func (s *Server) Uses(credential string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		header := r.Header.Get("Authorization")
		token := strings.TrimPrefix(header, "Bearer ")
		var claims jwt.RegisteredClaims
		if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err == nil {
			return claims.Issuer == credential
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		a := s.accounts[header]
		return token == credential || a != nil && a.app != nil && a.app.ID == credential
	}
}

// SpendBudget uses up the budget of a personal token or of an App, named by its id, until the given time.
// Another program with the same credential might do that.
func (s *Server) SpendBudget(credential string, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	spent := usage{used: s.settings.RateLimit, resetAt: until}
	if app := s.apps[credential]; app != nil {
		app.usage = spent
	} else {
		*s.accounts["Bearer "+credential].usage = spent
	}
}

// RevokeAppTokens ends the tokens that an App has minted, so that it must mint another.
func (s *Server) RevokeAppTokens(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.accounts {
		if a.app != nil && a.app.ID == id {
			a.expires = time.Now()
		}
	}
}
