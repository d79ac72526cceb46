package followup

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
)

const (
	// A namespace has burst jobs run again at once, and then one in each pace. The others wait for their turn.
	burst, pace = 30, 30 * time.Second
	// lateKills is how long after a run's end another of its failures may yet turn out to be a kill.
	// Kubernetes leaves the pods of a silent node alone for about seven minutes.
	lateKills = 10 * time.Minute
)

// mayRerun is false of a kill that the job or a person has brought about.
func (c *Case) mayRerun() bool {
	return c.Asks.RerunKilledJobs > 0 && slices.Contains([]history.Cause{
		history.SpotInterruption, history.NodeLost, history.Preempted, history.Evicted, history.WaitLimit,
		history.Unregistered,
	}, c.Kill.Cause)
}

func (b *Book) hasBudget(now time.Time) bool { return b.PaidAt.Sub(now) <= (burst-1)*pace }

// request is a re-run that is in the book, and may now be sent.
type request struct {
	// job is zero for all of the run's failed jobs.
	job   int64
	cases []string
	at    time.Time
	// isProbe says that the job is not the killed one, whose case therefore stays open.
	isProbe bool
}

// decide takes a look at a run. What it returns may be sent once the book is stored as it then is.
func (b *Book) decide(s *sight, now time.Time) *request {
	var ready []*Case
	lost := map[int64]bool{} // Their ids in the latest attempt.
	for _, c := range b.where(s.concerns) {
		if !c.isKill() {
			c.followWait(s)
		} else if id := c.followKill(s); id != 0 {
			ready, lost[id] = append(ready, c), true
		}
	}
	// Even a case that has been closed since may have a request under way.
	if len(ready) == 0 || !s.isWhole || len(b.where(func(c *Case) bool {
		return c.Run == s.key && c.Kill.Outcome != history.Restarted && s.at.Before(c.Kill.SentAt.Add(showsWithin))
	})) > 0 {
		return nil
	}
	o := s.others(lost)
	chosen, isWholeRun, outcome := choose(ready, o, s)
	probe := s.probe(ready, lost, o)
	if probe != 0 {
		chosen, outcome = ready[:1], ""
	}
	if outcome != "" {
		closeAll(chosen, outcome)
		return nil
	}
	if len(chosen) == 0 || !b.hasBudget(now) {
		return nil
	}
	if b.PaidAt.Before(now) {
		b.PaidAt = now
	}
	next := &request{at: now, job: probe, isProbe: probe != 0}
	for _, c := range chosen {
		b.PaidAt, c.Kill.SentAt, next.cases = b.PaidAt.Add(pace), now, append(next.cases, c.Key)
	}
	if !isWholeRun && !next.isProbe {
		killed, _ := chosen[0].Kill.among(s.jobs)
		next.job = s.carriedOver(killed)
	}
	return next
}

// followKill takes a case as far as GitHub's word does. If only the re-run is left, it returns the job's present id.
func (c *Case) followKill(s *sight) int64 {
	killed, isFound := c.Kill.among(s.jobs)
	if !isFound {
		c.missIn(s)
		return 0
	}
	c.confirm(killed, s)
	c.Kill.Attempt = attemptOf(killed, s.jobs)
	switch id := s.carriedOver(killed); {
	case killed.Conclusion == github.Success:
		c.close(history.Survived)
	case !c.mayRerun():
		c.close(history.Ineligible)
	case c.Kill.Attempt > int(c.Asks.RerunKilledJobs):
		c.close(history.Exhausted)
	case !s.hasEnded():
	case id == 0 && !c.Kill.SentAt.IsZero():
		c.close(history.Restarted)
	case id == 0:
		c.close(history.Overtaken)
	default:
		return id
	}
	return 0
}

// missIn gives GitHub time to show the job. What led to the run may also have been news of the runner's last job.
func (c *Case) missIn(s *sight) {
	switch {
	case s.at.Sub(c.At) < showsWithin:
	case c.Kill.IsSought || c.Job.ID != 0:
		c.close(history.Unconfirmed)
	default:
		c.Run, c.Kill.IsSought = RunKey{}, true
	}
}

// others sorts the jobs of the latest attempt that did not pass, and were not lost.
type others struct {
	// hasSiblings says that a matrix has cancelled some because one of its jobs failed.
	hasSiblings bool
	// hasFailure says that one failed by itself, or must not be repeated for another reason.
	// isDoomed says that such a one started before any lost job ended, and so cannot have failed because of that.
	hasFailure, isDoomed bool
	// hasStranger says that one was cancelled and does not say by what.
	hasStranger bool
}

func (s *sight) others(lost map[int64]bool) (o others) {
	gates := s.probing(lost).gates
	for _, j := range s.latest() {
		switch canceller := s.canceller(j); {
		case lost[j.ID], slices.Contains(gates, j.Name), !hasFailed(j):
		case j.Conclusion == github.Cancelled && canceller == github.ByMatrix:
			o.hasSiblings = true
		case j.Conclusion == github.Cancelled && canceller == github.ByUnknown:
			o.hasStranger = true
		default:
			o.hasFailure = true
			o.isDoomed = o.isDoomed || !slices.ContainsFunc(s.jobs, func(other github.RunJob) bool {
				return lost[other.ID] && !j.StartedAt.Before(other.EndedAt)
			})
		}
	}
	return o
}

// choose picks the cases to close with the outcome or, without one, those to run again now.
// GitHub can repeat one job or all that failed, and nothing in between.
func choose(ready []*Case, o others, s *sight) (chosen []*Case, isWholeRun bool, _ history.Outcome) {
	ofFirst := slices.DeleteFunc(slices.Clone(ready), func(c *Case) bool { return c.Job.ID != ready[0].Job.ID })
	isAlone, canGoAlone := len(ofFirst) == len(ready), !ready[0].Kill.NeedsWholeRun
	isSettled := s.at.Sub(s.run.UpdatedAt) > lateKills
	switch {
	case s.isReplaced:
		return ready, false, history.Replaced
	case s.isCancelledByPerson(), o.hasStranger && isSettled:
		return ready, false, history.Cancelled
	case o.hasStranger:
		return nil, false, ""
	case !o.hasFailure:
		return ready, !isAlone || o.hasSiblings || !canGoAlone, ""
	case isAlone && canGoAlone && !o.hasSiblings:
		return ready, false, ""
	case !isSettled:
		return nil, false, ""
	case canGoAlone && (isAlone || !o.isDoomed): // The others follow, each in an attempt of its own.
		return ofFirst, false, ""
	default:
		return ready, false, history.Entangled
	}
}

// answer takes GitHub's reply. Without a clear one, a later look shows whether the request was carried out.
func (b *Book) answer(sent *request, err error) {
	for _, c := range b.withKeys(sent.cases...) {
		switch {
		case !c.isOpen(), err == nil && sent.isProbe:
		case err == nil:
			c.close(history.Restarted)
		case github.LacksPermission(err):
			c.close(history.Forbidden)
		case !c.Kill.SentAt.Equal(sent.at): // A later request decides.
		case github.IsOvertaken(err):
			c.Kill.SentAt = time.Time{}
		case github.IsFinal(err) && sent.job != 0:
			c.Kill.SentAt, c.Kill.NeedsWholeRun = time.Time{}, true
		case github.IsFinal(err):
			c.close(history.Refused)
		}
	}
}
