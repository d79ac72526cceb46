package autoscale

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/controller"
)

// Tracker gives each job that an event or a poll has told of to one autoscaler at most. It never waits for GitHub.
type Tracker struct {
	Catalog
	Store        *jobs.Store
	Registry     *registry.Hub
	Installation runnerpod.Installation
	// Sets, if set, knows the demand of the pools that have a scale set.
	Sets *scaleset.Keeper
	// OverflowAfter is how long a pool may wait for a node, or leave a job beside idle runners, and keep its jobs.
	OverflowAfter time.Duration

	cache         poolCache
	descriptions  *lru.Cache
	moves         moves
	groups        groups
	listings      listings
	waker, notify controller.Waker
	current       atomic.Pointer[assignment]
	compactedAt   time.Time
}

func (t *Tracker) init() {
	const descriptions = 10000
	t.descriptions, t.moves.names = lru.New(descriptions), map[types.NamespacedName]map[string]string{}
	t.groups.answers = map[question]groupAnswer{}
	t.listings.latest, t.listings.counted = map[listingKey]listing{}, make(chan struct{})
}

// Setup registers the controller, which has a single request.
func (t *Tracker) Setup(manager ctrl.Manager) error {
	t.init()
	if err := manager.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, indexRunnerName,
		t.runnerNameOf); err != nil {
		return err
	}
	onChange := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if _, isConfigMap := object.(*corev1.ConfigMap); !isConfigMap {
			t.poolsChanged()
		} else if object.GetLabels()[v1alpha1.LabelState] == jobs.LabelValue {
			t.wake()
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

func (t *Tracker) wake() {
	const batch = 10 * time.Millisecond
	t.waker.Wake(reconcile.Request{}, batch)
}

func (t *Tracker) poolsChanged() {
	t.cache.isStale.Store(true)
	t.wake()
}

// Record stores a job. Events also come for GitHub's own runners and other people's, so a job that
// no pool could run is kept apart, where it displaces none of the others.
func (t *Tracker) Record(ctx context.Context, job github.Job) error {
	pools, err := t.pools(ctx)
	if err != nil {
		return err
	}
	couldCount := func(p *scaledPool) bool { return p.followsEvents() && p.runners.CouldRun(&job) }
	if t.Installation.Named(job.RunnerName) || slices.ContainsFunc(pools, couldCount) {
		return t.Store.Record(ctx, job)
	}
	return t.Store.RecordUnmatched(ctx, job)
}

// Reconcile places all jobs anew.
func (t *Tracker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	pools, err := t.pools(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	stored, err := t.Store.Jobs(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	now, previous := time.Now(), t.current.Load()
	polls, counted := t.listings.take(now)
	next := t.tally(ctx, pools, stored, polls, now)
	next.priorities = t.priorities()
	t.current.Store(next)
	close(counted)
	for name, l := range next.loads {
		if before := previous.load(name); before == nil || before.counts != l.counts {
			t.notify.Wake(reconcile.Request{NamespacedName: name}, 0)
		}
	}
	if len(next.newlyMatched) > 0 {
		go t.promote(context.WithoutCancel(ctx), next.newlyMatched)
	}
	if now.Sub(t.compactedAt) > time.Minute {
		t.groups.forgetOld()
		if t.compactedAt, err = now, t.Store.Compact(ctx, now); err != nil {
			return reconcile.Result{}, err
		}
	}
	// Jobs also move by the passing of time alone.
	return reconcile.Result{RequeueAfter: min(time.Minute, t.OverflowAfter/8)}, nil
}

// promote stores jobs as matched, so that those of other people's runners cannot displace them.
// For a job that was matched when its event came, that writes nothing.
func (t *Tracker) promote(ctx context.Context, matched []github.Job) {
	if err := controller.Each(matched, func(job github.Job) error { return t.Store.Record(ctx, job) }); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job that a pool can now run could not be stored as such")
	}
}

// Link is the address of the job on a runner, if GitHub has told of it.
func (t *Tracker) Link(runnerName string) string {
	if current := t.current.Load(); current != nil {
		return current.links[runnerName]
	}
	return ""
}

// QueuedSince is since when the oldest job has been queued for which a RunnerSet or RunnerDeployment keeps a runner,
// or zero if there is none. A job that left the pool because its idle runners did not take it is reported for a
// while longer, since the fault may be theirs. It answers from memory.
func (t *Tracker) QueuedSince(kind string, pool types.NamespacedName) time.Time {
	if current := t.current.Load(); current != nil {
		if l := current.byTarget[targetKey{kind, pool}]; l != nil {
			return l.queuedSince
		}
	}
	return t.Sets.Status(scaleset.OwnerOf(kind, pool)).QueuedSince
}

// Demand is how many jobs count for a RunnerSet or RunnerDeployment, and its autoscaler's priority.
// It answers from memory. Both are zero for a pool that has neither an autoscaler nor a scale set.
func (t *Tracker) Demand(kind string, pool types.NamespacedName) (jobs int, priority int32) {
	current := t.current.Load()
	if jobs = int(t.Sets.Status(scaleset.OwnerOf(kind, pool)).Jobs); current == nil {
		return jobs, 0
	}
	if l := current.byTarget[targetKey{kind, pool}]; l != nil {
		jobs = int(l.queued + l.running)
	}
	return jobs, current.priorities[targetKey{kind, pool}]
}
