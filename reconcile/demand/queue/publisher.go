// Package queue publishes where each job waits or runs, and why, for "paddock why" and "paddock jobs" to read.
package queue

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/followup"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/meter"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/controller"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=delete,roleName=own-namespace

// Publisher writes each pool's queue beside it, and that of the jobs that no pool can run in the operator's namespace.
type Publisher struct {
	Tracker *tracker.Tracker
	Journal *history.Journal
	Meter   *meter.Meter
	// Follower tells the authors of the jobs that have waited long.
	Follower *followup.Follower
	Live     client.Client
	// Namespace is the operator's.
	Namespace string
	// Interval is the time between looks. A queue is written at once for a job that waits, and else every fourth time.
	Interval time.Duration

	// ranIn has the pool of each runner that had a job at the last look, since its pod may be gone by the next.
	ranIn map[string]poolkey.Pool
	// waitedIn has the pool of each job that was queued then.
	waitedIn  map[int64]poolkey.Pool
	published map[poolkey.Pool]publication
	// exported has the pools whose oldest job has a series.
	exported map[poolkey.Pool]time.Duration
	// inherited are the jobs that the last leader published as started, and whose end may have had no witness.
	inherited []view.Listed
}

// publication is what was last written of a queue.
type publication struct {
	at      time.Time
	waiting sets.Set[string]
}

// Start implements manager.Runnable.
func (p *Publisher) Start(ctx context.Context) error {
	p.published = map[poolkey.Pool]publication{}
	metrics.JobsUnmatched.WithLabelValues()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := p.publish(ctx, time.Now()); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "A queue could not be published; trying again")
		}
	}, p.Interval)
	return nil
}

func (p *Publisher) publish(ctx context.Context, now time.Time) error {
	if !p.Tracker.HasCounted() {
		return nil
	}
	stored, err := history.Queues.List(ctx, p.Tracker.Client, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	if p.ranIn == nil {
		p.inherited = inherit(stored)
	}
	p.settleInherited(ctx)
	r := p.newRound(ctx, now)
	if err := p.Tracker.EachPlaced(ctx, r.add); err != nil {
		return err
	}
	r.addSets()
	for pool, repositories := range p.Tracker.Hidden() {
		r.queueOf(pool).Hidden = repositories
	}
	p.ranIn, p.waitedIn = r.ranIn, r.waitedIn
	p.export(r.queues, now)
	writes := p.changes(ctx, r.queues, stored, now)
	p.Follower.NoteQueues(ctx, r.queues, now) // They are sorted by now.
	return controller.Each(writes, func(write func() error) error { return write() })
}

// changes gives the writes that are due.
func (p *Publisher) changes(
	ctx context.Context, queues map[poolkey.Pool]*history.Queue, stored []corev1.ConfigMap, now time.Time,
) (writes []func() error) {
	left := map[client.ObjectKey]*corev1.ConfigMap{}
	for i := range stored {
		left[client.ObjectKeyFromObject(&stored[i])] = &stored[i]
	}
	maps.DeleteFunc(p.published, func(pool poolkey.Pool, _ publication) bool { return queues[pool] == nil })
	for pool, queue := range queues {
		next := queue.ConfigMap(p.Tracker.Installation.Mark)
		before := left[client.ObjectKeyFromObject(next)]
		delete(left, client.ObjectKeyFromObject(next))
		current := publication{now, waiting(queue, now.Add(-p.Interval))}
		if before != nil && (maps.Equal(before.Data, next.Data) || !p.isDue(p.published[pool], current)) {
			continue
		}
		p.published[pool] = current
		writes = append(writes, func() error { return p.write(ctx, pool, before, next) })
	}
	for _, empty := range left {
		writes = append(writes, func() error { return controller.Delete(ctx, p.Live, empty) })
	}
	return writes
}

// waiting has a key for each job that has been queued since then, and its reason.
func waiting(queue *history.Queue, since time.Time) sets.Set[string] {
	keys := sets.New[string]()
	for _, job := range queue.Jobs {
		if job.State == history.Queued && job.QueuedAt.Before(since) {
			keys.Insert(fmt.Sprint(job.ID, job.Run, job.Name, job.Reason))
		}
	}
	return keys
}

func (p *Publisher) isDue(last, next publication) bool {
	return !last.waiting.IsSuperset(next.waiting) || next.at.Sub(last.at) >= 4*p.Interval
}

func (p *Publisher) write(ctx context.Context, pool poolkey.Pool, before, next *corev1.ConfigMap) error {
	if before != nil {
		next.OwnerReferences, next.ResourceVersion = before.OwnerReferences, before.ResourceVersion
	}
	err := history.Save(ctx, p.Live, pool, next)
	if apierrors.IsAlreadyExists(err) && p.serves(ctx, pool.Namespace) { // Another mark keeps it out of the cache.
		err = state.Overwrite(ctx, p.Live, next)
	}
	return client.IgnoreAlreadyExists(controller.IgnoreStale(err))
}

// serves is false while the last jobs end in a namespace that has gone over to another installation.
func (p *Publisher) serves(ctx context.Context, name string) bool {
	namespace, err := p.Tracker.Policy.Read(ctx, p.Tracker.Client, name)
	return err == nil && namespace.OptedIn
}
