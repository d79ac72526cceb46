package placement

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/github"
)

// Job is a job, with what is known of it beyond GitHub's word.
type Job struct {
	github.Job
	// HeardAt is when it was first heard of in its state.
	HeardAt time.Time
	// RunsOn is the autoscaler of the pool whose runner has the job, or zero.
	RunsOn types.NamespacedName
	// IsUnlisted is true if a later poll of its repository lacks it. Pools that only poll then take it to be over.
	IsUnlisted bool
	// IsUnsure is true if it is known only from an old poll, so that its waiting says nothing against a pool.
	IsUnsure bool
	// Trail is what the last call of Place returned for it. Without one, a job is placed afresh.
	Trail Trail
}

// Trail is where a job has waited.
type Trail struct {
	// Pool has kept a runner for the job from Since on. It is zero if none does.
	Pool  types.NamespacedName
	Since time.Time
	// Idle is for how much of that time the pool has had an idle runner. idleAt is when it was last seen to.
	Idle   time.Duration
	idleAt time.Time
	// Passed holds the pools that have failed the job. It is shared, and never changed in place.
	Passed map[types.NamespacedName]Pass
}

// Pass is a job's giving up on a pool.
type Pass struct {
	At time.Time
	// WasIgnored is true if the pool had idle runners that did not take the job.
	WasIgnored bool
}

func (t *Trail) pass(pool types.NamespacedName, pass Pass) {
	passed := map[types.NamespacedName]Pass{}
	maps.Copy(passed, t.Passed)
	passed[pool], t.Passed = pass, passed
}

// release gives up the job's runner, and keeps the passes.
func (t *Trail) release() { *t = Trail{Passed: t.Passed} }

// Placement is the pool that a job counts for, and why.
type Placement struct {
	// Pool is nil if the job counts for none.
	Pool   *Pool
	Reason Reason
	// Candidates are the pools that could run the job if they had room and health, the preferred one first.
	Candidates []*Pool
	Trail      Trail
}

// HasRunner reports whether the job's pool has a runner for it, or is to start one.
func (p *Placement) HasRunner() bool { return p.Pool != nil && p.Reason != Backlog }

// Reason says why a job counts where it does.
type Reason string

// The reasons for which a job counts for a pool.
const (
	RunsThere   Reason = "one of the pool's runners has the job"
	Preferred   Reason = "it is the preferred pool of those that could run the job"
	Overflow    Reason = "each pool before it is full, switched off or stalled, or has left the job waiting"
	Kept        Reason = "the pool is already starting a runner for the job"
	OnlyStalled Reason = "the pool is stalled, but no healthy pool has room"
	Backlog     Reason = "every pool that could run the job is full"
)

// The reasons for which a job counts for no pool.
const (
	NoMatch        Reason = "no pool has the job's scope and labels"
	NoAccess       Reason = "no pool with the job's labels has shown that it may register in its scope"
	GroupHidden    Reason = "the repository may not use the runner group of any pool that has the job's labels"
	AwaitingGroups Reason = "GitHub has not yet said which runner groups the repository may use"
	SwitchedOff    Reason = "every pool that could run the job is suspended, or has a maximum of 0"
	RunsElsewhere  Reason = "the job's runner is not in a pool that counts jobs"
	Expired        Reason = "the job has been queued for longer than GitHub keeps one"
	Inactive       Reason = "the job is over, or is held for approval"
)
