package githubsim

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// remoteAuth starts the Authorization header of the calls that config.sh makes with a registration token.
const remoteAuth = "RemoteAuth "

// IsRegistration matches the calls of config.sh, which share their paths with the REST API.
func IsRegistration(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Authorization"), remoteAuth)
}

func (s *Server) routeRegistration() {
	s.mux.HandleFunc("POST /api/v3/actions/runner-registration", handle(s, s.findTenant))
	s.mux.HandleFunc("POST /api/v3/actions/runners/register", handle(s, s.register))
	s.mux.HandleFunc("GET /tenant/_apis/connectionData", func(w http.ResponseWriter, _ *http.Request) {
		write(w, reply{http.StatusOK, object{"locationServiceData": object{"serviceDefinitions": []object{}}}})
	})
}

// handle decodes a JSON request, and answers it under the server's lock.
func handle[T any](s *Server, answer func(*http.Request, T) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			write(w, refusal(http.StatusBadRequest, "Problems parsing JSON"))
			return
		}
		s.mu.Lock()
		result := answer(r, body)
		s.mu.Unlock()
		write(w, result)
	}
}

// baseOf is the address at which the caller reached this server.
func baseOf(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// mayRegister reports whether the request has a registration token that is good for the scope.
func (s *Server) mayRegister(r *http.Request, scope string) bool {
	token := s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), remoteAuth)]
	return token.scope == scope && time.Now().Before(token.expires)
}

func scopeOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(strings.Trim(parsed.Path, "/"))
}

func (s *Server) findTenant(r *http.Request, request struct{ URL string }) reply {
	if !s.mayRegister(r, scopeOf(request.URL)) {
		return notFound()
	}
	return reply{
		http.StatusOK, object{
			"url": baseOf(r) + "/tenant/", "token_schema": "OAuthAccessToken", "token": s.adminToken(r),
			"use_v2_flow": true,
		},
	}
}

// Registration is the last request of config.sh.
type Registration struct {
	URL             string  `json:"url"`
	GroupID         int     `json:"group_id"`
	Name            string  `json:"name"`
	Version         string  `json:"version"`
	Ephemeral       bool    `json:"ephemeral"`
	UpdatesDisabled bool    `json:"updates_disabled"`
	Labels          []Label `json:"labels"`
	Replace         bool    `json:"replace"`
}

// Label is a runner's label in a Registration.
type Label struct {
	Name string `json:"name"`
}

func (s *Server) register(r *http.Request, request Registration) reply {
	runner := &Runner{
		Scope: scopeOf(request.URL), Name: request.Name, Version: request.Version,
		Ephemeral: request.Ephemeral, UpdatesDisabled: request.UpdatesDisabled,
	}
	for _, label := range request.Labels {
		runner.Labels = append(runner.Labels, label.Name)
	}
	if !s.mayRegister(r, runner.Scope) {
		return notFound()
	}
	if refused := s.enroll(runner, request.GroupID, request.Replace); refused.status != 0 {
		return refused
	}
	return reply{http.StatusOK, object{"id": runner.ID, "name": runner.Name, "authorization": object{
		"authorization_url": baseOf(r) + "/oauth", "server_url": baseOf(r) + "/broker/", "client_id": runner.clientID,
	}}}
}

// enroll lists a new runner, or returns why not.
func (s *Server) enroll(runner *Runner, groupID int, replace bool) reply {
	const registrationLimit, window, maxName = 1500, 5 * time.Minute, 64
	earlier := s.registrations[runner.Scope]
	taken := slices.IndexFunc(s.runners, func(r *Runner) bool {
		return r.Scope == runner.Scope && r.Name == runner.Name
	})
	group, known := s.groupName(runner.Scope, groupID)
	switch {
	case runner.Name == "" || len(runner.Name) > maxName:
		return refusal(http.StatusUnprocessableEntity, "Validation Failed")
	case !known:
		return notFound()
	case taken >= 0 && !replace:
		return refusal(http.StatusConflict, "Already exists - A runner with the name "+runner.Name+" already exists.")
	case len(earlier) >= registrationLimit && time.Since(earlier[len(earlier)-registrationLimit]) < window:
		return refusal(http.StatusTooManyRequests, "too many registrations")
	case taken >= 0:
		s.remove(s.runners[taken])
	}
	runner.ID, runner.Group, runner.groupID, runner.clientID = s.newRunnerID(), group, groupID, uuid.NewString()
	s.runners, s.clients[runner.clientID] = append(s.runners, runner), runner
	s.registrations[runner.Scope] = append(earlier, time.Now())
	return reply{}
}

func (s *Server) generateJITConfig(c call) reply {
	request := struct {
		Name       string   `json:"name"`
		GroupID    int      `json:"runner_group_id"`
		Labels     []string `json:"labels"`
		WorkFolder string   `json:"work_folder"`
	}{WorkFolder: "_work"}
	if json.NewDecoder(c.Body).Decode(&request) != nil || len(request.Labels) == 0 || len(request.Labels) > 100 {
		return refusal(http.StatusUnprocessableEntity, "Validation Failed")
	}
	used := s.accounts[c.Header.Get("Authorization")].usage
	used.configs = slices.DeleteFunc(used.configs, func(at time.Time) bool { return time.Since(at) >= time.Minute })
	if used.configs = append(used.configs, time.Now()); len(used.configs) > s.settings.ConfigsPerMinute {
		c.header.Set("Retry-After", "60")
		return refusal(http.StatusForbidden, "You have exceeded a secondary rate limit.")
	}
	runner := &Runner{
		Scope: c.scope, Name: request.Name, Labels: request.Labels, Ephemeral: true, UpdatesDisabled: true,
	}
	if refused := s.enroll(runner, request.GroupID, false); refused.status != 0 {
		return refused
	}
	config := s.encodeConfig(c, runner, request.WorkFolder)
	return reply{http.StatusCreated, object{"runner": s.runnerJSON(runner), "encoded_jit_config": config}}
}

func (s *Server) encodeConfig(c call, runner *Runner, workFolder string) string {
	base := baseOf(c.Request)
	config := encoded(object{
		".runner": encoded(object{
			"agentId": runner.ID, "agentName": runner.Name, "poolId": runner.groupID, "ephemeral": true,
			"workFolder": workFolder,
			"useV2Flow":  true, "gitHubUrl": base + "/" + c.scope, "serverUrl": base + "/broker/",
			"serverUrlV2": base + "/broker/",
		}),
		".credentials": encoded(object{
			"scheme": "OAuth", "data": object{"clientId": runner.clientID, "authorizationUrl": base + "/oauth"},
		}),
		".credentials_rsaparams": runnerKey(),
	})
	s.issued = append(s.issued, config)
	return config
}

func encoded(value object) string {
	data, _ := json.Marshal(value)
	return base64.StdEncoding.EncodeToString(data)
}

// runnerKey serves every JIT config. Making one takes a tenth of a second, and the simulator checks no signature.
var runnerKey = sync.OnceValue(func() string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	padded := func(number *big.Int, size int) []byte { return number.FillBytes(make([]byte, size)) }
	return encoded(object{
		"modulus": padded(key.N, 256), "exponent": "AQAB", "d": padded(key.D, 256), "p": padded(key.Primes[0], 128),
		"q":  padded(key.Primes[1], 128),
		"dp": padded(key.Precomputed.Dp, 128), "dq": padded(key.Precomputed.Dq, 128),
		"inverseQ": padded(key.Precomputed.Qinv, 128),
	})
})
