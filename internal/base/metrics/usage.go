package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// usageLinger is how long a pool's totals outlive it, so that the last of them are scraped.
const usageLinger = 10 * time.Minute

// waitBuckets has each length of time that people take as an objective.
var waitBuckets = []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600}

// The totals of a pool, labelled namespace, kind and name. They are written through a Usage.
var (
	runnerSeconds = counter("paddock_runner_seconds_total", "Time that runners have been online, busy or idle.",
		"namespace", "kind", "name", "state")
	jobWait = seconds("paddock_job_wait_duration_seconds", "Time from a job's creation to its start.", waitBuckets,
		"namespace", "kind", "name")
	jobRun = seconds("paddock_job_run_duration_seconds", "Time from a job's start to its end.", jobBuckets,
		"namespace", "kind", "name")
	poolKills = counter("paddock_pool_jobs_killed_total", "A pool's jobs that the platform ended.",
		"namespace", "kind", "name")
	requested = counter("paddock_resource_requested_seconds_total",
		"Cores, bytes or devices that runners requested, times the seconds for which they held them.",
		"namespace", "kind", "name", "state", "resource")
	used = counter("paddock_resource_used_seconds_total", "Cores or bytes that jobs used, times seconds.",
		"namespace", "kind", "name", "resource")
)

// Pool names the series of a pool, or of one of its groups. A poolkey.Pool converts to it.
type Pool struct{ Kind, Namespace, Name string }

func (p Pool) labels(more ...string) []string {
	return append([]string{p.Namespace, p.Kind, p.Name}, more...)
}

// State is what a runner does with the resources that it holds.
type State string

// The states.
const (
	Starting State = "starting"
	Idle     State = "idle"
	Busy     State = "busy"
)

// The resources that every runner has.
const (
	resourceCPU    = "cpu"
	resourceMemory = "memory"
)

// Usage keeps the totals of pools. A pool's series stay while a group holds them, and otherwise go some minutes after
// their last change. The zero value is ready for use.
type Usage struct {
	mu sync.Mutex
	// held has the series that each group holds, and holders counts the groups that hold each.
	held    map[string][]Pool
	holders map[Pool]int
	// lingering has the timers that remove the series which nobody holds.
	lingering map[Pool]*time.Timer
}

// Hold keeps the series of a pool, and those that are named after its group, until the holder drops them.
// It starts them at zero, since a rate would miss whatever a series is born with.
func (u *Usage) Hold(holder string, pool, group Pool) {
	jobWait.WithLabelValues(pool.labels()...)
	jobRun.WithLabelValues(pool.labels()...)
	poolKills.WithLabelValues(pool.labels()...)
	for _, state := range []State{Starting, Idle, Busy} {
		requested.WithLabelValues(pool.labels(string(state), resourceCPU)...)
		requested.WithLabelValues(pool.labels(string(state), resourceMemory)...)
	}
	u.Online(group, 0, 0)
	u.hold(holder, []Pool{pool, group})
}

// Drop undoes Hold.
func (u *Usage) Drop(holder string) { u.hold(holder, nil) }

// Online counts the time that a group's runners have been online.
func (u *Usage) Online(group Pool, busy, idle time.Duration) {
	u.touch(group)
	runnerSeconds.WithLabelValues(group.labels(string(Busy))...).Add(busy.Seconds())
	runnerSeconds.WithLabelValues(group.labels(string(Idle))...).Add(idle.Seconds())
}

// Waited counts a job that has got a runner.
func (u *Usage) Waited(pool Pool, wait time.Duration) {
	u.touch(pool)
	jobWait.WithLabelValues(pool.labels()...).Observe(max(wait, 0).Seconds())
}

// Ran counts a job that has ended.
func (u *Usage) Ran(pool Pool, run time.Duration) {
	u.touch(pool)
	jobRun.WithLabelValues(pool.labels()...).Observe(max(run, 0).Seconds())
}

// Killed counts a job that the platform has ended.
func (u *Usage) Killed(pool Pool) {
	u.touch(pool)
	poolKills.WithLabelValues(pool.labels()...).Inc()
}

// Requested counts core-seconds of cpu, byte-seconds of memory or seconds of a device that runners have held.
func (u *Usage) Requested(pool Pool, state State, resource string, amount float64) {
	u.touch(pool)
	requested.WithLabelValues(pool.labels(string(state), resource)...).Add(max(amount, 0))
}

// Used counts what jobs were measured to use. A pool that was never measured has no such series, rather than a zero.
func (u *Usage) Used(pool Pool, coreSeconds, byteSeconds float64) {
	u.touch(pool)
	used.WithLabelValues(pool.labels(resourceCPU)...).Add(max(coreSeconds, 0))
	used.WithLabelValues(pool.labels(resourceMemory)...).Add(max(byteSeconds, 0))
}

func (u *Usage) hold(holder string, pools []Pool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.held[holder]
	if slices.Equal(before, pools) {
		return
	}
	if u.held == nil {
		u.held, u.holders = map[string][]Pool{}, map[Pool]int{}
	}
	if u.held[holder] = pools; pools == nil {
		delete(u.held, holder)
	}
	for _, pool := range pools {
		u.holders[pool]++
		if timer := u.lingering[pool]; timer != nil {
			timer.Stop()
			delete(u.lingering, pool)
		}
	}
	for _, pool := range before {
		if u.holders[pool]--; u.holders[pool] == 0 {
			delete(u.holders, pool)
			u.linger(pool)
		}
	}
}

// touch comes before each write, so that no series is left that nothing would remove.
func (u *Usage) touch(pool Pool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.holders[pool] == 0 {
		u.linger(pool)
	}
}

// linger puts off the removal of a pool's series. The caller holds the lock.
func (u *Usage) linger(pool Pool) {
	if earlier := u.lingering[pool]; earlier != nil {
		earlier.Stop() // If it has fired and waits for the lock, it will find that another has taken its place.
	}
	if u.lingering == nil {
		u.lingering = map[Pool]*time.Timer{}
	}
	var timer *time.Timer
	timer = time.AfterFunc(usageLinger, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.lingering[pool] == timer {
			delete(u.lingering, pool)
			forget(prometheus.Labels{"namespace": pool.Namespace, "kind": pool.Kind, "name": pool.Name},
				runnerSeconds, jobWait, jobRun, poolKills, requested, used)
		}
	})
	u.lingering[pool] = timer
}
