package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// limits gives fixed answers, and keeps the last bid. Without any, every bid is granted.
type limits struct {
	start, yield, turns int
	bid                 decide.Bid
	wants               []int
}

func (l *limits) allowance(bid decide.Bid) decide.Allowance {
	if l == nil {
		return decide.Allowance{Start: len(bid.Ready)}
	}
	l.bid = bid
	turns := bid.Turns(l.start)
	for account, want := range turns {
		l.wants, turns[account] = append(l.wants, want), min(l.turns, want)
	}
	return decide.Allowance{Start: l.start, Yield: l.yield, Turns: turns}
}

// limit makes it a paced pool in a namespace that has a cap.
func (b *bench) limit(l *limits) *bench {
	b.limits, b.Namespace.MaxRunners, b.config.PacedAs = l, new(1), "account"
	for i := range b.Snapshot.Pods {
		b.at(i).Object.OwnerReferences = []metav1.OwnerReference{{Kind: v1alpha1.KindStatefulSet, Controller: new(true)}}
	}
	return b
}

func (b *bench) addOtherGate(slot int) {
	spec := &b.at(slot).Object.Spec
	spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: "example.test/queue"})
}

func TestTheCapAndThePaceKeepPodsGated(t *testing.T) {
	b := newBench(4, "GGGG").limit(&limits{start: 3, turns: 2}).step()
	assert.Equal(t, "++..", b.actions())
	assert.Len(t, b.Unused, 1, "the place that the pace left unused goes back")
}

func TestAPoolAsksForItsTurnsOnceWhateverConfigsItsPodsHave(t *testing.T) {
	l := &limits{start: 1}
	b := newBench(2, "bG").limit(l)
	old := *b.config
	b.at(0).Config, b.Configs = &old, append(b.Configs, &old)
	b.step().after(time.Second)
	assert.Equal(t, []int{1, 1}, l.wants)
}

func TestOnlyRunnersThatCanHaveNoJobGiveWay(t *testing.T) {
	l := &limits{yield: 3}
	assert.Equal(t, "x.-.-.", newBench(6, "UIIBIS").limit(l).step().actions())
	assert.Equal(t, 4, l.bid.Spare)
}

func TestARunnerThatHasBeenMutedForTheCapCountsAsGivenUp(t *testing.T) {
	l := &limits{yield: 1}
	b := newBench(2, "II").limit(l)
	b.at(1).Sighting.HasCustomLabels = true
	b.step()
	l.yield = 0
	b.step()
	assert.Len(t, l.bid.Removed, 1, "or the cap would ask for the other one too")
}

func TestAPoolBidsForRoomOnlyForPodsThatCanCome(t *testing.T) {
	l := &limits{}
	b := newBench(3, "I").limit(l).step()
	assert.Equal(t, 3, l.bid.Target)
	b.after(patience)
	assert.Equal(t, 1, l.bid.Target, "its pods are long missing")

	b = newBench(2, "GG").limit(l)
	b.addOtherGate(0)
	b.step()
	assert.Equal(t, 1, l.bid.Target, "one is behind another gate")
}

// newCappedRollout is a pool that its cap keeps at two outdated runners, and that has just retired the second.
func newCappedRollout(t *testing.T, l *limits) *bench {
	t.Helper()
	b := newBench(3, "iiG").limit(l)
	assert.Equal(t, "...", b.step().actions())
	assert.True(t, l.bid.IsRolling, "it says so before any runner goes")
	assert.Equal(t, ".-.", b.after(time.Second).actions())
	return b
}

func TestARolloutUnderACapWaitsForTheOldPodAndThenForItsSuccessor(t *testing.T) {
	l := &limits{turns: 9}
	b := newCappedRollout(t, l)
	assert.Equal(t, "...", b.after(time.Minute).actions(), "the pod is slow to go")
	assert.True(t, b.IsFreeingRoom)

	*b.at(1), l.start = b.newPod(1, 'G'), 1
	assert.Equal(t, ".+.", b.after(time.Minute).actions())
	l.start = 0
	assert.Equal(t, "...", b.after(time.Second).actions())
	assert.False(t, b.IsFreeingRoom)
	assert.Equal(t, "...", b.after(time.Minute).actions(), "its successor is not online yet")
}

func TestARolloutGoesOnWithoutASuccessorThatHasNoRoom(t *testing.T) {
	b := newCappedRollout(t, &limits{})
	*b.at(1) = b.newPod(1, 'G')
	assert.Equal(t, "...", b.after(time.Second).actions())
	assert.Equal(t, "...", b.after(patience-1).actions())
	assert.Equal(t, "-..", b.after(1).actions())
}

func TestARolloutThatHasNoRoomStopsIfTheSuccessorFailed(t *testing.T) {
	for _, byNode := range []string{"", "Evicted"} {
		b := newCappedRollout(t, &limits{})
		*b.at(1) = b.newPod(1, 'S')
		status := &b.after(time.Second).end(1, 3).Object.Status
		status.Phase, status.Reason = corev1.PodFailed, byNode
		for range 3 {
			assert.Equal(t, "...", b.after(time.Hour).actions(), byNode)
			assert.True(t, b.HasFailures)
		}
	}
}

func TestAPodThatAnotherGateHasLetGoStartsBeforeALowerOne(t *testing.T) {
	b := newBench(1, "GG")
	b.addOtherGate(0)
	assert.Equal(t, ".+", b.step().actions())
}

func TestWhileConfigsFailOnePodTriesAfterEachPause(t *testing.T) {
	b := newBench(3, "GGG")
	b.ungate, b.refusal = decide.NotIssued, refused
	assert.Equal(t, "+++", b.step().actions())
	assert.Equal(t, refused, b.State)
	for _, pause := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		assert.Equal(t, "...", b.after(pause*time.Second-1).actions())
		assert.Equal(t, "+..", b.after(1).actions())
	}
	b.ungate, b.refusal = decide.Ungated, condition.State{}
	assert.Equal(t, v1alpha1.ReasonStarting, b.after(30*time.Second).State.Reason)
	assert.Equal(t, ".++", b.after(time.Millisecond).actions())
}

func TestAPodIsReplacedBeforeItsConfigLapsesUnlessItHasStarted(t *testing.T) {
	b := newBench(2, "UI")
	for slot := range 2 {
		b.at(slot).IssuedAt, b.config.IssuedLife = epoch, runnerpod.JITLife
	}
	assert.Equal(t, "..", b.after(runnerpod.JITLife-1).actions())
	assert.Equal(t, "x.", b.after(1).actions())
	assert.Empty(t, b.Failures)
}

func TestSuspensionAndPolicyEndNoJobHoweverLong(t *testing.T) {
	for _, stop := range []func(*bench){
		func(b *bench) { b.Owner.IsSuspended = true }, func(b *bench) { b.config.Denial = denial },
	} {
		for _, isEphemeral := range []bool{true, false} {
			b := newBench(2, "BI")
			b.config.Ephemeral = &isEphemeral
			stop(b)
			assert.Equal(t, ".-", b.step().actions())
			assert.Equal(t, "..", b.after(4*24*time.Hour).actions())
		}
	}
}

func TestPodsOfAnEarlierCredentialGoWithoutAJobBeingEnded(t *testing.T) {
	b := newBench(3, "GIB")
	stale := newConfig()
	stale.IsStale, b.Configs = true, append(b.Configs, stale)
	for slot := range 3 {
		b.at(slot).Config = stale
	}
	assert.Equal(t, "x-.", b.step().actions())
}
