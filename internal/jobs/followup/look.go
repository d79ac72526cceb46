package followup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
)

// lookAtRuns looks at each run that has an open case: often while that is new, and then every two minutes.
func (w *worker) lookAtRuns(ctx context.Context) (err error) {
	for _, c := range w.book.where(func(c *Case) bool { return c.isOpen() && c.Run.ID != 0 }) {
		pause := min(max(3*w.Interval, time.Since(c.At)/20), 2*time.Minute)
		if ctx.Err() == nil && w.takeTurn(task{"look", c.Access, c.Run}, pause) {
			err = errors.Join(err, w.lookAt(ctx, &sight{access: c.Access, key: c.Run}))
		}
	}
	return err
}

func (w *worker) lookAt(ctx context.Context, s *sight) error {
	client, err := w.connect(ctx, w.standing, s.access)
	if err != nil {
		return err
	}
	repository := client.Repository(s.key.Repository)
	if s.at = time.Now(); covers(w.standing, s.access, s.key.Repository) {
		err = w.read(ctx, repository, s)
	}
	switch {
	case errors.Is(err, errTooEarly):
		return nil
	case github.LacksPermission(err):
		return w.apply(ctx, func(b *Book) { b.forbid(s, time.Now()) })
	case github.IsFinal(err):
		s.jobs = nil
	case err != nil:
		return err
	}
	var next *request
	if err := w.apply(ctx, func(b *Book) { next = b.decide(s, time.Now()) }); err != nil || next == nil {
		return err
	}
	failure := send(ctx, repository, s, next)
	return errors.Join(failure, w.apply(ctx, func(b *Book) { b.answer(next, failure) }))
}

func send(ctx context.Context, repository github.Repository, s *sight, next *request) error {
	ctx, cancel := context.WithDeadline(ctx, s.at.Add(sendWithin))
	defer cancel()
	if next.job != 0 {
		return repository.RerunJob(ctx, next.job)
	}
	return repository.RerunFailed(ctx, s.key.ID)
}

// forbid takes a look that the credential has cut short. What that did show still counts.
func (b *Book) forbid(s *sight, now time.Time) {
	if len(s.jobs) > 0 {
		b.decide(s, now) // It is not whole, so nothing is to be sent.
	}
	closeAll(b.where(s.concerns), history.Forbidden)
}

// errTooEarly ends a look whose cases all wait for the run's end, or for the budget.
var errTooEarly = errors.New("nothing can be decided yet")

// read fills in a look. It asks about newer runs and cancellations only if a re-run could follow now.
func (w *worker) read(ctx context.Context, repository github.Repository, s *sight) (err error) {
	if s.run, err = repository.Run(ctx, s.key.ID); err != nil {
		return err
	}
	cases, isNear := w.book.where(s.concerns), s.run.Conclusion != "" && w.book.hasBudget(time.Now())
	if !isNear && !slices.ContainsFunc(cases, func(c *Case) bool { return !c.isKill() || c.Job.ID == 0 }) {
		return errTooEarly
	}
	if s.jobs, err = repository.Jobs(ctx, s.key.ID); err != nil {
		return err
	}
	if !isNear || !s.hasEnded() || !slices.ContainsFunc(cases, (*Case).mayRerun) {
		return nil
	}
	if s.cancellers, err = readCancellers(ctx, repository, s.cancelled()); err != nil {
		return err
	}
	s.at = time.Now() // All that may have taken long, so the run is read again.
	if s.isReplaced, err = repository.IsReplaced(ctx, s.run); err != nil {
		return err
	}
	again, err := repository.Run(ctx, s.key.ID)
	s.isWhole = err == nil && again.Attempt == s.run.Attempt && again.Conclusion != ""
	return err
}

func readCancellers(
	ctx context.Context, repository github.Repository, jobs []int64,
) (map[int64]github.Canceller, error) {
	found := make([]github.Canceller, len(jobs))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(4)
	for i, id := range jobs {
		reading.Go(func() (err error) {
			found[i], err = repository.Canceller(ctx, id)
			return err
		})
	}
	err, byJob := reading.Wait(), map[int64]github.Canceller{}
	for i, id := range jobs {
		byJob[id] = found[i]
	}
	return byJob, err
}
