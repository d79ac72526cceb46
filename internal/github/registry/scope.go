package registry

import (
	"sync"
	"time"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// Sighting is what GitHub last said of a runner.
type Sighting struct {
	github.Runner
	Listed bool
	// HadJob is true once a scale set's session has told of a job on the runner.
	HadJob bool
	// WasRemoved is true if Paddock itself has removed the runner, whose absence is then no sign of a job.
	WasRemoved bool
	// At is when GitHub was asked. Zero means that it has never answered, so nothing is known.
	At time.Time
	// Host is the GitHub that answered, as github.Client.Host and the token Secret spell it. Absence from one host
	// proves nothing about another, and the runner's ID must be used only with a client of this host.
	Host string
}

// Scope is the view of this installation's runners in one scope.
type Scope struct {
	Key           Key
	Registrations *Window

	hub   *Hub
	hurry chan struct{}
	// listSetsAt is when the service's list is next due. Only the polling uses it.
	listSetsAt time.Time

	// These are guarded by the hub's lock. teams holds each namespace's last use.
	usedAt    time.Time
	teams     map[string]time.Time
	isResting bool

	mu sync.RWMutex
	// host is the GitHub that the credential has named since hostSince. All that is remembered came from it.
	host      string
	hostSince time.Time
	account   string
	runners   map[string]github.Runner
	listedAt  time.Time
	// newer holds answers about single runners, which beat an older list.
	newer   map[string]Sighting
	answers map[string]answer
	mutings map[string]muting
	// followed holds the runners of scale sets that there is a reason to remember.
	followed map[string]*following
	lastDays map[string]lastDay
	failure  *github.Error
	failures int
	waiters  map[poolkey.Group]func()
}

func newScope(hub *Hub, key Key, window *Window) *Scope {
	return &Scope{
		Key: key, Registrations: window, hub: hub, hurry: make(chan struct{}, 1), teams: map[string]time.Time{},
		newer: map[string]Sighting{}, answers: map[string]answer{}, waiters: map[poolkey.Group]func(){},
		followed: map[string]*following{}, lastDays: map[string]lastDay{}, mutings: map[string]muting{},
	}
}

// Sighting is the latest word on a runner. It asks nothing of GitHub.
func (s *Scope) Sighting(name string) Sighting {
	s.mu.RLock()
	defer s.mu.RUnlock()
	sighting, ok := s.newer[name]
	// A look-up may have been under way when the host changed.
	if !ok || sighting.At.Before(s.hostSince) || sighting.Host != "" && sighting.Host != s.host {
		sighting.Runner, sighting.Listed = s.runners[name]
		sighting.At = s.listedAt
	}
	sighting.Host, sighting.HasCustomLabels = s.host, sighting.HasCustomLabels && !s.isMuted(name)
	sighting.WasRemoved = !sighting.Listed && s.answers[name].verdict == Removed
	if r := s.answers[name]; sighting.Listed && r.verdict == Busy && time.Now().Before(r.until) {
		sighting.Busy = true
	}
	return sighting
}

// Account names whose limits at GitHub the scope's requests count against.
// It is empty until the credential has been read.
func (s *Scope) Account() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.account
}

// Host is the GitHub that the credential names. It is empty until that has been read.
func (s *Scope) Host() string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.host
}

// Offline names the listed runners that are neither connected nor on a job. It is empty while the list is in doubt.
func (s *Scope) Offline() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var names []string
	for name, runner := range s.runners {
		if s.failure == nil && !runner.Online && !runner.Busy {
			names = append(names, name)
		}
	}
	for name := range s.followed { // Their service refuses to remove one that has a job.
		if sighting := s.newer[name]; s.failure == nil && sighting.Listed && !sighting.Online && !sighting.Busy &&
			s.hub.installation.Named(name) {
			names = append(names, name)
		}
	}
	return names
}

// Failure is why the last list failed, and how many have in a row. It is nil after a success.
func (s *Scope) Failure() (failure *github.Error, inARow int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.failure, s.failures
}

// AfterNextList calls notify once, when the next list has succeeded or failed.
func (s *Scope) AfterNextList(group poolkey.Group, notify func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters[group] = notify
}

// Hurry asks for the next list at the fast interval.
func (s *Scope) Hurry() {
	select {
	case s.hurry <- struct{}{}:
	default:
	}
}
