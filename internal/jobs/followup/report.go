package followup

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/github"
)

// report brings up to date the check run of each commit of which there is news.
func (w *worker) report(ctx context.Context) (err error) {
	for _, c := range w.book.where((*Case).isUnshown) {
		commit := c.commit()
		turn := task{name: "report " + commit.id, run: RunKey{Repository: commit.repository}}
		if ctx.Err() == nil && w.takeTurn(turn, 6*w.Interval) {
			err = errors.Join(err, w.reportOn(ctx, commit, c.Access))
		}
	}
	return err
}

func (w *worker) reportOn(ctx context.Context, commit commitKey, access Access) error {
	client, err := w.connect(ctx, w.standing, access)
	if err != nil || !covers(w.standing, access, commit.repository) {
		return err
	}
	// GitHub shows only the latest check run of each name, so each namespace needs its own.
	check := github.CheckRun{Name: "Runners (" + w.book.Namespace + ")", Mark: w.Store.Mark, Commit: commit.id}
	mayWrite, deadline := false, time.Now().Add(sendWithin)
	err = w.apply(ctx, func(b *Book) { check.ID, mayWrite = b.claimCheckRun(commit, time.Now()) })
	if err != nil || !mayWrite {
		return err
	}
	cases, digests := w.book.reportedOn(commit), map[string]string{}
	for _, c := range cases {
		digests[c.Key] = c.digest()
	}
	check.Title, check.Summary = render(cases, client.Host())
	id, failure := write(ctx, client.Repository(commit.repository), check, deadline)
	switch {
	case check.ID != 0 && github.HasStatus(failure, http.StatusNotFound): // Another App has made it.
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
