// Package queue publishes where each job waits or runs, and why, for "paddock why" and "paddock jobs" to read.
package queue

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/reconcile/autoscale"
	"github.com/paddock/paddock/reconcile/controller"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=delete,roleName=own-namespace

// Publisher writes each pool's queue beside it, and that of the jobs that no pool can run in the operator's namespace.
type Publisher struct {
	Tracker *autoscale.Tracker
	Journal *history.Journal
	Live    client.Client
	// Namespace is the operator's.
	Namespace string
	// Pools lists all that may run a job, with an autoscaler or without.
	Pools func(context.Context) ([]Pool, error)
	// Interval is the time between looks. A queue is written at once for a job that waits, and else every fourth time.
	Interval time.Duration

	// ranIn has the pool of each runner that had a job at the last look, since its pod may be gone by the next.
	ranIn map[string]history.Pool
	// waitedIn has the pool of each job that was queued then.
	waitedIn  map[int64]history.Pool
	published map[history.Pool]publication
	// inherited are the jobs that the last leader published as started, and whose end may have had no witness.
	inherited []inheritedJob
}

// Pool is one that could run jobs.
type Pool struct {
	history.Pool
	Runners placement.Runners
	Config  *v1alpha1.RunnerConfig
}

// publication is what was last written of a queue.
type publication struct {
	at      time.Time
	waiting map[string]bool
}

// Start implements manager.Runnable.
func (p *Publisher) Start(ctx context.Context) error {
	p.published = map[history.Pool]publication{}
	metrics.JobsUnmatched.WithLabelValues()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := p.publish(ctx, time.Now()); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "A queue could not be published; trying again")
		}
	}, p.Interval)
	return nil
}

func (p *Publisher) publish(ctx context.Context, now time.Time) error {
	placed, isKnown := p.Tracker.Placed()
	if !isKnown {
		return nil
	}
	var stored corev1.ConfigMapList
	if err := p.Tracker.Client.List(ctx, &stored, client.UnsafeDisableDeepCopy,
		client.MatchingLabels{v1alpha1.LabelState: history.QueueLabelValue}); err != nil {
		return err
	}
	if p.ranIn == nil {
		p.inherited = inherit(stored.Items)
	}
	p.settleInherited(ctx)
	r := p.newRound(ctx, now)
	for job := range placed {
		r.add(job)
	}
	r.addSets(p.Tracker.Sets.Jobs())
	if r.err != nil {
		return r.err
	}
	for pool, repositories := range p.Tracker.Hidden() {
		r.queueOf(pool).Hidden = repositories
	}
	p.ranIn, p.waitedIn = r.ranIn, r.waitedIn
	export(r.queues, now)
	writes := p.changes(ctx, r.queues, stored.Items, now)
	return controller.Each(writes, func(write func() error) error { return write() })
}

// changes gives the writes that are due.
func (p *Publisher) changes(
	ctx context.Context, queues map[history.Pool]*history.Queue, stored []corev1.ConfigMap, now time.Time,
) (writes []func() error) {
	left := map[client.ObjectKey]*corev1.ConfigMap{}
	for i := range stored {
		left[client.ObjectKeyFromObject(&stored[i])] = &stored[i]
	}
	maps.DeleteFunc(p.published, func(pool history.Pool, _ publication) bool { return queues[pool] == nil })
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
func waiting(queue *history.Queue, since time.Time) map[string]bool {
	keys := map[string]bool{}
	for _, job := range queue.Jobs {
		if job.State == history.Queued && job.QueuedAt.Before(since) {
			keys[fmt.Sprint(job.ID, job.Run, job.Name, job.Reason)] = true
		}
	}
	return keys
}

func (p *Publisher) isDue(last, next publication) bool {
	for key := range next.waiting {
		if !last.waiting[key] {
			return true
		}
	}
	return next.at.Sub(last.at) >= 4*p.Interval
}

func (p *Publisher) write(ctx context.Context, pool history.Pool, before, next *corev1.ConfigMap) error {
	switch {
	case before != nil:
		next.OwnerReferences, next.ResourceVersion = before.OwnerReferences, before.ResourceVersion
		return controller.IgnoreStale(p.Live.Update(ctx, next))
	case pool.Kind == history.KindNone:
		return client.IgnoreAlreadyExists(p.Live.Create(ctx, next))
	default:
		return client.IgnoreAlreadyExists(pool.Create(ctx, p.Live, next))
	}
}
