package tracker

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// assignment is the result of one round. It is never changed.
type assignment struct {
	// isKnown is false before the first round.
	isKnown  bool
	loads    map[types.NamespacedName]*load
	byTarget map[poolkey.Pool]*load
	memories map[int64]jobMemory
	links    map[string]string
	// placements are those of the jobs, in the same order.
	jobs       []placement.Job
	placements []placement.Placement
	// priorities are those of all autoscalers, also of those that count no jobs.
	priorities map[poolkey.Pool]int32
	// newlyMatched are the stored jobs that have just come to count for a pool that follows events.
	newlyMatched []job.Job
}

// jobMemory is what the next round needs to know of a job.
type jobMemory struct {
	trail placement.Trail
	// A stored job's keeper is the autoscaler that checks it at GitHub and has it in its metrics, up to this state.
	keeper types.NamespacedName
	state  job.State
}

// load is one autoscaler's jobs.
type load struct {
	Counts
	pool        *placement.Pool
	source      *Scaled
	queuedSince time.Time
	// watched are the stored jobs that the autoscaler keeps and that run or hold a runner. A backlog costs nothing.
	watched []job.Job
	// ignored has those that have been queued beside idle runners for half the time that passes a job on.
	ignored []int64
	// examples holds a job from each repository that has had one lately.
	examples map[string]job.Job
}

func (l *load) noteQueued(at time.Time) {
	if l.queuedSince.IsZero() || at.Before(l.queuedSince) {
		l.queuedSince = at
	}
}

// tally places the jobs, and adds them up by autoscaler.
func (t *Tracker) tally(ctx context.Context, pools []*Scaled, heard view.Heard, now time.Time) *assignment {
	previous, next := t.current.Load(), &assignment{
		isKnown: true, loads: map[types.NamespacedName]*load{}, byTarget: map[poolkey.Pool]*load{},
		memories: make(map[int64]jobMemory, len(heard.Stored)), links: map[string]string{},
		priorities: make(map[poolkey.Pool]int32, len(pools)),
	}
	input := placement.Input{
		Jobs: heard.All, Wait: t.OverflowAfter, Now: now,
		Visibility: func(pool *placement.Pool, repository string) placement.Visibility {
			return t.visibility(ctx, next.loads[pool.Name].source, pool.Host, repository)
		},
	}
	for _, p := range pools {
		next.priorities[p.TargetKey()] = p.Spec.Priority
		if p.Problem.IsSet() || !p.FollowsEvents() && !p.PollsQueue() {
			continue
		}
		l := &load{pool: t.forPlacement(ctx, p, now), source: p, examples: map[string]job.Job{}}
		l.Generation, l.IsBarred = p.Generation, l.pool.Standing == placement.Barred
		next.loads[p.Key()], next.byTarget[p.Target.Key()] = l, l
		input.Pools = append(input.Pools, l.pool)
	}
	t.locate(ctx, input.Jobs, previous, next)
	next.jobs, next.placements = input.Jobs, placement.Place(input)
	for i, placed := range next.placements {
		j, memory := &input.Jobs[i], jobMemory{trail: placed.Trail}
		next.count(j, &placed)
		next.notePasses(j, &placed, now.Add(-t.OverflowAfter*5/2))
		if stored := heard.Stored; i < len(stored) {
			memory.keeper, memory.state = next.keep(stored[i], &placed, previous, t.OverflowAfter), stored[i].State
		}
		if placed.Pool != nil || len(placed.Candidates) > 0 {
			next.memories[j.ID] = memory
		}
	}
	return next
}

// locate gives each job its trail, and each running one its pool. Of the jobs on one runner, only the last is there.
func (t *Tracker) locate(ctx context.Context, all []placement.Job, previous, next *assignment) {
	onRunner := map[string]*placement.Job{}
	for i := range all {
		j := &all[i]
		j.Trail = previous.memories[j.ID].trail
		if j.State != job.Running || j.RunnerName == "" {
			continue
		}
		if other := onRunner[j.RunnerName]; other == nil || j.StartedAt.After(other.StartedAt) {
			onRunner[j.RunnerName] = j
		}
	}
	for name, j := range onRunner {
		next.links[name] = j.URL
		if pod := t.PodOf(ctx, name); pod != nil {
			if l := next.byTarget[poolkey.PoolOf(pod)]; l != nil {
				j.RunsOn = l.pool.Name
			}
		}
	}
}

func (a *assignment) count(j *placement.Job, placed *placement.Placement) {
	if placed.Reason == placement.AwaitingGroups {
		for _, pool := range placed.Candidates {
			a.loads[pool.Name].IsUnsettled = true // It may yet get the job, and must not shrink meanwhile.
		}
	}
	if placed.Pool == nil {
		return
	}
	l := a.loads[placed.Pool.Name]
	if j.State == job.Running {
		l.Running++
		return
	}
	if l.Queued++; placed.HasRunner() && !j.IsUnsure {
		l.noteQueued(j.HeardAt)
	}
}

// notePasses tells the pools that a job has left. One whose runners ignored it hears of it if that was after since.
func (a *assignment) notePasses(j *placement.Job, placed *placement.Placement, since time.Time) {
	for name, pass := range placed.Trail.Passed {
		l := a.loads[name]
		if l == nil || l.pool == placed.Pool || !slices.Contains(placed.Candidates, l.pool) {
			continue
		}
		l.IsMissed = l.IsMissed || l.pool.Standing == placement.Stalled
		if pass.WasIgnored && pass.At.After(since) && j.State == job.Queued && !j.IsUnsure {
			l.noteQueued(j.HeardAt)
		}
	}
}

// keep gives a stored job its keeper: the pool that it counts for, or else one that follows events and could run it.
func (a *assignment) keep(
	j job.Job, placed *placement.Placement, previous *assignment, wait time.Duration,
) types.NamespacedName {
	memory := previous.memories[j.ID]
	l := a.loads[memory.keeper]
	if placed.Pool != nil && placed.Pool.FollowsEvents {
		l = a.loads[placed.Pool.Name]
	}
	for _, pool := range placed.Candidates {
		if (l == nil || !l.pool.FollowsEvents) && pool.FollowsEvents {
			l = a.loads[pool.Name]
		}
	}
	if l == nil || placed.Reason == placement.AwaitingGroups && memory.keeper == (types.NamespacedName{}) {
		return types.NamespacedName{}
	}
	l.examples[j.Repository] = j
	if j.State == job.Running || j.State == job.Queued && placed.HasRunner() {
		if l.watched = append(l.watched, j); placed.Trail.Idle >= wait/2 {
			l.ignored = append(l.ignored, j.ID)
		}
	}
	if memory.keeper == (types.NamespacedName{}) {
		memory.state = job.Waiting
		if j.State != job.Ended {
			a.newlyMatched = append(a.newlyMatched, j)
		}
	}
	// The jobs that were stored before this operator led have been counted by its predecessor.
	if previous.isKnown && j.State > memory.state && time.Since(j.HeardAt) < time.Minute {
		countMove(l.pool.Name, memory.state, &j)
	}
	return l.pool.Name
}
