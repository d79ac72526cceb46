package registry

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/github"
)

// What is known of a scale set's runner comes from its registration and from the session's notices,
// and where those are missing, from a look-up. The service's list adds to that, but nothing relies on it.

// following is what a scope keeps beside the sighting of such a runner.
type following struct {
	usedAt time.Time
	// lookUpAt is when to ask about it, or zero.
	lookUpAt time.Time
	// removalsLeft is how often its removal may yet be tried. It is zero until its pod has gone.
	removalsLeft int
}

// follow must be called with the lock held.
func (s *Scope) follow(name string) *following {
	if s.followed[name] == nil {
		s.followed[name] = &following{}
	}
	s.followed[name].usedAt = time.Now()
	return s.followed[name]
}

// Follow says that a pod may have this runner. It is looked up if nothing is known
// of it, as after a restart, or if it has ended and no notice of a job has come by the next poll.
func (s *Scope) Follow(name string, hasEnded bool) {
	if !s.Key.InSets {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	followed := s.follow(name)
	switch sighting, isKnown := s.newer[name]; {
	case !followed.lookUpAt.IsZero():
	case !isKnown:
		followed.lookUpAt = time.Now()
		s.Hurry()
	case hasEnded && !sighting.HadJob:
		followed.lookUpAt = time.Now().Add(s.hub.settings.FastPollInterval)
	}
}

// forsake has a runner removed if it is still there by the next poll, and no notice of a job has come.
func (s *Scope) forsake(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	followed, sighting := s.followed[name], s.newer[name]
	if followed == nil || sighting.HadJob || !sighting.Listed && followed.lookUpAt.IsZero() {
		return
	}
	// The time is set anew, since the answer to a look-up that is under way would clear an earlier one.
	followed.removalsLeft, followed.lookUpAt = 3, time.Now().Add(s.hub.settings.FastPollInterval)
	s.Hurry()
}

// removeForsaken leaves the runner to the sweeper once the last try has failed.
func (s *Scope) removeForsaken(ctx context.Context, name string) {
	_, err := s.Retire(ctx, Retirement{Name: name})
	s.mu.Lock()
	defer s.mu.Unlock()
	followed := s.follow(name)
	if followed.removalsLeft--; err != nil && followed.removalsLeft > 0 {
		followed.lookUpAt = time.Now().Add(s.hub.settings.PollInterval)
	}
}

// Doubt has a runner looked up with the next poll.
func (s *Scope) Doubt(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follow(name).lookUpAt = time.Now()
}

// Hear takes the notices of a set's session.
func (s *Scope) Hear(notices []github.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, notice := range notices {
		name, isRunning := notice.RunnerName, notice.Type == github.JobStarted
		earlier := s.newer[name]
		isLate := earlier.HadJob && !earlier.Listed
		if !s.hub.installation.Named(name) || isLate || !isRunning && notice.Type != github.JobCompleted {
			continue
		}
		// GitHub removes a runner after its job.
		s.newer[name] = Sighting{
			Runner: github.Runner{
				ID: cmp.Or(notice.RunnerID, earlier.ID), Name: name, Online: isRunning, Busy: isRunning,
				Version: earlier.Version,
			},
			Listed: isRunning, HadJob: true, At: time.Now(), Host: s.host,
		}
		s.follow(name).lookUpAt = time.Time{}
		s.Hurry()
	}
}

// lookUpFollowed asks about the runners that are due. It keeps the service's token fresh for removals too.
func (s *Scope) lookUpFollowed(ctx context.Context, client *github.Client) error {
	const perRound, atOnce = 200, 8
	if _, err := client.Service(s.Key.Scope).Connect(ctx); err != nil {
		return err
	}
	due := map[string]following{}
	s.mu.RLock()
	for name, followed := range s.followed {
		if !followed.lookUpAt.IsZero() {
			if s.Hurry(); len(due) < perRound && !time.Now().Before(followed.lookUpAt) {
				due[name] = *followed
			}
		}
	}
	s.mu.RUnlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for name, followed := range due {
		group.Go(func() error {
			sighting, err := s.Lookup(ctx, name)
			if sighting.Listed && followed.removalsLeft > 0 {
				s.removeForsaken(ctx, name)
			}
			return err
		})
	}
	return group.Wait()
}

// forgetFinished drops the runners that no pool asks about, but for those that the sweeper has yet to remove.
// It must be called with the lock held.
func (s *Scope) forgetFinished(now time.Time) {
	const unused = 3 * time.Minute
	for name, followed := range s.followed {
		sighting := s.newer[name]
		if now.Sub(followed.usedAt) > unused && (!sighting.Listed || sighting.Busy) {
			delete(s.followed, name)
			delete(s.newer, name)
			delete(s.answers, name)
		}
	}
}

// listSets adds the service's list to what is known of the scale sets' runners. That list has no pages and no
// conditional form, so it is never hurried. It is undocumented too, so its failure is none of the scope's.
func (s *Scope) listSets(ctx context.Context, client *github.Client) {
	at := time.Now()
	if at.Before(s.listSetsAt.Add(s.idleRest())) {
		return
	}
	all, err := client.Service(s.Key.Scope).ListRunners(ctx)
	if s.listSetsAt = at.Add(s.hub.settings.PollInterval * time.Duration(1+len(all)/runnersPerInterval)); err != nil {
		s.listSetsAt = at.Add(maxAnswerAge)
	}
	s.storeSets(all, at, client.Host())
}

// idleRest puts the next list off while no runner is known. It could then show only what another leader has left.
func (s *Scope) idleRest() time.Duration {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.followed) > 0 {
		return 0
	}
	return 10 * time.Minute
}

// storeSets never takes a runner's absence from the list for its end. It only leaves that one's state to its log.
func (s *Scope) storeSets(all []github.Runner, at time.Time, host string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, runner := range all {
		known := s.newer[runner.Name]
		isGone := known.HadJob && !known.Listed || s.answers[runner.Name].verdict == Removed && !known.Listed
		if s.hub.installation.Named(runner.Name) && !isGone && !known.At.After(at) {
			s.newer[runner.Name] = known.updated(Sighting{Runner: runner, Listed: true, At: at, Host: host})
			s.follow(runner.Name)
		}
	}
	for name, known := range s.newer {
		if known.HasStatus && known.At.Before(at) {
			known.HasStatus, known.Online, known.Busy = false, known.Online && known.HadJob, known.Busy && known.HadJob
			s.newer[name] = known
		}
	}
}

// updated is the service's word on a runner of a scale set, with what its session has told of a job.
func (known Sighting) updated(next Sighting) Sighting {
	next.HadJob, next.Busy = known.HadJob, next.Busy || known.HadJob && known.Busy && next.Listed
	return next
}
