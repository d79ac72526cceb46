package registry

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/github"
)

// The service of the scale sets has no list of runners. What is known of one comes from
// its registration and from the queue's notices, and where those are missing, from a look-up.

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

// Hear takes the notices of a set's queue.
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
			},
			Listed: isRunning, HadJob: true, At: time.Now(), Host: s.host,
		}
		s.follow(name).lookUpAt = time.Time{}
		s.Hurry()
	}
}

// lookUpFollowed takes the place of a list. It also keeps the service's token fresh, so that no removal waits for one.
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
