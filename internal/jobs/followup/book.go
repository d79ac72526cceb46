// Package followup acts at GitHub for the pools that ask: it has a killed job run again, and tells a commit's author
// why a job was killed or waits.
//
// Each namespace has a Book of cases, which is kept where no team can edit it. The Inbox, on any replica, adds the
// kills that postmortem sees. The leader's Follower looks at GitHub, and the Book's pure methods decide what follows.
// Only GitHub's word ties a case to a job, and a request is in the Book before it is sent.
package followup

import (
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

const (
	// caseLife is how long a case is pursued. It is kept a little longer, so that its end can be reported.
	caseLife, keptFor = 24 * time.Hour, 25 * time.Hour
	// maxCases keeps a book within a ConfigMap. Waiting jobs get only a part, so that they displace no kill.
	maxCases, maxWaits = 600, 100
	// sendWithin is how old a look at GitHub may be when the request that follows from it ends.
	// showsWithin is how long it then takes, at most, until GitHub shows that request's effect.
	sendWithin, showsWithin = 30 * time.Second, 2 * time.Minute
)

// Book is one namespace's cases, oldest first. The JSON form is stored in clusters.
type Book struct {
	Namespace string `json:"namespace"`
	Cases     []Case `json:"cases,omitempty"`
	// PaidAt is when the budget for re-runs will be whole again.
	PaidAt time.Time `json:"paid,omitzero"`
}

// Case is a job that was killed or, if it has no cause, one that has waited long.
type Case struct {
	// Key is the same for each witness of the case.
	Key    string            `json:"key"`
	Pool   poolkey.Pool      `json:"pool"`
	Access Access            `json:"access"`
	Asks   v1alpha1.FollowUp `json:"asks"`
	At     time.Time         `json:"at"`
	// Run is where to look for the job. It is zero while that is not known.
	Run  RunKey `json:"run,omitzero"`
	Kill Kill   `json:"kill,omitzero"`
	Wait Wait   `json:"wait,omitzero"`
	// Job is set once GitHub has confirmed it.
	Job    Job    `json:"job,omitzero"`
	Notice Notice `json:"notice,omitzero"`
}

// Access is what a pool's config says of its way to GitHub. Policy is asked again at each use.
type Access struct {
	Scope  string         `json:"scope"`
	Secret string         `json:"secret,omitempty"`
	Route  v1alpha1.Route `json:"route,omitzero"`
}

func accessOf(config *v1alpha1.RunnerConfig) Access {
	return Access{config.Scope().String(), config.GitHubAPICredentialsFrom.SecretName(), config.Route}
}

// RunKey names a workflow run.
type RunKey struct {
	Repository string `json:"repo"`
	ID         int64  `json:"id"`
}

// Job is what GitHub says of a case's job.
type Job struct {
	ID     int64  `json:"id"`
	Name   string `json:"name"`
	Commit string `json:"commit"`
}

// Kill is what the operator saw of a killed job, and how far its re-run has come.
type Kill struct {
	Cause  history.Cause `json:"cause"`
	Runner string        `json:"runner"`
	// The job is the one that the runner started by StartedBy, and that had not ended before StruckAt.
	StartedBy time.Time `json:"startedBy"`
	StruckAt  time.Time `json:"struck"`
	// Entry tells the job from others of its runner in the pool's history.
	Entry Entry `json:"entry,omitzero"`
	// Memory is the limit that the job ran into, and Larger the runs-on that has more.
	Memory string `json:"memory,omitempty"`
	Larger string `json:"larger,omitempty"`

	// IsSought is set once nothing that Paddock has heard can lead to the run, so that only a search is left.
	IsSought bool `json:"sought,omitempty"`
	// SentAt is when a request was last about to be sent that may have been carried out.
	SentAt time.Time `json:"sent,omitzero"`
	// NeedsWholeRun is set if GitHub refuses to repeat the job by itself, as it may in a reusable workflow.
	NeedsWholeRun bool `json:"wholeRun,omitempty"`
	history.Rerun
}

// Entry is the part of a history.Job by which the history knows it again.
type Entry struct {
	StartedAt time.Time `json:"started,omitzero"`
	EndedAt   time.Time `json:"ended,omitzero"`
	IsReused  bool      `json:"reused,omitempty"`
	IsSpared  bool      `json:"spared,omitempty"`
}

// Wait is a queued job, and what holds it back.
type Wait struct {
	Name     string    `json:"name"`
	QueuedAt time.Time `json:"queued"`
	Answer
	IsOver bool `json:"over,omitempty"`
}

// Answer is that of "paddock why", in a form that anyone may read.
type Answer struct {
	Cause string `json:"cause,omitempty"`
	Text  string `json:"text,omitempty"`
	Fix   string `json:"fix,omitempty"`
}

func (c *Case) isKill() bool { return c.Kill.Cause != "" }

func (c *Case) isOpen() bool { return c.Kill.Outcome == "" && !c.Wait.IsOver }

func (c *Case) isWaiting() bool { return !c.isKill() && c.isOpen() }

func (c *Case) close(outcome history.Outcome) {
	if c.isKill() {
		c.Kill.Outcome = outcome
	} else {
		c.Wait.IsOver = true
	}
}

func closeAll(cases []*Case, outcome history.Outcome) {
	for _, c := range cases {
		c.close(outcome)
	}
}

// where gives the cases that match, to be changed in place.
func (b *Book) where(matches func(*Case) bool) (cases []*Case) {
	for i := range b.Cases {
		if matches(&b.Cases[i]) {
			cases = append(cases, &b.Cases[i])
		}
	}
	return cases
}

func (b *Book) withKeys(keys ...string) []*Case {
	return b.where(func(c *Case) bool { return slices.Contains(keys, c.Key) })
}

func (b *Book) clone() *Book {
	return &Book{Namespace: b.Namespace, Cases: slices.Clone(b.Cases), PaidAt: b.PaidAt}
}

// add takes a case, and reports false if there is no room for it. The first witness is believed, since what follows
// are the effects of what it saw.
func (b *Book) add(next Case) bool {
	if len(b.withKeys(next.Key)) > 0 {
		return true
	}
	if !next.isKill() && len(b.where((*Case).isWaiting)) >= maxWaits {
		return false
	}
	if len(b.Cases) >= maxCases {
		oldest := slices.IndexFunc(b.Cases, func(c Case) bool { return !c.isOpen() })
		if oldest < 0 {
			return false
		}
		b.Cases = slices.Delete(b.Cases, oldest, oldest+1)
	}
	b.Cases = append(b.Cases, next)
	return true
}

// review closes the cases about which GitHub need not be asked, and drops the old ones.
// asksNow is what a case's pool asks for today, as far as it still may.
func (b *Book) review(asksNow func(*Case) v1alpha1.FollowUp, now time.Time) {
	for _, c := range b.where(func(c *Case) bool { return c.isOpen() || c.isUnshown() }) {
		// To turn a field on does nothing about the jobs of the past.
		asks, before := asksNow(c), c.Asks
		c.Asks.ReportToGitHub = before.ReportToGitHub && asks.ReportToGitHub
		if c.isOpen() {
			c.Asks.RerunKilledJobs = min(before.RerunKilledJobs, asks.RerunKilledJobs)
		}
		switch {
		case !c.isOpen():
		case c.Asks.RerunKilledJobs == 0 && before.RerunKilledJobs > 0, !c.Asks.IsSet():
			c.Asks.RerunKilledJobs = before.RerunKilledJobs // Whoever expects a re-run is told that none comes.
			c.close(history.Withdrawn)
		case !c.Asks.ReportToGitHub && !c.mayRerun():
			c.close(history.Ineligible)
		case now.Sub(c.At) > caseLife:
			c.close(history.Expired)
		}
	}
	b.Cases = slices.DeleteFunc(b.Cases, func(c Case) bool { return now.Sub(c.At) > keptFor })
}
