package githubsim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func (s *Server) routeApps() {
	s.mux.HandleFunc("POST /api/v3/app/installations/{id}/access_tokens", s.asApp(s.createInstallationToken))
	s.mux.HandleFunc("GET /api/v3/app/installations/{id}", s.asApp(s.getInstallation))
	s.mux.HandleFunc("GET /api/v3/orgs/{owner}/installation", s.asApp(findInstallation))
}

// asApp answers a request that an App has signed with its key.
func (s *Server) asApp(answer func(*App, *http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) {
				if app := s.apps[claims.Issuer]; app != nil {
					return app.Key, nil
				}
				return nil, errors.New("no such App")
			}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
		switch {
		case err != nil:
			write(w, refusal(http.StatusUnauthorized, "A JSON web token could not be decoded"))
		case time.Until(claims.ExpiresAt.Time) > 10*time.Minute:
			write(w, refusal(http.StatusUnauthorized, "'Expiration time' claim ('exp') is too far in the future"))
		default:
			write(w, answer(s.apps[claims.Issuer], r))
		}
	}
}

// InstallApp installs an App, named by its id, on one more organization.
func (s *Server) InstallApp(id, owner string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps[id].Owners = append(s.apps[id].Owners, owner)
}

func findInstallation(app *App, r *http.Request) reply {
	i := slices.Index(app.Owners, strings.ToLower(r.PathValue("owner")))
	if i < 0 {
		return notFound()
	}
	return reply{http.StatusOK, object{"id": json.Number(cmp.Or(app.InstallationID, strconv.Itoa(i+1)))}}
}

func (s *Server) createInstallationToken(app *App, r *http.Request) reply {
	minted := &account{owners: app.Owners, app: app, expires: time.Now().Add(s.settings.TokenLife), usage: &app.usage}
	minted.permissions = app.permissions
	switch n, _ := strconv.Atoi(r.PathValue("id")); {
	case app.InstallationID == r.PathValue("id"):
	case app.InstallationID == "" && n > 0 && n <= len(app.Owners):
		owner := app.Owners[n-1]
		app.usages[owner] = cmp.Or(app.usages[owner], &usage{})
		minted.owners, minted.usage = []string{owner}, app.usages[owner]
	default:
		return notFound()
	}
	token := "ghs_" + rand.Text() + "." + rand.Text()
	s.accounts["Bearer "+token] = minted
	return reply{http.StatusCreated, object{"token": token, "expires_at": minted.expires.UTC().Format(time.RFC3339)}}
}
