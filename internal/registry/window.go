package registry

import (
	"maps"
	"sync"
	"time"
)

// Window keeps a scope's registrations under GitHub's limit. It slides, so a burst up to the limit is not slowed.
type Window struct {
	limit  int
	length time.Duration

	mu      sync.Mutex
	runners map[string]time.Time
}

// NewWindow allows limit registrations within length.
func NewWindow(limit int, length time.Duration) *Window {
	return &Window{limit: limit, length: length, runners: map[string]time.Time{}}
}

// Room is how many of the wanted places are free.
func (w *Window) Room(wanted int, now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.room(wanted, now)
}

func (w *Window) room(wanted int, now time.Time) int {
	if len(w.runners)+wanted > w.limit {
		maps.DeleteFunc(w.runners, func(_ string, at time.Time) bool { return now.Sub(at) >= w.length })
	}
	return max(min(wanted, w.limit-len(w.runners)), 0)
}

// Reserve takes a place for a runner that is about to be released.
func (w *Window) Reserve(name string, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, held := w.runners[name]; !held && w.room(1, now) == 0 {
		return false
	}
	w.runners[name] = now
	return true
}

// Note records that a runner registered no later than at. A slow pod
// thus keeps its place, and a restarted operator relearns the window.
func (w *Window) Note(name string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(at) < w.length && at.After(w.runners[name]) {
		w.runners[name] = at
	}
}
