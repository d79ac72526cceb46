package meter

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/pods/podlog"
)

// Where GitHub tells of no jobs, only a runner's log has their times. It goes with its pod, too soon to be read
// afterwards, so some logs are followed. The others are read while a list shows a job, or now and then.
const (
	maxFollowed, maxBrief = 100, 8
	// readAfter spares the API server the runners that fail at once.
	readAfter = 2 * time.Second
)

// Logs is a podlog.Reader.
type Logs interface {
	Jobs(ctx context.Context, pod *corev1.Pod, since time.Time, follow bool, goOn func(podlog.Job) bool) error
}

// mayFollow is true of a runner whose next job nothing else would time.
func (r *runner) mayFollow(now time.Time, w pause.Waits) bool {
	return !r.isAnnounced && now.Sub(r.readAt) >= w.Look() &&
		(r.IsReused || len(r.Tasks) == 0 || r.Tasks[0].By == byList && r.readAt.IsZero())
}

// needsRead is true if a list has shown a job that has no better witness, or may have missed one.
func (r *runner) needsRead(now time.Time, w pause.Waits) bool {
	return r.IsReused && !r.isTold && now.Sub(r.readAt) >= w.Booked() ||
		slices.ContainsFunc(r.Tasks, func(t *task) bool {
			hasWaited := !r.isAnnounced || now.Sub(t.heardAt) >= w.GitHubLag()
			return t.By == byList && !t.IsBooked && t.heardAt.After(r.readAt) && hasWaited &&
				(!r.isTold || !r.isEcho(t, now, w))
		})
}

// readFrom is the time from which its log may hold news. A job's end means nothing without its start.
func (r *runner) readFrom(w pause.Waits) time.Time {
	from := earlier(r.BookedUntil, later(r.readAt, r.Floor))
	for _, t := range r.Tasks {
		if !t.IsBooked {
			from = earlier(from, t.Job.StartedAt)
		}
	}
	return from.Add(-w.LateNews())
}

func (m *Meter) readLogs(ctx context.Context, helpers *sync.WaitGroup) {
	now := time.Now()
	m.with(func(b *books) {
		for _, r := range b.runners {
			switch {
			case r.stopReading != nil && r.hasEnded() && now.Sub(r.closedAt) > b.waits.GitHubLag():
				r.stopReading() // Its node may be lost, and would never end the stream.
				continue
			case r.isFollowed && r.isAnnounced: // Only a pass tells that, and may come late. Others need the place.
				r.stopReading()
				continue
			case r.stopReading != nil, r.hasEnded(), r.RunningAt.IsZero(), now.Sub(r.RunningAt) < readAfter:
				continue
			case m.reads.following < maxFollowed && r.mayFollow(now, b.waits):
				m.reads.following, r.isFollowed = m.reads.following+1, true
			case m.reads.brief < maxBrief && r.needsRead(now, b.waits):
				m.reads.brief++
			default:
				continue
			}
			reading, stop := context.WithCancel(ctx)
			r.stopReading = stop
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.Key.Namespace, Name: r.Pod}}
			from, follow := r.readFrom(b.waits), r.isFollowed
			helpers.Go(func() {
				defer stop()
				m.readLog(reading, r, pod, from, follow)
			})
		}
	})
}

func (m *Meter) readLog(ctx context.Context, r *runner, pod *corev1.Pod, from time.Time, follow bool) {
	// A log that cannot be read leaves the times to the lists.
	_ = m.Logs.Jobs(ctx, pod, from, follow, func(said podlog.Job) (goOn bool) {
		m.with(func(b *books) { goOn = b.read(r, said, time.Now()) })
		return goOn
	})
	m.with(func(*books) {
		if r.readAt, r.isFollowed, r.stopReading = time.Now(), false, nil; follow {
			m.reads.following--
		} else {
			m.reads.brief--
		}
	})
}

// read takes a job of a runner's log, and reports whether the rest may have more.
// The log is the pod's own text, and its name may have passed to a successor.
func (b *books) read(r *runner, said podlog.Job, now time.Time) (goOn bool) {
	isPossible := !said.StartedAt.Before(r.RunningAt) && (!r.hasEnded() || !said.StartedAt.After(r.EndedAt)) &&
		later(said.StartedAt, said.EndedAt).Sub(now) < b.waits.LateNews()
	if b.runners[r.Name] != r || !isPossible {
		return false
	}
	j := history.Job{
		Name: redact.Name(redact.Text(said.Name), job.MaxName), StartedAt: said.StartedAt, EndedAt: said.EndedAt,
		Result: said.Conclusion,
	}
	if r.learn(byLog, j, now) {
		b.touch(r)
	}
	return r.IsReused
}
