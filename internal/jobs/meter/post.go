package meter

import (
	"context"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// post is the one place through which each ended job passes, once: into the totals, the metrics and the log.
func (m *Meter) post(ctx context.Context, p postings, now time.Time) {
	m.findCauses(ctx, p.runs)
	for _, r := range p.runs {
		m.totals.addRun(r, usage.DayOf(now))
		m.countRun(r)
		logRun(ctx, r)
		if r.mayBeUnrecorded {
			m.record(r.key, r.Job)
		}
		m.pace.note(1, now)
		m.copies.earn()
	}
	for _, s := range p.booked {
		m.totals.addSpell(s)
	}
	for _, s := range p.counted {
		m.countSpell(s)
	}
	for _, s := range p.starts {
		m.Metrics.Waited(metrics.Pool(s.key.PoolKey()), s.wait)
	}
}

// record hands a job to its pool's history, which merges it with what others have seen.
func (m *Meter) record(key usage.Key, j history.Job) {
	j.Failure = history.Failure{} // Only a postmortem has the whole of it.
	m.Journal.NoteIn(key.PoolKey(), j)
}

// findCauses looks in the histories, since another replica may have seen what killed a job.
func (m *Meter) findCauses(ctx context.Context, runs []run) {
	killed := map[poolkey.Pool][]history.Job{}
	for i, r := range runs {
		if !r.mayBeKilled || r.Cause != "" {
			continue
		}
		pool := r.key.PoolKey()
		if _, isRead := killed[pool]; !isRead {
			killed[pool], _ = m.Journal.Killed(ctx, pool) // The job counts all the same.
		}
		if found := slices.IndexFunc(killed[pool], r.Is); found >= 0 {
			runs[i].Cause = killed[pool][found].Cause
		}
	}
}

func (m *Meter) countRun(r run) {
	pool, took := metrics.Pool(r.key.PoolKey()), r.EndedAt.Sub(r.StartedAt)
	m.Metrics.Ran(pool, took)
	m.countRequests(pool, metrics.Busy, r.requests.Times(seconds(r.StartedAt, r.EndedAt)))
	if r.Cause != "" {
		m.Metrics.Killed(pool)
	}
	if r.use.Runs > 0 {
		m.Metrics.Used(pool, cores(r.use.Used), inBytes(r.use.Used))
	}
}

func (m *Meter) countSpell(s spell) {
	m.Metrics.Online(s.series, time.Duration(s.busy)*time.Second, time.Duration(s.idle)*time.Second)
	for state, length := range map[metrics.State]int64{metrics.Idle: s.idle, metrics.Starting: s.starting} {
		if length > 0 {
			m.countRequests(metrics.Pool(s.key.PoolKey()), state, s.requests.Times(length))
		}
	}
}

func (m *Meter) countRequests(pool metrics.Pool, state metrics.State, held usage.Resources) {
	m.Metrics.Requested(pool, state, "cpu", cores(held))
	m.Metrics.Requested(pool, state, "memory", inBytes(held))
	for device, count := range held.Devices {
		m.Metrics.Requested(pool, state, device, float64(count))
	}
}

func cores(r usage.Resources) float64 { return float64(r.MilliCPU) / 1000 }

func inBytes(r usage.Resources) float64 { return float64(r.MemoryMiB) * usage.MiB }

// logRun is for those who keep a warehouse. What is not known is left out.
func logRun(ctx context.Context, r run) {
	fields := []any{
		"namespace", r.key.Namespace, "kind", r.key.Kind, "pool", r.key.Pool, "runner", r.Runner,
		"startedAt", r.StartedAt, "endedAt", r.EndedAt, "busySeconds", seconds(r.StartedAt, r.EndedAt),
		"cpuRequested", cores(r.requests), "memoryRequestedBytes", r.requests.MemoryMiB * usage.MiB,
	}
	add := func(isKnown bool, more ...any) {
		if isKnown {
			fields = append(fields, more...)
		}
	}
	add(len(r.requests.Devices) > 0, "devicesRequested", r.requests.Devices)
	for _, text := range [][2]string{
		{"size", r.key.Size}, {"pod", r.Pod}, {"repository", r.Repository}, {"workflow", r.Workflow}, {"job", r.Name},
		{"url", r.URL}, {"result", r.Result}, {"cause", string(r.Cause)},
	} {
		add(text[1] != "", text[0], text[1])
	}
	add(r.ID != 0, "id", r.ID)
	add(r.Run != 0, "run", r.Run)
	add(!r.QueuedAt.IsZero(), "waitSeconds", seconds(r.QueuedAt, r.StartedAt))
	add(r.use.Runs > 0, "cpuUsedSeconds", cores(r.use.Used), "cpuPeak", cores(r.use.Peak),
		"memoryPeakBytes", r.use.Peak.MemoryMiB*usage.MiB)
	ctrl.LoggerFrom(ctx).WithName("usage").Info("A job has ended", fields...)
}
