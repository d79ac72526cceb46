package githubsim

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
)

const (
	// pollLength is how long a poll is held. The agent gives up on one after 100 s.
	pollLength = 50 * time.Second
	// lostAfter is how long an agent may go without a poll.
	// It drops one and starts another whenever it turns busy or idle.
	lostAfter = 15 * time.Second
	// realLostAfter outlasts the real agent's pause after a failed poll, which can be a minute.
	// The simulated agent has none.
	realLostAfter = 75 * time.Second
)

// LostCommunication is the error of a job whose runner's session has ended under it.
const LostCommunication = "the runner has lost communication with the server"

// The kinds of message that a poll can bring.
const (
	MessageJob    = "RunnerJobRequest"
	MessageCancel = "JobCancellation"
)

// The kinds of refusal that a poll can meet.
const (
	ErrorRunnerNotFound = "RunnerNotFound"
	ErrorVersionTooOld  = "RunnerVersionTooOld"
)

// Message is the answer to a poll.
type Message struct {
	ID   int64  `json:"messageId"`
	Type string `json:"messageType"`
	// Body is JSON.
	Body string `json:"body"`
}

// session is an agent's connection. The runner is online for as long as it lasts.
type session struct {
	base     string
	messages []Message
	// wake belongs to the newest poll. An older one may have been abandoned, and would lose a message.
	wake chan struct{}
	// lost ends the session once the agent has not polled for silence.
	lost    *time.Timer
	silence time.Duration
}

func (s *Server) routeBroker() {
	s.mux.HandleFunc("POST /oauth", s.issueAgentToken)
	s.mux.HandleFunc("POST /broker/session", handle(s, s.openSession))
	s.mux.HandleFunc("GET /broker/message", s.poll)
	s.mux.HandleFunc("DELETE /broker/session", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if runner := s.caller(r); runner != nil {
			s.disconnect(runner)
		}
		write(w, reply{http.StatusOK, object{}})
	})
}

// issueAgentToken takes the client's word for who it is, and uses its id as the token.
func (s *Server) issueAgentToken(w http.ResponseWriter, r *http.Request) {
	var claims jwt.RegisteredClaims
	_, _, _ = jwt.NewParser().ParseUnverified(r.PostFormValue("client_assertion"), &claims)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[claims.Subject] == nil {
		write(w, reply{http.StatusBadRequest, object{"error": "invalid_client"}})
		return
	}
	write(w, reply{http.StatusOK, object{"access_token": claims.Subject, "token_type": "JWT", "expires_in": 3000}})
}

// caller is the runner that sent a request, or nil if it has been removed.
func (s *Server) caller(r *http.Request) *Runner {
	return s.clients[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
}

func brokerRefusal(status int, kind, message string) reply {
	return reply{status, object{"source": "actions-broker-listener", "errorKind": kind, "errorMessage": message}}
}

func runnerNotFound() reply {
	return brokerRefusal(http.StatusNotFound, ErrorRunnerNotFound, "Runner not found")
}

func (s *Server) openSession(r *http.Request, request struct{ Agent struct{ Version string } }) reply {
	runner := s.caller(r)
	switch {
	case runner == nil:
		return runnerNotFound()
	case runner.session != nil:
		return refusal(http.StatusConflict, "A session for this runner already exists.")
	}
	opened := &session{base: baseOf(r), silence: lostAfter}
	if strings.Contains(r.UserAgent(), "GitHubActionsRunner") {
		opened.silence = realLostAfter
	}
	opened.lost = time.AfterFunc(opened.silence, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if runner.session == opened && opened.wake == nil {
			s.disconnect(runner)
		}
	})
	runner.session, runner.Online = opened, true
	s.connectAs(runner, request.Agent.Version)
	runner.set.touch()
	s.dispatch()
	return reply{http.StatusOK, object{"sessionId": uuid.NewString()}}
}

// disconnect ends a session, and with it the runner's job. The registration stays.
func (s *Server) disconnect(runner *Runner) {
	if runner.session == nil {
		return
	}
	runner.session.lost.Stop()
	runner.Online, runner.session = false, nil
	runner.set.touch()
	if runner.isSpent {
		delete(s.clients, runner.clientID)
	}
	if job := runner.job; job != nil {
		if job.Killed, job.Error = true, LostCommunication; s.settings.HangTime == 0 {
			s.abandon(job, ConclusionFailure)
			return
		}
		time.AfterFunc(s.settings.HangTime, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if job.Status != StatusCompleted {
				s.abandon(job, ConclusionFailure)
			}
		})
	}
}

// abandon ends a job whose runner has gone.
func (s *Server) abandon(job *Job, conclusion string) {
	job.runner.job = nil
	s.end(job, conclusion)
	time.AfterFunc(s.settings.ZombieTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		job.runner.Busy = false
	})
}

func (s *Server) poll(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	runner := s.caller(r)
	if runner == nil || runner.session == nil {
		write(w, runnerNotFound())
		return
	}
	current, wake := runner.session, make(chan struct{}, 1)
	current.wake = wake
	// An agent abandons its poll as it turns busy or idle, so a message waits for a
	// poll that shows the state it is meant for.
	hasMessage := func() bool {
		return len(current.messages) > 0 &&
			(current.messages[0].Type == MessageCancel) == (r.URL.Query().Get("status") == "Busy")
	}
	if !hasMessage() && !s.isTooOld(runner) {
		s.mu.Unlock()
		select {
		case <-wake:
		case <-r.Context().Done():
		case <-time.After(pollLength):
		}
		s.mu.Lock()
	}
	isNewest := current.wake == wake
	if isNewest {
		current.wake = nil
		current.lost.Reset(current.silence)
	}
	switch {
	case s.caller(r) == nil:
		write(w, runnerNotFound())
	case s.isTooOld(runner):
		write(w, brokerRefusal(http.StatusForbidden, ErrorVersionTooOld,
			"Runner version v"+runner.Version+" is deprecated and cannot receive messages."))
	case isNewest && hasMessage() && r.Context().Err() == nil:
		write(w, reply{http.StatusOK, current.messages[0]})
		current.messages = current.messages[1:]
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func (s *Server) send(runner *Runner, kind string, body object) {
	data, _ := json.Marshal(body)
	runner.session.messages = append(runner.session.messages, Message{s.newID(), kind, string(data)})
	runner.wakePoll()
}

func (r *Runner) wakePoll() {
	if r.session != nil {
		select {
		case r.session.wake <- struct{}{}:
		default:
		}
	}
}
