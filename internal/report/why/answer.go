package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
)

// Verdict is the short answer.
type Verdict string

// The verdicts, from the best to the worst.
const (
	Ran        Verdict = "ran"
	Runs       Verdict = "runs"
	CanRun     Verdict = "can-run"
	CannotTell Verdict = "cannot-tell"
	Blocked    Verdict = "blocked"
)

// Cause names what holds a job back. Beside these, it may be the reason in a pool's or an autoscaler's condition.
type Cause string

// The causes.
const (
	NoSuchLabel    Cause = "NoSuchLabel"
	ScopeNotServed Cause = "ScopeNotServed"
	NoSuchGroup    Cause = "NoSuchGroup"
	GroupHidden    Cause = "GroupHidden"
	NoAccess       Cause = "NoAccess"
	AtMaximum      Cause = "AtMaximum"
	NotCounted     Cause = "NotCounted"
	EventNeverCame Cause = "EventNeverArrived"
	NoRecord       Cause = "NoRecord"
)

// Answer is what there is to say of one job. The JSON form is the output of "paddock why -o json".
type Answer struct {
	Verdict Verdict `json:"verdict"`
	// Pool is namespace/name, or empty.
	Pool string `json:"pool"`
	// Chain leads from the job to the cause, a sentence at a time.
	Chain []string `json:"chain"`
	Cause Cause    `json:"cause"`
	Fix   string   `json:"fix"`
	// Job is nil for one that does not exist yet, or of which there is no record.
	Job *Job `json:"job"`
}

func (a *Answer) say(format string, args ...any) {
	a.Chain = append(a.Chain, fmt.Sprintf(format, args...))
}

func (a *Answer) block(cause Cause, fixFormat string, args ...any) {
	a.Verdict, a.Cause, a.Fix = Blocked, cause, fmt.Sprintf(fixFormat, args...)
}

// ExitCode is 1 if any job is held back, or else 2 if there is no telling for one.
func ExitCode(answers []Answer) int {
	has := func(verdict Verdict) bool {
		return slices.ContainsFunc(answers, func(a Answer) bool { return a.Verdict == verdict })
	}
	switch {
	case has(Blocked):
		return 1
	case has(CannotTell):
		return 2
	default:
		return 0
	}
}

// Question is a job that does not exist yet.
type Question struct {
	Repository, Group string
	Labels            []string
}

// Ask says what would become of a job that is queued now.
func (c *Cluster) Ask(q Question, now time.Time) Answer {
	j := job.Job{Repository: strings.ToLower(q.Repository), Labels: q.Labels}
	pools := c.candidates(now)
	j.Enterprise = guessEnterprise(pools, &j)
	answer := place(pools, j, q.Group, now)
	if answer.Verdict == Blocked && answer.Pool == "" && len(c.Missing) > 0 {
		answer.Verdict = CannotTell
		answer.say("a pool that you cannot see may still match")
	}
	return answer
}

// guessEnterprise is needed because nothing in a repository's name tells its enterprise.
func guessEnterprise(pools []*candidate, j *job.Job) string {
	ofEnterprise := keep(pools, func(pool *candidate) bool { return pool.Scope.Kind == v1alpha1.ScopeEnterprise })
	for _, pool := range ofEnterprise {
		if pool.CouldRun(&job.Job{Enterprise: pool.Scope.Name, Labels: j.Labels}) {
			return pool.Scope.Name
		}
	}
	if len(ofEnterprise) == 0 || slices.ContainsFunc(pools, func(pool *candidate) bool { return pool.Serves(j) }) {
		return ""
	}
	return ofEnterprise[0].Scope.Name
}

// Explain answers for each job that a link is about, or once if there is no record of any.
func (c *Cluster) Explain(link Link, now time.Time) (answers []Answer) {
	found, isExact := link.find(latestLast(c.jobs))
	pools := c.candidates(now)
	if len(found) == 0 {
		return []Answer{c.noRecord(link, pools, now)}
	}
	for _, j := range found {
		answer := Answer{Verdict: Ran, Job: j}
		if j.State == history.Queued {
			answer = explainQueued(j, pools, now)
		} else {
			answer.tellOfRun(j)
		}
		if !isExact {
			answer.say("a scale set tells only of the run, so this may be another of that run's jobs")
			if answer.Verdict != Blocked {
				answer.Verdict = CannotTell
			}
		}
		answers = append(answers, answer)
	}
	return answers
}

func (a *Answer) tellOfRun(j *Job) {
	a.Pool = j.origin.Pool.String()
	place := "runner " + j.Runner
	if j.Pod != "" {
		place = fmt.Sprintf("pod %s on node %s", j.Pod, j.Node)
	}
	switch {
	case j.Runner == "" && j.Pod == "":
		a.say("it waited for pool %s, and ended with the result %s before any runner had it", a.Pool,
			cmp.Or(j.Result, "unknown"))
	case j.State == history.Running:
		a.Verdict = Runs
		a.say("it runs in pool %s, in %s", a.Pool, place)
	case j.Cause != "":
		a.say("it ran in pool %s, in %s", a.Pool, place)
		a.say("the platform killed it: %s", j.Ending())
		a.Cause, a.Fix = Cause(j.Cause), remedies[j.Cause]
		a.tellOfRerun(j)
	default:
		a.say("it ran in pool %s, in %s", a.Pool, place)
		a.say("it ended with the result %s, and Paddock saw nothing harm its pod", cmp.Or(j.Result, "unknown"))
	}
}

var remedies = map[history.Cause]string{
	history.OutOfMemory:      "raise that container's memory limit and request, or give the job a larger pool",
	history.Evicted:          "request the memory and the disk that jobs use, or give nodes longer to drain",
	history.NodeLost:         "run the job again, and have an administrator look at the node",
	history.Preempted:        "give the pool's pods a higher priorityClassName",
	history.SpotInterruption: "run the job again, or give it a pool on nodes that are not interrupted",
	history.WaitLimit:        "an administrator can raise the operator's --busy-wait-limit",
	history.Forced:           "run the job again; a plain deletion or eviction would have waited for it",
	history.Unregistered: "run the job again; if its runs-on has only built-in labels, " +
		"add one of the pool's own, which Paddock takes away before a removal",
}

func explainQueued(j *Job, pools []*candidate, now time.Time) (answer Answer) {
	entry := j.origin.Entry
	i := slices.IndexFunc(pools, func(pool *candidate) bool { return pool.key == j.origin.Pool })
	switch {
	case i >= 0:
		answer = Answer{Pool: j.origin.Pool.String()}
		answer.say("it waits for pool %s: %s", answer.Pool, entry.Reason)
		pools[i].diagnose(&answer, j.Repository, j.origin.ahead)
	case j.origin.Pool.Kind != history.KindNone:
		answer = Answer{Verdict: CannotTell, Pool: j.origin.Pool.String()}
		answer.say("it waited for pool %s, which has just been deleted; ask again", answer.Pool)
	default:
		answer = explainUnmatched(entry, pools, now)
	}
	answer.Job = j
	return answer
}

// explainUnmatched takes the operator's word that no pool can run the job, and looks for the details in the cluster.
func explainUnmatched(entry history.Entry, pools []*candidate, now time.Time) Answer {
	answer := place(pools, job.Job{
		Repository: entry.Repository, Labels: entry.Labels, Enterprise: entry.Enterprise, Personal: entry.IsPersonal,
	}, "", now)
	switch reason := placement.ParseReason(entry.Reason); {
	case answer.Verdict == Blocked:
	case reason == placement.GroupHidden:
		answer = Answer{Chain: []string{entry.Reason}}
		answer.block(GroupHidden, fixGroup, entry.Repository)
	case reason == placement.NoAccess:
		answer.Chain = []string{entry.Reason}
		answer.block(NoAccess, "paddock doctor -A")
	}
	return answer
}
