package registry

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Window keeps a scope's registrations under GitHub's limit. It slides, so a burst is not slowed.
// Its last tenth is kept for the teams that have had little of it. A team that is alone in the scope gets that too,
// but only at an even pace, so that one which comes later finds a place that is free or is about to be.
type Window struct {
	limit  int
	length time.Duration
	pace   *rate.Limiter

	mu      sync.Mutex
	runners map[string]place
	// askedAt is when each team last asked for room.
	askedAt map[string]time.Time
}

type place struct {
	team string
	at   time.Time
	// isPaced says that it is one of the last tenth, given to a team that was alone.
	isPaced bool
}

// newWindow allows limit registrations within length.
func newWindow(limit int, length time.Duration) *Window {
	const burst = 2 // A pass that is a little late loses no place.
	return &Window{
		limit: limit, length: length, pace: rate.NewLimiter(rate.Every(length/time.Duration(max(limit/10, 1))), burst),
		runners: map[string]place{}, askedAt: map[string]time.Time{},
	}
}

// Room is how many of the places that a team wants are free for it.
func (w *Window) Room(team string, wanted int, now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	atOnce, paced := w.room(team, wanted, now)
	return min(wanted, atOnce+paced)
}

func (w *Window) room(team string, wanted int, now time.Time) (atOnce, paced int) {
	kept, held, atPace := w.limit/10, 0, 0
	if w.askedAt[team] = now; len(w.runners)+wanted > w.limit-kept {
		held, atPace = w.slide(team, now)
	}
	free := max(w.limit-len(w.runners), 0)
	if atOnce = max(free-kept, min(free, kept-held), 0); len(w.askedAt) == 1 {
		atOnce = max(atOnce, min(free, free-kept+atPace))
		paced = min(free-atOnce, int(w.pace.TokensAt(now)))
	}
	return atOnce, paced
}

// slide frees the old places, and counts those that the team still holds. Neither matters before the last tenth.
func (w *Window) slide(team string, now time.Time) (held, atPace int) {
	for name, p := range w.runners {
		if now.Sub(p.at) >= w.length {
			delete(w.runners, name)
		} else if p.team == team {
			if held++; p.isPaced {
				atPace++
			}
		}
	}
	maps.DeleteFunc(w.askedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= w.length })
	return held, atPace
}

// Reserve takes a place for a runner that is about to be ungated.
func (w *Window) Reserve(team, name string, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier, isHeld := w.runners[name]
	isPaced := earlier.isPaced
	if !isHeld {
		atOnce, paced := w.room(team, 1, now)
		if isPaced = atOnce == 0; isPaced && (paced == 0 || !w.pace.AllowN(now, 1)) {
			return false
		}
	}
	w.runners[name] = place{team, now, isPaced}
	return true
}

// Note records that a runner registered no later than at. A slow pod
// thus keeps its place, and a restarted operator relearns the window.
func (w *Window) Note(team, name string, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(at) < w.length && at.After(w.runners[name].at) {
		w.runners[name] = place{team, at, w.runners[name].isPaced}
	}
}
