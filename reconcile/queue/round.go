package queue

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/autoscale"
)

// shownFor is how long an ended job stays in its queue, by when it is in its pool's history.
const shownFor = time.Minute

// The reasons that package placement has no word for.
const (
	reasonUncounted = "the pool has the job's scope and labels, though no autoscaler counts the job for it"
	reasonAssigned  = "GitHub has assigned the job to the pool's scale set"
)

// round sorts the jobs of one moment into their queues.
type round struct {
	*Publisher
	ctx    context.Context //nolint:containedctx // It is that of the round.
	now    time.Time
	queues map[history.Pool]*history.Queue
	ranIn  map[string]history.Pool
	// uncounted lists the pools that the tracker does not know. It is needed only if some job has no other.
	uncounted func() []Pool
	err       error
}

func (p *Publisher) newRound(ctx context.Context, now time.Time) *round {
	r := &round{
		Publisher: p, ctx: ctx, now: now, queues: map[history.Pool]*history.Queue{}, ranIn: map[string]history.Pool{},
	}
	r.uncounted = sync.OnceValue(func() (pools []Pool) {
		pools, r.err = p.Pools(ctx)
		return slices.DeleteFunc(pools, func(pool Pool) bool {
			return p.Tracker.Counts(pool.Pool) || !p.Tracker.MayServe(ctx, pool.Namespace, pool.Config)
		})
	})
	return r
}

func (r *round) queueOf(pool history.Pool) *history.Queue {
	if r.queues[pool] == nil {
		r.queues[pool] = &history.Queue{Pool: pool}
	}
	return r.queues[pool]
}

func (r *round) put(pool history.Pool, entry history.Entry) {
	queue := r.queueOf(pool)
	queue.Jobs = append(queue.Jobs, entry)
}

func (r *round) add(job autoscale.Placed) {
	switch {
	case job.State == github.JobQueued && job.Reason != placement.Expired:
		r.addQueued(job)
	case job.State == github.JobRunning, job.State == github.JobEnded && r.now.Sub(job.HeardAt) < shownFor:
		r.addStarted(job.Job, history.Pool{})
	}
}

func (r *round) addQueued(job autoscale.Placed) {
	pool, entry := job.Pool, history.NewEntry(job.Job, string(job.Reason))
	entry.QueuedAt = cmp.Or(entry.QueuedAt, job.HeardAt)
	if pool == (history.Pool{}) {
		pool = history.Pool{Namespace: r.Namespace, Kind: history.KindNone, Name: r.Tracker.Installation.Mark}
		couldRun := func(other Pool) bool { return other.Runners.CouldRun(&job.Job) }
		if i := slices.IndexFunc(r.uncounted(), couldRun); i >= 0 {
			pool, entry.Reason = r.uncounted()[i].Pool, reasonUncounted
		}
	}
	r.put(pool, entry)
}

// addStarted leaves out a job whose runner is not, and was not, one of the installation's, unless it is a set's.
func (r *round) addStarted(job github.Job, ofSet history.Pool) {
	pool, entry := cmp.Or(ofSet, r.Publisher.ranIn[job.RunnerName]), history.NewEntry(job, "")
	if pod := r.Tracker.PodOf(r.ctx, job.RunnerName); pod != nil {
		pool, entry.Job = history.PoolOf(pod), entry.Or(history.FromPod(pod, job.RunnerName))
		if job.State != github.JobEnded {
			entry.EndedAt = time.Time{}
		} else if config := runnerpod.Config(pod.Annotations); config != nil && !config.IsEphemeral() {
			entry.IsReused = true
			r.Journal.Note(pod, entry.Job) // The others are noted as their pods end.
		}
	}
	if pool != (history.Pool{}) {
		r.ranIn[job.RunnerName] = pool
		r.put(pool, entry)
	}
}

// addSets adds the jobs of which only a scale set's queue has told. An event has the job's id, so that is preferred.
func (r *round) addSets(all map[scaleset.Owner][]github.Job) {
	type identity struct {
		run  int64
		name string
	}
	for owner, jobs := range all {
		pool, known := history.Pool{Namespace: owner.Namespace, Kind: owner.Kind, Name: owner.Name}, map[identity]bool{}
		for _, entry := range ptr.Deref(r.queues[pool], history.Queue{}).Jobs {
			known[identity{entry.Run, entry.Name}] = true
		}
		for _, job := range jobs {
			switch {
			case known[identity{job.RunID, job.Name}]:
			case job.State == github.JobQueued:
				r.put(pool, history.NewEntry(job, reasonAssigned))
			case job.State == github.JobRunning, job.RunnerName != "" && r.now.Sub(job.EndedAt) < shownFor:
				r.addStarted(job, pool)
			}
		}
	}
}
