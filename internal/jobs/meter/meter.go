// Package meter books the time of every runner and job into the totals of package usage, each job once.
//
// It keeps an account for each runner. Passes, pods' events, GitHub and the agents' logs all add to that, in any order
// and as often as they like. The accounts are stored in the same write as the totals, so a successor can neither miss
// a job nor repeat one. Since such writes are rare, what has changed after the last one rides on the leader's lease.
package meter

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// timeLimit bounds each round of requests.
const timeLimit = 10 * time.Second

// Journal is the pools' histories.
type Journal interface {
	NoteIn(poolkey.Pool, history.Job)
	// Killed lists the jobs that any replica has found killed.
	Killed(context.Context, poolkey.Pool) ([]history.Job, error)
}

// Meter serves one term of a leader.
type Meter struct {
	Live         client.Client
	Installation runnerpod.Installation
	// Namespace is the operator's.
	Namespace string
	Waits     pause.Waits
	// Prices are stored in each page, for its readers.
	Prices  usage.Prices
	Metrics *metrics.Usage
	Journal Journal
	Logs    Logs
	Sampler Sampler
	// JobOn is what GitHub has told of a runner's latest job, or zero.
	JobOn func(ctx context.Context, pool poolkey.Pool, runnerName string) job.Job
	// HasPod reports whether the cache has a runner's pod.
	HasPod func(ctx context.Context, runnerName string) bool
	// Namespaces are those that the installation serves.
	Namespaces func(context.Context) []string
	// ReadNote gives the last Note of the former leader. It is nil if there is no lease to carry one.
	ReadNote func(context.Context) (string, error)

	// mu guards the accounts, which others add to. It is never held during a request.
	mu sync.Mutex
	// books is nil until they have been read. Till then early has the sightings that will not come again.
	books      *books
	early      []Sighting
	unmeasured usage.Unmeasured
	reads      struct{ brief, following int }

	note atomic.Pointer[string]
	// The rest belongs to the goroutine of Start.
	totals totals
	stored stored
	pace   pace
	copies copies
}

// See takes what is known of runners' pods. It returns at once.
func (m *Meter) See(sightings ...Sighting) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	for _, s := range sightings {
		if m.books != nil {
			m.books.see(s, now)
		} else if s.hasEnded() && len(m.early) < maxRunners {
			m.early = append(m.early, s)
		}
	}
}

// Hear takes GitHub's word of a job. It returns at once.
func (m *Meter) Hear(word Word) {
	if word.State >= job.Running && m.Installation.Named(word.RunnerName) {
		m.with(func(b *books) { b.hear(word, time.Now()) })
	}
}

// Running is the job that a runner has, as far as its names are known.
func (m *Meter) Running(runnerName string) (running history.Job) {
	m.with(func(b *books) {
		if r := b.runners[runnerName]; r != nil {
			if t := r.current(time.Now(), b.waits); t != nil {
				running = t.Job
			}
		}
	})
	return running
}

func (m *Meter) with(use func(*books)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.books != nil {
		use(m.books)
	}
}

// Start implements manager.Runnable. It writes once more as the operator stops.
func (m *Meter) Start(ctx context.Context) error {
	m.stored.writer = string(uuid.NewUUID())
	m.pace.budget, m.copies.budget = newBudget(pageRefill), newBudget(copyRefill)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { m.sampleUntilDone(ctx) })
	helpers.Go(func() { m.expireUntilDone(ctx) })
	for failures := 0; ctx.Err() == nil; {
		if err := m.step(ctx, time.Now()); err == nil {
			failures = 0
		} else if failures++; failures%60 == 1 && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Usage could not be stored; trying again")
		}
		m.readLogs(ctx, &helpers)
		pause.Sleep(ctx, min(time.Second, m.Waits.Queues()), nil)
	}
	m.stop(context.WithoutCancel(ctx))
	return nil
}

func (m *Meter) step(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	if !m.stored.isLoaded {
		if err := m.load(ctx, now); err != nil {
			return err
		}
	}
	m.book(ctx, now)
	m.leaveNote(now) // The write may take its time.
	if m.isSaveDue(now) {
		if err := m.save(ctx, false, now); err != nil {
			return err
		}
		m.leaveNote(now)
	}
	return m.copyForTeams(ctx, now)
}

// stop fails if the lease has been lost. The successor then has the last note.
func (m *Meter) stop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if now := time.Now(); m.stored.isLoaded {
		m.book(ctx, now)
		m.leaveNote(now)
		if err := m.save(ctx, true, now); err != nil {
			ctrl.LoggerFrom(ctx).Info("The last usage was not stored", "error", err.Error())
		}
	}
}

// book asks for GitHub's last word on the runners that have just ended, and posts what has settled.
func (m *Meter) book(ctx context.Context, now time.Time) {
	ending := map[string]poolkey.Pool{}
	m.with(func(b *books) {
		for name, r := range b.runners {
			if r.hasEnded() && now.Sub(r.closedAt) <= b.waits.LateNews() &&
				(r.IsReused || len(r.Tasks) == 0 || !r.Tasks[0].IsBooked) {
				ending[name] = r.Key.PoolKey()
			}
		}
	})
	for name, pool := range ending {
		m.Hear(Word{Job: m.JobOn(ctx, pool, name)})
	}
	var p postings
	m.with(func(b *books) { p = b.step(now) })
	m.post(ctx, p, now)
}
