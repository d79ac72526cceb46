package autoscale

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/placement"
)

// assignment is the result of one round. It is never changed.
type assignment struct {
	loads    map[types.NamespacedName]*load
	byTarget map[targetKey]*load
	memories map[int64]jobMemory
	links    map[string]string
	// placements are those of the jobs, in the same order.
	jobs       []placement.Job
	placements []placement.Placement
	// priorities are those of all autoscalers, also of those that count no jobs.
	priorities map[targetKey]int32
	// newlyMatched are the stored jobs that have just come to count for a pool that follows events.
	newlyMatched []github.Job
}

// jobMemory is what the next round needs to know of a job.
type jobMemory struct {
	trail placement.Trail
	// A stored job's keeper is the autoscaler that checks it at GitHub and has it in its metrics, up to this state.
	keeper types.NamespacedName
	state  github.JobState
}

// load is one autoscaler's jobs.
type load struct {
	counts
	pool        *placement.Pool
	source      *scaledPool
	queuedSince time.Time
	// watched are the stored jobs that the autoscaler keeps and that run or hold a runner. A backlog costs nothing.
	watched []watchedJob
	// examples holds a job from each repository that has had one lately.
	examples map[string]github.Job
}

type watchedJob struct {
	jobs.Tracked
	// isIgnored is true once it has been queued beside idle runners for half the time that passes it on.
	isIgnored bool
}

// counts is the part of a load that decides the pool's size.
type counts struct {
	// generation is the autoscaler's, as this round saw it.
	generation      int64
	queued, running int32
	// unsettled is true while jobs wait for an answer about groups, so the count may be too low.
	unsettled bool
	// isMissed is true if the pool is stalled, and jobs that prefer it have gone to other pools.
	isMissed, isBarred bool
}

// load is nil until a round has seen the autoscaler.
func (a *assignment) load(name types.NamespacedName) *load {
	if a == nil {
		return nil
	}
	return a.loads[name]
}

func (a *assignment) memory(id int64) jobMemory {
	if a == nil {
		return jobMemory{}
	}
	return a.memories[id]
}

// tally places the jobs, and adds them up by autoscaler.
func (t *Tracker) tally(
	ctx context.Context, pools []*scaledPool, stored []jobs.Tracked, polls map[listingKey]listing, now time.Time,
) *assignment {
	previous, next := t.current.Load(), &assignment{
		loads: map[types.NamespacedName]*load{}, byTarget: map[targetKey]*load{},
		memories: make(map[int64]jobMemory, len(stored)), links: map[string]string{},
	}
	input := placement.Input{
		Jobs: merge(stored, polls, now.Add(-t.OverflowAfter)), Wait: t.OverflowAfter, Now: now,
		Visibility: func(pool *placement.Pool, repository string) placement.Visibility {
			return t.visibility(ctx, next.loads[pool.Name].source, repository)
		},
	}
	for _, p := range pools {
		l := &load{pool: t.forPlacement(p, now), source: p, examples: map[string]github.Job{}}
		l.generation, l.isBarred = p.Generation, l.pool.Standing == placement.Barred
		next.loads[p.autoscaler], next.byTarget[targetOf(p.HorizontalRunnerAutoscaler)] = l, l
		input.Pools = append(input.Pools, l.pool)
	}
	t.locate(ctx, input.Jobs, previous, next)
	next.jobs, next.placements = input.Jobs, placement.Place(input)
	for i, placed := range next.placements {
		job, memory := &input.Jobs[i], jobMemory{trail: placed.Trail}
		next.count(job, &placed)
		next.notePasses(job, &placed, now.Add(-t.OverflowAfter*5/2))
		if i < len(stored) {
			memory.keeper, memory.state = next.keep(stored[i], &placed, previous, t.OverflowAfter), stored[i].State
		}
		if placed.Pool != nil || len(placed.Candidates) > 0 {
			next.memories[job.ID] = memory
		}
	}
	return next
}

// locate gives each job its trail, and each running one its pool. Of the jobs on one runner, only the last is there.
func (t *Tracker) locate(ctx context.Context, all []placement.Job, previous, next *assignment) {
	onRunner := map[string]*placement.Job{}
	for i := range all {
		job := &all[i]
		job.Trail = previous.memory(job.ID).trail
		if job.State != github.JobRunning || job.RunnerName == "" {
			continue
		}
		if other := onRunner[job.RunnerName]; other == nil || job.StartedAt.After(other.StartedAt) {
			onRunner[job.RunnerName] = job
		}
	}
	for name, job := range onRunner {
		next.links[name] = job.URL
		if l := next.byTarget[t.targetWith(ctx, name)]; l != nil {
			job.RunsOn = l.pool.Name
		}
	}
}

func (a *assignment) count(job *placement.Job, placed *placement.Placement) {
	if placed.Reason == placement.AwaitingGroups {
		for _, pool := range placed.Candidates {
			a.loads[pool.Name].unsettled = true // It may yet get the job, and must not shrink meanwhile.
		}
	}
	if placed.Pool == nil {
		return
	}
	l := a.loads[placed.Pool.Name]
	if job.State == github.JobRunning {
		l.running++
		return
	}
	if l.queued++; placed.HasRunner() && !job.IsUnsure {
		l.queuedSince = earliest(l.queuedSince, job.HeardAt)
	}
}

// notePasses tells the pools that a job has left. One whose runners ignored it hears of it if that was after since.
func (a *assignment) notePasses(job *placement.Job, placed *placement.Placement, since time.Time) {
	for name, pass := range placed.Trail.Passed {
		l := a.loads[name]
		if l == nil || l.pool == placed.Pool || !slices.Contains(placed.Candidates, l.pool) {
			continue
		}
		l.isMissed = l.isMissed || l.pool.Standing == placement.Stalled
		if pass.WasIgnored && pass.At.After(since) && job.State == github.JobQueued && !job.IsUnsure {
			l.queuedSince = earliest(l.queuedSince, job.HeardAt)
		}
	}
}

// keep gives a stored job its keeper: the pool that it counts for, or else one that follows events and could run it.
func (a *assignment) keep(
	job jobs.Tracked, placed *placement.Placement, previous *assignment, wait time.Duration,
) types.NamespacedName {
	memory := previous.memory(job.ID)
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
	l.examples[job.Repository] = job.Job
	if job.State == github.JobRunning || job.State == github.JobQueued && placed.HasRunner() {
		l.watched = append(l.watched, watchedJob{job, placed.Trail.Idle >= wait/2})
	}
	if memory.keeper == (types.NamespacedName{}) {
		memory.state = github.JobWaiting
		if job.State != github.JobEnded {
			a.newlyMatched = append(a.newlyMatched, job.Job)
		}
	}
	// The jobs that were stored before this operator led have been counted by its predecessor.
	if previous != nil && job.State > memory.state && time.Since(job.HeardAt) < time.Minute {
		countMove(l.pool.Name, memory.state, &job.Job)
	}
	return l.pool.Name
}
