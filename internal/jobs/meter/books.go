package meter

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// maxRunners is how many accounts are held before closed ones are dropped although they could not be stored.
const maxRunners = 50000

// books are the accounts of the runners. They have no client and no clock.
type books struct {
	waits pause.Waits
	// since is the time before which nothing is booked for a runner that has no account.
	since time.Time
	// openedAt is when this leader took them over.
	openedAt time.Time
	// forgotAt is the last time at which this leader has dropped an account, or a former one may have.
	forgotAt time.Time
	runners  map[string]*runner
	// revision counts the changes to runners, of which those up to saved are stored.
	revision, saved int64
}

func (b *books) touch(r *runner) {
	b.revision++
	r.revision = b.revision
}

// run is a job that has ended. Each is made once.
type run struct {
	history.Job
	key      usage.Key
	requests usage.Resources
	mode     v1alpha1.Mode
	limitMiB int64
	use      usage.Use
	// mayBeKilled says that its pool's history may have a cause, and mayBeUnrecorded that it may lack the job.
	mayBeKilled, mayBeUnrecorded bool
}

// spell is a stretch of a runner's time within one day.
type spell struct {
	times
	day      usage.Day
	key      usage.Key
	series   metrics.Pool
	requests usage.Resources
}

type start struct {
	key  usage.Key
	wait time.Duration
}

// postings are what a step takes out of the books, for the totals and the metrics.
type postings struct {
	starts []start
	runs   []run
	// booked are for the totals, and counted for the metrics, which are kept more current.
	booked, counted []spell
}

// step books the jobs that have settled, and closes the accounts that are complete.
func (b *books) step(now time.Time) (p postings) {
	for _, r := range b.runners {
		b.bookJobs(r, now, &p)
		until := b.certainUntil(r, now)
		if isOver := r.hasEnded() && !until.Before(r.EndedAt); isOver {
			b.bookTime(r, now, &p)
		}
		if until.Sub(r.countedUntil) >= b.waits.Queues() || r.hasEnded() && until.After(r.countedUntil) {
			p.counted, r.countedUntil = append(p.counted, b.spellOf(r, r.countedUntil, until, now)), until
		}
		b.forget(r, now, &p)
	}
	slices.SortFunc(p.runs, func(a, b run) int { return a.EndedAt.Compare(b.EndedAt) })
	return p
}

// bookAllTime is for the moment before the totals are stored. Doing it more often would only change every account.
func (b *books) bookAllTime(now time.Time, add func(spell)) {
	for _, r := range b.runners {
		var p postings
		b.bookTime(r, now, &p)
		for _, s := range p.booked {
			add(s)
		}
	}
}

func (b *books) bookJobs(r *runner, now time.Time, p *postings) {
	for _, t := range slices.Clone(r.Tasks) {
		if t.IsBooked {
			continue
		}
		isEcho, end := r.isEcho(t, now, b.waits), r.endOf(t, b.waits)
		if wait, isKnown := t.wait(); isKnown && !isEcho && !t.IsWaitCounted {
			p.starts, t.IsWaitCounted = append(p.starts, start{r.Key, wait}), true
			b.touch(r)
		}
		switch {
		case end.IsZero() || !r.isSettled(t, now, b.waits):
			continue
		case isEcho:
			r.Tasks = slices.DeleteFunc(r.Tasks, func(other *task) bool { return other == t })
		default:
			p.runs = append(p.runs, b.book(r, t, end))
		}
		t.heardAt = now
		b.touch(r)
	}
}

func (b *books) book(r *runner, t *task, end time.Time) run {
	if r.hasEnded() && r.EndedAt.Sub(end) < b.waits.GitHubLag() && t.Job.Result != history.ResultSuccess &&
		(t.isOpen() || !r.IsReused) {
		t.Job.Cause = r.Cause
	}
	t.IsBooked, t.Job.EndedAt, t.Job.Repository = true, end, cmp.Or(t.Job.Repository, r.Key.Repository)
	ended := run{
		Job: r.record(t), key: r.Key, requests: r.Requests, use: t.Samples.use(seconds(t.Job.StartedAt, end)),
		mode: r.Mode, limitMiB: max(r.LimitMiB, t.LimitMiB),
		mayBeKilled: r.mayBeKilled(t), mayBeUnrecorded: (r.isInherited || t.By == byLog) && r.isRecordable(t),
	}
	if t.JobPod != nil {
		ended.requests = ended.requests.Plus(*t.JobPod)
	}
	t.Samples, t.JobPod = samples{}, nil
	return ended
}

// record is a task as its pool's history has it.
func (r *runner) record(t *task) history.Job {
	return t.Job.Or(history.Job{Runner: r.Name, Pod: r.Pod, IsReused: r.IsReused})
}

// isRecordable reports whether a history could tell that it has the job already.
func (r *runner) isRecordable(t *task) bool { return !r.IsReused || t.By == byGitHub && t.Job.ID != 0 }

// certainUntil is the moment up to which no more news of a runner is expected. Later time is held back, since what
// looks idle may yet turn out to have been a job.
func (b *books) certainUntil(r *runner, now time.Time) time.Time {
	until := history.Second(now.Add(-b.waits.LateNews()))
	switch {
	case !r.IsReused && len(r.Tasks) > 0 && r.Tasks[0].IsBooked:
		return r.EndedAt
	case until.Before(b.openedAt), r.hasEnded() && until.Before(r.closedAt):
		return time.Time{}
	case r.hasEnded():
		return r.EndedAt
	case r.IsReused && !r.isTold && !r.isFollowed && !r.RunningAt.IsZero(): // Its log may have jobs yet.
		return earlier(until, history.Second(r.readAt))
	default:
		return until
	}
}

func (b *books) bookTime(r *runner, now time.Time, p *postings) {
	for until := b.certainUntil(r, now); r.BookedUntil.Before(until); b.touch(r) {
		next := earlier(until, (usage.DayOf(r.BookedUntil) + 1).Start())
		p.booked, r.BookedUntil = append(p.booked, b.spellOf(r, r.BookedUntil, next, now)), next
	}
}

func (b *books) spellOf(r *runner, from, to, now time.Time) spell {
	series := cmp.Or(r.Series, metrics.Pool(r.Key.PoolKey()))
	return spell{r.split(from, to, now, b.waits), usage.DayOf(from), r.Key, series, r.Requests}
}

// forget drops what has been booked, once no witness will repeat it.
func (b *books) forget(r *runner, now time.Time, p *postings) {
	isOld := func(t *task) bool {
		return t.IsBooked && now.Sub(t.heardAt) > b.waits.Booked() && !t.Job.EndedAt.After(r.countedUntil)
	}
	if r.IsReused && slices.ContainsFunc(r.Tasks, isOld) {
		b.bookTime(r, now, p)
		for _, old := range slices.Clone(r.Tasks) {
			if isOld(old) {
				r.Floor = later(r.Floor, old.Job.EndedAt)
				// An echo whose witness never told of the end would otherwise pass for a job of its own.
				r.Tasks = slices.DeleteFunc(r.Tasks, func(t *task) bool {
					return t == old || t.echoes(old, now, b.waits)
				})
			}
		}
		b.touch(r)
	}
	isComplete := r.IsGone && !r.BookedUntil.Before(r.EndedAt) &&
		!slices.ContainsFunc(r.Tasks, func(t *task) bool { return !t.IsBooked })
	// While the stored account is still open, only this one can tell a successor that it has been closed.
	if isComplete && now.Sub(r.seenAt) > b.waits.Booked() && (r.revision <= b.saved || len(b.runners) > maxRunners) {
		delete(b.runners, r.Name)
		b.forgotAt = now
	}
}

// changedSince lists the accounts that have changed after a revision.
func (b *books) changedSince(revision int64) (changed []*runner) {
	for _, r := range b.runners {
		if r.revision > revision {
			changed = append(changed, r)
		}
	}
	// Neighbors are alike, and so pack well.
	slices.SortFunc(changed, func(a, b *runner) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return changed
}

// inherit takes over a former leader's account, which was true at aliveAt.
func (b *books) inherit(r *runner, aliveAt, now time.Time) {
	if r == nil {
		return
	}
	r.isInherited, r.seenAt, r.closedAt = true, now, now
	r.countedUntil = later(r.BookedUntil, history.Second(aliveAt.Add(-b.waits.LateNews())))
	if !r.OnlineAt.IsZero() {
		r.listedAt = aliveAt
	}
	r.Tasks = slices.DeleteFunc(r.Tasks, func(t *task) bool { return t == nil })
	for _, t := range r.Tasks {
		t.heardAt = now
	}
	b.runners[r.Name] = r
	b.touch(r)
}
