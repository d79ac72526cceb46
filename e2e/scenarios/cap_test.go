package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

// mostAtOnce is the largest number of the namespace's runners that have run at one time.
func (tm *team) mostAtOnce() (most int) {
	type change struct {
		at time.Time
		by int
	}
	var changes []change
	for kind, by := range map[nodesim.EventKind]int{nodesim.Started: 1, nodesim.Ended: -1} {
		for _, event := range tm.Nodes.History(tm.namespace, kind) {
			changes = append(changes, change{event.At, by})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })
	running := 0
	for _, c := range changes {
		running += c.by
		most = max(most, running)
	}
	return most
}

func TestTheCapHoldsOverAllPoolsAndThroughARestart(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := start(t, harness.Options{})
		tm.setPolicy("max-runners=3")
		pools := []*pool{
			tm.add(pool{name: "a", replicas: 3}), tm.add(pool{name: "b", kind: deployment, replicas: 3, config: jit}),
			tm.add(pool{name: "c", kind: statefulSet, replicas: 3}),
		}
		assert.Contains(t, tm.untilEvent(v1alpha1.ReasonCapped), "may have 3 runners")
		stop := tm.keepQueueFull(100 * time.Millisecond)
		tm.untilTrue("each pool has had turns", func() bool {
			return !slices.ContainsFunc(pools, func(p *pool) bool {
				return !slices.ContainsFunc(tm.starts(), func(e nodesim.Event) bool { return strings.HasPrefix(e.Pod.Name, p.name+"-") })
			})
		})
		tm.restart()
		tm.run(6)
		stop()
		untilEqual(tm, "queued jobs", 0, func() int { return len(tm.GitHub.Jobs(githubsim.StatusQueued)) })
		tm.untilOnline("", 3)
		assert.Equal(t, 3, tm.mostAtOnce())

		// A lower cap takes the idle runners, and leaves the job.
		job := tm.queue(githubsim.Held)
		tm.untilTrue("the job runs", func() bool { return tm.GitHub.Job(job).Worked })
		tm.setPolicy("max-runners=0")
		tm.untilOnline("", 1)
		tm.afterPasses()
		tm.finish(job)
		tm.setPolicy("max-runners-")
		tm.untilOnline("", 9)
	})
}

func TestSpareRunnersGiveWayToJobsAndRoomGoesByPriority(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		tm.setPolicy("max-runners=2")
		spare := tm.add(pool{name: "spare", config: "labels: [spare]"}).autoscale(2, 2, followJobs+", priority: 100")
		spare.untilScaledTo(2)
		low := tm.add(pool{name: "low", config: "labels: [low]"}).autoscale(0, 5, followJobs)
		high := tm.add(pool{name: "high", kind: deployment, config: "labels: [high]"}).autoscale(0, 5, followJobs+", priority: 5")

		first := tm.queue(githubsim.Held, "low")
		low.untilRunsOn(first)
		assert.Len(t, tm.online("spare"), 1, "one job displaces one runner")
		second := tm.queue(githubsim.Held, "low")
		low.untilRunsOn(second)

		later, urgent := tm.queue(githubsim.Held, "low"), tm.queue(githubsim.Held, "high")
		low.untilReason(v1alpha1.ReasonCapped)
		high.untilReason(v1alpha1.ReasonCapped)
		tm.finish(first)
		high.untilRunsOn(urgent)
		assert.Equal(t, githubsim.StatusQueued, tm.GitHub.Job(later).Status)
		tm.finish(second)
		low.untilRunsOn(later)
		tm.finish(urgent, later)
		spare.untilSettled()
		assert.Equal(t, 2, tm.mostAtOnce())
	})
}

func TestSpareRunnersWithoutANodeGiveWayToo(t *testing.T) {
	inMemory(t, func(t *testing.T) {
		tm := startWithHook(t, harness.Options{})
		tm.setPolicy("max-runners=1")
		tm.add(pool{name: "gpu", replicas: 1, pod: "nodeSelector: {nowhere: at-all}"}).untilReason(v1alpha1.ReasonUnschedulable)
		tm.add(pool{}).autoscale(0, 1, followJobs)
		tm.run(1)
	})
}

// upAtTheCap makes a pool of four, of which the namespace's cap lets three run with the label old.
func (tm *team) upAtTheCap(kind string) *pool {
	tm.setPolicy("max-runners=3")
	p := tm.add(pool{kind: kind, replicas: 4, config: "labels: [old]"})
	p.untilReason(v1alpha1.ReasonCapped)
	untilEqual(tm, "available runners", 3, func() int32 { return p.status().AvailableReplicas })
	return p
}

func TestAPoolAtTheCapRollsOutOneByOneAndKeepsItsRoom(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		p := tm.upAtTheCap(kind)
		tm.add(pool{name: "rival"}).autoscale(2, 2, "priority: 1").untilReason(v1alpha1.ReasonCapped)

		resume := tm.Nodes.Pause(tm.namespace)
		defer resume()
		p.reconfigure("labels: [new]")
		tm.untilTrue("a successor is ungated", func() bool {
			return slices.ContainsFunc(tm.ungated(), func(pod corev1.Pod) bool {
				return strings.Contains(pod.Annotations[v1alpha1.AnnotationConfig], "new")
			})
		})
		tm.afterPasses()
		assert.Len(t, tm.online("old"), 2, "no other goes until that one is online")
		resume()
		tm.untilOnline("new", 3)
		assert.Equal(t, 3, tm.mostAtOnce())
	}, runnerSet, deployment)
}

func TestABrokenTemplateCostsAPoolAtTheCapOneRunner(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		p := tm.upAtTheCap(kind)
		tm.add(pool{name: "rival"}).autoscale(2, 2, "priority: 1").untilReason(v1alpha1.ReasonCapped)
		p.reconfigure("labels: [broken], image: " + nodesim.ImageCrash)
		p.untilReason(v1alpha1.ReasonCrashLoop)
		tm.afterPasses()
		assert.Len(t, tm.online("old"), 2)
	}, runnerSet, deployment)
}

func TestARolloutGoesOnWhenAJobHasTakenItsRoom(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithHook(t, harness.Options{})
		p := tm.upAtTheCap(kind)

		// The rollout waits for a successor that cannot start yet, while a job takes some of its room.
		resume := tm.Nodes.Pause(tm.namespace)
		defer resume()
		p.reconfigure("labels: [new]")
		tm.untilTrue("an old runner has gone", func() bool { return len(tm.online("old")) < 3 })
		rival := tm.add(pool{name: "rival", config: "labels: [rival]"}).autoscale(0, 1, followJobs)
		job := tm.queue(githubsim.Held, "rival")
		tm.untilTrue("the job has its room", func() bool {
			return slices.ContainsFunc(tm.ungated(), func(pod corev1.Pod) bool { return pod.Name == "rival-0" })
		})
		resume()
		rival.untilRunsOn(job)
		tm.untilOnline("new", 2)
		tm.finish(job)
		assert.Equal(t, 3, tm.mostAtOnce())
	}, runnerSet, deployment)
}
