package autoscale

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/reconcile/controller"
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

	memories sync.Map
}

// healing is what is remembered for one autoscaler.
type healing struct {
	// round is the one that is under way, which alone touches the fields below.
	round controller.Task[struct{}]
	// checked is when GitHub was last asked about a job, and confirmed when it was last known to be there.
	checked, confirmed map[int64]time.Time
	searched           map[string]time.Time
}

// Setup registers the controller.
func (h *Healer) Setup(manager ctrl.Manager) error {
	return controller.New(manager, "job-healer").
		For(&v1alpha1.HorizontalRunnerAutoscaler{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(h)
}

// Reconcile starts a round for one autoscaler, unless the last still waits for GitHub.
func (h *Healer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	autoscaler, err := controller.Get[v1alpha1.HorizontalRunnerAutoscaler](ctx, h.Tracker.Client,
		request.NamespacedName)
	if autoscaler == nil {
		h.memories.Delete(request.NamespacedName)
		return reconcile.Result{}, err
	}
	p, err := h.Tracker.readOne(ctx, autoscaler)
	if err != nil || !p.followsEvents() {
		return reconcile.Result{}, err
	}
	if l := h.Tracker.current.Load().load(request.NamespacedName); l != nil && !p.problem.IsSet() {
		entry, _ := h.memories.LoadOrStore(request.NamespacedName, &healing{searched: map[string]time.Time{}})
		memory, _ := entry.(*healing)
		if _, hasEnded := memory.round.Take(); hasEnded || memory.round == nil {
			memory.round = controller.Start(func() struct{} {
				h.heal(context.WithoutCancel(ctx), p, l, memory)
				return struct{}{}
			}, func() {})
		}
	}
	return reconcile.Result{RequeueAfter: min(h.QuietAfter, h.DiscoveryInterval, h.Tracker.OverflowAfter) / 4}, nil
}

func (h *Healer) heal(ctx context.Context, p *scaledPool, l *load, memory *healing) {
	if err := errors.Join(h.checkQuiet(ctx, p, l, memory), h.discover(ctx, p, l, memory)); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A correction could not be stored")
	}
}

// checkQuiet asks about the jobs that hold a runner.
// The backlog behind them costs nothing, so it is neither checked nor expired.
func (h *Healer) checkQuiet(ctx context.Context, p *scaledPool, l *load, memory *healing) (err error) {
	now := time.Now()
	checked, confirmed := map[int64]time.Time{}, map[int64]time.Time{}
	for _, job := range l.watched {
		checked[job.ID] = latest(memory.checked[job.ID], job.HeardAt)
		confirmed[job.ID] = latest(cmp.Or(memory.confirmed[job.ID], now), job.HeardAt)
	}
	memory.checked, memory.confirmed = checked, confirmed

	quiet := slices.DeleteFunc(slices.Clone(l.watched), func(job watchedJob) bool {
		// Before an idle runner is blamed for a job, make sure that it was not just an event that got lost.
		isSuspect := job.isIgnored && checked[job.ID].Equal(job.HeardAt)
		return !isSuspect && now.Sub(checked[job.ID]) < h.QuietAfter
	})
	slices.SortFunc(quiet, func(a, b watchedJob) int {
		return cmp.Or(checked[a.ID].Compare(checked[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	duration, _ := p.Spec.JobTrigger()
	for _, job := range quiet[:min(len(quiet), checksPerRound)] {
		checked[job.ID] = now
		switch current, answer := h.lookUp(ctx, p, job.Job); {
		case answer == postponed:
		case answer == unanswerable && now.Sub(confirmed[job.ID]) > duration, answer == answered &&
			current.State == github.JobWaiting:
			err = errors.Join(err, h.Tracker.Store.Forget(ctx, job.Job))
		case answer == answered:
			confirmed[job.ID] = now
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

func (h *Healer) lookUp(ctx context.Context, p *scaledPool, job github.Job) (github.Job, answer) {
	api, problem := h.Tracker.reader(ctx, p, p.anyCredential(), job.Repository)
	switch {
	case problem.IsSet():
		return job, unanswerable
	case api.ReadDebt() > 0:
		return job, postponed
	}
	current, err := follow(h.Tracker, p, p.anyCredential(), job.Repository, func(name string) (github.Job, error) {
		return api.GetJob(ctx, name, job.ID)
	})
	switch {
	case err == nil:
		current.Enterprise, current.Personal = job.Enterprise, job.Personal
		return current, answered
	case github.HasStatus(err, http.StatusNotFound), github.AsError(err).Reason.NeedsAction():
		return job, unanswerable
	default:
		return job, postponed
	}
}

// discover looks for jobs whose "queued" event was lost. GitHub lists jobs only by repository.
func (h *Healer) discover(ctx context.Context, p *scaledPool, l *load, memory *healing) (err error) {
	known := slices.Concat(slices.Collect(maps.Keys(l.examples)), p.named)
	slices.Sort(known)
	known = slices.Compact(known)
	maps.DeleteFunc(memory.searched, func(repository string, _ time.Time) bool {
		_, isKnown := slices.BinarySearch(known, repository)
		return !isKnown
	})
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
		active, listErr := follow(h.Tracker, p, p.anyCredential(), repository, func(name string) ([]github.Job, error) {
			return api.ActiveJobs(ctx, name)
		})
		if listErr != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("A repository's jobs cannot be listed", "repository", repository, "error",
				listErr.Error())
		}
		for _, job := range active {
			job.Enterprise, job.Personal = l.examples[repository].Enterprise, l.examples[repository].Personal
			underOldName := job
			if underOldName.Repository = repository; p.runners.CouldRun(&underOldName) {
				err = errors.Join(err, h.Tracker.Store.Record(ctx, job))
			}
		}
	}
	return err
}
