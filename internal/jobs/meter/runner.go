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

// maxTasks bounds what is held of one runner, whose job can print what it likes.
const maxTasks = 500

// runner is a pod that has had a node. The JSON form is stored in clusters.
type runner struct {
	Name string `json:"name"`
	Pod  string `json:"pod,omitempty"`
	// Key has a repository if the runner serves only one.
	Key      usage.Key       `json:"key"`
	Series   metrics.Pool    `json:"series,omitzero"`
	Requests usage.Resources `json:"requests,omitzero"`
	Mode     v1alpha1.Mode   `json:"mode,omitempty"`
	// LimitMiB is the highest memory limit of its containers. It is known once it has ended.
	LimitMiB int64 `json:"limit,omitempty"`
	IsReused bool  `json:"reused,omitempty"`
	HasHooks bool  `json:"hooks,omitempty"`

	RunningAt time.Time `json:"running,omitzero"`
	OnlineAt  time.Time `json:"online,omitzero"`
	EndedAt   time.Time `json:"ended,omitzero"`
	// IsEndGuessed is true of a pod that went while no operator looked.
	IsEndGuessed bool `json:"guessed,omitempty"`
	// WasStopped says that it did not, or will not, end by a plain exit. Cause is what its pod showed of that.
	WasStopped bool          `json:"stopped,omitempty"`
	Cause      history.Cause `json:"cause,omitempty"`
	IsGone     bool          `json:"gone,omitempty"`

	// BookedUntil is how far its time without a job is in the totals.
	BookedUntil time.Time `json:"until"`
	// Floor is the end of the last job that has been booked and forgotten.
	Floor time.Time `json:"floor,omitzero"`
	Tasks []*task   `json:"tasks,omitempty"`

	// countedUntil is how far its time is in the metrics.
	countedUntil time.Time
	// seenAt is the last news of its pod, closedAt the first of its end, and listedAt the last list that had it online.
	seenAt, closedAt, listedAt time.Time
	// isAnnounced says that GitHub should tell of its jobs, and isTold that it has.
	isAnnounced, isTold bool
	// readAt is when its log was last read. While stopReading is set another read goes on, which may follow the log.
	readAt      time.Time
	isFollowed  bool
	stopReading func()
	isInherited bool
	// revision is that of the books when it last changed.
	revision int64
}

func (r *runner) hasEnded() bool { return !r.EndedAt.IsZero() }

// learn takes a witness's word of a job, and reports whether that is news.
func (r *runner) learn(by witness, j history.Job, now time.Time) bool {
	i := slices.IndexFunc(r.Tasks, func(t *task) bool { return !r.IsReused || t.is(by, j) })
	switch {
	case i >= 0 && r.Tasks[i].IsBooked:
		return false
	case i < 0 && (len(r.Tasks) >= maxTasks || r.IsReused && !cmp.Or(j.EndedAt, j.StartedAt, now).After(r.Floor)):
		return false
	case i < 0:
		j.StartedAt = cmp.Or(j.StartedAt, j.EndedAt, history.Second(now))
		i, r.Tasks = len(r.Tasks), append(r.Tasks, &task{By: by})
	}
	t := r.Tasks[i]
	if !t.learn(by, j) {
		return false
	}
	t.heardAt = now
	if r.IsReused && (r.OnlineAt.IsZero() || t.Job.StartedAt.Before(r.OnlineAt)) {
		r.OnlineAt = t.Job.StartedAt
	}
	if r.IsEndGuessed && by == byGitHub && !t.isOpen() && (!r.IsReused || t.Job.EndedAt.After(r.EndedAt)) {
		r.EndedAt = t.Job.EndedAt
	}
	return true
}

// name gives a poll's names to the job that a reused runner's other witnesses have. A poll never tells of the end.
func (r *runner) name(polled history.Job, w pause.Waits) (isNews bool) {
	for _, t := range r.Tasks {
		if t.isOpen() && t.Job.ID == 0 && t.Job.StartedAt.Sub(polled.StartedAt).Abs() < w.GitHubLag() {
			polled.StartedAt = t.Job.StartedAt
			t.Job, isNews = t.Job.Or(polled), true
		}
	}
	return isNews
}

// isEcho reports whether a task is only a worse witness's word of another, or a late word of one that is booked.
func (r *runner) isEcho(t *task, now time.Time, w pause.Waits) bool {
	return slices.ContainsFunc(r.Tasks, func(other *task) bool { return t.echoes(other, now, w) })
}

func (t *task) echoes(other *task, now time.Time, w pause.Waits) bool {
	slack := 2 * time.Second // The clocks of GitHub and of the node differ.
	if t.By == byList {
		slack = w.LateNews()
	}
	switch {
	case t.IsBooked:
		return false
	case other.By > t.By:
		return !other.Job.StartedAt.After(t.endOr(now)) && other.endOr(now).Add(slack).After(t.Job.StartedAt)
	default:
		return other.By < t.By && other.IsBooked && other.Job.StartedAt.Before(t.endOr(now)) &&
			other.Job.EndedAt.After(t.Job.StartedAt)
	}
}

// current is the job that it runs, or nil.
func (r *runner) current(now time.Time, w pause.Waits) *task {
	for _, t := range slices.Backward(r.Tasks) {
		if !r.hasEnded() && t.isOpen() && !r.isEcho(t, now, w) {
			return t
		}
	}
	return nil
}

// endOf is when a job ended, or zero while it runs. It ends no later than the next one begins, or than its pod.
func (r *runner) endOf(t *task, w pause.Waits) time.Time {
	end := t.Job.EndedAt
	for _, next := range r.Tasks {
		if t.isOpen() && next.By == t.By && next.Job.StartedAt.After(t.Job.StartedAt) {
			end = earlier(cmp.Or(end, next.Job.StartedAt), next.Job.StartedAt)
		}
	}
	// GitHub ends the job of a runner that has vanished only after minutes.
	if r.hasEnded() && (end.IsZero() || end.Sub(r.EndedAt) > w.GitHubLag()) {
		end = r.EndedAt
	}
	if end.IsZero() {
		return end
	}
	return later(end, t.Job.StartedAt)
}

// isSettled reports whether no better word of a job that has ended is to be expected.
func (r *runner) isSettled(t *task, now time.Time, w pause.Waits) bool {
	since := t.heardAt
	if !r.IsReused || t.isOpen() {
		since = later(since, r.closedAt)
	}
	waited, isFinal := now.Sub(since), t.By == byGitHub && !t.isOpen()
	switch {
	case !r.IsReused && !r.hasEnded():
		return false
	case isFinal && !r.mayBeKilled(t):
		return true
	case isFinal, t.By == byLog && !r.isInherited, !r.IsReused && !r.isAnnounced && !r.isInherited && t.By == byList:
		return waited >= w.GitHubLag()
	default:
		return waited >= w.LateNews()
	}
}

// mayBeKilled is false where the platform has surely left the job alone.
func (r *runner) mayBeKilled(t *task) bool {
	return t.Job.Result != history.ResultSuccess && (r.WasStopped || r.HasHooks)
}

// times are the seconds of a stretch of a runner's life.
type times struct{ starting, idle, busy int64 }

// split says how it spent the time between two moments.
func (r *runner) split(from, to, now time.Time, w pause.Waits) (spent times) {
	idleFrom, idleTo := later(from, cmp.Or(r.OnlineAt, to)), to
	var busyAmidIdle int64
	for _, t := range r.Tasks {
		if r.isEcho(t, now, w) {
			continue
		}
		start, end := t.Job.StartedAt, cmp.Or(r.endOf(t, w), to)
		if spent.busy += seconds(later(from, start), earlier(to, end)); r.IsReused {
			busyAmidIdle += seconds(later(idleFrom, start), earlier(to, end))
		} else {
			idleTo = earlier(to, start)
		}
	}
	spent.busy = min(spent.busy, seconds(from, to))
	spent.idle = max(seconds(idleFrom, idleTo)-busyAmidIdle, 0)
	spent.starting = max(seconds(from, to)-spent.busy-spent.idle, 0)
	return spent
}

func seconds(from, to time.Time) int64 { return max(to.Unix()-from.Unix(), 0) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func midway(from, to time.Time) time.Time { return history.Second(from.Add(to.Sub(from) / 2)) }
