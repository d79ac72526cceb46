package githubsim

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// account is one value of the Authorization header.
type account struct {
	// owners are the users, organizations and "enterprises/SLUG" whose runners it may manage.
	owners []string
	// app is the App whose installation token this is, if it is one.
	app     *App
	expires time.Time
	// permissions are those of an App's token or a fine-grained one.
	permissions Permissions
	*usage
}

// usage is what a credential has spent of its rate limit. All of an App's tokens share one.
type usage struct {
	used    int
	resetAt time.Time
	// configs are the times of its JIT configs within the last minute.
	configs []time.Time
}

// App is a GitHub App. With an InstallationID it has that one installation, which reaches all its Owners.
// Without, it has one for each of them, with a rate limit of its own.
type App struct {
	ID, InstallationID string
	Key                *rsa.PublicKey
	Owners             []string

	permissions Permissions
	usage       usage
	// usages are those of its installations, by owner.
	usages map[string]*usage
}

// AddToken issues a personal access token.
func (s *Server) AddToken(owners ...string) string {
	token := "ghp_" + rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts["Bearer "+token] = &account{owners: owners, usage: &usage{}}
	return token
}

// Revoke ends a token.
func (s *Server) Revoke(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.accounts, "Bearer "+token)
}

// AddBasicAuth admits a user and password, as a proxy in front of GitHub would.
func (s *Server) AddBasicAuth(user, password string, owners ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts["Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password))] = &account{
		owners: owners, usage: &usage{},
	}
}

// AddApp registers an App.
func (s *Server) AddApp(app App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	app.usages, app.permissions, s.apps[app.ID] = map[string]*usage{}, Permissions{"actions": "read"}, &app
}

// Secrets are all the tokens that have been issued, for checking that none has leaked.
func (s *Server) Secrets() (secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for header := range s.accounts {
		_, value, _ := strings.Cut(header, " ")
		secrets = append(secrets, value)
	}
	for token := range s.tokens {
		secrets = append(secrets, token)
	}
	for header := range s.admins {
		secrets = append(secrets, strings.TrimPrefix(header, "Bearer "))
	}
	return append(secrets, s.issued...)
}

// authorize returns the zero reply if the call may go on.
func (s *Server) authorize(c call) (*account, reply) {
	a := s.accounts[c.Header.Get("Authorization")]
	owner, _, _ := strings.Cut(c.scope, "/")
	isEnterprise := owner == "enterprises"
	if isEnterprise {
		owner = c.scope
	}
	switch version := c.Header.Get("X-Github-Api-Version"); {
	case IsRegistration(c.Request) && c.Method == http.MethodGet && s.mayRegister(c.Request, c.scope):
		return nil, reply{}
	case IsRegistration(c.Request):
		return nil, notFound()
	case c.UserAgent() == "":
		return nil, refusal(http.StatusForbidden,
			"Request forbidden by administrative rules. Please make sure your request has a User-Agent header")
	case version != "" && version != "2022-11-28":
		return nil, refusal(http.StatusBadRequest, "Unsupported 'X-GitHub-Api-Version' header")
	case a == nil || !a.expires.IsZero() && time.Now().After(a.expires):
		return nil, refusal(http.StatusUnauthorized, "Bad credentials")
	case a.used >= s.settings.RateLimit && time.Now().Before(a.resetAt):
		return a, refusal(http.StatusForbidden, "API rate limit exceeded")
	case a.app != nil && isEnterprise:
		return a, refusal(http.StatusForbidden, "Resource not accessible by integration")
	case !slices.Contains(a.owners, owner) || slices.Contains(s.settings.Missing, c.scope):
		return a, notFound()
	default:
		return a, reply{}
	}
}

func (s *Server) charge(a *account, header http.Header, costs bool) {
	if !time.Now().Before(a.resetAt) {
		a.used, a.resetAt = 0, time.Now().Add(s.settings.RateWindow).Truncate(time.Second)
	}
	if costs {
		a.used++
	}
	header.Set("X-Ratelimit-Limit", strconv.Itoa(s.settings.RateLimit))
	header.Set("X-Ratelimit-Remaining", strconv.Itoa(max(s.settings.RateLimit-a.used, 0)))
	header.Set("X-Ratelimit-Used", strconv.Itoa(a.used))
	header.Set("X-Ratelimit-Reset", strconv.FormatInt(a.resetAt.Unix(), 10))
	header.Set("X-Ratelimit-Resource", "core")
}

type registrationToken struct {
	scope   string
	expires time.Time
	// admin is the token that it has been exchanged for.
	admin string
}

// RegistrationToken issues one without a request, for runners that Paddock has no part in.
func (s *Server) RegistrationToken(scope string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, _ := s.issue(scope)
	return token
}

func (s *Server) issue(scope string) (token string, expires time.Time) {
	token, expires = "A"+rand.Text()+"XY", time.Now().Add(s.settings.TokenLife)
	s.tokens[token] = registrationToken{scope: scope, expires: expires}
	return token, expires
}

func (s *Server) createRegistrationToken(c call) reply {
	token, expires := s.issue(c.scope)
	// GitHub gives milliseconds and an offset here.
	text := expires.In(time.FixedZone("", -8*3600)).Format("2006-01-02T15:04:05.000-07:00")
	return reply{http.StatusCreated, map[string]string{"token": token, "expires_at": text}}
}
