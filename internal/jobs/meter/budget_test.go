package meter

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// A million jobs in 90 days, of 160 pools in 40 namespaces.
const fleetJobsADay, fleetPools, fleetTeams = 1_000_000 / 90, 160, 40

var fleetStart = time.Date(2030, time.January, 7, 0, 0, 0, 0, time.UTC)

// fleet drives a meter by hand, with a time of its own.
type fleet struct {
	*leader
	ctx    context.Context //nolint:containedctx // It is the test's.
	random *rand.Rand
}

func newFleet(t testing.TB) *fleet { return newFleetAt(t, fleetStart) }

func newFleetAt(t testing.TB, start time.Time) *fleet {
	f := &fleet{newSite(t).newLeader(), logr.NewContext(t.Context(), logr.Discard()), rand.New(rand.NewPCG(1, 2))}
	f.pace.budget, f.copies.budget, f.stored.writer = newBudget(pageRefill), newBudget(copyRefill), "fleet"
	f.Namespaces = func(context.Context) (all []string) {
		for i := range fleetTeams {
			all = append(all, fmt.Sprint("team-", i))
		}
		return all
	}
	require.NoError(t, f.load(f.ctx, start))
	return f
}

// newRun is a job of one of those pools, each of which has 10 repositories with 20 kinds of job.
func (f *fleet) newRun(pools int, now time.Time) run {
	pool, repository, kind := f.random.IntN(pools), f.random.IntN(10), f.random.IntN(20)
	length, wait := time.Duration(5+f.random.ExpFloat64()*600)*time.Second, time.Duration(f.random.ExpFloat64()*20)*time.Second
	name := hash.Strings(6, fmt.Sprint(pool, " ", repository))
	peak := usage.Resources{MilliCPU: f.random.Int64N(4000), MemoryMiB: f.random.Int64N(8192)}
	return run{
		key: usage.Key{Namespace: fmt.Sprint("team-", pool%fleetTeams), Kind: v1alpha1.KindRunnerSet, Pool: fmt.Sprint("ci-", pool), Size: "medium"},
		Job: history.Job{
			Repository: "acme/service-" + name, Workflow: fmt.Sprint("Checks ", kind/5), Name: fmt.Sprintf("test (ubuntu, shard %d)", kind),
			QueuedAt: now.Add(-length - wait), StartedAt: now.Add(-length), EndedAt: now,
		},
		requests: usage.Resources{MilliCPU: 4000, MemoryMiB: 8192},
		use:      usage.Use{Runs: 1, Seconds: int64(length.Seconds()), Used: peak.Times(int64(length.Seconds()) / 2), Peak: peak},
	}
}

// endDay writes all that is due by the next morning, whatever the budget says.
func (f *fleet) endDay(day usage.Day) {
	morning := (day + 1).Start().Add(time.Hour)
	f.copies.note(f.totals.unsaved, morning)
	for namespace := range f.copies.waiting {
		require.NoError(f.site, f.copyFor(f.ctx, namespace, day, day.Start()))
	}
	require.NoError(f.site, f.save(f.ctx, false, morning))
	clear(f.copies.waiting)
}

// repeatDay gives the open day's tables to each day up to a Sunday. Days are packed one by one, so that saves no byte.
func (f *fleet) repeatDay(monday, last usage.Day) {
	byRepository, byJob := f.totals.all[heading{monday, usage.ByRepository}], f.totals.all[heading{monday, usage.ByJob}]
	for ; monday <= last; monday += 7 {
		for day := monday; day < monday+7; day++ {
			f.totals.all[heading{day, usage.ByRepository}], f.totals.all[heading{day, usage.ByJob}] = byRepository, byJob
		}
		sunday := (monday + 6).Start().Add(time.Hour)
		for _, namespace := range f.Namespaces(f.ctx) {
			require.NoError(f.site, f.copyFor(f.ctx, namespace, monday, sunday))
		}
		require.NoError(f.site, f.save(f.ctx, false, sunday))
	}
}

func (f *fleet) jobsBetween(q usage.Query) (jobs int64) {
	result, err := usage.Read(f.ctx, f.site.cluster, q, func(_ usage.Day, row usage.Row) { jobs += row.Jobs })
	require.NoError(f.site, err)
	require.NoError(f.site, result.Damage)
	return jobs
}

func TestAJobCostsATwentiethOfAWriteAtMost(t *testing.T) {
	f, jobs := newFleet(t), 0
	for now, day := fleetStart, 24*time.Hour; now.Before(fleetStart.Add(2 * day)); now = now.Add(day / fleetJobsADay) {
		if now.Sub(fleetStart) < day { // The first day spends the reserves.
			jobs = 0
			f.site.writes.Store(0)
		}
		ended := f.newRun(fleetTeams, now)
		ended.Job = history.Job{StartedAt: now, EndedAt: now} // Names change no write, and would take time.
		f.post(f.ctx, postings{runs: []run{ended}}, now)
		for _, at := range []time.Time{now, now.Add(calmAfter)} {
			if f.isSaveDue(at) {
				require.NoError(t, f.save(f.ctx, false, at))
			}
			require.NoError(t, f.copyForTeams(f.ctx, at))
		}
		jobs++
		for namespace, lacking := range f.copies.waiting {
			if now.Sub(lacking.Since) > 4*time.Hour {
				t.Fatalf("the copy of %s has been behind since %s", namespace, lacking.Since)
			}
		}
	}
	t.Logf("%d writes for %d jobs", f.site.writes.Load(), jobs)
	assert.Less(t, float64(f.site.writes.Load())/float64(jobs), 0.045, "the rest is for removing old pages")
}

func TestOldTablesGoAndNoOthers(t *testing.T) {
	f, first := newFleet(t), usage.DayOf(fleetStart)
	for day := first; day < first+100; day++ {
		f.totals.addRun(f.newRun(1, day.Start().Add(2*time.Hour)), day)
		f.endDay(day)
	}
	require.NoError(t, f.expire(f.ctx, first+100))
	for q, want := range map[usage.Query]int64{
		{Home: home, Detail: usage.ByRepository}: 90, {Home: home, Detail: usage.ByJob}: 14,
		// A week goes as a whole.
		{Namespace: "team-0", Detail: usage.ByRepository}: 93, {Namespace: "team-0", Detail: usage.ByJob}: 16,
	} {
		q.To = first + 100
		assert.Equal(t, want, f.jobsBetween(q), "%+v", q)
	}
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pooled buffers, such as those of the last list, outlast one collection.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / usage.MiB
}

// BenchmarkNinetyDays reports what the totals take in etcd and in the operator, which also has 2,000 busy runners.
// The time is that of reading them all back, without an API server.
func BenchmarkNinetyDays(b *testing.B) {
	for _, times := range []int{1, 10} {
		b.Run(fmt.Sprintf("%d million jobs of %d pools", times, times*fleetPools), func(b *testing.B) {
			f, first := newFleet(b), usage.DayOf(fleetStart)
			for range times * fleetJobsADay {
				f.totals.addRun(f.newRun(times*fleetPools, fleetStart.Add(12*time.Hour)), first)
			}
			require.NoError(b, f.save(f.ctx, false, fleetStart.Add(23*time.Hour)))
			f.repeatDay(first, first+90)
			for i := range 2000 {
				s := newRunner(i, time.Now())
				f.See(s)
				f.Hear(f.jobOn(s, time.Now()))
			}
			require.NoError(b, f.save(f.ctx, false, (first+90).Start().Add(23*time.Hour)))
			require.NoError(b, f.expire(f.ctx, first+90))

			for b.Loop() {
				require.EqualValues(b, 91*times*fleetJobsADay, f.jobsBetween(usage.Query{Home: home, To: first + 90, Detail: usage.ByRepository}))
			}
			var pages corev1.ConfigMapList
			require.NoError(b, f.site.cluster.List(f.ctx, &pages))
			b.ReportMetric(float64(pages.Size())/usage.MiB, "etcd-MiB")
			with := heapMiB()
			f.books, f.totals = nil, totals{}
			b.ReportMetric(with-heapMiB(), "operator-MiB")
			runtime.KeepAlive(f)
		})
	}
}
