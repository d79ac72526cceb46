package registry

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
)

// Retirement asks that a runner take no more jobs.
type Retirement struct {
	Name string
	// IsOverdue says that the runner's time to register has passed. Until then, an unknown name proves nothing.
	IsOverdue bool
	// UnlessOnline spares a runner that a look-up finds connected. A list can skip one as its pages shift.
	UnlessOnline bool
	// Host, if set, is the GitHub at which the runner registered. Absence from another proves nothing.
	Host string
	// NoteMute, if set, has the runner muted first, as by Scope.Mute. That makes the call take a second longer.
	NoteMute func(context.Context) error
	// Veto, if set, has the last word before the runner is removed or called absent. It must come
	// first: GitHub sometimes accepts the removal of a runner that has a job, which cancels the job.
	Veto func(context.Context) (hasJob bool, _ error)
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
	// Elsewhere means that the runner registered at another GitHub than the one that can be asked.
	Elsewhere
	// Vetoed comes with the error of a Veto that could not tell.
	Vetoed
	// busyByVeto is Busy to the caller. It cost GitHub nothing, so it is not remembered.
	busyByVeto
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
	sighting := Sighting{At: time.Now(), Host: client.Host()}
	if sighting.Runner, sighting.Listed, err = s.find(ctx, client, name); err != nil {
		return Sighting{}, err
	}
	return s.remember(name, sighting), nil
}

// find asks the scale sets' service about their runners, and the REST API about all others.
func (s *Scope) find(ctx context.Context, client *github.Client, name string) (github.Runner, bool, error) {
	if s.Key.InSets {
		return client.Service(s.Key.Scope).FindRunner(ctx, name)
	}
	return client.FindRunner(ctx, s.Key.Scope, name)
}

// remember keeps an answer, but not in the place of what has been learnt since the question was asked.
func (s *Scope) remember(name string, sighting Sighting) Sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.newer[name]
	if s.Key.InSets {
		sighting = known.updated(sighting)
		if followed := s.follow(name); !followed.lookUpAt.After(sighting.At) {
			followed.lookUpAt = time.Time{}
		}
	}
	if !known.At.After(sighting.At) {
		s.newer[name] = sighting
	}
	return sighting
}

// Retire unregisters a runner that has no job, or proves that there is no such runner. Nothing
// else may free a started pod. It may be called as often as the caller likes, and returns when ctx ends.
func (s *Scope) Retire(ctx context.Context, r Retirement) (Verdict, error) {
	sighting := s.Sighting(r.Name)
	s.mu.RLock()
	last, listIsSound := s.answers[r.Name], s.failure == nil
	s.mu.RUnlock()

	isOvertaken := last.verdict == Starting && (sighting.Listed || r.IsOverdue) ||
		last.verdict == Removed && sighting.Listed // The name has been registered again.
	if time.Now().Before(last.until) && !isOvertaken {
		return last.verdict, last.err
	}
	if sighting.Busy && listIsSound {
		s.Hurry()
		return Busy, nil
	}
	verdict, err := s.remove(ctx, r, sighting)
	given := s.noteVerdict(r.Name, verdict, err)
	return given.verdict, given.err
}

func (s *Scope) remove(ctx context.Context, r Retirement, sighting Sighting) (Verdict, error) {
	if r.Veto == nil {
		r.Veto = func(context.Context) (bool, error) { return false, nil }
	}
	client, err := s.client(ctx)
	if err == nil && (!sighting.Listed || sighting.Busy || sighting.Host != client.Host() || r.UnlessOnline) {
		sighting, err = s.Lookup(ctx, r.Name)
	}
	switch {
	case err != nil:
		return Unknown, github.AsError(err)
	case !sighting.Listed && r.Host != "" && r.Host != sighting.Host:
		return Elsewhere, nil
	case sighting.Busy:
		return Busy, nil
	case !sighting.Listed && !r.IsOverdue, r.UnlessOnline && sighting.Online:
		s.Hurry()
		return Starting, nil
	}
	if r.NoteMute != nil {
		if err := s.muteAndWait(ctx, client, sighting, r.NoteMute); err != nil {
			return Unknown, err
		}
	}
	switch hasJob, err := r.Veto(ctx); {
	case err != nil:
		return Vetoed, err
	case hasJob:
		return busyByVeto, nil
	case !sighting.Listed:
		return Absent, nil
	}
	err = s.removeAtOnce(ctx, client, sighting.ID)
	switch {
	case github.IsBusy(err):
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

// removeAtOnce gives up on a request that has to wait for its turn or for a token, since a job could start meanwhile.
func (s *Scope) removeAtOnce(ctx context.Context, client *github.Client, id int64) (err error) {
	const maxVetoAge = 250 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	late := &github.Error{
		Reason: v1alpha1.ReasonRateLimited, RetryAt: time.Now().Add(time.Second),
		Message: "the removal would have had to wait for other requests",
	}
	timer := time.AfterFunc(maxVetoAge, func() { cancel(late) })
	defer timer.Stop()
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { timer.Stop() }})
	if s.Key.InSets {
		err = client.Service(s.Key.Scope).RemoveRunner(traced, id)
	} else {
		err = client.RemoveRunner(traced, s.Key.Scope, id)
	}
	if err != nil && errors.Is(context.Cause(ctx), late) {
		return late
	}
	return err
}

func (s *Scope) noteVerdict(name string, verdict Verdict, err error) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := answer{verdict: verdict, err: err}
	if last := s.answers[name]; last.verdict == verdict {
		next.count = last.count + 1
	}
	wait := pause.Doubled(s.hub.settings.FastPollInterval, next.count, maxAnswerAge)
	switch {
	case verdict == Removed:
		// The deletion that follows may fail and be asked for again, and "starting" would then hold the pod.
		wait = maxAnswerAge
	case verdict == Busy:
		wait = max(wait, s.hub.settings.PollInterval)
	case verdict == busyByVeto:
		next.verdict, wait = Busy, 0
	case verdict == Absent, verdict == Vetoed: // A late runner may yet register, so absence is proved anew each time.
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
