package autoscaler

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

const (
	seeds = 50
	// Jobs and faults come during the storm. The faults that hold at its end stay for good.
	storm, calm = 30 * time.Minute, 90 * time.Minute
)

// round is what the tracker is given for one round.
type round struct {
	autoscalers    []v1alpha1.HorizontalRunnerAutoscaler
	stored, polled []job.Job
	overflowAfter  time.Duration
	hasRestarted   bool
}

// play runs a world in a bubble of its own.
func play(t *testing.T, seed uint64, sabotage func(*round)) (w *world, err error) {
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(seed)
		err = w.play(t.Context(), sabotage)
	})
	return w, err
}

func TestEveryJobCountsOnceAndNoneWaitsForGood(t *testing.T) {
	started := 0
	for seed := range uint64(seeds) {
		w, err := play(t, seed, func(*round) {})
		require.NoError(t, err, "seed %d", seed)
		started += len(slices.DeleteFunc(w.jobs, func(j *worldJob) bool { return j.State == job.Queued }))
	}
	t.Logf("%d jobs started", started)
	assert.Greater(t, started, 10*seeds)
}

func TestThePropertyNoticesABrokenRule(t *testing.T) {
	for name, c := range map[string]struct {
		want     string
		sabotage func(*round)
	}{
		"a job never leaves a pool that seems healthy": {"waits for good", func(r *round) { r.overflowAfter = 1000 * time.Hour }},
		"a job forgets where it has waited":            {"waits for good", func(r *round) { r.hasRestarted = true }},
		"polls and events are counted apart": {"jobs count", func(r *round) {
			for i := range r.polled {
				r.polled[i].ID += 1000
			}
		}},
		"a running job stays with the pool that it waited for": {"running jobs count", func(r *round) {
			for i := range r.stored {
				r.stored[i].RunnerName = ""
			}
		}},
		"a full pool keeps its jobs": {"has room", func(r *round) {
			for i := range r.autoscalers {
				r.autoscalers[i].Spec.MaxReplicas = new(*r.autoscalers[i].Spec.MaxReplicas * 100)
			}
		}},
	} {
		var err error
		for seed := uint64(0); seed < seeds && err == nil; seed++ {
			_, err = play(t, seed, c.sabotage)
		}
		assert.ErrorContains(t, err, c.want, name)
	}
}

func (w *world) newTracker() *tracker.Tracker {
	events := &store.Store{Client: w}
	return tracker.New(tracker.Options{
		Client: w, Policy: namespaces.Reader{Settings: policy.Settings{OptIn: "enabled"}}, Installation: installation, OverflowAfter: w.seen.overflowAfter,
		Store: events, View: &view.View{Events: events},
		Credentials: &credentials.Store{
			Own: github.Credential{Token: "token"}, Refresh: time.Hour,
			Options: github.Options{Transport: w, Timeout: time.Second, ReadsPerHour: 3000},
		},
	})
}

// play runs the real tracker and count against the world, with no scale-down delay to hide a job that moves to and fro.
func (w *world) play(ctx context.Context, sabotage func(*round)) error {
	var current *tracker.Tracker
	for elapsed := time.Duration(0); elapsed < storm+calm; elapsed += tick {
		hasRestarted := elapsed < storm && w.disturb()
		w.advance()
		w.seen = w.observe(hasRestarted)
		if sabotage(&w.seen); current == nil || w.seen.hasRestarted {
			current = w.newTracker()
		}
		w.storeJobs()
		current.View.NotePoll(view.Repository{Name: "acme/app"}, w.seen.polled, w.now, time.Hour)
		for isSettled := false; !isSettled; synctest.Wait() { // GitHub's answer about groups brings another round.
			if _, err := current.Reconcile(ctx, reconcile.Request{}); err != nil {
				return err
			}
			isSettled = !slices.ContainsFunc(w.pools, func(p *worldPool) bool { return p.counts(current).IsUnsettled })
		}
		for _, p := range w.pools {
			readings := sources(p.autoscaler, reading{}, p.counts(current), w.now)
			*p.Spec.Replicas = sum(demand{min: p.autoscaler.Bounds.Min, max: p.max(), readings: readings}, w.now).replicas
		}
		if err := w.checkCounts(current); err != nil {
			return fmt.Errorf("after %s: %w", elapsed, err)
		}
	}
	return w.checkNoneWaits()
}

func (p *worldPool) counts(current *tracker.Tracker) *tracker.Counts {
	return current.Counts(p.autoscaler.Key())
}

func (p *worldPool) max() int32 { return *p.autoscaler.Spec.MaxReplicas }

func (w *world) disturb() (hasOperatorRestarted bool) {
	switch chance := w.random.IntN(100); {
	case chance < 12:
		for range 1 + w.random.IntN(3) {
			w.queueJob()
		}
	case chance < 18:
		pick(w, w.pools...).fault = pick(w, none, fault(w.random.IntN(int(faults))), fault(w.random.IntN(int(faults))))
	case chance < 19:
		return true
	}
	return false
}

// observe loses the events of every fifth job in the repository that is polled.
func (w *world) observe(hasRestarted bool) round {
	r := round{overflowAfter: 2 * time.Minute, hasRestarted: hasRestarted}
	for _, p := range w.pools {
		r.autoscalers = append(r.autoscalers, v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: p.ObjectMeta, Spec: p.autoscaler.Spec})
	}
	for _, j := range w.jobs {
		isPolled := j.Repository == "acme/app"
		if isPolled && j.State != job.Ended {
			r.polled = append(r.polled, j.Job)
		}
		if !isPolled || j.ID%5 != 0 {
			r.stored = append(r.stored, j.Job)
		}
	}
	return r
}

// checkCounts holds the counts to the jobs that there really are.
func (w *world) checkCounts(current *tracker.Tracker) error {
	var counted, queued int32
	for _, j := range w.jobs {
		if j.State == job.Queued && slices.ContainsFunc(w.pools, func(p *worldPool) bool { return p.mayCount(j) }) {
			queued++
		}
	}
	for _, p := range w.pools {
		l, running := p.counts(current), p.busy()
		if counted += l.Queued; l.Running != running {
			return fmt.Errorf("%d running jobs count for %s, which runs %d", l.Running, p.Name, running)
		}
		if err := w.checkBacklog(p, current); err != nil {
			return err
		}
	}
	if counted != queued {
		return fmt.Errorf("%d jobs count where %d are queued", counted, queued)
	}
	return nil
}

func (p *worldPool) mayCount(j *worldJob) bool {
	return p.matches(j) && p.hearsOf(j) && p.fault != scopeWithdrawn && p.max() > 0
}

// checkBacklog fails if a pool has more queued jobs than room, though each job that it matches could go elsewhere.
func (w *world) checkBacklog(p *worldPool, current *tracker.Tracker) error {
	room := func(p *worldPool) int32 {
		l := p.counts(current)
		return p.max() - l.Queued - l.Running
	}
	if room(p) >= 0 || p.counts(current).Queued == 0 {
		return nil
	}
	for _, j := range w.jobs {
		if j.State == job.Queued && p.mayCount(j) &&
			!slices.ContainsFunc(w.pools, func(other *worldPool) bool { return other.mayCount(j) && room(other) > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("%s has a backlog, though for each of its jobs another pool has room", p.Name)
}

func (w *world) checkNoneWaits() error {
	for _, j := range w.jobs {
		for _, p := range w.pools {
			isHealthy := p.fault == none || p.fault == quotaOfOne && p.busy() == 0
			if j.State == job.Queued && isHealthy && p.busy() < p.max() && p.qualifies(j) && p.hearsOf(j) {
				return fmt.Errorf("job %d waits for good, though %s could run it", j.ID, p.Name)
			}
		}
	}
	return nil
}
