package limits

import (
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// firstPause is short, since a quota takes only a moment to notice that a pod has gone.
const firstPause = 50 * time.Millisecond

// Refusals slows the groups whose pods the cluster refuses. Those who make such a group's pods wait in line, and one
// pod is tried after each pause. Every pod that is created lets two more try, so whatever room there is soon fills.
// A maker is a Runner, or the group itself, and is named as the group whose reconcile makes the pod.
type Refusals struct {
	longestPause time.Duration
	wake         func(maker poolkey.Group)

	mu    sync.Mutex
	lines map[poolkey.Group]*refusedLine
	// lineOf holds the line of each maker that waits, and linesIn the number of lines in each namespace.
	lineOf  map[poolkey.Group]*refusedLine
	linesIn map[string]int
}

type refusedLine struct {
	refusal error
	waiting []poolkey.Group
	// tries is how many pods may be created now, and pauses how many have passed since there may have been room.
	tries, pauses int
	timer         *time.Timer
}

// NewRefusals returns Refusals whose pause doubles up to longestPause, and that wake each maker in its turn.
func NewRefusals(longestPause time.Duration, wake func(maker poolkey.Group)) *Refusals {
	return &Refusals{
		longestPause: longestPause, wake: wake, lines: map[poolkey.Group]*refusedLine{},
		lineOf: map[poolkey.Group]*refusedLine{}, linesIn: map[string]int{},
	}
}

// Try calls create for one of a group's pods, unless its maker must wait. It then returns the last refusal.
func (r *Refusals) Try(group, maker poolkey.Group, create func() error) error {
	if err := r.await(group, maker); err != nil {
		return err
	}
	err := create()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch l := r.lines[group]; {
	case err == nil && l != nil:
		l.tries += 2
		r.callNext(l)
		r.callNext(l)
	case err != nil && !apierrors.IsAlreadyExists(err):
		if l == nil {
			l = &refusedLine{}
			r.lines[group] = l
			r.linesIn[group.Namespace]++
			l.timer = time.AfterFunc(r.delay(group, l), func() { r.endPause(group, l) })
		}
		l.refusal = err
		r.join(l, maker)
	}
	return err
}

func (r *Refusals) await(group, maker poolkey.Group) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lines[group]
	if l != nil && l.tries == 0 {
		r.join(l, maker)
		return l.refusal
	}
	if r.remove(maker); l != nil {
		l.tries--
	}
	return nil
}

// Lasting is the refusal of a group that has come to pause for a second or more, or nil.
func (r *Refusals) Lasting(group poolkey.Group) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.lines[group]; l != nil && l.tries == 0 && r.pause(l) >= time.Second {
		return l.refusal
	}
	return nil
}

// Freed notes that one of a group's pods has gone, which may have made room.
func (r *Refusals) Freed(group poolkey.Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.lines[group]; l != nil && l.pauses > 0 {
		l.pauses = 0
		l.timer.Reset(r.delay(group, l))
	}
}

// Leave takes a maker that needs no pod out of its line. If that is its own, its next pod need not wait.
func (r *Refusals) Leave(maker poolkey.Group) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remove(maker); r.lines[maker] != nil {
		r.dissolve(maker)
	}
}

func (r *Refusals) endPause(group poolkey.Group, l *refusedLine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.lines[group] != l:
	case len(l.waiting) > 0 || r.pause(l) < r.longestPause:
		// A maker that has been woken, or is trying just now, is not in the line, and may be back.
		l.tries, l.pauses = max(l.tries, 1), l.pauses+1
		r.callNext(l)
		l.timer.Reset(r.delay(group, l))
	default:
		r.dissolve(group)
	}
}

func (r *Refusals) dissolve(group poolkey.Group) {
	delete(r.lines, group)
	if r.linesIn[group.Namespace]--; r.linesIn[group.Namespace] == 0 {
		delete(r.linesIn, group.Namespace)
	}
}

func (r *Refusals) pause(l *refusedLine) time.Duration {
	return pause.Doubled(firstPause, l.pauses, r.longestPause)
}

// delay spaces the tries of a whole namespace too, since each Runner outside a set is a group of its own.
func (r *Refusals) delay(group poolkey.Group, l *refusedLine) time.Duration {
	return max(r.pause(l), time.Duration(r.linesIn[group.Namespace])*firstPause)
}

func (r *Refusals) callNext(l *refusedLine) {
	if len(l.waiting) > 0 {
		next := l.waiting[0]
		r.remove(next)
		r.wake(next)
	}
}

func (r *Refusals) join(l *refusedLine, maker poolkey.Group) {
	if r.lineOf[maker] != l {
		r.remove(maker)
		r.lineOf[maker], l.waiting = l, append(l.waiting, maker)
	}
}

func (r *Refusals) remove(maker poolkey.Group) {
	if l := r.lineOf[maker]; l != nil {
		l.waiting = slices.DeleteFunc(l.waiting, func(other poolkey.Group) bool { return other == maker })
		delete(r.lineOf, maker)
	}
}
