// Package githubsim simulates the parts of GitHub Enterprise Server that runners and their operator use:
// the REST API under /api/v3, scale sets, webhook deliveries, job routing, and the protocol of GitHub's runner agent.
package githubsim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Server is one GitHub. Its exported methods are safe for concurrent use.
type Server struct {
	mux *http.ServeMux
	// today is the day that the calendar of releases counts back from.
	today time.Time

	mu       sync.Mutex
	settings Settings
	nextID   int64
	// nextRunnerID stays within 32 bits, which is all that the agent's registration can read.
	nextRunnerID int64

	accounts map[string]*account
	apps     map[string]*App
	tokens   map[string]registrationToken
	// admins holds the scale-set service's tokens, by their Authorization header.
	admins map[string]registrationToken
	// issued are the JIT configs and the queue tokens that have been given out.
	issued  []string
	sets    map[int64]*ScaleSet
	runners []*Runner
	// orphans are the jobs whose set was deleted while they ran.
	orphans []int64
	// clients holds the runners whose credentials work, by their client id.
	clients map[string]*Runner
	jobs    map[int64]*Job
	runs    map[int64]run
	// carried holds the jobs that an attempt lists again without repeating them.
	carried map[int64]*Job
	checks  []CheckRun
	// running holds the jobs that have a runner, by the id that agents know them by.
	running  map[string]*Job
	queue    []*Job
	requests []Request
	// registrations holds the time of each, by scope.
	registrations map[string][]time.Time
	hook          *Hook
	// moved holds the names that each renamed repository has had, the present one last.
	moved [][]string
}

// Settings vary GitHub's behaviour.
type Settings struct {
	// TokenLife is that of registration tokens and installation tokens.
	TokenLife time.Duration
	// RateLimit is each credential's budget per RateWindow.
	RateLimit  int
	RateWindow time.Duration
	// ConfigsPerMinute is the secondary limit on each credential's JIT configs.
	ConfigsPerMinute int
	// ZombieTime is how long a runner that died mid-job stays busy.
	ZombieTime time.Duration
	// HangTime is how long its job goes on seeming to run. At GitHub that is about ten minutes.
	HangTime time.Duration
	// HideBusy makes lists say that no runner is busy, as they sometimes do.
	HideBusy bool
	// For BusyLag from a job's start, and from BusyLapse on unless that is
	// zero, GitHub takes the job's runner for idle, and accepts its removal.
	BusyLag, BusyLapse time.Duration
	// OldestVersion, if set, is the oldest version of the agent that gets jobs or an update.
	OldestVersion string
	// SparedVersions have no last day. They are for tests that need the real agent, or an earlier release's default.
	SparedVersions []string
	// Missing are scopes that do not exist.
	Missing []string
	Groups  []Group
	// Enterprise is the slug that events carry.
	Enterprise string
	// NeedsAcquiring has a scale set acquire each job before it is assigned, as on Enterprise Server.
	NeedsAcquiring bool
	// MessagePoll is how long a poll for a set's messages is held, and AssignmentLife how long a job waits for the set.
	MessagePoll, AssignmentLife time.Duration
	// SessionLife, if set, is how long a session that nobody polls keeps another out. GitHub does not document it.
	SessionLife time.Duration
	// RelabelsSets has an update change a set's labels. Other clients report that only its creation sets them.
	RelabelsSets bool
	// DropsSetLabels gives a set only its first label, and says nothing, as Enterprise Server does before 3.21.
	DropsSetLabels bool
	// StuckAssigned, if set, is what all statistics give as the assigned jobs.
	StuckAssigned *int
	// LostNotices are the types of notice that no message carries.
	LostNotices []string
	// ListsSetRunners has the REST API list the runners of scale sets. Whether GitHub does is not documented.
	ListsSetRunners bool
	// HidesAgents has the scale sets' service list no runners, and say nothing of one's state. Neither is documented.
	HidesAgents bool
	// Fault, if set, sees each request first, and may answer in GitHub's place. It runs without the server's lock.
	Fault Fault
}

// Request is a call to the REST API.
type Request struct {
	At           time.Time
	Method, Path string
	Status       int
}

// New returns a GitHub with real limits and no credentials.
func New() *Server {
	s := &Server{
		mux: http.NewServeMux(), today: time.Now().UTC().Truncate(day),
		settings: Settings{
			TokenLife: time.Hour, RateLimit: 5000, RateWindow: time.Hour, ZombieTime: 10 * time.Minute,
			ConfigsPerMinute: 180, MessagePoll: 50 * time.Second, AssignmentLife: 5 * time.Minute,
		},
		nextID:   1 << 33, // Ids exceed 32 bits.
		accounts: map[string]*account{}, apps: map[string]*App{}, tokens: map[string]registrationToken{},
		jobs: map[int64]*Job{}, running: map[string]*Job{}, clients: map[string]*Runner{},
		registrations: map[string][]time.Time{}, runs: map[int64]run{}, carried: map[int64]*Job{},
		admins: map[string]registrationToken{}, sets: map[int64]*ScaleSet{},
	}
	for _, scope := range []string{"/repos/{owner}/{repo}", "/orgs/{owner}", "/enterprises/{enterprise}"} {
		s.route("POST", scope+"/actions/runners/registration-token", s.createRegistrationToken)
		s.route("POST", scope+"/actions/runners/generate-jitconfig", s.generateJITConfig)
		s.route("GET", scope+"/actions/runners", s.listRunners)
		s.route("GET", scope+"/actions/runners/deprecations/{version}", s.getDeprecation)
		s.route("GET", scope+"/actions/runner-groups", s.listGroups)
		s.route("DELETE", scope+"/actions/runners/{id}", s.deleteRunner)
		s.route("DELETE", scope+"/actions/runners/{id}/labels", s.removeLabels)
	}
	s.route("GET", "/repos/{owner}/{repo}/actions/runs", s.needing("actions", "read", s.listRuns))
	s.route("GET", "/repos/{owner}/{repo}/actions/runs/{id}", s.needing("actions", "read", s.getRun))
	s.route("GET", "/repos/{owner}/{repo}/actions/runs/{id}/jobs", s.needing("actions", "read", s.listRunJobs))
	s.route("GET", "/repos/{owner}/{repo}/actions/jobs/{id}", s.needing("actions", "read", s.getJob))
	s.route("GET", "/repos/{owner}/{repo}/actions/workflows/{id}/runs", s.needing("actions", "read", s.listRuns))
	s.route("GET", "/orgs/{owner}/repos", s.listRepositories)
	s.routeReruns()
	s.routeChecks()
	s.routeApps()
	s.routeSets()
	s.routeMoves()
	s.routeRegistration()
	s.routeBroker()
	s.routeRunService()
	return s
}

// Configure changes the settings.
func (s *Server) Configure(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
	for _, set := range s.sets {
		set.touch()
	}
}

// SetFault replaces the fault. Nil ends it.
func (s *Server) SetFault(fault Fault) {
	s.Configure(func(settings *Settings) { settings.Fault = fault })
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	fault := s.settings.Fault
	s.mu.Unlock()
	recorder, at := &statusRecorder{ResponseWriter: w}, time.Now()
	if IsAPI(r) {
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.requests = append(s.requests, Request{at, r.Method, r.URL.RequestURI(), recorder.status})
		}()
	}
	if fault == nil {
		s.mux.ServeHTTP(recorder, r)
	} else {
		fault(recorder, r, s.mux)
	}
}

// Requests are the calls to the REST API so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[:len(s.requests):len(s.requests)]
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// call is an authorized request for a scope, which is spelled as its web path, in lower case.
type call struct {
	*http.Request
	scope  string
	header http.Header
}

// reply is a status and a body to encode.
type reply struct {
	status int
	body   any
}

// object is a JSON object that is only ever written.
type object = map[string]any

func notFound() reply { return refusal(http.StatusNotFound, "Not Found") }

func refusal(status int, message string) reply {
	return reply{
		status, map[string]string{
			"message": message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(status),
		},
	}
}

func (s *Server) route(method, path string, handle func(call) reply) {
	s.mux.HandleFunc(method+" /api/v3"+path, func(w http.ResponseWriter, r *http.Request) {
		c := call{
			Request: r, header: w.Header(),
			scope: strings.ToLower(strings.Trim(r.PathValue("owner")+"/"+r.PathValue("repo"), "/")),
		}
		if slug := r.PathValue("enterprise"); slug != "" {
			c.scope = "enterprises/" + strings.ToLower(slug)
		}
		s.mu.Lock()
		if s.redirectMoved(w, c) {
			s.mu.Unlock()
			return
		}
		account, result := s.authorize(c)
		if result.status == 0 {
			result = handle(c)
		}
		body, _ := json.Marshal(result.body)
		if method == http.MethodGet && result.status == http.StatusOK {
			// The tag changes with the token.
			etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(append(body, r.Header.Get("Authorization")...)))
			c.header.Set("Etag", etag)
			c.header.Set("Cache-Control", "private, max-age=60, s-maxage=60")
			if r.Header.Get("If-None-Match") == etag {
				result = reply{status: http.StatusNotModified}
			}
		}
		if account != nil {
			s.charge(account, c.header, result.status != http.StatusNotModified)
		}
		s.mu.Unlock()
		write(w, result)
	})
}

func write(w http.ResponseWriter, result reply) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(result.status)
	if result.body != nil {
		_ = json.NewEncoder(w).Encode(result.body)
	}
}

// paged answers with one page of items. Each page is cut from the list as it is now, so pages shift.
func paged[T, JSON any](c call, key string, items []T, encode func(T) JSON) reply {
	query := c.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 30
	}
	size = min(max(size, 1), 100)
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, baseOf(c.Request), c.URL.Path, query.Encode()))
	}
	cut := []JSON{}
	for _, item := range items[min((page-1)*size, len(items)):min(page*size, len(items))] {
		cut = append(cut, encode(item))
	}
	return reply{http.StatusOK, object{"total_count": len(items), key: cut}}
}

func (s *Server) newRunnerID() int64 {
	s.nextRunnerID++
	return s.nextRunnerID
}

func (s *Server) newID() int64 {
	s.nextID++
	return s.nextID
}

func pathID(c call) int64 {
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64)
	return id
}
