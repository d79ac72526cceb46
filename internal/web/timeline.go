package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/report/why"
)

const (
	mostQueued, mostStarted = 10, 30
	// lull is the quiet after which a new burst begins. On one scale with a night, a job would be too short to see.
	lull = 10 * time.Minute
)

// timeline has the latest jobs first.
type timeline struct {
	Bursts []*burst
	Shown  int
}

// burst is jobs that share one scale.
type burst struct {
	From, To time.Time
	Lanes    []lane
}

// lane is one job's row.
type lane struct {
	*why.Job
	Bars []bar
	// End is where a kill is marked.
	End string
}

// bar is one phase, in percentages of its burst.
type bar struct{ Phase, X, Width string }

// newTimeline takes the jobs with the latest last. Of those that are queued it shows the ones that have waited longest.
func newTimeline(jobs []*why.Job, now time.Time) timeline {
	var queued, started []*why.Job
	for _, j := range jobs {
		if j.State == history.Queued {
			queued = append(queued, j)
		} else {
			started = append(started, j)
		}
	}
	shown := slices.Concat(started[max(len(started)-mostStarted, 0):], queued[:min(len(queued), mostQueued)])
	slices.SortStableFunc(shown, func(a, b *why.Job) int { return beginOf(a, now).Compare(beginOf(b, now)) })

	var bursts []*burst
	for _, j := range shown {
		if len(bursts) == 0 || beginOf(j, now).Sub(bursts[0].To) > lull {
			bursts = slices.Insert(bursts, 0, &burst{From: beginOf(j, now)})
		}
		b := bursts[0]
		if b.Lanes = slices.Insert(b.Lanes, 0, lane{Job: j}); endOf(j, now).After(b.To) {
			b.To = endOf(j, now)
		}
	}
	for _, b := range bursts {
		for i := range b.Lanes {
			b.draw(&b.Lanes[i], now)
		}
	}
	return timeline{bursts, len(shown)}
}

func beginOf(j *why.Job, now time.Time) time.Time {
	return cmp.Or(j.QueuedAt, j.StartedAt, j.EndedAt, now)
}

func endOf(j *why.Job, now time.Time) time.Time {
	if j.State == history.Queued || j.State == history.Running {
		return now
	}
	return cmp.Or(j.At(), now)
}

// draw lays the scheduling over the waiting, of which it is a part.
func (b *burst) draw(l *lane, now time.Time) {
	const thinnest = 0.6
	place := func(at time.Time) float64 {
		return (100 - thinnest) * min(max(at.Sub(b.From).Seconds()/max(b.To.Sub(b.From).Seconds(), 1), 0), 1)
	}
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", share) }
	add := func(phase string, from, to time.Time) {
		if !from.IsZero() {
			l.Bars = append(l.Bars, bar{phase, percent(place(from)), percent(max(place(to)-place(from), thinnest))})
		}
	}
	end := endOf(l.Job, now)
	add("waiting", l.QueuedAt, cmp.Or(l.StartedAt, end))
	if l.Scheduling != nil && *l.Scheduling > 0 {
		add("scheduling", l.SchedulingFrom, l.SchedulingFrom.Add(time.Duration(*l.Scheduling)*time.Second))
	}
	add("running", l.StartedAt, end)
	l.End = percent(place(end))
}
