package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/view"
)

// numberAttempts gives a job that has run in the place of a killed one the next number. It must see that one first,
// as it does within a pool.
func numberAttempts(visit func(view.Listed)) func(view.Listed) {
	type key struct {
		repository, name string
		run              int64
	}
	repeated := map[key]history.Job{}
	return func(listed view.Listed) {
		k := key{listed.Repository, listed.Name, listed.Run}
		if killed, ok := repeated[k]; ok && listed.Rerun.Attempt == 0 && !listed.Is(killed) {
			listed.Rerun.Attempt = killed.Rerun.Attempt + 1
		}
		if outcome := listed.Rerun.Outcome; outcome == history.Restarted || outcome == history.Overtaken {
			repeated[k] = listed.Job
		}
		visit(listed)
	}
}

// attemptNote is empty for a job that has no part in a re-run.
func (j *Job) attemptNote() string {
	var parts []string
	if j.Attempt > 0 {
		parts = append(parts, fmt.Sprint("attempt ", j.Attempt))
	}
	if j.Rerun.Sentence() != "" { // A team can edit its history.
		parts = append(parts, string(j.Rerun))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func (a *Answer) tellOfRerun(j *Job) {
	if sentence := j.Rerun.Sentence(); sentence != "" {
		a.say("%s", sentence)
	}
	if j.Rerun == history.Restarted || j.Rerun == history.Overtaken {
		a.Fix = "none is needed; ask with the run's link to see the next attempt"
	}
}

// Attempts are the jobs of the same name in an explained job's run, the first one first. It is among them.
func (c *Cluster) Attempts(j *Job) []*Job {
	return slices.DeleteFunc(latestLast(c.jobs), func(other *Job) bool {
		isSame := j.Run != 0 && j.Name != "" && other.Run == j.Run && other.Name == j.Name
		return other != j && (!isSame || other.Repository != j.Repository)
	})
}
