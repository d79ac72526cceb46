//go:build chaos

package scenarios

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/internal/operator"
)

var (
	chaosSeed  = flag.Uint64("chaos.seed", 1, "seed of the chaos run; 0 picks one")
	chaosTime  = flag.Duration("chaos.time", 0, "how long the chaos run goes on after each disruption has had a turn")
	chaosGuard = flag.Bool("chaos.guard", true, "false turns the busy guard off, to show that the run can fail")
	chaosRace  = flag.Bool("chaos.race", false, "build the operator with the race detector, which needs a C compiler")
)

// chaos is one run. Its seed fixes the choices, though not how they interleave with the cluster.
type chaos struct {
	// The first team uses the operator's token, and the second an App of its own. The neighbor does all it can wrong.
	*team
	second, neighbor *team
	app              string
	// always is the fault that lasts for the whole run.
	always githubsim.Fault
	// otherHost is a second GitHub, with the same organization and none of its runners.
	otherHost    *githubsim.Server
	otherHostURL string

	random *rand.Rand
	// pools have a fixed size, and scaled an autoscaler. cached and spare are one of each.
	pools, scaled []*pool
	cached, spare *pool
	// inSets are those of the pools that have a scale set.
	inSets    []*pool
	placement string
	revision  int
	// exposed runs on a node that disruptions take away.
	exposed     *pool
	exposedNode string
	// lookalike is a pod that is no runner of Paddock's or ARC's, though it looks like one.
	lookalike types.UID

	// met counts, for each disruption, the turns that met both a busy and a starting runner.
	met, turns map[string]int
	// doomed are the jobs that a disruption has itself ended, or has left in a run that is over.
	doomed []int64
	// recorded are the runners whose job a history has shown as killed. A history goes with its pool.
	recorded []string
}

// victims are the runners that a disruption is aimed at.
type victims struct {
	pool           *pool
	busy, starting string
	job            int64
}

// The run has two replicas and two teams, one with the operator's token and one with an App, at the default budgets for
// GitHub. A third team has an unreadable object, a huge pool under a small quota, and a credential that hangs.
// Deliveries are lost, late and repeated. In two turns of three, GitHub calls busy runners idle and accepts their removal.
func TestChaos(t *testing.T) {
	aloneOnCluster(t) // It restarts the API server.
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
	c.checkJobs()
	c.checkNothingIsLeft()
}

// defaultBudgets undo what the scenarios otherwise allow themselves at GitHub.
func defaultBudgets() (flags []string) {
	all := pflag.NewFlagSet("", pflag.PanicOnError)
	new(operator.Options).AddFlags(all)
	for _, name := range []string{"github-reads-per-hour", "github-removals-per-minute"} {
		flags = append(flags, "--"+name+"="+all.Lookup(name).DefValue)
	}
	return flags
}

func startChaos(t *testing.T, seed uint64) *chaos {
	t.Helper()
	options := withReceiver(harness.Options{Values: twoReplicas(provideAccount, harness.ScaleSets, trustEachOther).Values, Args: slices.Concat(defaultBudgets(),
		[]string{"--patience=2s", "--job-check-interval=2s", "--job-discovery-interval=2s", "--backoff-base=1s", "--backoff-stable-period=2s", "--start-deadline=30s"})})
	if !*chaosGuard {
		options.Args = append(options.Args, "--busy-wait-limit=0")
	}
	if *chaosRace {
		var err error
		options.Version, err = harness.TodayWithRaceDetector(t.Context())
		require.NoError(t, err)
	}
	c := &chaos{team: install(t, options), random: rand.New(rand.NewPCG(seed, 0)), met: map[string]int{}, turns: map[string]int{}}

	c.addOtherHost()
	c.startReplica()
	c.startReplica()
	c.namespace = c.addNamespace(allowedScopes)
	c.GitHub.Configure(func(s *githubsim.Settings) {
		s.RateLimit, s.MessagePoll, s.SessionLife = 5000, time.Second, 2*time.Second
	})
	c.Hook.Schedule = unreliable(rand.New(rand.NewPCG(seed, 1)))
	c.GitHub.SetHook(c.Hook)
	_, c.placement = c.addNodes("a", "b", "c")
	c.addTeams()
	c.addNeighbor()
	return c
}

func (c *chaos) addOtherHost() {
	name := "other." + c.Name + ".test"
	c.otherHost, c.otherHostURL = githubsim.New(), "http://"+name
	// It gives no token, since a runner that registered there would stay for the wait limit.
	c.otherHost.SetFault(githubsim.When(func(r *http.Request) bool { return r.Method == http.MethodPost }, githubsim.Outage()))
	c.Network.Add(name, c.otherHost)
	c.Cleanup(func() { c.Network.Remove(name) })
	c.Args = append(c.Args, "--allowed-github-hosts="+c.otherHostURL)
}

func (c *chaos) addTeams() {
	var err error
	c.second = c.other("")
	c.app, err = c.GiveApp(c.ctx, c.second.namespace, "github", "acme")
	require.NoError(c, err)
	c.second.create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep}, spec: {minAvailable: 2, selector: {}}}")

	add := func(tm *team, p pool, label string) *pool {
		p.pod, p.config = c.placement, p.config+"labels: ["+label+"]"
		return tm.add(p)
	}
	for _, p := range []pool{
		{name: "set"}, {name: "plain", kind: statefulSet}, {name: "deploy", kind: deployment}, {name: "hooks", config: oldHooks + ", "},
		{name: "jit", config: jit + ", "},
	} {
		p.replicas = 3
		c.pools = append(c.pools, add(c.team, p, p.name))
	}
	c.cached = add(c.second, pool{name: "cached", replicas: 3, config: ownCredential + ", ", spec: caches("Retain", "Delete", "cache")}, "cached")
	c.pools = append(c.pools, c.cached,
		add(c.second, pool{name: "lasting", replicas: 3, config: ownCredential + ", ephemeral: false, "}, "lasting"))

	c.inSets = []*pool{
		c.add(pool{name: "queue", replicas: 3, pod: c.placement, config: inSet + ", labels: [self-hosted]"}),
		c.second.add(pool{name: "arc", kind: autoscalingSet, replicas: 3, pod: c.placement, config: "runnerScaleSetLabels: [self-hosted]"}),
	}
	c.pools = append(c.pools, c.inSets...)
	c.exposed = c.add(pool{name: "exposed", replicas: 2, config: "labels: [exposed]", pod: c.addExposedNode()})
	c.create(`{apiVersion: v1, kind: Pod, metadata: {name: lookalike, labels: {actions-runner: ""}}, spec: {terminationGracePeriodSeconds: 1,
		containers: [{name: runner, image: ` + nodesim.ImageHang + `, env: [{name: RUNNER_REPO, value: acme/app}]}]}}`)
	c.lookalike = get[corev1.Pod](c.team, "lookalike").UID

	// Jobs with the label "scaled" pass over a broken pool, fill a small one and overflow to the last.
	c.spare = add(c.team, pool{name: "spare", replicas: 1}, "spare").autoscale(1, 1, followJobs)
	c.scaled = []*pool{
		c.spare,
		c.add(pool{name: "warm", pod: c.placement, config: inSet + ", labels: [self-hosted]", spec: caches("Retain", "Delete", "cache")}).autoscale(0, 3, ""),
		c.second.add(pool{name: "zero", kind: autoscalingSet, pod: c.placement, config: "maxRunners: 4, runnerScaleSetLabels: [self-hosted]"}),
		add(c.team, pool{name: "spot"}, "scaled").autoscale(0, 1, followJobs+", priority: 1"),
		add(c.second, pool{name: "rest", kind: deployment, config: ownCredential + ", "}, "scaled").autoscale(0, 4, followJobs+", "+ownCredential),
	}
	add(c.team, pool{name: "broken", config: "image: " + nodesim.ImageMissing + ", "}, "scaled").autoscale(0, 4, followJobs+", priority: 2")
}

func (c *chaos) addExposedNode() (placement string) {
	c.revision++
	names, placement := c.second.addNodes(fmt.Sprint(c.revision))
	c.exposedNode = names[0]
	return placement
}

// addNeighbor makes a team with an unreadable object, a huge pool that its quota refuses, and a credential that hangs.
func (c *chaos) addNeighbor() {
	c.neighbor = c.other(allowedScopes)
	token, err := c.GiveToken(c.ctx, c.neighbor.namespace, "github", "acme")
	require.NoError(c, err)
	c.always = githubsim.When(c.GitHub.Uses(token), githubsim.Hang())
	c.setFault()
	c.neighbor.addQuota("2")
	c.neighbor.add(pool{name: "huge", kind: deployment, replicas: 4000, config: ownCredential + ", labels: [huge]"})
	c.neighbor.add(pool{name: "greedy", config: ownCredential + ", labels: [scaled]"}).autoscale(0, 10000, followJobs+", priority: 9, "+ownCredential)
	c.neighbor.add(pool{name: "unreadable"})
	c.withoutChecks(func() {
		c.until(func() error { return c.neighbor.tryPatch(runnerSet, "unreadable", spoil[runnerSet]) })
	})
	c.neighbor.untilUnreadable(runnerSet, "unreadable")
}

func (c *chaos) setFault(faults ...githubsim.Fault) {
	c.GitHub.SetFault(githubsim.InTurn(append(faults, c.always)...))
}

// turn makes sure of a busy and a starting runner, disrupts them, and lets both go on while it lasts.
func (c *chaos) turn(d disruption) {
	p := c.pools[c.random.IntN(len(c.pools))]
	if d.aim != nil {
		p = d.aim(c)
	}
	p.untilSettled()
	// In two turns of three, GitHub does not know of the jobs, or forgets them, and accepts their runners' removal.
	lag := [][2]time.Duration{{time.Minute, 0}, {0, time.Second}, {0, 0}}[c.random.IntN(3)]
	c.GitHub.Configure(func(s *githubsim.Settings) { s.BusyLag, s.BusyLapse = lag[0], lag[1] })

	v := victims{pool: p, job: c.holdOne(p)}
	short, resume := c.holdOne(p), c.Nodes.Pause(p.tm.namespace)
	v.busy = podOf(c.GitHub.Job(v.job).Runner)
	_ = p.tm.deletePod(podOf(c.GitHub.Job(short).Runner)) // Refused, and so a persistent runner too goes after its job.
	c.GitHub.Finish(short)
	c.untilTrue("a runner is starting", func() bool { v.starting = p.startingPod(); return v.starting != "" })
	for range 2 + c.random.IntN(6) {
		labels := strings.Fields("set plain deploy hooks cached lasting jit queue arc zero zero scaled scaled scaled")
		c.queue(time.Duration(200+c.random.IntN(1500))*time.Millisecond, labels[c.random.IntN(len(labels))])
	}

	c.turns[d.name]++
	if c.GitHub.Job(v.job).Status == githubsim.StatusRunning && p.startingPod() != "" {
		c.met[d.name]++
	}
	undo := d.do(c, v)
	resume()
	time.Sleep(time.Duration(1000+c.random.IntN(1500)) * time.Millisecond) // The length of the disruption, not a wait for anything.
	if undo != nil {
		undo()
	}
	if !slices.Contains(c.doomed, v.job) {
		c.GitHub.Finish(v.job)
	}
	c.readHistories()
}

func (c *chaos) readHistories() {
	for _, job := range append(c.history(), c.second.history()...) {
		if job.Cause != "" && !slices.Contains(c.recorded, job.Runner) {
			c.recorded = append(c.recorded, job.Runner)
		}
	}
}

// holdOne returns a job that runs in the pool. One can be lost as it starts, to a removal from an earlier turn.
func (c *chaos) holdOne(p *pool) int64 {
	for {
		id := c.queue(githubsim.Held, p.name)
		c.untilTrue("a job runs in "+p.name, func() bool { job := c.GitHub.Job(id); return job.Worked || job.Status == githubsim.StatusCompleted })
		if job := c.GitHub.Job(id); job.Status == githubsim.StatusRunning && job.Removed.IsZero() {
			return id
		}
	}
}

func (p *pool) startingPod() string {
	for _, pod := range p.tm.ungated() {
		if strings.HasPrefix(pod.Name, p.name+"-") && p.tm.Nodes.IsPaused(pod.UID) && pod.DeletionTimestamp == nil {
			return pod.Name
		}
	}
	return ""
}

// wasInTheWindow reports whether GitHub accepted the removal of a job's runner before its pod had announced it for a second.
func wasInTheWindow(job githubsim.Job) bool {
	return !job.Removed.IsZero() && (job.Acquired.IsZero() || job.Removed.Sub(job.Acquired) < time.Second)
}

func (c *chaos) checkJobs() {
	jobs := func() []githubsim.Job {
		return slices.DeleteFunc(c.GitHub.Jobs(""), func(job githubsim.Job) bool { return slices.Contains(c.doomed, job.ID) })
	}
	untilEqual(c.team, "stranded jobs", nil, func() []githubsim.Job {
		return slices.DeleteFunc(jobs(), func(job githubsim.Job) bool { return job.Status == githubsim.StatusCompleted })
	})
	var (
		inWindow, hooksDown int
		unexplained         []githubsim.Job
		used                = map[string]bool{}
	)
	for _, job := range jobs() {
		assert.False(c, used[job.Runner], "runner %s has had two jobs", job.Runner)
		switch used[job.Runner] = !strings.HasPrefix(job.Runner, "lasting-"); {
		case job.Conclusion == githubsim.ConclusionSuccess:
		case wasInTheWindow(job):
			inWindow++
			c.mayKill(job.ID)
		// The container hooks call the API server themselves, and no operator can save a job that finds it down.
		case job.Removed.IsZero() && job.Error != "" && job.Error != githubsim.LostCommunication && !strings.Contains(job.Error, "already exists") && c.overlapsAPIOutage(job.Started, job.Stopped):
			hooksDown++
			c.mayKill(job.ID)
		default:
			unexplained = append(unexplained, job)
		}
	}
	c.Logf("%d jobs, and %d more that a disruption ended itself: %d killed or failed, %d lost within the window, %d found the API server down; none stranded",
		len(jobs()), len(c.doomed), len(unexplained), inWindow, hooksDown)
	for _, d := range disruptions() {
		c.Logf("%-28s %d turns, %d of them on a busy and a starting runner", d.name, c.turns[d.name], c.met[d.name])
		assert.Positive(c, c.met[d.name], d.name)
	}
	c.mayKill(c.doomed...)
	assert.Empty(c, unexplained)
	untilEqual(c.team, "killed jobs that no history has", nil, func() []githubsim.Job {
		c.readHistories()
		return slices.DeleteFunc(c.killedJobs(), func(job githubsim.Job) bool { return slices.Contains(c.recorded, job.Runner) })
	})
	assert.Empty(c, slices.DeleteFunc(c.GitHub.OrphanedJobs(), func(id int64) bool { return c.GitHub.Job(id).Killed }), "no set goes under a job")
	c.Logf("all %d killed jobs are recorded", len(c.killedJobs()))
	// Two turns in three hide the jobs from Paddock, which no real GitHub does so often.
	assert.LessOrEqual(c, inWindow, len(jobs())/20, "more than one job in twenty was lost within the window")
}

func (c *chaos) checkNothingIsLeft() {
	total := 0
	for _, p := range slices.Concat(c.pools, c.scaled, []*pool{c.exposed}) {
		p.untilSettled()
		total += p.replicas
	}
	untilEqual(c.team, "offline registrations", nil, func() []githubsim.Runner {
		return slices.DeleteFunc(c.GitHub.Runners(""), func(r githubsim.Runner) bool { return r.Online })
	})
	untilEqual(c.team, "registrations", total, func() int { return len(c.GitHub.Runners("")) })

	assert.Equal(c, c.lookalike, get[corev1.Pod](c.team, "lookalike").UID)
	require.NoError(c, c.deletePod("lookalike"))
	c.neighbor.patchNamespace(fmt.Sprintf(`{"labels":{%q:"disabled"}}`, v1alpha1.LabelOptIn))
	c.kubectl("delete", "namespace", c.neighbor.namespace, "--wait=false")
	for _, tm := range []*team{c.team, c.second} {
		tm.kubectl("delete", "hra,runnersets,rdeploy,statefulsets,autoscalingrunnersets", "--all", "--wait=false")
	}
	c.untilEmpty()
	c.untilNoSet()
	c.second.kubectl("delete", "secret", "github")
	c.second.untilEmpty()
	c.untilTrue("the neighbor's namespace is gone", func() bool {
		return apierrors.IsNotFound(c.Client.Get(c.ctx, client.ObjectKey{Name: c.neighbor.namespace}, &corev1.Namespace{}))
	})
	c.Logf("counts converged, and nothing is left over")
}
