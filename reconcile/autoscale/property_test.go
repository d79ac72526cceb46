package autoscale

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/jobs"
)

const (
	seeds = 50
	// Jobs and faults come during the storm. The faults that hold at its end stay for good.
	storm, calm = 30 * time.Minute, 90 * time.Minute
)

// round is what the tracker is given for one round.
type round struct {
	*Tracker
	pools  []*scaledPool
	stored []jobs.Tracked
	polled []github.Job
}

func TestEveryJobCountsOnceAndNoneWaitsForGood(t *testing.T) {
	started := 0
	for seed := range uint64(seeds) {
		w := newWorld(seed)
		require.NoError(t, w.play(t.Context(), func(*round) {}), "seed %d", seed)
		started += len(slices.DeleteFunc(w.jobs, func(job *worldJob) bool { return job.State == github.JobQueued }))
	}
	t.Logf("%d jobs started", started)
	assert.Greater(t, started, 10*seeds)
}

func TestThePropertyNoticesABrokenRule(t *testing.T) {
	for name, c := range map[string]struct {
		want     string
		sabotage func(*round)
	}{
		"a job never leaves a pool that seems healthy": {"waits for good", func(r *round) { r.OverflowAfter = 1000 * time.Hour }},
		"a job forgets where it has waited":            {"waits for good", func(r *round) { r.current.Store(nil) }},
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
			for i, p := range r.pools {
				boundless := *p
				boundless.HorizontalRunnerAutoscaler = p.DeepCopy()
				*boundless.Spec.MaxReplicas *= 1000
				r.pools[i] = &boundless
			}
		}},
	} {
		var err error
		for seed := uint64(0); seed < seeds && err == nil; seed++ {
			err = newWorld(seed).play(t.Context(), c.sabotage)
		}
		assert.ErrorContains(t, err, c.want, name)
	}
}

// play runs the real tally and count against the world, with no scale-down delay to hide a job that moves to and fro.
func (w *world) play(ctx context.Context, sabotage func(*round)) error {
	tracker := &Tracker{Catalog: Catalog{Client: w}, Installation: installation, OverflowAfter: 2 * time.Minute}
	tracker.init()
	for _, repository := range []string{"acme/app", "acme/web"} {
		tracker.groups.answers[question{repository: repository}] = groupAnswer{isKnown: true, askedAt: time.Now()}
	}
	for elapsed := time.Duration(0); elapsed < storm+calm; elapsed += tick {
		if elapsed < storm {
			w.disturb(tracker)
		}
		w.advance()
		r := w.observe(tracker)
		sabotage(r)
		tracker.listings.put(listingKey{repository: "acme/app"}, r.polled, w.now, time.Hour)
		current := tracker.tally(ctx, r.pools, r.stored, tracker.listings.latest, w.now)
		tracker.current.Store(current)
		for _, p := range w.pools {
			readings := sources(p.scaledPool, reading{}, current.load(p.autoscaler), w.now)
			p.replicas = sum(demand{min: p.schedule.min, max: *p.Spec.MaxReplicas, readings: readings}, w.now).replicas
		}
		if err := w.checkCounts(current); err != nil {
			return fmt.Errorf("after %s: %w", elapsed, err)
		}
	}
	return w.checkNoneWaits()
}

func (w *world) disturb(tracker *Tracker) {
	switch chance := w.random.IntN(100); {
	case chance < 12:
		for range 1 + w.random.IntN(3) {
			w.queueJob()
		}
	case chance < 18:
		pick(w, w.pools...).fault = pick(w, none, fault(w.random.IntN(int(faults))), fault(w.random.IntN(int(faults))))
	case chance < 19:
		tracker.current.Store(nil) // The operator restarts.
	}
}

// observe loses the events of every fifth job in the repository that is polled.
func (w *world) observe(tracker *Tracker) *round {
	r := &round{Tracker: tracker}
	for _, p := range w.pools {
		r.pools = append(r.pools, p.scaledPool)
	}
	for _, job := range w.jobs {
		isPolled := job.Repository == "acme/app"
		if isPolled && job.State != github.JobEnded {
			r.polled = append(r.polled, job.Job)
		}
		if !isPolled || job.ID%5 != 0 {
			r.stored = append(r.stored, jobs.Tracked{Job: job.Job, HeardAt: job.heardAt})
		}
	}
	return r
}

// checkCounts holds the counts to the jobs that there really are.
func (w *world) checkCounts(current *assignment) error {
	var counted, queued int32
	for _, job := range w.jobs {
		if job.State == github.JobQueued && slices.ContainsFunc(w.pools, func(p *worldPool) bool { return p.mayCount(job) }) {
			queued++
		}
	}
	for _, p := range w.pools {
		l, running := current.load(p.autoscaler), p.busy()
		if counted += l.queued; l.running != running {
			return fmt.Errorf("%d running jobs count for %s, which runs %d", l.running, p.Name, running)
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

func (p *worldPool) mayCount(job *worldJob) bool {
	return p.matches(job) && p.hearsOf(job) && p.fault != scopeWithdrawn && *p.Spec.MaxReplicas > 0
}

// checkBacklog fails if a pool has more queued jobs than room, though each job that it matches could go elsewhere.
func (w *world) checkBacklog(p *worldPool, current *assignment) error {
	room := func(p *worldPool) int32 {
		l := current.load(p.autoscaler)
		return *p.Spec.MaxReplicas - l.queued - l.running
	}
	if room(p) >= 0 || current.load(p.autoscaler).queued == 0 {
		return nil
	}
	for _, job := range w.jobs {
		if job.State == github.JobQueued && p.mayCount(job) &&
			!slices.ContainsFunc(w.pools, func(other *worldPool) bool { return other.mayCount(job) && room(other) > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("%s has a backlog, though for each of its jobs another pool has room", p.Name)
}

func (w *world) checkNoneWaits() error {
	for _, job := range w.jobs {
		for _, p := range w.pools {
			isHealthy := p.fault == none || p.fault == quotaOfOne && p.busy() == 0
			if job.State == github.JobQueued && isHealthy && p.busy() < *p.Spec.MaxReplicas && p.qualifies(job) && p.hearsOf(job) {
				return fmt.Errorf("job %d waits for good, though %s could run it", job.ID, p.Name)
			}
		}
	}
	return nil
}
