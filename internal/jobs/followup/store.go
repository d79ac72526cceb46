package followup

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/history"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;update;delete,roleName=own-namespace

// Books is how a Book is stored.
var Books = state.Format[Book]{Kind: "follow-up", Key: "cases.v1.json"}

// Store keeps the books in the operator's namespace. Each write loses a race with any other, and is then made anew.
type Store struct {
	Live            client.Client
	Namespace, Mark string
	// History is told how each case of a pool with re-runs has ended.
	History *history.Store
}

func (s *Store) nameOf(namespace string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: "paddock-cases-" + hash.Strings(12, s.Mark, namespace)}
}

// update applies a change to the namespace's book as it is now, perhaps more than once, and returns the result.
func (s *Store) update(ctx context.Context, namespace string, change func(*Book)) (*Book, error) {
	var before, after *Book
	err := retry.OnError(retry.DefaultRetry, state.IsRace, func() error {
		stored := Books.Empty(s.nameOf(namespace), s.Mark)
		if err := state.Load(ctx, s.Live, stored); err != nil {
			return err
		}
		book, _ := Books.Read(stored)
		book.Namespace = namespace
		before, after = &book, book.clone()
		switch change(after); {
		case len(after.Cases) > 0 && Books.Set(stored, *after):
			return state.Save(ctx, s.Live, stored)
		case len(after.Cases) == 0 && stored.ResourceVersion != "":
			return s.Live.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion})
		default:
			return nil
		}
	})
	if err != nil {
		return nil, fmt.Errorf("store the cases of namespace %s: %w", namespace, err)
	}
	for _, c := range before.where((*Case).isOpen) {
		for _, closed := range after.where(func(next *Case) bool { return next.Key == c.Key && !next.isOpen() }) {
			s.announce(ctx, closed)
		}
	}
	return after, nil
}

// announce tells of a kill's outcome in the metric, the log and the pool's history.
func (s *Store) announce(ctx context.Context, c *Case) {
	if !c.isKill() || c.Asks.RerunKilledJobs == 0 {
		return
	}
	kill, log := c.Kill, ctrl.LoggerFrom(ctx).WithValues("pool", c.Pool.String(), "runner", c.Kill.Runner)
	metrics.Reruns.WithLabelValues(string(kill.Cause), string(kill.Outcome)).Inc()
	log.Info("A job was killed, and "+kill.Outcome.Sentence(), "cause", kill.Cause, "result", kill.Outcome,
		"repository", c.Run.Repository, "run", c.Run.ID, "job", c.Job.ID)
	entry := history.Job{
		Runner: kill.Runner, IsReused: kill.Entry.IsReused, IsRunnerSpared: kill.Entry.IsSpared, Rerun: kill.Rerun,
		StartedAt: kill.Entry.StartedAt, EndedAt: kill.Entry.EndedAt, Failure: history.Failure{Cause: kill.Cause},
	}
	if c.Job.ID != 0 {
		entry.ID, entry.Name, entry.Run, entry.Repository = c.Job.ID, c.Job.Name, c.Run.ID, c.Run.Repository
	}
	if err := s.History.Amend(ctx, c.Pool, entry); err != nil {
		log.Error(err, "The history will not show whether the job ran again")
	}
}
