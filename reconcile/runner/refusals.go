package runner

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
)

// firstPause is short, since a quota takes only a moment to notice that a pod has gone.
const firstPause = 50 * time.Millisecond

// refusals slows the pools whose pods the cluster refuses. Such a pool's Runners wait in line, and one tries
// after each pause. Every pod that is created lets two more try, so the pool soon fills whatever room there is.
type refusals struct {
	// longestPause is the limit to which the pause doubles.
	longestPause time.Duration
	// wake asks for a reconcile of a Runner.
	wake func(types.NamespacedName)

	mu    sync.Mutex
	lines map[runnerpod.Pool]*line
	// lineOf holds the line of each Runner that waits, and linesIn the number of lines in each namespace.
	lineOf  map[types.NamespacedName]*line
	linesIn map[string]int
}

type line struct {
	refusal condition.State
	waiting []types.NamespacedName
	// tries is how many Runners may create a pod now.
	tries int
	pause time.Duration
	timer *time.Timer
}

func newRefusals(longestPause time.Duration, wake func(types.NamespacedName)) *refusals {
	return &refusals{
		longestPause: longestPause, wake: wake, lines: map[runnerpod.Pool]*line{},
		lineOf: map[types.NamespacedName]*line{}, linesIn: map[string]int{},
	}
}

// await returns the pool's last refusal if the Runner must wait. It is woken when its turn comes.
func (r *refusals) await(pool runnerpod.Pool, runner types.NamespacedName) condition.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lines[pool]
	if l != nil && l.tries == 0 {
		r.join(l, runner)
		return l.refusal
	}
	if r.remove(runner); l != nil {
		l.tries--
	}
	return condition.State{}
}

// refused puts a Runner at the end of its pool's line.
func (r *refusals) refused(pool runnerpod.Pool, runner types.NamespacedName, refusal condition.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lines[pool] == nil {
		l := &line{pause: firstPause}
		r.lines[pool] = l
		r.linesIn[pool.Namespace]++
		l.timer = time.AfterFunc(r.delay(pool, l), func() { r.endPause(pool, l) })
	}
	r.lines[pool].refusal = refusal
	r.join(r.lines[pool], runner)
}

// created notes that the cluster has taken one of the pool's pods.
func (r *refusals) created(pool runnerpod.Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.lines[pool]; l != nil {
		l.tries += 2
		r.callNext(l)
		r.callNext(l)
	}
}

// freed notes that one of the pool's pods has gone, which may have made room.
func (r *refusals) freed(pool runnerpod.Pool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.lines[pool]; l != nil && l.pause > firstPause {
		l.pause = firstPause
		l.timer.Reset(r.delay(pool, l))
	}
}

// leave takes a Runner that needs no pod out of its line.
func (r *refusals) leave(runner types.NamespacedName) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(runner)
}

func (r *refusals) endPause(pool runnerpod.Pool, l *line) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.lines[pool] != l:
	case len(l.waiting) > 0 || l.pause < r.longestPause && l.tries == 0:
		// A Runner that is trying just now is not in the line, and may be back.
		l.tries, l.pause = max(l.tries, 1), min(2*l.pause, r.longestPause)
		r.callNext(l)
		l.timer.Reset(r.delay(pool, l))
	default:
		delete(r.lines, pool)
		if r.linesIn[pool.Namespace]--; r.linesIn[pool.Namespace] == 0 {
			delete(r.linesIn, pool.Namespace)
		}
	}
}

// delay spaces the tries of a whole namespace too, since each Runner outside a set is a pool of its own.
func (r *refusals) delay(pool runnerpod.Pool, l *line) time.Duration {
	return max(l.pause, time.Duration(r.linesIn[pool.Namespace])*firstPause)
}

func (r *refusals) callNext(l *line) {
	if len(l.waiting) > 0 {
		next := l.waiting[0]
		r.remove(next)
		r.wake(next)
	}
}

func (r *refusals) join(l *line, runner types.NamespacedName) {
	if r.lineOf[runner] != l {
		r.remove(runner)
		r.lineOf[runner], l.waiting = l, append(l.waiting, runner)
	}
}

func (r *refusals) remove(runner types.NamespacedName) {
	if l := r.lineOf[runner]; l != nil {
		l.waiting = slices.DeleteFunc(l.waiting, func(other types.NamespacedName) bool { return other == runner })
		delete(r.lineOf, runner)
	}
}
