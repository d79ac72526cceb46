package followup

import (
	"slices"
	"time"

	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/job"
)

// skew is how far GitHub's times, which are whole seconds, may be from the cluster's.
const skew = 3 * time.Second

// sight is one look at a run. That of a run which GitHub does not know has no jobs.
type sight struct {
	access Access
	key    RunKey
	// at is a time before run was read.
	at   time.Time
	run  github.Run
	jobs []github.RunJob
	// isWhole says that the rest has been read, as it is only when a re-run is near.
	isWhole    bool
	isReplaced bool
	// cancellers go by the id that a job had in the attempt that cancelled it, which alone is sure to say why.
	cancellers map[int64]github.Canceller
}

// concerns is true of the open cases that this look is for. One credential's look decides nothing for another's.
func (s *sight) concerns(c *Case) bool { return c.isOpen() && c.Run == s.key && c.Access == s.access }

// latest gives the jobs of the run's latest attempt.
func (s *sight) latest() []github.RunJob {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j github.RunJob) bool { return j.Attempt != s.run.Attempt })
}

// hasEnded is false if a new attempt has begun between the reading of the run and that of its jobs.
func (s *sight) hasEnded() bool {
	return s.run.Conclusion != "" && len(s.latest()) > 0 &&
		!slices.ContainsFunc(s.jobs, func(j github.RunJob) bool { return j.Attempt > s.run.Attempt })
}

func (s *sight) isCancelledByPerson() bool {
	return slices.ContainsFunc(s.latest(), func(j github.RunJob) bool { return s.canceller(j) == github.ByPerson })
}

func (s *sight) canceller(j github.RunJob) github.Canceller { return s.cancellers[s.original(j).ID] }

// original is a job as the attempt that ran it lists it.
func (s *sight) original(j github.RunJob) github.RunJob {
	for _, earlier := range s.jobs {
		if earlier.Attempt < j.Attempt && isSameWork(earlier, j) {
			j = earlier
		}
	}
	return j
}

// cancelled gives the keys of cancellers: the cancelled jobs of as many attempts as probes can take.
func (s *sight) cancelled() (ids []int64) {
	for _, j := range s.jobs {
		if j.Conclusion == github.Cancelled && j.Attempt >= s.run.Attempt-maxProbes {
			ids = append(ids, s.original(j).ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func hasFailed(j github.RunJob) bool {
	return !slices.Contains([]string{github.Success, github.Skipped, github.Neutral}, j.Conclusion)
}

// carriedOver is the id that a job has in the latest attempt, or zero if it has been repeated since.
func (s *sight) carriedOver(earlier github.RunJob) int64 {
	for _, j := range s.latest() {
		if isSameWork(j, earlier) {
			return j.ID
		}
	}
	return 0
}

func isSameWork(a, b github.RunJob) bool {
	return a.Runner == b.Runner && a.Name == b.Name && a.StartedAt.Equal(b.StartedAt)
}

// among finds the killed job, as the attempt that ran it lists it.
func (k *Kill) among(jobs []github.RunJob) (killed github.RunJob, isFound bool) {
	// A job that seems to have started a moment too late counts only if the runner had no other.
	for _, startedBy := range []time.Time{k.StartedBy, k.StartedBy.Add(skew)} {
		for _, j := range jobs {
			hadEnded := j.Conclusion != "" && j.EndedAt.Before(k.StruckAt.Add(-skew))
			if j.Runner != k.Runner || j.StartedAt.After(startedBy) || hadEnded {
				continue
			}
			if !isFound || j.StartedAt.After(killed.StartedAt) || isSameWork(j, killed) && j.Attempt < killed.Attempt {
				killed, isFound = j, true
			}
		}
		if isFound {
			break
		}
	}
	return killed, isFound
}

// attemptOf counts the attempts in which a job of that name has run and not passed, up to the given one.
// GitHub's own record thus bounds the re-runs, whatever Paddock forgets.
func attemptOf(killed github.RunJob, jobs []github.RunJob) int {
	attempts := map[int]bool{killed.Attempt: true}
	for _, j := range jobs {
		if j.Name != killed.Name || j.Attempt >= killed.Attempt || j.Runner == "" || j.Conclusion == github.Success {
			continue
		}
		if !slices.ContainsFunc(jobs, func(o github.RunJob) bool { return o.Attempt < j.Attempt && isSameWork(o, j) }) {
			attempts[j.Attempt] = true
		}
	}
	return len(attempts)
}

func (c *Case) confirm(j github.RunJob, s *sight) {
	c.Job = Job{ID: j.ID, Name: redact.Name(j.Name, job.MaxName), Commit: redact.Name(s.run.Commit, job.MaxName)}
}

// followWait keeps a case open for as long as GitHub calls its job queued. A scale set tells only the job's name.
func (c *Case) followWait(s *sight) {
	i := slices.IndexFunc(s.latest(), func(j github.RunJob) bool {
		return j.IsQueued && (j.ID == c.Job.ID || c.Job.ID == 0 && redact.Name(j.Name, job.MaxName) == c.Wait.Name)
	})
	if c.Wait.IsOver = i < 0 || s.run.Conclusion != ""; c.isOpen() && s.at.Sub(c.Wait.QueuedAt) >= longWait {
		c.confirm(s.latest()[i], s)
	}
}
