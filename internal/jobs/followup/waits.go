package followup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// longWait is how long a job waits before its author is told why. Its case is opened sooner, since by then GitHub
// has taken it back from a scale set, and does not offer it again to one that is stalled.
const longWait, openedAfter = 5 * time.Minute, 3*time.Minute + 30*time.Second

// waiter is a job that has waited long, and its case.
type waiter struct {
	Case
	entry history.Entry
	ahead int
}

func (f *Follower) waiters() map[string][]waiter { return ptr.Deref(f.waiting.Load(), nil) }

// NoteQueues takes all the queues as the operator knows them, each in its order. It answers from memory.
func (f *Follower) NoteQueues(ctx context.Context, queues map[poolkey.Pool]*history.Queue, now time.Time) {
	// A job of which the pool's team may not be told has no repository here.
	hasWaited := func(e history.Entry) bool {
		return e.State == history.Queued && e.Run != 0 && !e.QueuedAt.IsZero() && now.Sub(e.QueuedAt) >= openedAfter
	}
	waiting := map[string][]waiter{}
	for key, queue := range queues {
		if !slices.ContainsFunc(queue.Jobs, hasWaited) {
			continue
		}
		pool, _ := f.Pools.find(ctx, key, nil) // The next queues bring another try.
		if !asksOf(pool).ReportToGitHub || pool.Config == nil {
			continue
		}
		for ahead, e := range queue.Jobs[:min(len(queue.Jobs), maxWaits)] {
			if hasWaited(e) {
				waiting[key.Namespace] = append(waiting[key.Namespace], waiter{entry: e, ahead: ahead, Case: Case{
					Key:  hash.Strings(12, e.Repository, fmt.Sprint(e.Run), e.Name, e.QueuedAt.String()),
					Pool: key, Access: accessOf(pool.Config), Asks: asksOf(pool), At: now,
					Run: RunKey{e.Repository, e.Run}, Wait: Wait{Name: e.Name, QueuedAt: e.QueuedAt},
				}})
			}
		}
	}
	f.waiting.Store(&waiting)
}

// noteWaits opens a case for each job that has waited long, and asks every minute what holds it back.
func (w *worker) noteWaits(ctx context.Context) error {
	waiting := slices.Clone(w.waiters()[w.book.Namespace])
	for _, c := range w.book.where((*Case).isWaiting) {
		if !slices.ContainsFunc(waiting, func(known waiter) bool { return known.Key == c.Key }) {
			waiting = append(waiting, waiter{Case: *c, entry: history.Entry{
				Job: history.Job{Repository: c.Run.Repository, Run: c.Run.ID}, State: history.Queued,
				Reason: "GitHub does not offer it to the pool just now",
			}})
		}
	}
	if len(waiting) == 0 || !w.takeTurn(task{name: "explain"}, time.Minute) {
		return nil
	}
	explain, err := w.Explainer(ctx, w.book.Namespace)
	if err != nil {
		return fmt.Errorf("find out why jobs wait: %w", err)
	}
	return w.apply(ctx, func(b *Book) {
		for _, one := range waiting {
			if covers(w.standing, one.Access, one.Run.Repository) {
				b.noteWait(one.Case, explain(one.Pool, one.entry, one.ahead))
			}
		}
	})
}

// noteWait changes an answer only with its cause. Its numbers change all the time, and GitHub limits check runs.
func (b *Book) noteWait(next Case, answer Answer) {
	const maxText = 400
	b.add(next)
	for _, c := range b.withKeys(next.Key) {
		if c.isOpen() && c.Wait.Cause != answer.Cause {
			c.Wait.Answer = Answer{answer.Cause, redact.Name(answer.Text, maxText), redact.Name(answer.Fix, maxText)}
		}
	}
}
