package registry

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Sighting is what GitHub last said of a runner.
type Sighting struct {
	github.Runner
	Listed bool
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

	hub    *Hub
	usedAt time.Time // Guarded by the hub's lock.
	hurry  chan struct{}

	mu sync.RWMutex
	// host is the GitHub that the credential has named since hostSince. All that is remembered came from it.
	host      string
	hostSince time.Time
	runners   map[string]github.Runner
	listedAt  time.Time
	// newer holds answers about single runners, which beat an older list.
	newer    map[string]Sighting
	answers  map[string]answer
	failure  *github.Error
	failures int
	waiters  map[runnerpod.Pool]func()
}

func newScope(hub *Hub, key Key, window *Window) *Scope {
	return &Scope{
		Key: key, Registrations: window, hub: hub, hurry: make(chan struct{}, 1),
		newer: map[string]Sighting{}, answers: map[string]answer{}, waiters: map[runnerpod.Pool]func(){},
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
	sighting.Host = s.host
	if r := s.answers[name]; sighting.Listed && r.verdict == Busy && time.Now().Before(r.until) {
		sighting.Busy = true
	}
	return sighting
}

// Host is the GitHub that the scope's sightings come from. It is empty until the credential has been read.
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
	return names
}

// Failure is why the last list failed, and how many have in a row. It is nil after a success.
func (s *Scope) Failure() (failure *github.Error, inARow int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.failure, s.failures
}

// AfterNextList calls notify once, when the next list has succeeded or failed.
func (s *Scope) AfterNextList(pool runnerpod.Pool, notify func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiters[pool] = notify
}

// Hurry asks for the next list at the fast interval.
func (s *Scope) Hurry() {
	select {
	case s.hurry <- struct{}{}:
	default:
	}
}

func (s *Scope) poll(ctx context.Context) {
	for !s.hub.expire(s) {
		earliest, latest := s.refresh(ctx)
		if !sleep(ctx, earliest, nil) || !sleep(ctx, latest-earliest, s.hurry) {
			return
		}
	}
}

// refresh lists the scope, and returns the bounds on the wait for the next list.
func (s *Scope) refresh(ctx context.Context) (earliest, latest time.Duration) {
	settings, started := s.hub.settings, time.Now()
	var all []github.Runner
	client, err := s.client(ctx)
	if err == nil {
		started = time.Now()
		all, err = client.ListRunners(ctx, s.Key.Scope)
	}
	failures := s.store(client, all, started, err)
	if err != nil {
		// GitHub's pause is kept by the client, which refuses calls until it ends.
		wait := min(settings.FastPollInterval<<min(failures-1, 8), 2*settings.PollInterval)
		return wait, wait
	}
	// Even unchanged pages count against the secondary limit, so long lists are read less often.
	const runnersPerInterval = 500
	earliest = max(settings.FastPollInterval*time.Duration(1+len(all)/runnersPerInterval), client.ReadDebt())
	return earliest, max(earliest, settings.PollInterval)
}

func (s *Scope) store(client *github.Client, all []github.Runner, at time.Time, err error) (failures int) {
	s.mu.Lock()
	if err != nil {
		s.failure = github.AsError(err)
		s.failures++
	} else if client.Host() == s.host {
		s.failure, s.failures, s.listedAt = nil, 0, at
		s.runners = map[string]github.Runner{}
		for _, runner := range all {
			if s.hub.installation.Named(runner.Name) {
				s.runners[runner.Name] = runner
			}
		}
		maps.DeleteFunc(s.newer, func(_ string, sighting Sighting) bool { return sighting.At.Before(at) })
		maps.DeleteFunc(s.answers, func(_ string, r answer) bool { return at.Sub(r.until) > maxAnswerAge })
	}
	waiters, failures := s.waiters, s.failures
	s.waiters = map[runnerpod.Pool]func(){}
	s.mu.Unlock()

	for _, notify := range waiters {
		notify()
	}
	return failures
}

// client falls back on a credential whose Secret is gone, because draining is always allowed.
func (s *Scope) client(ctx context.Context) (*github.Client, error) {
	client, err := s.hub.credentials.Client(ctx, s.Key.Credential)
	if client == nil {
		return nil, err
	}
	s.noteHost(client.Host())
	return client, nil
}

// noteHost forgets all that another host has said.
func (s *Scope) noteHost(host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host != "" && s.host != host {
		s.runners, s.listedAt, s.hostSince = nil, time.Time{}, time.Now()
		clear(s.newer)
		clear(s.answers)
		s.Hurry()
	}
	s.host = host
}

// sleep reports false if ctx ended.
func sleep(ctx context.Context, duration time.Duration, interrupt <-chan struct{}) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-interrupt:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
