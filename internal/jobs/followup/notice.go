package followup

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/jobs/history"
)

// Notice is how far a case's part of its commit's check run has come.
type Notice struct {
	CheckRun int64 `json:"check,omitempty"`
	// SentAt is when the check run was last about to be made.
	SentAt time.Time `json:"sent,omitzero"`
	// Shown is a digest of what GitHub has been told, or has refused to hear.
	Shown string `json:"shown,omitempty"`
}

// commitKey names a commit, of which each namespace has one check run.
type commitKey struct{ repository, id string }

func (c *Case) commit() commitKey { return commitKey{c.Run.Repository, c.Job.Commit} }

func (c *Case) isReported() bool { return c.Asks.ReportToGitHub && c.Job.ID != 0 }

func (c *Case) isUnshown() bool { return c.isReported() && c.Notice.Shown != c.digest() }

func (c *Case) digest() string { return hash.Strings(8, c.paragraph("")) }

func (b *Book) reportedOn(commit commitKey) []*Case {
	return b.where(func(c *Case) bool { return c.isReported() && c.commit() == commit })
}

// takeCheckRun gives the id of the commit's check run. If none is known, it says whether the caller may make one,
// once the book is stored and GitHub has shown that there is none.
func (b *Book) takeCheckRun(commit commitKey, now time.Time) (id int64, mayWrite bool) {
	cases, isTaken := b.reportedOn(commit), false
	for _, c := range cases {
		id, isTaken = cmp.Or(id, c.Notice.CheckRun), isTaken || now.Before(c.Notice.SentAt.Add(showsWithin))
	}
	if id != 0 || isTaken || len(cases) == 0 {
		return id, id != 0
	}
	for _, c := range cases {
		c.Notice.SentAt = now
	}
	return 0, true
}

// noteShown records what the check run with that id says. digests has the cases by their keys.
func (b *Book) noteShown(id int64, digests map[string]string) {
	for _, c := range b.where(func(c *Case) bool { return digests[c.Key] != "" }) {
		c.Notice = Notice{CheckRun: id, Shown: digests[c.Key]}
	}
}

// render gives a check run's title and summary. Anyone who can see the repository reads them, so they are made of
// fixed sentences, and never of what Kubernetes or a pod has said. host is GitHub's web address.
func render(cases []*Case, host string) (title, summary string) {
	const maxSummary = 60000 // GitHub takes 65,535 characters.
	var (
		text          strings.Builder
		killed, waits int
		omitted       int
	)
	for _, c := range cases {
		if c.isKill() && c.Kill.Outcome != history.Survived {
			killed++
		} else if c.isWaiting() {
			waits++
		}
		if paragraph := c.paragraph(host); text.Len()+len(paragraph) < maxSummary {
			text.WriteString(paragraph + "\n\n")
		} else {
			omitted++
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&text, "There is no room for %d more.", omitted)
	}
	var parts []string
	if killed > 0 {
		parts = append(parts, plural.Either(killed, "job was", "jobs were")+" killed")
	}
	if waits > 0 {
		parts = append(parts, plural.Either(waits, "job waits", "jobs wait")+" for a runner")
	}
	return cmp.Or(strings.Join(parts, ", and "), "No job is held up any longer"), strings.TrimSpace(text.String())
}

func (c *Case) link(host string) string {
	return fmt.Sprintf("%s%s/actions/runs/%d/job/%d", host, c.Run.Repository, c.Run.ID, c.Job.ID)
}

func (c *Case) paragraph(host string) string {
	subject := fmt.Sprintf("[The job](%s) %s", c.link(host), code(c.Job.Name))
	switch {
	case c.isKill():
		return fmt.Sprintf("%s was killed. %s. %s", subject, c.Kill.explain(), c.prospect())
	case c.Wait.IsOver:
		return subject + " waited for over five minutes, and does so no longer."
	case c.Wait.Fix == "":
		return fmt.Sprintf("%s has waited for over five minutes: %s.", subject, plain(c.Wait.Text))
	default:
		return fmt.Sprintf("%s has waited for over five minutes: %s. For whoever runs the pool: %s", subject,
			plain(c.Wait.Text), code(c.Wait.Fix))
	}
}

var explanations = map[history.Cause]string{
	history.SpotInterruption: "The cloud took its spot node away: a job that cannot bear that needs another pool",
	history.NodeLost:         "Its node was lost, which is no fault of the job",
	history.Preempted:        "A pod of higher priority took its place: the pool needs a higher `priorityClassName`",
	history.Evicted:          "Its node ran short or was removed: the pool should request all that its jobs use",
	history.WaitLimit:        "Its runner had to go, and it did not end within the operator's `--busy-wait-limit`",
	history.Forced:           "Someone removed its runner by force, where a plain deletion would have waited for it",
	history.Unregistered:     "GitHub gave it to a runner that was just being removed, which is no fault of the job",
}

func (k *Kill) explain() string {
	if k.Cause != history.OutOfMemory {
		return explanations[k.Cause]
	}
	text := "It ran out of memory"
	if k.Memory != "" {
		text += " at " + plain(k.Memory)
	}
	if k.Larger != "" {
		return text + ": use " + code(k.Larger)
	}
	return text + ": give it a pool with more"
}

// prospect says whether the job runs again.
func (c *Case) prospect() string {
	switch outcome := c.Kill.Outcome; {
	case c.Asks.RerunKilledJobs == 0 && outcome != history.Survived:
		return "It does not run again by itself."
	case outcome == "":
		return fmt.Sprintf("It will run again once the whole run has ended, as attempt %d of at most %d.",
			c.Kill.Attempt+1, c.Asks.RerunKilledJobs+1)
	default:
		sentence := cmp.Or(outcome.Sentence(), string(outcome))
		return strings.ToUpper(sentence[:1]) + sentence[1:] + "."
	}
}

var backticks, markup = regexp.MustCompile("`+"), regexp.MustCompile("[\\\\`*_\\[\\]<>#|~&!@$]")

// code keeps a line of text from being read as Markdown, HTML, a link or a mention.
func code(text string) string {
	fence := "`"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	if strings.HasPrefix(text, "`") || strings.HasSuffix(text, "`") || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// plain escapes a sentence of Paddock's own, in which a team has chosen some names.
func plain(text string) string { return markup.ReplaceAllString(text, `\$0`) }
