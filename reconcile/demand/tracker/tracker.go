// Package tracker decides which pool each job counts for. Its healer makes up for the events that get lost.
package tracker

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
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/reconcile/controller"
)

// Options is what a Tracker works with.
type Options struct {
	Client       client.Client
	Credentials  *credentials.Store
	Registry     *registry.Hub
	Policy       namespaces.Reader
	Installation runnerpod.Installation
	// Store takes the jobs that events and the healer tell of, and View reads them together with the polls.
	Store *store.Store
	View  *view.View
	// Inventory lists every pool, with an autoscaler or without.
	Inventory inventory.Reader
	// Sets knows the demand of the pools that have a scale set.
	Sets         *scaleset.Keeper
	CommonLabels []string
	// PodDefaults and Sizes may decide the system and the architecture of a pool's runners.
	PodDefaults poddefaults.Defaults
	Sizes       sizes.Catalog
	// OverflowAfter is how long a pool may wait for a node, or leave a job beside idle runners, and keep its jobs.
	OverflowAfter time.Duration
}

// Tracker gives each job that an event or a poll has told of to one autoscaler at most. It never waits for GitHub.
type Tracker struct {
	Options

	cache         poolCache
	descriptions  *lru.Cache
	moves         moves
	groups        groups
	waker, notify controller.Waker
	current       atomic.Pointer[assignment]
	// nextRound is closed by the next round to begin, once that has counted.
	nextRound   atomic.Pointer[chan struct{}]
	compactedAt time.Time
}

// New returns a tracker that has yet to see a job.
func New(options Options) *Tracker {
	const descriptions = 10000
	t := &Tracker{Options: options, descriptions: lru.New(descriptions)}
	t.moves.names, t.groups.answers = map[types.NamespacedName]map[string]string{}, map[question]groupAnswer{}
	t.current.Store(&assignment{})
	t.nextRound.Store(new(make(chan struct{})))
	return t
}

// Setup registers the controller, which has a single request.
func (t *Tracker) Setup(manager ctrl.Manager) error {
	if err := manager.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, indexRunnerName,
		t.runnerNameOf); err != nil {
		return err
	}
	onChange := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if _, isConfigMap := object.(*corev1.ConfigMap); !isConfigMap {
			t.poolsChanged()
		} else if store.Kind.Is(object) {
			t.wake()
		}
		return nil
	})
	definition := controller.New(manager, "job-tracker").WatchesRawSource(&t.waker).
		Watches(&corev1.ConfigMap{}, onChange).
		Watches(&corev1.Namespace{}, onChange).
		Watches(&v1alpha1.HorizontalRunnerAutoscaler{}, onChange)
	for _, kind := range ScaleTargets() {
		definition.Watches(kind.New(), onChange)
	}
	return definition.Complete(t)
}

func (t *Tracker) wake() {
	const batch = 10 * time.Millisecond
	t.waker.Wake(reconcile.Request{}, batch)
}

// Wakes is the source through which the autoscalers' controller hears that a count has changed.
func (t *Tracker) Wakes() source.Source { return &t.notify }

// WakeAutoscaler has an autoscaler count again.
func (t *Tracker) WakeAutoscaler(name types.NamespacedName) {
	t.notify.Wake(reconcile.Request{NamespacedName: name}, 0)
}

func (t *Tracker) poolsChanged() {
	t.cache.isStale.Store(true)
	t.wake()
}

// Record stores a job. Events also come for GitHub's own runners and other people's, so a job that
// no pool could run is kept apart, where it displaces none of the others.
func (t *Tracker) Record(ctx context.Context, j job.Job) error {
	pools, err := t.pools(ctx)
	if err != nil {
		return err
	}
	couldCount := func(p *Scaled) bool { return !p.Problem.IsSet() && p.FollowsEvents() && p.runners.CouldRun(&j) }
	if t.Installation.Named(j.RunnerName) || slices.ContainsFunc(pools, couldCount) {
		return t.Store.Record(ctx, j)
	}
	return t.Store.RecordUnmatched(ctx, j)
}

// Reconcile places all jobs anew.
func (t *Tracker) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	now, previous := time.Now(), t.current.Load()
	next, err := t.count(ctx, now)
	if err != nil {
		return reconcile.Result{}, err
	}
	for name, l := range next.loads {
		if before := previous.loads[name]; before == nil || before.Counts != l.Counts {
			t.WakeAutoscaler(name)
		}
	}
	if len(next.newlyMatched) > 0 {
		go t.promote(ctx, next.newlyMatched)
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

// count makes a round, and has its result be the current one.
func (t *Tracker) count(ctx context.Context, now time.Time) (*assignment, error) {
	pools, err := t.pools(ctx)
	if err != nil {
		return nil, err
	}
	defer close(*t.nextRound.Swap(new(make(chan struct{}))))
	heard, err := t.View.Heard(ctx, t.hostsOfLinks(), now.Add(-t.OverflowAfter))
	if err != nil {
		return nil, err
	}
	next := t.tally(ctx, pools, heard, now)
	t.current.Store(next)
	return next, nil
}

// promote stores jobs as matched, so that those of other people's runners cannot displace them.
// For a job that was matched when its event came, that writes nothing.
func (t *Tracker) promote(ctx context.Context, matched []job.Job) {
	if err := controller.Each(matched, func(j job.Job) error { return t.Store.Record(ctx, j) }); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "A job that a pool can now run could not be stored as such")
	}
}
