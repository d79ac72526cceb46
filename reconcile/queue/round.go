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
	ctx      context.Context //nolint:containedctx // It is that of the round.
	now      time.Time
	queues   map[history.Pool]*history.Queue
	ranIn    map[string]history.Pool
	waitedIn map[int64]history.Pool
	// uncounted lists the pools that the tracker does not know. It is needed only if some job has no other.
	uncounted func() []Pool
	err       error
}

func (p *Publisher) newRound(ctx context.Context, now time.Time) *round {
	r := &round{
		Publisher: p, ctx: ctx, now: now, queues: map[history.Pool]*history.Queue{}, ranIn: map[string]history.Pool{},
		waitedIn: map[int64]history.Pool{},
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
	case job.State == github.JobEnded && job.RunnerName == "":
		r.addCancelled(job.Job)
	case job.State == github.JobRunning, job.State == github.JobEnded && r.now.Sub(job.HeardAt) < shownFor:
		r.addStarted(job.Job, history.Pool{})
	}
}

func (r *round) addQueued(job autoscale.Placed) {
	pool, entry := job.Pool, history.NewEntry(job.Job, string(job.Reason))
	entry.QueuedAt = cmp.Or(entry.QueuedAt, job.HeardAt)
	if pool == (history.Pool{}) {
		pool = history.Pool{Namespace: r.Namespace, Kind: history.KindNone, Name: r.Tracker.Installation.Mark}
		if other, isFound := r.findUncounted(&job.Job, &entry); isFound {
			pool = other
		}
	}
	if pool.Kind != history.KindNone {
		r.waitedIn[job.ID] = pool
	}
	r.put(pool, entry)
}

// findUncounted also corrects the entry's reason. No team gets a job while GitHub is asked about its group.
func (r *round) findUncounted(job *github.Job, entry *history.Entry) (_ history.Pool, isFound bool) {
	for _, pool := range r.uncounted() {
		if !pool.Runners.CouldRun(job) {
			continue
		}
		switch r.Tracker.VisibilityOf(r.ctx, pool.Namespace, pool.Config, pool.Runners, job.Repository) {
		case placement.Visible:
			entry.Reason = reasonUncounted
			return pool.Pool, true
		case placement.Hidden:
			entry.Reason = string(placement.GroupHidden)
		default:
		}
	}
	return history.Pool{}, false
}

// addCancelled keeps a job that ended before any runner had it, since whoever gave up on it is likely to ask why.
func (r *round) addCancelled(job github.Job) {
	if pool, hasWaited := r.Publisher.waitedIn[job.ID]; hasWaited {
		r.Journal.NoteIn(pool, history.FromGitHub(job))
	}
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
