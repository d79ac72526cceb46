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
	"github.com/paddock/paddock/internal/jobs"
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

// Reconcile makes one round for one autoscaler.
func (h *Healer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	autoscaler, err := controller.Get[v1alpha1.HorizontalRunnerAutoscaler](ctx, h.Tracker.Client,
		request.NamespacedName)
	if autoscaler == nil {
		h.memories.Delete(request.NamespacedName)
		return reconcile.Result{}, err
	}
	p, err := h.Tracker.read(ctx, autoscaler)
	if err != nil || !p.followsEvents() {
		return reconcile.Result{}, err
	}
	if l := h.Tracker.current.Load().load(request.NamespacedName); l != nil && !p.problem.IsSet() {
		entry, _ := h.memories.LoadOrStore(request.NamespacedName, &healing{searched: map[string]time.Time{}})
		memory, _ := entry.(*healing)
		if err := errors.Join(h.checkQuiet(ctx, p, l, memory), h.discover(ctx, p, l, memory)); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "A correction could not be stored")
		}
	}
	return reconcile.Result{RequeueAfter: min(h.QuietAfter, h.DiscoveryInterval) / 4}, nil
}

// checkQuiet asks about the jobs that hold a runner.
// The backlog behind them costs nothing, so it is neither checked nor expired.
func (h *Healer) checkQuiet(ctx context.Context, p *scaledPool, l *load, memory *healing) (err error) {
	now := time.Now()
	front := slices.SortedFunc(slices.Values(l.active), func(a, b jobs.Tracked) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.ID, b.ID))
	})
	front = front[:min(len(front), int(*p.Spec.MaxReplicas))]
	checked, confirmed := map[int64]time.Time{}, map[int64]time.Time{}
	for _, job := range front {
		checked[job.ID] = latest(memory.checked[job.ID], job.HeardAt)
		confirmed[job.ID] = latest(cmp.Or(memory.confirmed[job.ID], now), job.HeardAt)
	}
	memory.checked, memory.confirmed = checked, confirmed

	quiet := slices.DeleteFunc(front, func(job jobs.Tracked) bool { return now.Sub(checked[job.ID]) < h.QuietAfter })
	slices.SortStableFunc(quiet, func(a, b jobs.Tracked) int { return checked[a.ID].Compare(checked[b.ID]) })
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
	current, err := api.GetJob(ctx, job.Repository, job.ID)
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
	known := append(slices.Collect(maps.Keys(l.examples)), p.namedRepositories()...)
	maps.DeleteFunc(memory.searched, func(repository string, _ time.Time) bool {
		return !slices.Contains(known, repository)
	})
	slices.SortFunc(known, func(a, b string) int { return memory.searched[a].Compare(memory.searched[b]) })
	for _, repository := range known[:min(len(known), repositoriesPerRound)] {
		api, problem := h.Tracker.reader(ctx, p, p.anyCredential(), repository)
		if time.Since(memory.searched[repository]) < h.DiscoveryInterval || !problem.IsSet() && api.ReadDebt() > 0 {
			continue
		}
		if memory.searched[repository] = time.Now(); problem.IsSet() {
			continue
		}
		active, listErr := api.ActiveJobs(ctx, repository)
		if listErr != nil {
			ctrl.LoggerFrom(ctx).V(1).Info("A repository's jobs cannot be listed", "repository", repository, "error",
				listErr.Error())
		}
		for _, job := range active {
			job.Enterprise, job.Personal = l.examples[repository].Enterprise, l.examples[repository].Personal
			if p.couldRun(&job) {
				err = errors.Join(err, h.Tracker.Store.Record(ctx, job))
			}
		}
	}
	return err
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
