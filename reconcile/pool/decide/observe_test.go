package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

var (
	deadline, patience = defaults().Pool.StartDeadline, defaults().Pool.Patience
	outage             = condition.New(v1alpha1.ReasonGitHubUnavailable, "502")
)

func (b *bench) listsFail(problem condition.State, inARow int) {
	b.config.ListProblem, b.config.ListFailures = problem, inARow
}

func TestEveryStateOfAPod(t *testing.T) {
	for name, c := range map[string]struct {
		pod    string
		change func(*bench)
		after  time.Duration
		want   plan.State
	}{
		"at the gate":                  {pod: "G", want: plan.Gated},
		"without a node, however long": {pod: "U", after: time.Hour, want: plan.Unstarted},
		"unable to start":              {pod: "P", after: deadline - 1, want: plan.Unstarted},
		"unable to start in time":      {pod: "P", after: deadline, want: plan.Dead},
		"not listed yet":               {pod: "S", after: deadline - 1, want: plan.Starting},
		"not listed in time":           {pod: "S", after: deadline, want: plan.Dead},
		"not connected yet":            {pod: "O", after: deadline - 1, want: plan.Offline},
		"not connected in time":        {pod: "O", after: deadline, want: plan.Dead},
		"idle":                         {pod: "I", after: time.Hour, want: plan.Idle},
		"busy":                         {pod: "B", after: time.Hour, want: plan.Busy},
		"busy, with its connection lost": {
			"B", func(b *bench) { b.at(0).Sighting.Online = false }, time.Hour, plan.Busy,
		},
		"unlisted while lists fail": {"S", func(b *bench) { b.listsFail(outage, 1) }, time.Hour, plan.Starting},
		"unlisted before the first list": {
			"S", func(b *bench) { b.at(0).Sighting.At = time.Time{} }, time.Hour, plan.Starting,
		},
		"ended": {
			"B", func(b *bench) { setRunner(b.at(0).Object, exited(0)) }, 0, plan.Leaving,
		},
		"unregistered": {
			"I", func(b *bench) { annotate(b.at(0).Object, v1alpha1.AnnotationUnregistered) }, 0, plan.Leaving,
		},
		"deleted": {
			"B", func(b *bench) { b.at(0).Object.DeletionTimestamp = &metav1.Time{Time: epoch} }, 0, plan.Leaving,
		},
		"made by another installation": {"B", func(b *bench) { b.at(0).Config = nil }, 0, plan.Foreign},
	} {
		b := newBench(1, c.pod)
		if c.change != nil {
			c.change(b)
		}
		b.now = b.now.Add(c.after)
		decision := decide.Step(b.memory, &b.Snapshot, b.now)
		decision.Choose(decide.Allowance{})
		outcome := decision.Conclude(decide.Trial{})
		assert.Equal(t, c.want, outcome.Pods[0].State, name)
	}
}

func TestAWriteCountsBeforeTheCacheShowsIt(t *testing.T) {
	b := newBench(1, "G")
	assert.Equal(t, "+", b.step().actions())
	assert.Equal(t, ".", b.step().actions(), "it is ungated once")

	b = newBench(1, "II")
	assert.Equal(t, ".-", b.step().actions())
	assert.Equal(t, "..", b.step().actions(), "it is retired once, and no other in its place")
}

func TestARunnerThatLosesItsConnectionGetsTheDeadlineAnew(t *testing.T) {
	b := newBench(1, "I").after(time.Hour)
	b.at(0).Sighting.Online = false
	b.step()
	assert.Equal(t, ".", b.after(deadline-time.Second).actions())
	assert.Equal(t, time.Second, b.RequeueAfter)
	assert.Equal(t, "-", b.after(time.Second).actions())
	assert.Empty(t, b.Failures, "it had started well")
}

func TestStartsAreTimedAndHoldTheirPlaceAtGitHub(t *testing.T) {
	b := newBench(2, "GI").step()
	assert.Equal(t, epoch, b.Registered[0].At, "the runner that was found online registered when it got its node")

	bind(b.at(0).Object, b.now)
	b.after(5 * time.Second)
	assert.Equal(t, b.now, b.Registered[0].At, "a slow one keeps its place")
	assert.True(t, b.Hurry[b.config])

	b.at(0).Sighting.Online = true
	assert.Equal(t, []time.Duration{7 * time.Second}, b.after(2*time.Second).StartTimes)
	assert.Empty(t, b.step().StartTimes)
	assert.Empty(t, b.Hurry, "nothing is awaited any more")
}

func TestCounts(t *testing.T) {
	b := newBench(5, "IBiSUGG")
	b.loseToken()
	want := v1alpha1.PoolStatus{
		DesiredReplicas: 5, Replicas: 5, UpdatedReplicas: 4, OutdatedReplicas: 1,
		ReadyReplicas: 3, AvailableReplicas: 2, BusyReplicas: 1,
	}
	assert.Equal(t, want, b.step().Status)
	assert.Equal(t, []int{5, 6}, b.Parked)
}

func TestAPoolIsForgottenWithItsLastPod(t *testing.T) {
	b := newBench(1, "B").step()
	b.Owner = decide.Owner{}
	assert.False(t, b.step().IsGone)
	b.Snapshot.Pods = nil
	assert.True(t, b.step().IsGone)
	assert.Zero(t, b.RequeueAfter)
	assert.Zero(t, b.memory.RememberedPods())

	b = newBench(1, "S").step()
	b.Group.Kind = v1alpha1.KindPod
	b.end(0, 1)
	b.step()
	b.Owner, b.Snapshot.Pods = decide.Owner{}, nil
	assert.False(t, b.step().IsGone, "a Job's next pod must find the failures of the last")
	assert.True(t, b.after(time.Minute).IsGone)
}
