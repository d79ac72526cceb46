package registry

import (
	"maps"
	"sync"
	"time"
)

// Window keeps a scope's registrations under GitHub's limit. It slides, so a burst up to the limit is not slowed.
// Where teams share the scope, its last tenth is kept for those that have had little of it.
type Window struct {
	limit  int
	length time.Duration

	mu      sync.Mutex
	runners map[string]place
	// held counts each team's places, and askedAt is when it last asked for room.
	held    map[string]int
	askedAt map[string]time.Time
}

type place struct {
	team string
	at   time.Time
}

// NewWindow allows limit registrations within length.
func NewWindow(limit int, length time.Duration) *Window {
	return &Window{
		limit: limit, length: length,
		runners: map[string]place{}, held: map[string]int{}, askedAt: map[string]time.Time{},
	}
}

// Room is how many of the places that a team wants are free for it.
func (w *Window) Room(team string, wanted int, now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.room(team, wanted, now)
}

func (w *Window) room(team string, wanted int, now time.Time) int {
	kept := w.limit / 10
	if w.askedAt[team] = now; len(w.runners)+wanted > w.limit-kept {
		w.slide(now)
	}
	free := w.limit - len(w.runners)
	if len(w.askedAt) > 1 {
		free = max(free-kept, min(free, kept-w.held[team]))
	}
	return max(min(wanted, free), 0)
}

func (w *Window) slide(now time.Time) {
	for name, p := range w.runners {
		if now.Sub(p.at) >= w.length {
			w.held[p.team]--
			delete(w.runners, name)
		}
	}
	maps.DeleteFunc(w.held, func(_ string, count int) bool { return count == 0 })
	maps.DeleteFunc(w.askedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= w.length })
}

// Reserve takes a place for a runner that is about to be released.
func (w *Window) Reserve(team, name string, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, held := w.runners[name]; !held && w.room(team, 1, now) == 0 {
		return false
	}
	w.put(team, name, now)
	return true
}

// Note records that a runner registered no later than at. A slow pod
// thus keeps its place, and a restarted operator relearns the window.
func (w *Window) Note(team, name string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(at) < w.length && at.After(w.runners[name].at) {
		w.put(team, name, at)
	}
}

func (w *Window) put(team, name string, at time.Time) {
	if _, held := w.runners[name]; !held {
		w.held[team]++
	}
	w.runners[name] = place{team, at}
}
