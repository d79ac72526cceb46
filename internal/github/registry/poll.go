package registry

import (
	"context"
	"maps"
	"time"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// runnersPerInterval has long lists read less often. Even unchanged pages count against the secondary limit.
const runnersPerInterval = 500

func (s *Scope) poll(ctx context.Context) {
	for !s.hub.expire(s) {
		earliest, latest := time.Duration(0), s.hub.settings.PollInterval
		if s.hub.rest(s) {
			s.forgetSightings()
		} else {
			earliest, latest = s.refresh(ctx)
		}
		if !pause.Sleep(ctx, earliest, nil) || !pause.Sleep(ctx, latest-earliest, s.hurry) {
			return
		}
	}
}

// refresh lists the scope, and returns the bounds on the wait for the next list.
func (s *Scope) refresh(ctx context.Context) (earliest, latest time.Duration) {
	settings := s.hub.settings
	var (
		all     []github.Runner
		started time.Time
	)
	client, err := s.client(ctx)
	if err == nil && s.Key.InSets {
		if err = s.lookUpFollowed(ctx, client); err == nil {
			s.listSets(ctx, client)
		}
	} else if err == nil {
		all, started, err = s.list(ctx, client)
	}
	failures := s.store(client, all, started, err)
	s.WakePools()
	if err != nil {
		// GitHub's pause is kept by the client, which refuses calls until it ends.
		wait := pause.Doubled(settings.FastPollInterval, failures-1, 2*settings.PollInterval)
		return wait, wait
	}
	earliest = settings.FastPollInterval * time.Duration(1+len(all)/runnersPerInterval)
	return earliest, max(earliest, settings.PollInterval)
}

// list waits for its turn among the team's scopes, and returns when GitHub was then asked.
func (s *Scope) list(ctx context.Context, client *github.Client) (all []github.Runner, at time.Time, err error) {
	done, err := client.AwaitList(ctx)
	if err != nil {
		return nil, at, err
	}
	defer done()
	at = time.Now()
	all, err = client.ListRunners(ctx, s.Key.Scope)
	return all, at, err
}

func (s *Scope) store(client *github.Client, all []github.Runner, at time.Time, err error) (failures int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failure = github.AsError(err)
		s.failures++
	} else if s.Key.InSets {
		s.failure, s.failures = nil, 0
		s.forgetFinished(time.Now())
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
		maps.DeleteFunc(s.mutings, func(_ string, m muting) bool { return at.Sub(m.at) > maxAnswerAge })
	}
	return s.failures
}

// WakePools tells the pools that wait for the next list that there is news.
func (s *Scope) WakePools() {
	s.mu.Lock()
	waiters := s.waiters
	s.waiters = map[poolkey.Group]func(){}
	s.mu.Unlock()
	for _, notify := range waiters {
		notify()
	}
}

// client falls back on a credential whose Secret is gone, because draining is always allowed.
func (s *Scope) client(ctx context.Context) (*github.Client, error) {
	client, err := s.hub.credentials.Client(ctx, s.Key.Credential)
	if client == nil {
		return nil, err
	}
	client = client.For(s.hub.payer(s)).In(s.Key.Scope)
	s.noteClient(client)
	return client, nil
}

// forgetSightings leaves nothing that would grow old while no list replaces it.
func (s *Scope) forgetSightings() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runners, s.listedAt = nil, time.Time{}
	clear(s.newer)
}

// noteClient forgets all that another host has said.
func (s *Scope) noteClient(client *github.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host != "" && s.host != client.Host() {
		s.runners, s.listedAt, s.hostSince = nil, time.Time{}, time.Now()
		clear(s.newer)
		clear(s.answers)
		s.Hurry()
	}
	s.host, s.account = client.Host(), client.Account()
}
