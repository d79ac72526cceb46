package registry

import (
	"context"
	"net/http"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// Retirement asks that a runner take no more jobs.
type Retirement struct {
	Name string
	// IsOverdue says that the runner's time to register has passed. Until then, an unknown name proves nothing.
	IsOverdue bool
	// UnlessOnline spares a runner that a look-up finds connected. A list can skip one as its pages shift.
	UnlessOnline bool
}

// Verdict is the answer to a Retirement.
type Verdict int

const (
	// Unknown means that GitHub could not be asked.
	Unknown Verdict = iota
	// Busy means that the runner has a job.
	Busy
	// Starting means that the runner may be about to take one.
	Starting
	// Removed means that GitHub has removed the runner.
	Removed
	// Absent means that the runner is overdue, and that a look-up made just now did not find it.
	Absent
)

// MayGo reports whether the runner has no job and will get none, so that its pod can be deleted.
func (v Verdict) MayGo() bool { return v == Removed || v == Absent }

const maxAnswerAge = 5 * time.Minute

// answer is a verdict that is given again for a while, since callers retry far faster than GitHub's budget allows.
type answer struct {
	verdict Verdict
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

// Retire unregisters a runner that has no job, or proves that there is no such runner. Nothing
// else may free a started pod. It may be called as often as the caller likes, and returns when ctx ends.
func (s *Scope) Retire(ctx context.Context, r Retirement) (Verdict, error) {
	sighting := s.Sighting(r.Name)
	s.mu.RLock()
	last, listIsSound := s.answers[r.Name], s.failure == nil
	s.mu.RUnlock()

	isOvertaken := last.verdict == Starting && (sighting.Listed || r.IsOverdue)
	if time.Now().Before(last.until) && !isOvertaken {
		return last.verdict, last.err
	}
	if sighting.Busy && listIsSound {
		s.Hurry()
		return Busy, nil
	}
	// Minting an App's token ignores ctx, and so does the wait for a credential that is being read.
	answered := make(chan answer, 1)
	go func() {
		verdict, err := s.remove(ctx, r, sighting)
		answered <- s.noteVerdict(r.Name, verdict, err)
	}()
	select {
	case a := <-answered:
		return a.verdict, a.err
	case <-ctx.Done():
		return Unknown, github.AsError(ctx.Err())
	}
}

func (s *Scope) remove(ctx context.Context, r Retirement, sighting Sighting) (Verdict, error) {
	client, err := s.client(ctx)
	if err == nil && (!sighting.Listed || r.UnlessOnline) {
		sighting, err = s.Lookup(ctx, r.Name)
	}
	switch {
	case err != nil:
		return Unknown, err
	case !sighting.Listed && r.IsOverdue:
		return Absent, nil
	case !sighting.Listed, r.UnlessOnline && (sighting.Online || sighting.Busy):
		s.Hurry()
		return Starting, nil
	}
	err = client.RemoveRunner(ctx, s.Key.Scope, sighting.ID)
	switch {
	case github.HasStatus(err, http.StatusUnprocessableEntity):
		s.Hurry() // The list is behind, and one request can spare one for each runner.
		return Busy, nil
	case github.HasStatus(err, http.StatusNotFound):
		// Lost access also gives 404, and then the runner may well be busy.
		if again, lookupErr := s.Lookup(ctx, r.Name); lookupErr != nil || again.Listed {
			return Unknown, err
		}
	case err != nil:
		return Unknown, err
	}
	s.remember(r.Name, Sighting{At: time.Now()})
	return Removed, nil
}

func (s *Scope) noteVerdict(name string, verdict Verdict, err error) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := answer{verdict: verdict, err: err}
	if last := s.answers[name]; last.verdict == verdict {
		next.count = last.count + 1
	}
	wait := min(s.hub.settings.FastPollInterval<<min(next.count, 12), maxAnswerAge)
	switch {
	case verdict == Removed:
		// The deletion that follows may fail and be asked for again, and "starting" would then hold the pod.
		wait = maxAnswerAge
	case verdict == Busy:
		wait = max(wait, s.hub.settings.PollInterval)
	case verdict == Absent: // A late runner may yet register, so absence is proved anew each time.
		wait = 0
	case err != nil && github.AsError(err).Reason == v1alpha1.ReasonRateLimited:
		wait = 0 // The client refuses these without a request.
	case err != nil:
		wait = min(wait, 2*s.hub.settings.PollInterval)
	}
	next.until = time.Now().Add(wait)
	s.answers[name] = next
	return next
}
