package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/job"
)

// Visibility says whether a repository may use a pool's runner group.
type Visibility int

const (
	// Visible pools can run the repository's jobs.
	Visible Visibility = iota
	// Hidden pools cannot run the repository's jobs.
	Hidden
	// Asked means that the answer is expected in a moment, which a job waits for.
	Asked
	// Overdue means that the answer is slow to come. The pool gets only the jobs for which no other has room.
	Overdue
	// Untold means that GitHub would not say. The pool gets jobs like a visible one, since they might else never run.
	Untold
)

// Input is all that decides where jobs count.
type Input struct {
	Pools []*Pool
	Jobs  []Job
	// Visibility is consulted only for the pools of organizations and enterprises.
	Visibility func(pool *Pool, repository string) Visibility
	// Wait is how long a job may stay queued beside a pool's idle runners before it tries another pool.
	// After five times as long it does so whatever the pool shows.
	Wait time.Duration
	Now  time.Time
}

const waitsWithoutASign = 5

// round is one call of Place.
type round struct {
	Input
	byName map[types.NamespacedName]*Pool
	// taken counts the runners that each pool has or starts for jobs, and running those that have a job.
	taken, running map[*Pool]int32
	shapes         map[shapeKey]*shape
}

// Place returns a placement for each job, in the same order. Running jobs count where they run, jobs that a healthy
// pool is starting a runner for stay there, and the rest go, oldest first, to the preferred pool that has room.
func Place(input Input) []Placement {
	r := round{
		Input: input, byName: map[types.NamespacedName]*Pool{}, taken: map[*Pool]int32{}, running: map[*Pool]int32{},
		shapes: map[shapeKey]*shape{},
	}
	r.Pools = slices.SortedFunc(slices.Values(input.Pools), compare)
	for _, pool := range r.Pools {
		r.byName[pool.Name] = pool
	}
	placements := make([]Placement, len(r.Jobs))
	var waiting []int
	for i := range r.Jobs {
		j := &r.Jobs[i]
		s := r.shapeOf(j)
		placements[i] = Placement{Candidates: s.pools, Trail: j.Trail, shape: s}
		if !r.settle(j, &placements[i]) {
			waiting = append(waiting, i)
		}
	}
	slices.SortFunc(waiting, func(a, b int) int { return cmp.Compare(r.Jobs[a].ID, r.Jobs[b].ID) })
	waiting = slices.DeleteFunc(waiting, func(i int) bool { return r.keep(&r.Jobs[i], &placements[i]) })
	for _, i := range waiting {
		r.choose(&placements[i])
	}
	return placements
}

// settle places a job for which there is nothing to choose, and reports whether it is one.
func (r *round) settle(j *Job, placed *Placement) bool {
	switch pool := r.byName[j.RunsOn]; {
	case j.State != job.Queued && j.State != job.Running:
		placed.Reason, placed.Trail = Inactive, Trail{}
	case j.State == job.Queued && r.Now.Sub(j.HeardAt) > job.MaxQueueTime:
		placed.Reason, placed.Trail = Expired, Trail{}
	case j.State == job.Queued, j.RunnerName == "": // An event may lack the runner's name.
		return false
	case pool == nil, j.IsUnlisted && !pool.FollowsEvents:
		placed.Reason = RunsElsewhere
	default:
		placed.Pool, placed.Reason = pool, RunsThere
		r.taken[pool]++
		r.running[pool]++
	}
	placed.Trail.free()
	return true
}

// keep leaves a job with its pool if nothing speaks against that, so that no runner is started twice for it.
func (r *round) keep(j *Job, placed *Placement) bool {
	trail := &placed.Trail
	pool := r.byName[trail.Pool]
	if pool == nil || pool.Standing != Healthy || !r.hasRoom(pool) || !slices.Contains(placed.Candidates, pool) {
		return false
	}
	if !trail.idleAt.IsZero() {
		trail.Idle += r.Now.Sub(trail.idleAt)
	}
	isWaiting := j.State == job.Queued && !j.IsUnsure
	if trail.idleAt = (time.Time{}); isWaiting && pool.Available > max(pool.Busy, r.running[pool]) {
		trail.idleAt = r.Now
	}
	if wasIgnored := trail.Idle >= r.Wait; isWaiting &&
		(wasIgnored || r.Now.Sub(trail.Since) >= waitsWithoutASign*r.Wait) {
		trail.pass(pool.Name, Pass{At: r.Now, WasIgnored: wasIgnored})
		trail.free()
		return false
	}
	placed.Pool, placed.Reason = pool, Kept
	r.taken[pool]++
	return true
}

// choose finds a job a pool, and notes the stalled pools that it passes on the way.
func (r *round) choose(placed *Placement) {
	s, trail := placed.shape, &placed.Trail
	placed.Pool, placed.Reason = r.best(s, trail)
	if !placed.HasRunner() {
		trail.free()
		return
	}
	r.taken[placed.Pool]++
	if placed.Pool.Name == trail.Pool {
		trail.idleAt = time.Time{}
		return
	}
	for _, pool := range s.pools {
		_, isPassed := trail.Passed[pool.Name]
		if pool.Standing == Stalled && (pool.Name == trail.Pool || !isPassed && compare(pool, placed.Pool) < 0) {
			trail.pass(pool.Name, Pass{At: r.Now})
		}
	}
	*trail = Trail{Pool: placed.Pool.Name, Since: r.Now, Passed: trail.Passed}
}

// best prefers a healthy pool that has not failed the job, and then the one that did so longest ago.
func (r *round) best(s *shape, trail *Trail) (*Pool, Reason) {
	var healthy, stalled, full *Pool
	for i, pool := range s.pools {
		switch {
		case pool.Max == 0:
		case !r.hasRoom(pool):
			if full == nil || full.Standing != Healthy && pool.Standing == Healthy {
				full = pool
			}
		case pool.Standing != Healthy, s.visibility[i] == Overdue:
			if stalled == nil || pool.Name == trail.Pool {
				stalled = pool
			}
		case healthy != nil && !trail.Passed[pool.Name].At.Before(trail.Passed[healthy.Name].At):
		case s.visibility[i] == Asked:
			return nil, AwaitingGroups
		default:
			healthy = pool
		}
	}
	switch {
	case healthy != nil && healthy == s.pools[0]:
		return healthy, Preferred
	case healthy != nil:
		return healthy, Overflow
	case stalled != nil:
		return stalled, OnlyStalled
	case full != nil:
		return full, Backlog
	default:
		return nil, s.lack
	}
}

func (r *round) hasRoom(pool *Pool) bool { return r.taken[pool] < pool.Max }
