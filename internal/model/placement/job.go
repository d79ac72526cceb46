package placement

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/job"
)

// Job is a job, with what is known of it beyond GitHub's word.
type Job struct {
	job.Job
	// Host is the GitHub that it comes from, spelled as for the pools.
	Host string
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

// free gives up the job's runner, and keeps the passes.
func (t *Trail) free() { *t = Trail{Passed: t.Passed} }

// Placement is the pool that a job counts for, and why.
type Placement struct {
	// Pool is nil if the job counts for none.
	Pool   *Pool
	Reason Reason
	// Candidates are the pools that could run the job if they had room and health, the preferred one first.
	Candidates []*Pool
	Trail      Trail
	shape      *shape
}

// HasRunner reports whether the job's pool has a runner for it, or is to start one.
func (p *Placement) HasRunner() bool { return p.Pool != nil && p.Reason != Backlog }

// IsVisibleTo reports whether the pool is a candidate whose runners the job's repository is known to admit.
func (p *Placement) IsVisibleTo(pool *Pool) bool {
	i := slices.Index(p.Candidates, pool)
	return i >= 0 && p.shape.visibility[i] == Visible
}
