package followup

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// report brings up to date the check run of each commit of which there is news.
func (w *worker) report(ctx context.Context) (err error) {
	for _, c := range w.book.where((*Case).isUnshown) {
		commit := c.commit()
		turn := task{name: "report " + commit.id, run: RunKey{Repository: commit.repository}}
		if ctx.Err() == nil && w.takeTurn(turn, 6*w.Interval) {
			err = errors.Join(err, w.reportOn(ctx, commit))
		}
	}
	return err
}

func (w *worker) reportOn(ctx context.Context, commit commitKey) error {
	accesses := w.writersOn(commit)
	if len(accesses) == 0 {
		return nil
	}
	// GitHub shows only the latest check run of each name, so each namespace needs its own.
	check := github.CheckRun{Name: "Runners (" + w.book.Namespace + ")", Mark: w.Store.Mark, Commit: commit.id}
	mayWrite, deadline := false, time.Now().Add(sendWithin)
	err := w.apply(ctx, func(b *Book) { check.ID, mayWrite = b.takeCheckRun(commit, time.Now()) })
	if err != nil || !mayWrite {
		return err
	}
	cases, digests := w.book.reportedOn(commit), map[string]string{}
	for _, c := range cases {
		digests[c.Key] = c.digest()
	}
	var (
		id      int64
		failure error
	)
	for _, access := range accesses { // Only the App that has made a check run may update it.
		client, err := w.connect(ctx, w.standing, access)
		if err != nil {
			return err
		}
		check.Title, check.Summary = render(cases, client.Host())
		if id, failure = write(ctx, client.Repository(commit.repository), check, deadline); !github.IsFinal(failure) {
			break
		}
	}
	switch {
	case check.ID != 0 && github.HasStatus(failure, http.StatusNotFound): // GitHub has dropped it.
		return w.apply(ctx, func(b *Book) {
			for _, c := range b.reportedOn(commit) {
				c.Notice = Notice{}
			}
		})
	case failure != nil && !github.IsFinal(failure):
		return failure
	default:
		return errors.Join(failure, w.apply(ctx, func(b *Book) { b.noteShown(id, digests) }))
	}
}

// writersOn gives each access of a commit's cases that may still be used there.
func (w *worker) writersOn(commit commitKey) (accesses []Access) {
	for _, c := range w.book.reportedOn(commit) {
		if covers(w.standing, c.Access, commit.repository) && !slices.Contains(accesses, c.Access) {
			accesses = append(accesses, c.Access)
		}
	}
	return accesses
}

// write first looks for a check run whose id is not known, since the reply to its making may have been lost.
func write(
	ctx context.Context, repository github.Repository, check github.CheckRun, deadline time.Time,
) (id int64, err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if check.ID == 0 {
		if check.ID, err = repository.FindCheckRun(ctx, check); err != nil {
			return 0, err
		}
	}
	return repository.WriteCheckRun(ctx, check)
}
