package meter

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podlog"
)

// modelPool is one way for a pool's jobs to become known. Each has a namespace of its name.
type modelPool struct {
	name            string
	config          *v1alpha1.RunnerConfig
	isTold, isInSet bool
	queue           []*modelJob
	// The rest is the truth.
	jobs, busy, held int64
	// atRisk counts the jobs of which nothing may be left: a killed leader started their pods in its last two seconds,
	// those went before its successor came, and no scale set tells of them.
	atRisk int64
}

type modelJob struct {
	job.Job
	arrival, length time.Duration
	pool            int
}

type modelRunner struct {
	pool               *modelPool
	pod                *corev1.Pod
	name               string
	onlineAt, goneAt   time.Time
	leavesAt           time.Time
	jobs               []*modelJob
	listed             Sighting
	wasListedBusy      bool
	missesTheLastLease bool
}

func (r *modelRunner) last() *modelJob {
	if len(r.jobs) == 0 {
		return &modelJob{}
	}
	return r.jobs[len(r.jobs)-1]
}

// model runs jobs second by second under leaders that are killed or stopped. Lists come every 15 seconds, GitHub's
// word every five, and ended pods go at once, also while nobody leads. One write in ten loses its reply.
type model struct {
	*site
	random *rand.Rand
	pools  []*modelPool
	// world guards the runners against the meter's goroutines.
	world    sync.Mutex
	runners  []*modelRunner
	made     int
	leader   *leader
	returnAt time.Time
	restarts int
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{site: newSite(t), random: rand.New(rand.NewPCG(seed, 1)), pools: []*modelPool{
		{name: "set", config: oneJob, isTold: true, isInSet: true},
		{name: "events", config: oneJob, isTold: true},
		{name: "events-persistent", config: manyJobs, isTold: true},
		{name: "untold", config: oneJob},
		{name: "untold-persistent", config: manyJobs},
	}}
	m.losesReply = func() bool { return m.writes.Load()%10 == 0 }
	return m
}

func (m *model) find(is func(*modelRunner) bool) (found modelRunner, isThere bool) {
	m.world.Lock()
	defer m.world.Unlock()
	if i := slices.IndexFunc(m.runners, is); i >= 0 {
		found = *m.runners[i]
		found.jobs = slices.Clone(found.jobs[max(len(found.jobs)-100, 0):])
		for i, j := range found.jobs {
			found.jobs[i] = new(*j)
		}
		return found, true
	}
	return found, false
}

func (m *model) Jobs(ctx context.Context, pod *corev1.Pod, since time.Time, follow bool, goOn func(podlog.Job) bool) error {
	sent := map[int64]job.State{}
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		r, isThere := m.find(func(r *modelRunner) bool { return r.pod.Name == pod.Name })
		if !isThere || isFirst && !r.goneAt.IsZero() {
			return errRefused
		}
		for _, j := range r.jobs {
			if !j.StartedAt.Before(since) && sent[j.ID] != j.State && !goOn(podlog.Job{Name: j.Name, StartedAt: j.StartedAt, EndedAt: j.EndedAt}) {
				return nil
			}
			sent[j.ID] = j.State
		}
		if !follow || !r.goneAt.IsZero() {
			break
		}
		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

func (m *model) elect() {
	l := m.newLeader()
	l.Logs = m
	l.HasPod = func(_ context.Context, name string) bool {
		_, isThere := m.find(func(r *modelRunner) bool { return r.name == name && r.goneAt.IsZero() })
		return isThere
	}
	l.JobOn = func(_ context.Context, _ poolkey.Pool, name string) job.Job {
		r, _ := m.find(func(r *modelRunner) bool { return r.name == name && r.pool.isTold })
		return r.last().Job
	}
	for _, r := range m.runners {
		r.listed, r.wasListedBusy, r.missesTheLastLease = sighting(r.pod, r.pool.config), false, false
	}
	m.leader = l.start()
}

func (m *model) disrupt(now time.Time, every int) {
	switch {
	case m.leader == nil && !now.Before(m.returnAt):
		m.elect()
	case m.leader == nil:
	case every > 0 && m.random.IntN(every) == 0:
		if m.restarts++; m.random.IntN(3) == 0 {
			m.leader.stop()
		} else {
			m.leader.kill()
			for _, r := range m.runners {
				r.missesTheLastLease = now.Sub(r.pod.CreationTimestamp.Time) <= 2*time.Second
			}
		}
		m.leader, m.returnAt = nil, now.Add(time.Duration(12+m.random.IntN(30))*time.Second)
	default:
		m.leader.renewLease()
	}
}

// work moves the pods and the jobs on. While it drains, idle runners go too.
func (m *model) work(now time.Time, drains bool) {
	m.world.Lock()
	defer m.world.Unlock()
	m.runners = slices.DeleteFunc(m.runners, func(r *modelRunner) bool { return !r.goneAt.IsZero() && now.Sub(r.goneAt) > 2*time.Minute })
	free := map[*modelPool]int{}
	for _, r := range m.runners {
		p, j := r.pool, r.last()
		if !r.goneAt.IsZero() {
			continue
		}
		switch p.held++; {
		case j.State == job.Running && now.Sub(j.StartedAt) >= j.length:
			j.State, j.EndedAt, j.HeardAt, j.Conclusion = job.Ended, now, now, history.ResultSuccess
			p.jobs, p.busy = p.jobs+1, p.busy+int64(j.length/time.Second)
			if p.config.IsEphemeral() {
				m.end(r, now)
			}
		case j.State == job.Running:
		case !r.leavesAt.IsZero():
			if !now.Before(r.leavesAt) {
				m.end(r, now)
			}
		case len(p.queue) > 0 && !now.Before(r.onlineAt):
			j, p.queue = p.queue[0], p.queue[1:]
			j.State, j.StartedAt, j.RunnerName, r.jobs = job.Running, now, r.name, append(r.jobs, j)
		case m.leader != nil && (drains || free[p] > len(p.queue) && now.Sub(later(j.EndedAt, r.onlineAt)) > 5*time.Minute):
			r.pod = r.pod.DeepCopy()
			r.pod.Annotations = map[string]string{v1alpha1.AnnotationUnregistered: "true"}
			r.leavesAt, r.listed = now.Add(3*time.Second), sighting(r.pod, p.config)
			m.leader.See(r.listed)
		default:
			free[p]++
		}
	}
	for _, p := range m.pools {
		for ; m.leader != nil && !drains && free[p] <= len(p.queue); free[p]++ { // Each keeps a warm runner.
			m.made++
			pod := newPod(p.name, "ci", fmt.Sprint("ci-", m.made))
			r := &modelRunner{pool: p, pod: pod, name: installation.RunnerName(pod), listed: sighting(pod, p.config)}
			r.onlineAt, m.runners = now.Add(time.Duration(3+m.random.IntN(8))*time.Second), append(m.runners, r)
			m.leader.See(r.listed)
		}
	}
}

func (m *model) end(r *modelRunner, now time.Time) {
	if r.goneAt = now; m.leader != nil {
		gone := sighting(exited(r.pod, 0, "Completed"), r.pool.config)
		gone.IsGone, gone.HasJob = true, r.wasListedBusy && r.pool.config.IsEphemeral()
		m.leader.See(gone)
	} else if r.missesTheLastLease && !r.pool.isInSet && len(r.jobs) > 0 {
		r.pool.atRisk++
	}
}

func (m *model) tell(now time.Time) {
	if m.leader == nil || now.Unix()%5 != 0 {
		return
	}
	m.world.Lock()
	defer m.world.Unlock()
	for _, r := range m.runners {
		if r.leavesAt.IsZero() && r.goneAt.IsZero() {
			if now.Unix()%15 == 0 {
				r.listed.IsOnline, r.listed.HasJob, r.listed.ListedAt = !now.Before(r.onlineAt), r.last().State == job.Running, now
			}
			r.listed.IsAnnounced, r.wasListedBusy = r.pool.isTold, r.wasListedBusy || r.listed.HasJob
			m.leader.See(r.listed)
		}
		for _, j := range r.jobs[max(len(r.jobs)-30, 0):] {
			if word := (Word{Job: j.Job}); r.pool.isInSet {
				word.Set = poolkey.PoolOf(r.pod)
				m.leader.Hear(word)
			} else if r.pool.isTold {
				m.leader.Hear(word)
			}
		}
	}
}

// run takes the jobs in the order of their arrival, and restarts the leader about once in that many seconds.
func (m *model) run(jobs []*modelJob, restartEvery int) {
	time.Sleep(500 * time.Millisecond)
	began, ended := history.Second(time.Now()), time.Time{}
	for ended.IsZero() || time.Since(ended) < 10*time.Minute {
		now := history.Second(time.Now())
		for ; len(jobs) > 0 && jobs[0].arrival <= now.Sub(began); jobs = jobs[1:] {
			p := m.pools[jobs[0].pool%len(m.pools)]
			jobs[0].CreatedAt, p.queue = now, append(p.queue, jobs[0])
		}
		drains := len(jobs) == 0 && !slices.ContainsFunc(m.pools, func(p *modelPool) bool { return len(p.queue) > 0 })
		m.disrupt(now, restartEvery)
		m.work(now, drains)
		m.tell(now)
		if len(m.runners) == 0 && drains && ended.IsZero() {
			ended, restartEvery = now, 0
		}
		time.Sleep(time.Until(now.Add(1500 * time.Millisecond)))
	}
	m.leader.stop()
	time.Sleep(time.Hour) // The metrics' series go.
}

func (m *model) check() {
	for _, p := range m.pools {
		got := m.sum(usage.Query{Home: home, Namespace: p.name, Detail: usage.ByRepository})
		held := got.Busy.Seconds + got.Idle.Seconds + got.Starting.Seconds
		m.Logf("%-17s %5d of %5d jobs, busy %d of %d s, held %d of %d s", p.name, got.Jobs, p.jobs, got.Busy.Seconds, p.busy, held, p.held)
		assert.LessOrEqual(m, got.Jobs, p.jobs, "jobs of %s", p.name)
		assert.GreaterOrEqual(m, got.Jobs, p.jobs-p.atRisk, "jobs of %s", p.name)
		assert.LessOrEqual(m, p.atRisk, int64(2))
		assert.InEpsilon(m, p.busy, got.Busy.Seconds, 0.01, "busy time of %s", p.name)
		assert.InEpsilon(m, p.held, held, 0.01, "all time of %s", p.name)
		if p.isTold {
			assert.Equal(m, got.Jobs, got.Waits.Count(), "waits of %s", p.name)
		}
	}
	m.Logf("%d restarts, %d writes", m.restarts, m.writes.Load())
}

func TestEachJobCountsOnceThroughRestarts(t *testing.T) {
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			m, jobs := newModel(t, seed), []*modelJob{}
			time.Sleep(23*time.Hour + 20*time.Minute) // A day ends on the way.
			for id := range 1000 {
				longest := []int{10, 60, 600}[m.random.IntN(3)]
				jobs = append(jobs, &modelJob{
					Job:     job.Job{ID: int64(id + 1), Repository: fmt.Sprint("acme/app-", id%7), Name: fmt.Sprint("test-", id%11)},
					arrival: time.Duration(id/5) * 20 * time.Second, length: time.Duration(1+m.random.IntN(longest)) * time.Second,
					pool: m.random.IntN(len(m.pools)),
				})
			}
			m.run(jobs, 200)
			m.check()
			assert.Greater(t, m.restarts, 10)
			assert.Equal(t, m.total().Busy, m.sum(usage.Query{Home: home, Detail: usage.ByJob}).Busy)
		})
	}
}
