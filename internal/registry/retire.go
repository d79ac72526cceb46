package registry

import (
	"context"
	"net/http"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// Outcome is the answer to an attempt to unregister a runner.
type Outcome int

const (
	// Unknown means that GitHub could not be asked.
	Unknown Outcome = iota
	// Removed means that the runner will take no more jobs.
	Removed
	// Busy means that the runner has a job.
	Busy
	// Absent means that GitHub does not know the name. That is not idle: the runner may be about to register.
	Absent
)

const maxRefusalWait = 5 * time.Minute

// refusal is an answer that is given again for a while, since callers retry far faster than GitHub's budget allows.
type refusal struct {
	outcome Outcome
	err     error
	count   int
	until   time.Time
}

// Lookup asks GitHub about one runner.
func (s *Scope) Lookup(ctx context.Context, name string) (Sighting, error) {
	client, err := s.client(ctx)
	if err != nil {
		return Sighting{}, err
	}
	sighting := Sighting{At: time.Now()}
	if sighting.Runner, sighting.Listed, err = client.FindRunner(ctx, s.Key.Scope, name); err != nil {
		return Sighting{}, err
	}
	s.remember(name, sighting)
	return sighting, nil
}

func (s *Scope) remember(name string, sighting Sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.newer[name] = sighting
}

// Unregister removes a runner unless it has a job. It may be called as often as the caller likes.
func (s *Scope) Unregister(ctx context.Context, name string) (Outcome, error) {
	sighting := s.Sighting(name)
	s.mu.RLock()
	last, listIsSound := s.refusals[name], s.failure == nil
	s.mu.RUnlock()

	if overtaken := last.outcome == Absent && sighting.Listed; time.Now().Before(last.until) && !overtaken {
		return last.outcome, last.err
	}
	if sighting.Busy && listIsSound {
		s.Hurry()
		return Busy, nil
	}
	outcome, err := s.remove(ctx, name, sighting)
	s.noteOutcome(name, outcome, err)
	return outcome, err
}

func (s *Scope) remove(ctx context.Context, name string, sighting Sighting) (Outcome, error) {
	client, err := s.client(ctx)
	if err == nil && !sighting.Listed {
		sighting, err = s.Lookup(ctx, name)
	}
	switch {
	case err != nil:
		return Unknown, err
	case !sighting.Listed:
		s.Hurry()
		return Absent, nil
	}
	err = client.RemoveRunner(ctx, s.Key.Scope, sighting.ID)
	switch {
	case github.HasStatus(err, http.StatusUnprocessableEntity):
		s.Hurry() // The list is behind, and one request can spare one for each runner.
		return Busy, nil
	case github.HasStatus(err, http.StatusNotFound):
		// Lost access also gives 404, and then the runner may well be busy.
		if again, lookupErr := s.Lookup(ctx, name); lookupErr != nil || again.Listed {
			return Unknown, err
		}
	case err != nil:
		return Unknown, err
	}
	s.remember(name, Sighting{At: time.Now()})
	return Removed, nil
}

func (s *Scope) noteOutcome(name string, outcome Outcome, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := refusal{outcome: outcome, err: err}
	if last := s.refusals[name]; last.outcome == outcome {
		next.count = last.count + 1
	}
	wait := min(s.hub.settings.FastPollInterval<<min(next.count, 12), maxRefusalWait)
	switch {
	case outcome == Removed:
		// The deletion that follows may fail and be asked for again, and "absent" would then hold the pod.
		wait = maxRefusalWait
	case outcome == Busy:
		wait = max(wait, s.hub.settings.PollInterval)
	case err != nil && github.AsError(err).Reason == v1alpha1.ReasonRateLimited:
		wait = 0 // The client refuses these without a request.
	case err != nil:
		wait = min(wait, 2*s.hub.settings.PollInterval)
	}
	next.until = time.Now().Add(wait)
	s.refusals[name] = next
}
