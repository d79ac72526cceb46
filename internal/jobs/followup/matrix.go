package followup

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/github"
)

// A kill makes a matrix cancel its other jobs, and then fails a gate: a job that needs the matrix, and runs whatever
// its result. Only a re-run of all failed jobs mends that, but GitHub does not say what a job needs, so the gate looks
// like an honest failure. One of the cancelled jobs is therefore repeated alone first, as a probe. Whatever GitHub
// repeats with it needs its matrix.

// maxProbes is for each kill. Each probe takes as long as its job.
const maxProbes = 3

// probing is what the attempts since the kill have shown.
type probing struct {
	// matrices has that of each probe, and gates the names of the jobs that followed one.
	matrices, gates []string
	// isOver says that one of those attempts was something else, or that its probe failed.
	isOver bool
}

// matrixOf goes by GitHub's way to name a matrix's jobs. One that has a name of its own counts as its own matrix.
func matrixOf(j github.RunJob) string {
	name, _, _ := strings.Cut(j.Name, " (")
	return name
}

func (s *sight) probing(lost map[int64]bool) (p probing) {
	killedIn := 0
	for _, j := range s.latest() {
		if lost[j.ID] {
			killedIn = max(killedIn, s.original(j).Attempt)
		}
	}
	for attempt := killedIn + 1; attempt <= s.run.Attempt; attempt++ {
		probes, followers := s.repeatedIn(attempt)
		if len(probes) != 1 {
			p.isOver = true
			continue
		}
		p.matrices, p.gates = append(p.matrices, matrixOf(probes[0])), append(p.gates, followers...)
		p.isOver = p.isOver || hasFailed(probes[0])
	}
	return p
}

// repeatedIn parts the jobs that got a runner in an attempt: those that a matrix had cancelled, and the rest's names.
func (s *sight) repeatedIn(attempt int) (siblings []github.RunJob, others []string) {
	for _, j := range s.jobs {
		switch {
		case j.Attempt != attempt, j.Runner == "", s.original(j).ID != j.ID:
		case slices.ContainsFunc(s.jobs, func(before github.RunJob) bool {
			return before.Attempt == attempt-1 && before.Name == j.Name && s.canceller(before) == github.ByMatrix
		}):
			siblings = append(siblings, j)
		default:
			others = append(others, j.Name)
		}
	}
	return siblings, others
}

// probe gives the job to repeat next, or zero.
func (s *sight) probe(ready []*Case, lost map[int64]bool, o others) int64 {
	p := s.probing(lost)
	if !o.hasFailure || o.isDoomed || o.hasStranger || s.isReplaced || s.isCancelledByPerson() ||
		p.isOver || len(p.matrices) >= maxProbes || ready[0].Kill.NeedsWholeRun {
		return 0
	}
	latest := s.latest()
	isSibling := func(j github.RunJob) bool { return !lost[j.ID] && s.canceller(j) == github.ByMatrix }
	for _, j := range latest {
		// If another failure had begun by then, that one may have cancelled it, and is no gate of its matrix.
		isPreceded := slices.ContainsFunc(latest, func(other github.RunJob) bool {
			return hasFailed(other) && !lost[other.ID] && !isSibling(other) && other.StartedAt.Before(j.EndedAt)
		})
		if isSibling(j) && !isPreceded && !slices.Contains(p.matrices, matrixOf(j)) {
			return j.ID
		}
	}
	return 0
}
