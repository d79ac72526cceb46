package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// limits gives fixed answers, and keeps the last claim.
type limits struct {
	start, yield, turns int
	claim               decide.Claim
	wants               []int
}

func (l *limits) Cap(claim decide.Claim) (start, yield int) {
	l.claim = claim
	return l.start, l.yield
}

func (l *limits) Pace(_ string, want int) int {
	l.wants = append(l.wants, want)
	return min(l.turns, want)
}

// limit makes it a JIT pool in a namespace that has a cap.
func (b *bench) limit(l *limits) *bench {
	b.Limits, b.Namespace.MaxRunners, b.config.Registration = l, new(1), v1alpha1.RegistrationJIT
	b.config.PacedAs = "account"
	for i := range b.Snapshot.Pods {
		b.at(i).Object.OwnerReferences = []metav1.OwnerReference{{Kind: v1alpha1.KindStatefulSet, Controller: new(true)}}
	}
	return b
}

func (b *bench) addOtherGate(slot int) {
	spec := &b.at(slot).Object.Spec
	spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: "example.test/queue"})
}

func TestTheCapAndThePaceWithholdReleases(t *testing.T) {
	b := newBench(4, "GGGG").limit(&limits{start: 3, turns: 2}).step()
	assert.Equal(t, "++..", b.actions())
	assert.Len(t, b.Unused, 1, "the place that the pace left unused goes back")
	assert.Empty(t, b.NeedTokens)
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
	assert.Equal(t, 4, l.claim.Spare)
}

func TestAPoolClaimsRoomOnlyForPodsThatCanCome(t *testing.T) {
	l := &limits{}
	b := newBench(3, "I").limit(l).step()
	assert.Equal(t, 3, l.claim.Target)
	b.after(patience)
	assert.Equal(t, 1, l.claim.Target, "its pods are long missing")

	b = newBench(2, "GG").limit(l)
	b.addOtherGate(0)
	b.step()
	assert.Equal(t, 1, l.claim.Target, "one is behind another gate")
}

// newCappedRollout is a pool that its cap keeps at two outdated runners, and that has just retired the second.
func newCappedRollout(t *testing.T, l *limits) *bench {
	t.Helper()
	b := newBench(3, "iiG").limit(l)
	assert.Equal(t, "...", b.step().actions())
	assert.True(t, l.claim.IsRolling, "it says so before any runner goes")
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
	b.release, b.refusal = decide.NotIssued, refused
	assert.Equal(t, "+++", b.step().actions())
	assert.Equal(t, refused, b.State)
	for _, pause := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		assert.Equal(t, "...", b.after(pause*time.Second-1).actions())
		assert.Equal(t, "+..", b.after(1).actions())
	}
	b.release, b.refusal = decide.Released, condition.State{}
	assert.Equal(t, v1alpha1.ReasonStarting, b.after(30*time.Second).State.Reason)
	assert.Equal(t, ".++", b.after(time.Millisecond).actions())
}

func TestAPodIsReplacedBeforeItsConfigLapsesUnlessItHasStarted(t *testing.T) {
	b := newBench(2, "UI")
	for slot := range 2 {
		mark(b.at(slot).Object, runnerpod.Changes{v1alpha1.AnnotationJITIssuedAt: epoch.Format(time.RFC3339)})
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

func TestTimeIsBookedAsBusyOrIdle(t *testing.T) {
	b := newBench(4, "BIIG").step()
	assert.Equal(t, decide.Usage{Busy: 10 * time.Second, Idle: 20 * time.Second}, b.after(10*time.Second).Usage)

	short := b.end(3, 0)
	short.HasJobByEvent = true
	exit := short.Object.Status.ContainerStatuses[0].State.Terminated
	exit.StartedAt, exit.FinishedAt = metav1.NewTime(b.now.Add(-3*time.Second)), metav1.NewTime(b.now)
	assert.Equal(t, decide.Usage{Busy: 3 * time.Second}, b.step().Usage, "a job that no list has shown")
}
