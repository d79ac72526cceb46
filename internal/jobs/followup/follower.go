package followup

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/namespaces"
)

// Follower pursues the cases of all books. It runs on the leader.
type Follower struct {
	Store *Store
	// Pools must read the cache, which also has the books and the namespaces.
	Pools       Pools
	Policy      namespaces.Reader
	Credentials *credentials.Store
	// JobOn is what GitHub has told of a runner's latest job, or zero. It answers from memory.
	JobOn func(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job
	// Explainer reads all that it takes to say why a namespace's jobs wait.
	Explainer func(ctx context.Context, namespace string) (Explain, error)
	// Interval is the time between two rounds for a namespace.
	Interval time.Duration

	// waiting has each namespace's jobs that have waited long, in pools that report.
	waiting atomic.Pointer[map[string][]waiter]

	mu    sync.Mutex
	lacks map[poolkey.Pool]*lack
}

// Explain answers for a job that has that many ahead of it in its pool's queue.
type Explain func(pool poolkey.Pool, entry history.Entry, ahead int) Answer

// Start implements manager.Runnable. Each namespace has a worker of its own, so that none can hold up another.
func (f *Follower) Start(ctx context.Context) error {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	workers := map[string]*worker{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		f.forgetLacks()
		if err := f.staff(ctx, workers); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "The cases of killed jobs could not be read; trying again")
		}
		for _, w := range workers {
			if w.isBusy.CompareAndSwap(false, true) {
				rounds.Go(func() {
					defer w.isBusy.Store(false)
					w.round(ctx)
				})
			}
		}
	}, f.Interval)
	return nil
}

// staff keeps a worker, by the name of its book, for each namespace that has a book or a job to report.
func (f *Follower) staff(ctx context.Context, workers map[string]*worker) error {
	stored, err := Books.List(ctx, f.Pools.Reader, client.InNamespace(f.Store.Namespace), client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	isNeeded := map[string]bool{}
	need := func(name string) *worker {
		if isNeeded[name] = true; workers[name] == nil {
			workers[name] = &worker{Follower: f, book: &Book{}, due: map[task]time.Time{}}
		}
		return workers[name]
	}
	for i := range stored {
		if w := need(stored[i].Name); !w.isBusy.Load() && w.version != stored[i].ResourceVersion {
			book, _ := Books.Read(&stored[i])
			w.book, w.version = &book, stored[i].ResourceVersion
		}
	}
	for namespace := range f.waiters() {
		if w := need(f.Store.nameOf(namespace).Name); !w.isBusy.Load() {
			w.book.Namespace = namespace
		}
	}
	maps.DeleteFunc(workers, func(name string, w *worker) bool { return !isNeeded[name] && !w.isBusy.Load() })
	return nil
}
