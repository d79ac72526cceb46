package tracker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/job"
)

// What one round may cost for one autoscaler. The credential's budget for reads binds too.
const checksPerRound, repositoriesPerRound = 20, 5

// Healer makes up for lost deliveries by asking GitHub.
type Healer struct {
	Tracker *Tracker
	// QuietAfter is how long a job may go without news before it is checked.
	QuietAfter time.Duration
	// DiscoveryInterval is the time between looks at a repository for jobs that no event has told of.
	DiscoveryInterval time.Duration

	memories map[types.NamespacedName]*healing
}

// healing is what is remembered for one autoscaler.
type healing struct {
	// isBusy is true while a round is under way, which alone touches the fields below.
	isBusy atomic.Bool
	// checked is when GitHub was last asked about a job, and confirmed when it was last known to be there.
	checked, confirmed map[int64]time.Time
	searched           map[string]time.Time
}

// Start implements manager.Runnable.
func (h *Healer) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, h.heal, min(h.QuietAfter, h.DiscoveryInterval, h.Tracker.OverflowAfter)/4)
	return nil
}

// heal starts a round for each autoscaler that follows events, unless its last still waits for GitHub.
func (h *Healer) heal(ctx context.Context) {
	memories := map[types.NamespacedName]*healing{}
	for name, l := range h.Tracker.current.Load().loads {
		memory := cmp.Or(h.memories[name], &healing{searched: map[string]time.Time{}})
		if memories[name] = memory; !l.pool.FollowsEvents || memory.isBusy.Swap(true) {
			continue
		}
		go func() {
			defer memory.isBusy.Store(false)
			if err := errors.Join(h.checkQuiet(ctx, l, memory), h.discover(ctx, l, memory)); err != nil {
				ctrl.LoggerFrom(ctx).Error(err, "A correction could not be stored", "autoscaler", name)
			}
		}()
	}
	h.memories = memories
}

// checkQuiet asks about the jobs that hold a runner.
// The backlog behind them costs nothing, so it is neither checked nor expired.
func (h *Healer) checkQuiet(ctx context.Context, l *load, memory *healing) (err error) {
	p, now := l.source, time.Now()
	checked, confirmed := map[int64]time.Time{}, map[int64]time.Time{}
	for _, j := range l.watched {
		checked[j.ID] = latest(memory.checked[j.ID], j.HeardAt)
		confirmed[j.ID] = latest(cmp.Or(memory.confirmed[j.ID], now), j.HeardAt)
	}
	memory.checked, memory.confirmed = checked, confirmed

	quiet := slices.DeleteFunc(slices.Clone(l.watched), func(j job.Job) bool {
		// Before an idle runner is blamed for a job, make sure that it was not just an event that got lost.
		isSuspect := slices.Contains(l.ignored, j.ID) && checked[j.ID].Equal(j.HeardAt)
		return !isSuspect && now.Sub(checked[j.ID]) < h.QuietAfter
	})
	slices.SortFunc(quiet, func(a, b job.Job) int {
		return cmp.Or(checked[a.ID].Compare(checked[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	duration, _ := p.Spec.JobTrigger()
	for _, j := range quiet[:min(len(quiet), checksPerRound)] {
		checked[j.ID] = now
		switch current, answer := h.lookUp(ctx, p, j); {
		case answer == postponed:
		case answer == unanswerable && now.Sub(confirmed[j.ID]) > duration, answer == answered &&
			current.State == job.Waiting:
			err = errors.Join(err, h.Tracker.Store.Forget(ctx, j))
		case answer == answered:
			confirmed[j.ID] = now
			err = errors.Join(err, h.Tracker.Store.Record(ctx, current))
		}
	}
	return err
}

type answer int

const (
	answered answer = iota
	// postponed means that GitHub is in passing trouble, from which nothing is judged.
	postponed
	// unanswerable means that no credential can read the job.
	unanswerable
)

func (h *Healer) lookUp(ctx context.Context, p *Scaled, j job.Job) (job.Job, answer) {
	api, problem := h.Tracker.reader(ctx, p, p.anyCredential(), j.Repository)
	switch {
	case problem.IsSet():
		return j, unanswerable
	case api.ReadDebt() > 0:
		return j, postponed
	}
	current, err := follow(h.Tracker, p, p.anyCredential(), j.Repository, func(name string) (job.Job, error) {
		return api.GetJob(ctx, name, j.ID)
	})
	switch {
	case err == nil:
		current.Enterprise, current.Personal = j.Enterprise, j.Personal
		return current, answered
	case github.HasStatus(err, http.StatusNotFound), github.AsError(err).Reason.NeedsAction():
		return j, unanswerable
	default:
		return j, postponed
	}
}

// discover looks for jobs whose "queued" event was lost. GitHub lists jobs only by repository.
func (h *Healer) discover(ctx context.Context, l *load, memory *healing) (err error) {
	p := l.source
	repositories := sets.KeySet(l.examples).Insert(p.named...)
	maps.DeleteFunc(memory.searched, func(repository string, _ time.Time) bool { return !repositories.Has(repository) })
	known := sets.List(repositories)
	slices.SortFunc(known, func(a, b string) int { return memory.searched[a].Compare(memory.searched[b]) })
	for _, repository := range known[:min(len(known), repositoriesPerRound)] {
		if time.Since(memory.searched[repository]) < h.DiscoveryInterval {
			break
		}
		api, problem := h.Tracker.reader(ctx, p, p.anyCredential(), repository)
		if !problem.IsSet() && api.ReadDebt() > 0 {
			continue
		}
		if memory.searched[repository] = time.Now(); problem.IsSet() {
			continue
		}
		active, listErr := follow(h.Tracker, p, p.anyCredential(), repository, func(name string) ([]job.Job, error) {
			return api.ActiveJobs(ctx, name)
		})
		if listErr != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("A repository's jobs cannot be listed", "repository", repository, "error",
				listErr.Error())
		}
		for _, j := range active {
			j.Enterprise, j.Personal = l.examples[repository].Enterprise, l.examples[repository].Personal
			underOldName := j
			if underOldName.Repository = repository; p.runners.CouldRun(&underOldName) {
				err = errors.Join(err, h.Tracker.Store.Record(ctx, j))
			}
		}
	}
	return err
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
