package placement

import "slices"

// Reason says why a job counts where it does. The zero value is none that this release knows.
type Reason int

// The reasons for which a job counts for a pool.
const (
	RunsThere Reason = iota + 1
	Preferred
	Overflow
	Kept
	OnlyStalled
	Backlog
	// Place gives neither of these two, which are for pools that it does not see.
	Uncounted
	Assigned
)

// The reasons for which a job counts for no pool.
const (
	NoMatch Reason = iota + Assigned + 1
	NoAccess
	GroupHidden
	AwaitingGroups
	SwitchedOff
	RunsElsewhere
	Expired
	Inactive
)

// sentences are what users read, and what a queue stores. ParseReason must go on reading one that is reworded.
var sentences = [...]string{
	RunsThere:      "one of the pool's runners has the job",
	Preferred:      "it is the preferred pool of those that could run the job",
	Overflow:       "each pool before it is full, switched off or stalled, or has left the job waiting",
	Kept:           "the pool is already starting a runner for the job",
	OnlyStalled:    "the pool is stalled, but no healthy pool has room",
	Backlog:        "every pool that could run the job is full",
	Uncounted:      "the pool has the job's scope and labels, though no autoscaler counts the job for it",
	Assigned:       "GitHub has assigned the job to the pool's scale set",
	NoMatch:        "no pool has the job's scope and labels",
	NoAccess:       "no pool with the job's labels has shown that it may register in its scope",
	GroupHidden:    "the repository may not use the runner group of any pool that has the job's labels",
	AwaitingGroups: "GitHub has not yet said which runner groups the repository may use",
	SwitchedOff:    "every pool that could run the job is suspended, or has a maximum of 0",
	RunsElsewhere:  "the job's runner is not in a pool that counts jobs",
	Expired:        "the job has been queued for longer than GitHub keeps one",
	Inactive:       "the job is over, or is held for approval",
}

// String is the reason as a sentence.
func (r Reason) String() string { return sentences[r] }

// ParseReason finds the reason for a sentence that some release has stored.
func ParseReason(sentence string) Reason { return Reason(max(slices.Index(sentences[:], sentence), 0)) }
