package queue

import (
	"cmp"
	"context"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/meter"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// round sorts the jobs of one moment into their queues.
type round struct {
	*Publisher
	ctx      context.Context //nolint:containedctx // It is that of the round.
	now      time.Time
	queues   map[poolkey.Pool]*history.Queue
	ranIn    map[string]poolkey.Pool
	waitedIn map[int64]poolkey.Pool
	assigned view.Assigned
}

func (p *Publisher) newRound(ctx context.Context, now time.Time) *round {
	return &round{
		Publisher: p, ctx: ctx, now: now, queues: map[poolkey.Pool]*history.Queue{}, ranIn: map[string]poolkey.Pool{},
		waitedIn: map[int64]poolkey.Pool{}, assigned: p.Tracker.View.Sets.Jobs(),
	}
}

func (r *round) queueOf(pool poolkey.Pool) *history.Queue {
	if r.queues[pool] == nil {
		r.queues[pool] = &history.Queue{Pool: pool}
	}
	return r.queues[pool]
}

func (r *round) put(pool poolkey.Pool, entry history.Entry) {
	queue := r.queueOf(pool)
	queue.Jobs = append(queue.Jobs, entry)
}

func (r *round) add(j tracker.Placed) {
	// Without a receiver, an ending is only what the healer has found.
	if j.RunnerName != "" && (j.State == job.Running || r.Tracker.View.HasReceiver) {
		isPolled := j.State == job.Running && r.Tracker.View.EventOn(r.ctx, j.RunnerName).ID != j.ID
		r.Meter.Hear(meter.Word{Job: j.Job, IsPolled: isPolled})
	}
	switch {
	case j.State == job.Queued && j.Reason != placement.Expired:
		r.addQueued(j)
	case j.State == job.Ended && j.RunnerName == "":
		r.addCancelled(j.Job)
	case j.State == job.Running, j.State == job.Ended && r.now.Sub(j.HeardAt) < view.ShownFor:
		r.addStarted(j.Job, poolkey.Pool{})
	}
}

func (r *round) addQueued(j tracker.Placed) {
	entry := history.NewEntry(j.Job, j.Reason)
	switch entry.QueuedAt = cmp.Or(entry.QueuedAt, j.HeardAt); {
	case j.Pool == (poolkey.Pool{}):
		r.put(poolkey.Pool{Namespace: r.Namespace, Kind: history.KindNone, Name: r.Tracker.Installation.Mark}, entry)
	case j.IsVisible || r.assigned.Has(j.Pool, j.Job):
		r.waitedIn[j.ID] = j.Pool
		r.put(j.Pool, entry)
	default:
		r.put(j.Pool, nameless(entry))
	}
}

// nameless is for a team that may have no business with the job's repository. The labels are those of its own pool,
// and the id is of use only to someone who has the job's link.
func nameless(entry history.Entry) history.Entry {
	return history.Entry{
		Job: history.Job{ID: entry.ID, QueuedAt: entry.QueuedAt}, State: entry.State, Labels: entry.Labels,
		Reason: entry.Reason,
	}
}

// addCancelled keeps a job that ended before any runner had it, since whoever gave up on it is likely to ask why.
func (r *round) addCancelled(j job.Job) {
	if pool, hasWaited := r.Publisher.waitedIn[j.ID]; hasWaited {
		r.Journal.NoteIn(pool, history.FromGitHub(j))
	}
}

// addStarted leaves out a job whose runner is not, and was not, one of the installation's, unless it is a set's.
func (r *round) addStarted(j job.Job, ofSet poolkey.Pool) {
	pool, entry := cmp.Or(ofSet, r.Publisher.ranIn[j.RunnerName]), history.NewEntry(j, 0)
	if pod := r.Tracker.PodOf(r.ctx, j.RunnerName); pod != nil {
		pool, entry.Job = poolkey.PoolOf(pod), entry.Or(history.FromPod(pod, j.RunnerName))
		if j.State != job.Ended {
			entry.EndedAt = time.Time{}
		} else if config := runnerpod.Config(pod.Annotations); config != nil && !config.IsEphemeral() {
			entry.IsReused = true
			r.Journal.Note(pod, entry.Job) // The others are noted as their pods end.
		}
	}
	if pool != (poolkey.Pool{}) {
		r.ranIn[j.RunnerName] = pool
		r.put(pool, entry)
	}
}

// addSets adds the jobs of which only a scale set has told. An event has the job's id, so that is preferred.
func (r *round) addSets() {
	for pool, jobs := range r.assigned {
		for _, j := range jobs {
			if j.RunnerName != "" {
				r.Meter.Hear(meter.Word{Job: j, Set: pool})
			}
		}
		for _, j := range r.assigned.Beyond(pool, ptr.Deref(r.queues[pool], history.Queue{}).Jobs) {
			switch {
			case j.State == job.Queued:
				r.put(pool, history.NewEntry(j, placement.Assigned))
			case j.State == job.Running, j.RunnerName != "" && r.now.Sub(j.EndedAt) < view.ShownFor:
				r.addStarted(j, pool)
			}
		}
	}
}
