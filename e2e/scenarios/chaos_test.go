package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

var (
	chaosSeed  = flag.Uint64("chaos.seed", 1, "seed of the chaos run; 0 picks one")
	chaosTime  = flag.Duration("chaos.time", 0, "how long the chaos run goes on after each disruption has had a turn")
	chaosGuard = flag.Bool("chaos.guard", true, "false turns the busy guard off, to show that the run can fail")
	chaosRace  = flag.Bool("chaos.race", false, "build the operator with the race detector, which needs a C compiler")
)

// chaos is one run. Its seed fixes the choices, though not how they interleave with the cluster.
type chaos struct {
	*team
	random *rand.Rand
	pools  []*pool
	// met counts, for each disruption, the turns that met both a busy and a starting runner.
	met, turns map[string]int
	revision   int
}

// victims are the runners that a disruption is aimed at.
type victims struct {
	pool           *pool
	busy, starting string
}

type disruption struct {
	name string
	// do returns what undoes it, if anything.
	do func(*chaos, victims) (undo func())
}

func disruptions() []disruption {
	fault := func(name string, fault func() githubsim.Fault) disruption {
		return disruption{name, func(c *chaos, v victims) func() {
			c.GitHub.SetFault(fault())
			c.evictAll(v) // So that Paddock has something to ask.
			return func() { c.GitHub.SetFault(nil) }
		}}
	}
	return []disruption{
		{"scaling", func(c *chaos, v victims) func() {
			c.until(func() error { v.pool.replicas = c.random.IntN(2); return v.pool.tryApply() })
			return func() { v.pool.replicas = 3 + c.random.IntN(2); c.until(v.pool.tryApply) }
		}},
		{"template change", func(c *chaos, v victims) func() {
			c.revision++
			v.pool.pod = fmt.Sprintf("terminationGracePeriodSeconds: %d", 30+c.revision)
			c.until(v.pool.tryApply)
			return nil
		}},
		{"eviction", func(c *chaos, v victims) func() { c.evictAll(v); return nil }},
		fault("GitHub outage", githubsim.Outage),
		fault("GitHub rate limit", func() githubsim.Fault { return githubsim.SecondaryLimit(time.Now().Add(2 * time.Second)) }),
		fault("lost replies", githubsim.LostReplies),
		{"kill -9 of the operator", func(c *chaos, _ victims) func() { c.restart(); return nil }},
		{"API server restart", func(c *chaos, _ victims) func() {
			began := time.Now()
			require.NoError(c, c.RestartAPIServer(c.ctx))
			c.apiOutages = append(c.apiOutages, [2]time.Time{began, time.Now()})
			return nil
		}},
	}
}

func TestChaos(t *testing.T) {
	// Not parallel: it restarts the API server.
	seed := *chaosSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("seed %d", seed)
	c := startChaos(t, seed)
	// Each disruption has a turn in each round.
	for round, end := 0, time.Now().Add(*chaosTime); round == 0 || time.Now().Before(end); round++ {
		all := disruptions()
		c.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		for _, d := range all {
			c.turn(d)
		}
	}
	c.check()
}

func startChaos(t *testing.T, seed uint64) *chaos {
	t.Helper()
	options := withReceiver(harness.Options{Values: []string{provideAccount}, Args: append([]string{"--backoff-base=1s", "--backoff-stable-period=2s"}, quickHealing...)})
	if !*chaosGuard {
		options.Args = append(options.Args, "--busy-wait-limit=0")
	}
	if *chaosRace {
		var err error
		options.Version, err = harness.TodayWithRaceDetector(t.Context())
		require.NoError(t, err)
	}
	c := &chaos{team: start(t, options), random: rand.New(rand.NewPCG(seed, 0)), met: map[string]int{}, turns: map[string]int{}}
	c.Hook.Schedule = unreliable(rand.New(rand.NewPCG(seed, 1)))
	c.GitHub.SetHook(c.Hook)
	for _, p := range []pool{
		{name: "set"}, {name: "plain", kind: statefulSet}, {name: "deploy", kind: deployment}, {name: "hooks", config: oldHooks + ", "},
	} {
		p.replicas, p.config = 3, p.config+"labels: ["+p.name+"]"
		c.pools = append(c.pools, c.add(p))
	}
	c.add(pool{name: "scaled", kind: deployment, config: "labels: [scaled]"}).autoscale(0, 4, followJobs)
	return c
}

// turn makes sure of a busy and a starting runner, disrupts them, and lets both go on while it lasts.
func (c *chaos) turn(d disruption) {
	p := c.pools[c.random.IntN(len(c.pools))]
	p.untilSettled()
	busy, short := c.queue(githubsim.Held, p.name), c.queue(githubsim.Held, p.name)
	c.untilTrue("two jobs run", func() bool { return c.GitHub.Job(busy).Worked && c.GitHub.Job(short).Worked })
	resume := c.Nodes.Pause(c.namespace)
	c.finish(short)
	v := victims{pool: p, busy: podOf(c.GitHub.Job(busy).Runner)}
	c.untilTrue("a runner is starting", func() bool { v.starting = c.startingPod(p); return v.starting != "" })
	for range 2 + c.random.IntN(6) {
		label := []string{"set", "plain", "deploy", "hooks", "scaled", "scaled"}[c.random.IntN(6)]
		c.queue(time.Duration(200+c.random.IntN(1500))*time.Millisecond, label)
	}

	c.turns[d.name]++
	if c.GitHub.Job(busy).Status == githubsim.StatusRunning && c.startingPod(p) != "" {
		c.met[d.name]++
	}
	undo := d.do(c, v)
	resume()
	time.Sleep(time.Duration(1000+c.random.IntN(1500)) * time.Millisecond) // The length of the disruption, not a wait for anything.
	if undo != nil {
		undo()
	}
	c.GitHub.Finish(busy)
}

// podOf undoes the naming of a runner: the pod's name, a mark and a hash.
func podOf(runner string) string {
	parts := strings.Split(runner, "-")
	return strings.Join(parts[:len(parts)-2], "-")
}

func (c *chaos) startingPod(p *pool) string {
	for _, pod := range c.released() {
		if strings.HasPrefix(pod.Name, p.name+"-") && pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil {
			return pod.Name
		}
	}
	return ""
}

// evictAll goes for the victims and the rest of their pool. Refusals are expected.
func (c *chaos) evictAll(v victims) {
	for _, name := range append([]string{v.busy, v.starting}, v.pool.podNames()...) {
		_ = c.evict(name)
	}
}

func (c *chaos) check() {
	c.untilTrue("every job has ended", func() bool { return len(c.GitHub.Jobs(githubsim.StatusCompleted)) == len(c.GitHub.Jobs("")) })
	all, runners := c.GitHub.Jobs(""), map[string]bool{}
	failed := slices.DeleteFunc(slices.Clone(all), func(job githubsim.Job) bool { runners[job.Runner] = true; return job.Conclusion == "success" })
	// The container hooks call the API server themselves, and no operator can save a job that finds it down.
	unexplained := slices.DeleteFunc(slices.Clone(failed), func(job githubsim.Job) bool {
		return job.Error != "" && !strings.Contains(job.Error, "already exists") && c.overlapsAPIOutage(job.Started, job.Stopped)
	})
	c.Logf("%d jobs on %d runners: %d killed; %d failed, %d of them as their hooks found the API server down",
		len(all), len(runners), len(c.killedJobs()), len(failed), len(failed)-len(unexplained))
	for _, d := range disruptions() {
		c.Logf("%-24s %d turns, %d of them on a busy and a starting runner", d.name, c.turns[d.name], c.met[d.name])
		assert.Positive(c, c.met[d.name], d.name)
	}
	assert.Empty(c, unexplained)
	assert.Len(c, runners, len(all), "each job ran once, on a runner of its own")

	total := 0
	for _, p := range append(c.pools, &pool{tm: c.team, kind: deployment, name: "scaled"}) {
		p.untilSettled()
		total += p.replicas
	}
	untilEqual(c.team, "pods and registrations", []int{total, total}, func() []int { return []int{len(c.pods()), len(c.GitHub.Runners(""))} })
	c.kubectl("delete", "hra,runnersets,rdeploy,statefulsets", "--all", "--wait=false")
	c.untilEmpty()
	c.Logf("counts converged, and nothing is left over")
}
