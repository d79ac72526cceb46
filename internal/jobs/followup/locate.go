package followup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs/history"
)

const (
	// soughtFor outlasts the ten minutes after which GitHub tells that a vanished runner's job has ended.
	soughtFor = 15 * time.Minute
	// A search goes through at most so many of an organization's repositories, and so many runs in all.
	searchedRepositories, searchedRuns = 30, 200
)

func (c *Case) isAstray() bool { return c.isOpen() && c.Run.ID == 0 }

// locate finds the runs of the kills that have none: by what GitHub has told since, or else by a search.
func (w *worker) locate(ctx context.Context) error {
	err := w.apply(ctx, func(b *Book) {
		for _, c := range b.where(func(c *Case) bool { return c.isAstray() && !c.Kill.IsSought }) {
			if told := w.JobOn(ctx, c.Pool, c.Kill.Runner); told.RunID != 0 {
				c.Run = RunKey{told.Repository, told.RunID}
			}
		}
	})
	for _, c := range w.book.where((*Case).isAstray) {
		// One search serves all the cases of an access.
		_, waits := w.due[task{name: c.Key}]
		if !waits && w.takeTurn(task{name: "search", access: c.Access}, time.Minute) {
			err = errors.Join(err, w.search(ctx, c.Access))
		}
	}
	return err
}

// search is the looking for some kills' jobs, by the names of their runners.
type search struct {
	sought []*Case
	found  map[string]RunKey
	// runsLeft is how many more may be read.
	runsLeft int
}

func (w *worker) search(ctx context.Context, access Access) error {
	s := &search{
		sought: w.book.where(func(c *Case) bool { return c.isAstray() && c.Access == access }),
		found:  map[string]RunKey{}, runsLeft: searchedRuns,
	}
	failure := w.searchScope(ctx, access, s)
	return errors.Join(failure, w.apply(ctx, func(b *Book) {
		for key, run := range s.found {
			for _, c := range b.where(func(c *Case) bool { return c.Key == key && c.isAstray() }) {
				c.Run, c.Kill.IsSought = run, true
			}
		}
		for _, missed := range s.sought {
			w.due[task{name: missed.Key}] = time.Now().Add(soughtFor / 3)
			for _, c := range b.where(func(c *Case) bool { return c.Key == missed.Key && c.isAstray() }) {
				c.giveUp(failure, time.Now())
			}
		}
	}))
}

// giveUp closes a case that a search has missed, unless GitHub may yet tell of its job, or could not be asked.
func (c *Case) giveUp(failure error, now time.Time) {
	switch {
	case github.LacksPermission(failure):
		c.close(history.Forbidden)
	case (failure == nil || github.IsFinal(failure)) && now.Sub(c.At) > soughtFor:
		c.close(history.Unconfirmed)
	}
}

func (w *worker) searchScope(ctx context.Context, access Access, s *search) error {
	client, err := w.connect(ctx, w.standing, access)
	if err != nil {
		return err
	}
	var names []string
	switch scope := v1alpha1.ParseScope(access.Scope); scope.Kind {
	case v1alpha1.ScopeRepository:
		names = []string{scope.Name}
	case v1alpha1.ScopeOrganization:
		names, err = client.LatelyPushed(ctx, scope, searchedRepositories)
	default: // GitHub lists no repositories of an enterprise.
	}
	for i := 0; i < len(names) && err == nil && len(s.sought) > 0; i++ {
		if covers(w.standing, access, names[i]) {
			err = s.in(ctx, client, names[i])
		}
		if moved, ok := errors.AsType[*github.MovedError](err); ok && !slices.Contains(names, moved.To) {
			names, err = append(names, moved.To), nil
		}
	}
	return err
}

func (s *search) in(ctx context.Context, client *github.Client, name string) error {
	repository := client.Repository(name)
	runs, err := repository.UnsuccessfulRuns(ctx)
	for _, run := range runs {
		if s.runsLeft == 0 || !slices.ContainsFunc(s.sought, func(c *Case) bool { return c.Kill.mayBeIn(run) }) {
			continue
		}
		s.runsLeft--
		jobs, err := repository.Jobs(ctx, run.ID)
		if err != nil {
			return err
		}
		s.sought = slices.DeleteFunc(s.sought, func(c *Case) bool {
			_, isFound := c.Kill.among(jobs)
			if isFound {
				s.found[c.Key] = RunKey{name, run.ID}
			}
			return isFound
		})
	}
	return err
}

// mayBeIn is false of a run that began after the kill, or had ended before it.
func (k *Kill) mayBeIn(run github.Run) bool {
	return !run.CreatedAt.After(k.StartedBy.Add(skew)) &&
		(run.Conclusion == "" || !run.UpdatedAt.Before(k.StruckAt.Add(-skew)))
}
