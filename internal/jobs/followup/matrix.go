package followup

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/internal/github"
)

// A kill makes a matrix cancel its other jobs, and then fails a gate: a job that needs the matrix, and runs whatever
// its result. Only a re-run of all failed jobs mends that, but GitHub does not say what a job needs, so the gate looks
// like an honest failure. One of the cancelled jobs is therefore repeated alone first, as a probe. Whatever GitHub
// repeats with it needs its matrix.

// probe gives the job to repeat for that, or zero. A kill gets one probe, in the attempt that follows it.
func (s *sight) probe(ready []*Case, lost map[int64]bool, o others) int64 {
	if !o.hasFailure || o.isDoomed || o.hasStranger || s.isReplaced || s.isCancelledByPerson() ||
		s.hasCarried(lost) || ready[0].Kill.NeedsWholeRun {
		return 0
	}
	latest := s.latest()
	isSibling := func(j github.RunJob) bool { return !lost[j.ID] && s.canceller(j) == github.ByMatrix }
	for _, j := range latest {
		// If another failure had begun by then, that one may have cancelled it, and is no gate of its matrix.
		if isSibling(j) && !slices.ContainsFunc(latest, func(other github.RunJob) bool {
			return hasFailed(other) && !lost[other.ID] && !isSibling(other) && other.StartedAt.Before(j.EndedAt)
		}) {
			return j.ID
		}
	}
	return 0
}

// hasCarried reports whether the latest attempt has left out a lost job, and so has repeated only one job's own.
func (s *sight) hasCarried(lost map[int64]bool) bool {
	return slices.ContainsFunc(s.latest(), func(j github.RunJob) bool { return lost[j.ID] && s.original(j).ID != j.ID })
}

// gates gives the ids of the jobs that have followed a probe, if the latest attempt was one.
func (s *sight) gates(lost map[int64]bool) map[int64]bool {
	repeated := slices.DeleteFunc(s.latest(), func(j github.RunJob) bool {
		return s.original(j).ID != j.ID || j.Conclusion == github.Skipped
	})
	slices.SortFunc(repeated, func(a, b github.RunJob) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.ID, b.ID))
	})
	if len(repeated) == 0 || !s.hasCarried(lost) || !slices.ContainsFunc(s.jobs, func(j github.RunJob) bool {
		return j.Attempt == s.run.Attempt-1 && j.Name == repeated[0].Name && s.canceller(j) == github.ByMatrix
	}) {
		return nil
	}
	gates := map[int64]bool{}
	for _, j := range repeated[1:] {
		gates[j.ID] = true
	}
	return gates
}
