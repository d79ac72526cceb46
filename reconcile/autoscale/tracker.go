package autoscale

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/reconcile/controller"
)

// Tracker gives each stored job to exactly one autoscaler, whichever pool's runner takes it in the end.
type Tracker struct {
	Catalog
	Store *jobs.Store

	groups        *groups
	waker, notify controller.Waker
	current       atomic.Pointer[assignment]
	compactedAt   time.Time
}

// assignment is the result of one round. It is never changed.
type assignment struct {
	loads  map[types.NamespacedName]*load
	states map[int64]github.JobState
	links  map[string]string

	queuedSince map[targetKey]time.Time
}

// load is one autoscaler's jobs.
type load struct {
	// generation is the autoscaler's, as this round saw it.
	generation int64
	active     []jobs.Tracked
	running    int32
	// unsettled is true while jobs wait for an answer about groups, so the count may be too low.
	unsettled bool
	// examples holds a job from each repository that has had one lately.
	examples map[string]github.Job
}

// Setup registers the controller, which has a single request.
func (t *Tracker) Setup(manager ctrl.Manager) error {
	const batch = 10 * time.Millisecond
	wake := func() { t.waker.Wake(reconcile.Request{}, batch) }
	t.groups = &groups{catalog: t.Catalog, answered: wake, answers: map[question]groupAnswer{}}
	onChange := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if _, isConfigMap := object.(*corev1.ConfigMap); !isConfigMap ||
			object.GetLabels()[v1alpha1.LabelState] == jobs.LabelValue {
			wake()
		}
		return nil
	})
	definition := controller.New(manager, "job-tracker").WatchesRawSource(&t.waker)
	for _, kind := range []client.Object{
		&corev1.ConfigMap{}, &corev1.Namespace{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
		&v1alpha1.RunnerDeployment{},
	} {
		definition.Watches(kind, onChange)
	}
	return definition.Complete(t)
}

// Record stores a job if any pool could run it. Events also come for GitHub's own runners and other people's.
func (t *Tracker) Record(ctx context.Context, job github.Job) error {
	pools, err := t.pools(ctx, func(p *scaledPool) bool { return p.followsEvents() && p.couldRun(&job) })
	if err != nil || len(pools) == 0 {
		return err
	}
	return t.Store.Record(ctx, job)
}

// Reconcile assigns all jobs anew.
func (t *Tracker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	pools, err := t.pools(ctx, (*scaledPool).followsEvents)
	if err != nil {
		return reconcile.Result{}, err
	}
	all, err := t.Store.Jobs(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	previous := t.current.Load()
	next := t.tally(ctx, pools, all, previous)
	t.current.Store(next)
	for name, now := range next.loads {
		if before := previous.load(name); before == nil || len(before.active) != len(now.active) ||
			before.running != now.running || before.generation != now.generation || before.unsettled != now.unsettled {
			t.notify.Wake(reconcile.Request{NamespacedName: name}, 0)
		}
	}
	if time.Since(t.compactedAt) > time.Minute {
		t.compactedAt, err = time.Now(), t.Store.Compact(ctx, time.Now())
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: time.Minute}, nil
}

// tally places the jobs, and adds them up by autoscaler.
func (t *Tracker) tally(
	ctx context.Context, pools []*scaledPool, all []jobs.Tracked, previous *assignment,
) *assignment {
	next := &assignment{
		loads: map[types.NamespacedName]*load{}, states: make(map[int64]github.JobState, len(all)),
		links: map[string]string{}, queuedSince: map[targetKey]time.Time{},
	}
	for _, p := range pools {
		next.loads[p.autoscaler] = &load{generation: p.Generation, examples: map[string]github.Job{}}
	}
	pools = slices.DeleteFunc(pools, func(p *scaledPool) bool { return !p.mayRegister() })
	plain := make([]github.Job, len(all))
	for i := range all {
		plain[i] = all[i].Job
	}
	for i, placed := range t.groups.place(ctx, pools, plain) {
		job := all[i]
		for _, p := range pools {
			// A pool that may yet get the job must not shrink meanwhile.
			if placed.reason == awaitingGroups && p.couldRun(&job.Job) {
				next.loads[p.autoscaler].unsettled = true
			}
		}
		if placed.pool == nil {
			continue
		}
		next.add(placed.pool.autoscaler, job)
		if job.State == github.JobQueued {
			key := targetKey{placed.pool.Spec.TargetKind(), client.ObjectKeyFromObject(placed.pool.target)}
			next.queuedSince[key] = earliest(next.queuedSince[key], job.HeardAt)
		}
		// The jobs that were stored before this operator led have been counted by its predecessor.
		if previous != nil && job.State > previous.states[job.ID] && time.Since(job.HeardAt) < time.Minute {
			countMove(placed.pool.autoscaler, previous.states[job.ID], &job.Job)
		}
	}
	return next
}

func (a *assignment) add(name types.NamespacedName, job jobs.Tracked) {
	l := a.loads[name]
	a.states[job.ID], l.examples[job.Repository] = job.State, job.Job
	if job.State != github.JobEnded {
		l.active = append(l.active, job)
	}
	if job.State == github.JobRunning {
		l.running++
		a.links[job.RunnerName] = job.URL
	}
}

// load is nil until a round has seen the autoscaler.
func (a *assignment) load(name types.NamespacedName) *load {
	if a == nil {
		return nil
	}
	return a.loads[name]
}

// Link is the address of the job on a runner, if an event has told of it.
func (t *Tracker) Link(runnerName string) string {
	if current := t.current.Load(); current != nil {
		return current.links[runnerName]
	}
	return ""
}

// countMove counts a job's move from one state to a later one.
func countMove(name types.NamespacedName, from github.JobState, job *github.Job) {
	labels := []string{name.Name, name.Namespace}
	hasRun := job.State == github.JobRunning || job.State == github.JobEnded && job.RunnerName != ""
	if from < github.JobQueued {
		metrics.JobsQueued.WithLabelValues(labels...).Inc()
	}
	if from < github.JobRunning && hasRun {
		metrics.JobsStarted.WithLabelValues(labels...).Inc()
		if !job.CreatedAt.IsZero() {
			metrics.JobQueueTime.WithLabelValues(labels...).Observe(max(job.StartedAt.Sub(job.CreatedAt), 0).Seconds())
		}
	}
	if job.State != github.JobEnded {
		return
	}
	conclusion := job.Conclusion
	if !slices.Contains([]string{
		"success", "failure", "cancelled", "skipped", "neutral", "timed_out", "action_required",
	}, conclusion) {
		conclusion = "unknown"
	}
	metrics.JobsEnded.WithLabelValues(labels...).Inc()
	metrics.JobResults.WithLabelValues(name.Name, name.Namespace, conclusion).Inc()
	if conclusion == "failure" {
		metrics.JobFailures.WithLabelValues(labels...).Inc()
	}
	if hasRun {
		metrics.JobRunTime.WithLabelValues(labels...).Observe(max(job.EndedAt.Sub(job.StartedAt), 0).Seconds())
	}
}
