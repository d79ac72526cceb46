package scaleset

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// tender runs one owner's life. All that is done about the owner's sets is done by its goroutine, one step after
// another, so the deletion for a pool that has gone cannot cross the work for its successor of the same name.
type tender struct {
	keeper *Keeper
	owner  poolkey.Pool
	cancel context.CancelFunc
	// news is signalled when there is a wish to look at, or the session has ended.
	news chan struct{}
	// listener is nil unless a session is open.
	listener *listener
	// demand outlasts a session, so that counts which stay stuck go on being doubted.
	demand demand

	// The keeper's lock guards these.
	wish Wish
	// standing is the life's part of the status, and counts the session's. key is that of the wish for which they hold.
	standing, counts Status
	key              registry.Key
	left             []Lock
	deletionFailure  error
	started          started
	ledger           ledger
	// These end the survey and the poll that are under way, so that a changed wish takes effect.
	interruptSurvey, interruptPoll context.CancelFunc
}

// update must be called with the lock held.
func (t *tender) update(wish Wish) {
	if !wish.hasTargetOf(t.wish) {
		t.interruptSurvey()
	} else if wish.wantsSet() && (wish.Capacity != t.wish.Capacity || !wish.hasTermsOf(t.wish)) {
		t.interruptPoll()
	}
	t.wish = wish
	t.signal()
}

func (t *tender) signal() {
	select {
	case t.news <- struct{}{}:
	default:
	}
}

// interruptible returns the wish, and a context that the given function ends from then on.
func (t *tender) interruptible(ctx context.Context, interrupt *context.CancelFunc) (context.Context, Wish) {
	t.keeper.mu.Lock()
	defer t.keeper.mu.Unlock()
	(*interrupt)()
	ctx, *interrupt = context.WithCancel(ctx)
	return ctx, t.wish
}

func (t *tender) run(ctx context.Context) {
	defer t.closeSession(ctx)
	var l life
	for ctx.Err() == nil {
		select {
		case <-t.news:
		default:
		}
		surveying, wish := t.interruptible(ctx, &t.interruptSurvey)
		if l.want(wish); t.listener.hasEnded() {
			ended := t.listener
			t.closeSession(ctx)
			l.learnOfSessionEnd(ended.err, time.Since(ended.since), time.Now())
		}
		next := l.next(time.Now())
		t.publish(&l)
		switch next.action {
		case finish:
			if t.keeper.dismiss(t) {
				return
			}
		case rest:
			wait := time.Until(next.until)
			if next.until.IsZero() {
				wait = time.Hour
			}
			pause.Sleep(ctx, wait, t.news)
		case survey:
			if r := t.take(surveying, next, wish); surveying.Err() == nil {
				l.learn(next, r, time.Now())
			}
		default:
			l.learn(next, t.take(ctx, next, wish), time.Now())
		}
	}
}

// status must be called with the lock held.
func (t *tender) status() Status {
	status, counts := t.standing, t.counts
	status.IsCounted, status.QueuedSince, status.Runners = counts.IsCounted, counts.QueuedSince, counts.Runners
	status.Jobs, status.Running = status.Jobs+counts.Jobs, status.Running+counts.Running
	if !status.IsSet() {
		status.State = counts.State
	}
	return status
}

// publish comes before each step, so that no runner joins a set after the step that deletes it has been chosen.
func (t *tender) publish(l *life) {
	t.change(func() {
		standing := l.status()
		if standing.ID != t.standing.ID || standing.Address != t.standing.Address {
			t.counts, t.started = Status{}, started{}
		}
		if t.standing, t.left, t.deletionFailure = standing, l.left(), l.deletionFailure(); l.wish.wantsSet() {
			t.key = l.wish.key()
		}
	})
}

// change alters the status with the lock held, and tells whoever it matters to.
func (t *tender) change(alter func()) {
	t.keeper.mu.Lock()
	before, leftBefore := t.status(), len(t.left)
	alter()
	after, wish, hasLeftMore := t.status(), t.wish, len(t.left) > leftBefore
	t.keeper.mu.Unlock()
	if !wish.wantsSet() {
		return
	}
	if after != before {
		wish.Notify()
	}
	if after.ID != before.ID || after.Reason != before.Reason || after.Warning != before.Warning ||
		after.IsStandingBy != before.IsStandingBy || hasLeftMore {
		t.keeper.Registry.Scope(wish.key()).WakePools()
	}
}
