package autoscale

import (
	"cmp"
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/controller"
)

// polling is what is remembered of one autoscaler's pull metrics.
type polling struct {
	generation int64
	dueAt      time.Time
	// busy stands until it is due again, since the metric multiplies the count each time that it is applied.
	busy reading
	// last is the last poll of the queue, and next the one that is under way.
	last poll
	next controller.Task[poll]
}

// poll is the outcome of listing an autoscaler's repositories. The jobs themselves go to the tracker.
type poll struct {
	generation int64
	endedAt    time.Time
	problem    condition.State
	// resumeAt is the repository at which it had to stop. The next one starts there, so that none is always left out.
	resumeAt int
}

// pull reads the pull metrics when they are due. It returns the busy metric's count,
// together with whatever speaks against trusting that or the polled jobs.
func (r *Reconciler) pull(ctx context.Context, p *scaledPool, now time.Time) reading {
	if len(p.Spec.Metrics) == 0 {
		return reading{}
	}
	entry, _ := r.polls.LoadOrStore(p.autoscaler, &polling{})
	state, _ := entry.(*polling)
	if result, ok := state.next.Take(); ok {
		state.last, state.next = result, nil
	}
	if state.next == nil && (state.generation != p.Generation || !now.Before(state.dueAt)) {
		r.readMetrics(ctx, p, state, now)
	}
	result := state.busy
	if state.next == nil { // Otherwise its end brings the next pass.
		result.next = state.dueAt
	}
	if result.count == 0 && p.pollsQueue() && !result.mayBeLow {
		if state.last.generation == p.Generation {
			result.problem = state.last.problem
		}
		result.mayBeLow = state.last.generation != p.Generation || result.problem.IsSet() ||
			now.Sub(state.last.endedAt) > r.listingLife()/2
	}
	return result
}

// listingLife is how long the jobs of a poll count if no other follows it.
func (r *Reconciler) listingLife() time.Duration { return 3*r.SyncPeriod + time.Minute }

func (r *Reconciler) readMetrics(ctx context.Context, p *scaledPool, state *polling, now time.Time) {
	state.generation, state.dueAt = p.Generation, now.Add(r.SyncPeriod)
	if state.busy = readBusy(p, state.busy.count, now); state.busy.mayBeLow {
		const soon = 5 * time.Second
		state.dueAt = now.Add(min(soon, r.SyncPeriod))
		return
	}
	if state.busy.count > 0 || !p.pollsQueue() {
		state.last = poll{}
		return
	}
	own := *p // The reconcile goes on to write the status into its object.
	own.HorizontalRunnerAutoscaler = p.DeepCopy()
	first := state.last.resumeAt
	state.next = controller.Start(func() poll { return r.pollQueue(context.WithoutCancel(ctx), &own, first) },
		func() { r.Tracker.notify.Wake(reconcile.Request{NamespacedName: own.autoscaler}, 0) })
}

func (r *Reconciler) pollQueue(ctx context.Context, p *scaledPool, first int) poll {
	result := poll{generation: p.Generation}
	if len(p.named) == 0 {
		result.problem = condition.New(v1alpha1.ReasonInvalidSpec,
			"%s needs a repository target, or an organization target and "+
				"spec.metrics[].repositoryNames; GitHub lists jobs only by repository", v1alpha1.MetricQueuedJobs)
	}
	for i := range p.named {
		index := (first + i) % len(p.named)
		problem := r.pollRepository(ctx, p, p.named[index])
		result.problem = cmp.Or(result.problem, problem)
		// Any other trouble may be that repository's alone.
		if problem.Reason == v1alpha1.ReasonRateLimited || problem.Reason == v1alpha1.ReasonCredentialInvalid {
			result.resumeAt = index
			break
		}
	}
	counted := r.Tracker.listings.nextCount()
	r.Tracker.wake()
	<-counted
	result.endedAt = time.Now()
	return result
}

func (r *Reconciler) pollRepository(ctx context.Context, p *scaledPool, repository string) condition.State {
	from := p.Spec.GitHubAPICredentialsFrom
	api, problem := r.Tracker.reader(ctx, p, from, repository)
	if problem.IsSet() {
		return problem
	}
	if debt := api.ReadDebt(); debt > 0 {
		return condition.New(v1alpha1.ReasonRateLimited,
			"the credential's budget for polling is spent; use a workflowJob trigger, or raise --sync-period")
	}
	startedAt, name := time.Now(), repository
	active, err := follow(r.Tracker, p, from, repository, func(current string) ([]github.Job, error) {
		name = current
		return api.ActiveJobs(ctx, current)
	})
	if moved, hasMoved := errors.AsType[*github.MovedError](err); hasMoved &&
		p.moveDenial(p.anyCredential(), moved.To) != "" {
		return condition.State{} // The move is reported, and the other repositories still count.
	}
	if err != nil {
		return condition.FromGitHub(repositoryScope(repository), err)
	}
	r.Tracker.listings.put(listingKey{api.Host(), name}, active, startedAt, r.listingLife())
	return condition.State{}
}
