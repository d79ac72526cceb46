package why

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/placement"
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
func (v *View) Ask(q Question, now time.Time) Answer {
	job := github.Job{
		ID: math.MaxInt64, State: github.JobQueued, Repository: strings.ToLower(q.Repository), Labels: q.Labels,
	}
	pools := v.candidates(now)
	job.Enterprise = guessEnterprise(pools, &job)
	answer := v.place(pools, job, q.Group, now)
	if answer.Verdict == Blocked && answer.Pool == "" && len(v.Missing) > 0 {
		answer.Verdict = CannotTell
		answer.say("a pool that you cannot see may still match")
	}
	return answer
}

// guessEnterprise is needed because nothing in a repository's name tells its enterprise.
func guessEnterprise(pools []*candidate, job *github.Job) string {
	ofEnterprise := keep(pools, func(pool *candidate) bool { return pool.Scope.Kind == v1alpha1.ScopeEnterprise })
	for _, pool := range ofEnterprise {
		if pool.CouldRun(&github.Job{Enterprise: pool.Scope.Name, Labels: job.Labels}) {
			return pool.Scope.Name
		}
	}
	if len(ofEnterprise) == 0 || slices.ContainsFunc(pools, func(pool *candidate) bool { return pool.Serves(job) }) {
		return ""
	}
	return ofEnterprise[0].Scope.Name
}

// Explain answers for each job that a link is about, or once if there is no record of any.
func (v *View) Explain(link Link, now time.Time) (answers []Answer) {
	found, isExact := link.find(v.jobs(now))
	pools := v.candidates(now)
	if len(found) == 0 {
		return []Answer{v.noRecord(link, pools, now)}
	}
	for _, job := range found {
		answer := Answer{Verdict: Ran, Job: job}
		if job.State == history.Queued {
			answer = v.explainQueued(job, pools, now)
		} else {
			answer.tellOfRun(job)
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

func (a *Answer) tellOfRun(job *Job) {
	a.Pool = job.pool.String()
	place := "runner " + job.Runner
	if job.Pod != "" {
		place = fmt.Sprintf("pod %s on node %s", job.Pod, job.Node)
	}
	switch {
	case job.Runner == "" && job.Pod == "":
		a.say("it waited for pool %s, and ended with the result %s before any runner had it", a.Pool,
			cmp.Or(job.Result, "unknown"))
	case job.State == history.Running:
		a.Verdict = Runs
		a.say("it runs in pool %s, in %s", a.Pool, place)
	case job.Cause != "":
		a.say("it ran in pool %s, in %s", a.Pool, place)
		a.say("the platform killed it: %s", job.Ending())
		a.Cause, a.Fix = Cause(job.Cause), remedy(job.Cause)
	default:
		a.say("it ran in pool %s, in %s", a.Pool, place)
		a.say("it ended with the result %s, and Paddock saw nothing harm its pod", cmp.Or(job.Result, "unknown"))
	}
}

func remedy(cause history.Cause) string {
	return map[history.Cause]string{
		history.OutOfMemory:      "raise that container's memory limit and request, or give the job a larger pool",
		history.Evicted:          "request the memory and the disk that jobs use, or give nodes longer to drain",
		history.NodeLost:         "run the job again, and have an administrator look at the node",
		history.Preempted:        "give the pool's pods a higher priorityClassName",
		history.SpotInterruption: "run the job again, or give it a pool on nodes that are not interrupted",
		history.WaitLimit:        "an administrator can raise the operator's --busy-wait-limit",
		history.Forced:           "run the job again; a plain deletion or eviction would have waited for it",
	}[cause]
}

func (v *View) explainQueued(job *Job, pools []*candidate, now time.Time) (answer Answer) {
	entry := job.entry
	i := slices.IndexFunc(pools, func(pool *candidate) bool { return pool.Identity() == job.pool })
	switch {
	case i >= 0:
		answer = Answer{Pool: job.pool.String()}
		answer.say("it waits for pool %s: %s", answer.Pool, entry.Reason)
		ahead := slices.IndexFunc(pools[i].queue.Jobs, func(other history.Entry) bool { return other.Job == entry.Job })
		pools[i].diagnose(&answer, job.Repository, max(ahead, 0))
	case job.pool.Kind != history.KindNone:
		answer = Answer{Verdict: CannotTell, Pool: job.pool.String()}
		answer.say("it waited for pool %s, which has just been deleted; ask again", answer.Pool)
	default:
		answer = v.explainUnmatched(entry, pools, now)
	}
	answer.Job = job
	return answer
}

// explainUnmatched takes the operator's word that no pool can run the job, and looks for the details in the view.
func (v *View) explainUnmatched(entry history.Entry, pools []*candidate, now time.Time) Answer {
	answer := v.place(pools, github.Job{
		ID: math.MaxInt64, State: github.JobQueued, Repository: entry.Repository, Labels: entry.Labels,
		Enterprise: entry.Enterprise, Personal: entry.IsPersonal,
	}, "", now)
	switch reason := placement.Reason(entry.Reason); {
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

func (v *View) noRecord(link Link, pools []*candidate, now time.Time) Answer {
	answer := Answer{Verdict: CannotTell, Cause: NoRecord}
	answer.say("Paddock has no record of it; a new job shows within 30 seconds")
	answer.Fix = fmt.Sprintf("ask with the job's runs-on: paddock why --repository %s --labels LABELS", link.Repository)
	var following, inSets, unheard, crowded []string
	for _, pool := range pools {
		name := pool.Identity().String()
		switch {
		case !pool.Serves(&github.Job{Repository: link.Repository, Enterprise: pool.Scope.Name}):
		case pool.queue.Omitted > 0:
			crowded = append(crowded, name)
		case pool.Config.InScaleSet():
			inSets = append(inSets, fmt.Sprintf("%s (%d of %d busy)", name, pool.Busy, pool.Max))
		case pool.followsEvents():
			following = append(following, name)
		default:
			unheard = append(unheard, name)
		}
	}
	for _, group := range []struct {
		format string
		names  []string
	}{
		{"it may be among the jobs for which there is no room in the published queue of %s", crowded},
		{"GitHub tells a scale set of no job beyond its maximum, so it may wait for %s", inSets},
		{"without the receiver, Paddock does not hear which jobs wait for or run in %s", unheard},
	} {
		if len(group.names) > 0 {
			answer.say(group.format, some(group.names))
		}
	}
	switch {
	case len(following) > 0:
		answer.say("a job is not queued while it waits for an approval, a concurrency group or another job")
		answer.say("if it is queued for %s, its event never arrived; %s", some(following), v.lastDelivery(now))
		answer.Cause, answer.Fix = EventNeverCame, "look at the webhook's recent deliveries at GitHub, and deliver "+
			"this job's again; then "+answer.Fix
	case len(inSets)+len(unheard)+len(crowded) == 0:
		answer.say("no pool serves %s; %s", link.Repository, servedScopes(pools))
	}
	return answer
}

func (v *View) lastDelivery(now time.Time) string {
	switch {
	case !v.HeardAt.IsZero():
		return fmt.Sprintf("the receiver last heard from GitHub about %s ago", between(v.HeardAt, now))
	case len(v.Missing) > 0:
		return "an administrator can see when the receiver last heard from GitHub"
	default:
		return "the receiver has never heard from GitHub"
	}
}
