package meter

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// witness is who says that a runner has had a job. A later one knows its times better. The values are stored.
type witness int

const (
	// byList is GitHub's list of runners, or the way in which the pod ended. The times are estimates.
	byList witness = iota
	// byLog is the agent's own output.
	byLog
	// byGitHub is an event, a poll or a scale set's notice.
	byGitHub
)

// task is one job on a runner, from its first sign until a while after it has been booked.
type task struct {
	Job history.Job `json:"job"`
	By  witness     `json:"by,omitempty"`
	// JobPod is what the pod requests that the container hooks have made for it, and LimitMiB is that pod's.
	JobPod   *usage.Resources `json:"jobPod,omitempty"`
	LimitMiB int64            `json:"limit,omitempty"`
	Samples  samples          `json:"samples,omitzero"`

	IsWaitCounted bool `json:"waitCounted,omitempty"`
	IsBooked      bool `json:"booked,omitempty"`

	// heardAt is when the last news of it came.
	heardAt time.Time
}

func (t *task) isOpen() bool { return t.Job.EndedAt.IsZero() }

// endOr is its end, or that moment while it runs.
func (t *task) endOr(at time.Time) time.Time { return cmp.Or(t.Job.EndedAt, at) }

// is reports whether a witness speaks of a job that it has told of before, on a runner that takes many.
func (t *task) is(by witness, j history.Job) bool {
	switch {
	case by != t.By:
		return false
	case by == byList:
		return t.isOpen()
	case j.ID != 0 && t.Job.ID != 0:
		return j.ID == t.Job.ID
	default:
		return j.StartedAt.Equal(t.Job.StartedAt) && j.Name == t.Job.Name
	}
}

// learn merges what a witness says, and reports whether that is news. The better witness has the last word.
func (t *task) learn(by witness, j history.Job) bool {
	before, beforeBy := t.Job, t.By
	// A notice repeats an event with fewer facts, and a late word of a start follows that of the end.
	if by > t.By || by == t.By && by != byList && t.isOpen() && !j.EndedAt.IsZero() {
		t.Job, t.By = j.Or(t.Job), by
	} else {
		t.Job = t.Job.Or(j)
	}
	return t.Job != before || t.By != beforeBy
}

// wait is false unless GitHub has told when the job was queued.
func (t *task) wait() (_ time.Duration, isKnown bool) {
	return max(t.Job.StartedAt.Sub(t.Job.QueuedAt), 0), !t.Job.QueuedAt.IsZero()
}

// sample is the use of a job's pods at one moment. CPU is the mean of the window before it.
type sample struct {
	at     time.Time
	window time.Duration
	use    usage.Resources
}

// samples are those of one job.
type samples struct {
	LastAt time.Time `json:"at"`
	Count  int64     `json:"count"`
	// Sum has the working set as it was seen, and the CPU that was used in the job's part of each window.
	Sum  usage.Resources `json:"sum"`
	Peak usage.Resources `json:"peak"`
}

// add leaves out a sample that it has had, and one that is mostly of the time before the job.
func (s *samples) add(next sample, jobStart time.Time) {
	within := min(next.at.Sub(jobStart), next.window)
	if !next.at.After(s.LastAt) || within <= 0 || within < next.window/2 {
		return
	}
	s.LastAt, s.Count = next.at, s.Count+1
	s.Peak.MilliCPU = max(s.Peak.MilliCPU, next.use.MilliCPU)
	s.Peak.MemoryMiB = max(s.Peak.MemoryMiB, next.use.MemoryMiB)
	// A runner uses next to nothing while it waits for its job.
	next.use.MilliCPU = next.use.MilliCPU * next.window.Milliseconds() / max(within.Milliseconds(), 1)
	s.Sum = s.Sum.Plus(next.use)
}

// use takes the samples to stand for a whole job of that length.
func (s *samples) use(seconds int64) usage.Use {
	if s.Count == 0 {
		return usage.Use{}
	}
	mean := usage.Resources{MilliCPU: s.Sum.MilliCPU / s.Count, MemoryMiB: s.Sum.MemoryMiB / s.Count}
	peak := usage.Resources{MilliCPU: max(s.Peak.MilliCPU, mean.MilliCPU), MemoryMiB: s.Peak.MemoryMiB}
	return usage.Use{Runs: 1, Seconds: seconds, Used: mean.Times(seconds), Peak: peak}
}
