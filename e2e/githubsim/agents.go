package githubsim

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Registration is what config.sh sends.
type Registration struct {
	Scope, Token, Name, Group string
	Labels                    []string
	Ephemeral                 bool
}

// Identity is what config.sh stores: the credentials of one runner.
type Identity struct {
	ID  int64
	Key string
}

// Message is sent to a listening agent.
type Message struct {
	// Job is the id of a job to start.
	Job int64
	// Removed says that the registration is gone, which for an ephemeral runner follows its job.
	Removed bool
}

// Report says that a job's steps have run. The job goes on until its time is up, or until Finish.
type Report struct {
	Identity
	Error string
}

func decode[T any](w http.ResponseWriter, r *http.Request) (value T, ok bool) {
	if err := json.NewDecoder(r.Body).Decode(&value); err != nil {
		write(w, refusal(http.StatusBadRequest, err.Error()))
		return value, false
	}
	return value, true
}

func (s *Server) register(w http.ResponseWriter, r *http.Request) {
	request, ok := decode[Registration](w, r)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	scope, token := strings.ToLower(request.Scope), s.tokens[request.Token]
	if strings.EqualFold(request.Group, "default") {
		request.Group = ""
	}
	const registrationLimit, window, maxName = 1500, 5 * time.Minute, 64
	earlier := s.registrations[scope]
	switch {
	case token.scope != scope || time.Now().After(token.expires):
		write(w, refusal(http.StatusNotFound, "the token is not valid for "+scope))
	case request.Name == "" || len(request.Name) > maxName:
		write(w, refusal(http.StatusBadRequest, "the name is empty or too long"))
	case request.Group != "" && s.group(scope, request.Group) == nil:
		write(w, refusal(http.StatusBadRequest, "Could not find any self-hosted runner group named "+request.Group))
	case len(earlier) >= registrationLimit && time.Since(earlier[len(earlier)-registrationLimit]) < window:
		write(w, refusal(http.StatusTooManyRequests, "too many registrations"))
	default:
		runner := &Runner{
			ID: s.newID(), Scope: scope, Name: request.Name, Group: request.Group, Ephemeral: request.Ephemeral,
			Labels: append([]string{"self-hosted", "Linux", "X64"}, request.Labels...), key: rand.Text(),
		}
		// Both images pass --replace.
		s.runners = append(slices.DeleteFunc(s.runners, func(r *Runner) bool { return r.Scope == scope && r.Name == request.Name }), runner)
		s.registrations[scope] = append(earlier, time.Now())
		write(w, reply{http.StatusOK, Identity{runner.ID, runner.key}})
	}
}

func (s *Server) identify(identity Identity) *Runner {
	if i := slices.IndexFunc(s.runners, func(r *Runner) bool { return r.ID == identity.ID && r.key == identity.Key }); i >= 0 {
		return s.runners[i]
	}
	return nil
}

// listen streams messages. The runner is online for as long as the connection lasts.
func (s *Server) listen(w http.ResponseWriter, r *http.Request) {
	identity, ok := decode[Identity](w, r)
	if !ok {
		return
	}
	messages := make(chan Message, 4) // A job and a removal at the most.
	s.mu.Lock()
	runner := s.identify(identity)
	if runner != nil {
		runner.Online, runner.messages = true, messages
		s.dispatch()
	}
	s.mu.Unlock()
	if runner == nil {
		write(w, refusal(http.StatusNotFound, "the registration is gone"))
		return
	}
	defer s.disconnect(runner)
	w.WriteHeader(http.StatusOK)
	for http.NewResponseController(w).Flush() == nil {
		select {
		case message := <-messages:
			_ = json.NewEncoder(w).Encode(message)
		case <-r.Context().Done():
			return
		}
	}
}

// disconnect kills the runner's job, if it has one. The registration stays.
func (s *Server) disconnect(runner *Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runner.Online, runner.messages = false, nil
	if job := runner.job; job != nil {
		job.Killed, runner.job = true, nil
		s.end(job, "failure")
		time.AfterFunc(s.settings.ZombieTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			runner.Busy = false
		})
	}
}

func (s *Server) report(w http.ResponseWriter, r *http.Request) {
	report, ok := decode[Report](w, r)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if runner := s.identify(report.Identity); runner != nil && runner.job != nil {
		job := runner.job
		job.Worked, job.Error = true, report.Error
		if job.Duration != Held {
			time.AfterFunc(job.Duration, func() { s.Finish(job.ID) })
		}
	}
	write(w, reply{http.StatusOK, struct{}{}})
}
