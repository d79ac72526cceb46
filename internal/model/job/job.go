// Package job is a workflow job as GitHub tells of it, in an event, a poll or a scale set's notice.
package job

import (
	"regexp"
	"time"
)

// State is how far a job has come. It only ever grows.
type State int

// The states, in order.
const (
	// Waiting is held for approval or by a concurrency group, and needs no runner yet.
	Waiting State = iota
	Queued
	Running
	Ended
)

// Job is a workflow job. The JSON form is stored in clusters.
type Job struct {
	ID    int64 `json:"-"`
	State State `json:"-"`
	// RunID is the workflow run, or zero in what an older release stored.
	RunID int64 `json:"run,omitempty"`
	// Repository is owner/name, in lower case.
	Repository string `json:"repo"`
	Enterprise string `json:"enterprise,omitempty"`
	// Personal repositories have no organization or enterprise runners.
	Personal bool     `json:"personal,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	// Workflow and Name are a workflow author's text.
	Workflow   string    `json:"workflow,omitempty"`
	Name       string    `json:"name,omitempty"`
	RunnerName string    `json:"runner,omitempty"`
	URL        string    `json:"url,omitempty"`
	Conclusion string    `json:"conclusion,omitempty"`
	CreatedAt  time.Time `json:"created,omitzero"`
	StartedAt  time.Time `json:"started,omitzero"`
	EndedAt    time.Time `json:"ended,omitzero"`
	// HeardAt is when Paddock first heard of the job in its state. Whatever keeps the job sets it.
	HeardAt time.Time `json:"heard"`
}

// MaxName is how many bytes are kept of the name of a workflow or a job.
const MaxName = 80

const (
	// MaxQueueTime is the longest that GitHub lets a job wait for a runner.
	MaxQueueTime = 24 * time.Hour
	// MaxRunTime is the longest that GitHub lets a job run on a self-hosted runner.
	MaxRunTime = 5 * 24 * time.Hour
)

var hostedLabel = regexp.MustCompile(`(?i)^(ubuntu|windows|macos)-(latest|slim|\d)`)

// IsHosted reports whether a job's labels ask for one of GitHub's own runners. Its events reach the receiver too.
func IsHosted(labels []string) bool { return len(labels) == 1 && hostedLabel.MatchString(labels[0]) }
