package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// ShownFor is how long an ended job stays in its queue, by when it is in its pool's history.
const ShownFor = time.Minute

// Listed is a job, and the pool whose queue or history has it. A team can edit those, so its text is untrusted.
type Listed struct {
	history.Entry
	Pool poolkey.Pool
}

// Merger has each published job come out once. A queue may lag behind the history, or be the first to know a job's id.
// It is given the queues first, and holds no history, of which a large cluster has hundreds of megabytes.
type Merger struct {
	entries  []*queueEntry
	byID     map[int64][]*queueEntry
	onRunner map[runnerKey][]*queueEntry
	// waiting has the queued ones. A scale set tells no id, so their run and name must do.
	waiting map[nameKey][]*queueEntry
}

type queueEntry struct {
	Listed
	isSuperseded bool
}

type runnerKey struct{ namespace, name string }

type nameKey struct {
	repository, name string
	run              int64
}

// NewMerger returns one that has no jobs.
func NewMerger() *Merger {
	return &Merger{
		byID: map[int64][]*queueEntry{}, onRunner: map[runnerKey][]*queueEntry{}, waiting: map[nameKey][]*queueEntry{},
	}
}

// AddQueued takes an entry of a queue. A job that has moved may be in two for a moment, and its later state holds.
func (m *Merger) AddQueued(listed Listed) {
	entry, states := &queueEntry{Listed: listed}, []history.State{history.Queued, history.Running, history.Ended}
	for _, other := range m.withIDOf(listed.Job) {
		if slices.Index(states, other.State) > slices.Index(states, listed.State) {
			return
		}
		other.isSuperseded = true
	}
	if m.entries = append(m.entries, entry); entry.ID != 0 {
		m.byID[entry.ID] = append(m.withOtherRepository(listed.Job), entry)
	}
	if key := (runnerKey{entry.Pool.Namespace, entry.Runner}); key.name != "" {
		m.onRunner[key] = append(m.onRunner[key], entry)
	}
	if key := (nameKey{entry.Repository, entry.Name, entry.Run}); key.run != 0 && entry.State == history.Queued {
		m.waiting[key] = append(m.waiting[key], entry)
	}
}

// Another GitHub may have the same ids, and a job that is published without names has no repository.
func mayBeSame(a, b history.Job) bool {
	return a.Repository == b.Repository || a.Repository == "" || b.Repository == ""
}

func (m *Merger) withIDOf(j history.Job) []*queueEntry {
	return slices.DeleteFunc(slices.Clone(m.byID[j.ID]), func(e *queueEntry) bool { return !mayBeSame(e.Job, j) })
}

func (m *Merger) withOtherRepository(j history.Job) []*queueEntry {
	return slices.DeleteFunc(m.byID[j.ID], func(e *queueEntry) bool { return mayBeSame(e.Job, j) })
}

// Ended completes a job of a history with what the queues know of it, and takes it out of those.
func (m *Merger) Ended(pool poolkey.Pool, ended history.Job, now time.Time) Listed {
	same := m.withIDOf(ended)
	for _, entry := range m.onRunner[runnerKey{pool.Namespace, ended.Runner}] {
		if !entry.isSuperseded && ended.Is(entry.Job) {
			same, ended = append(same, entry), ended.Or(entry.Job)
		}
	}
	// Two jobs of a run can have one name. But a queue that has a job as neither started nor just ended is behind.
	if len(same) == 0 && now.Sub(ended.EndedAt) < ShownFor {
		waiting := m.waiting[nameKey{ended.Repository, ended.Name, ended.Run}]
		if i := slices.IndexFunc(waiting, func(e *queueEntry) bool {
			isNextAttempt := e.QueuedAt.After(cmp.Or(ended.StartedAt, ended.EndedAt))
			return !e.isSuperseded && !isNextAttempt && (e.ID == 0 || ended.ID == 0)
		}); i >= 0 {
			same, ended.ID = append(same, waiting[i]), cmp.Or(ended.ID, waiting[i].ID)
		}
	}
	for _, entry := range same {
		entry.isSuperseded = true
	}
	return Listed{history.Entry{Job: ended, State: history.Ended}, pool}
}

// Rest gives the jobs of the queues that no history has had.
func (m *Merger) Rest() (rest []Listed) {
	for _, entry := range m.entries {
		if !entry.isSuperseded {
			rest = append(rest, entry.Listed)
		}
	}
	return rest
}
