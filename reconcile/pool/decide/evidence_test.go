package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func TestJobsThatAreKilledBeforeAnyListShowsThemBackNoPoolOff(t *testing.T) {
	for about, c := range map[string]struct {
		sighting decide.Sighting
		words    podlog.Words
		want     v1alpha1.Reason
	}{
		"still listed":         {decide.Sighting{Listed: true}, podlog.Words{}, v1alpha1.ReasonRunnerLost},
		"removed by Paddock":   {decide.Sighting{WasRemoved: true}, podlog.Words{}, v1alpha1.ReasonRunnerLost},
		"its log shows no job": {decide.Sighting{Listed: true}, podlog.Words{WasOnline: true}, v1alpha1.ReasonCrashLoop},
	} {
		b := newBench(3, "III").step()
		c.sighting.At = b.now
		for slot := range 3 {
			pod := b.end(slot, 137)
			pod.Sighting, pod.Words = c.sighting, c.words
		}
		failures := b.step().Failures
		failures = append(failures, b.after(patience).Failures...)
		assert.Equal(t, []v1alpha1.Reason{c.want, c.want, c.want}, failures, about)
		assert.Equal(t, c.want == v1alpha1.ReasonCrashLoop, b.IsBackingOff, about)
	}
}

func TestAFullNodeIsNotTakenForALostVolume(t *testing.T) {
	for _, lack := range []string{"Insufficient cpu", "Too many pods"} {
		message := "0/6 nodes are available: 1 " + lack + ", 5 node(s) didn't satisfy plugin(s) [VolumeBinding]."
		b := newBench(1, "").withCaches()
		for range 5 {
			for slot := len(b.step().Snapshot.Pods); slot < b.Size; slot++ {
				b.Snapshot.Pods = append(b.Snapshot.Pods, b.newPod(slot, 'U'))
				unschedulable(b.at(slot).Object, b.now, message)
			}
			b.after(patience)
		}
		assert.Equal(t, []any{v1alpha1.ReasonUnschedulable, 2}, []any{b.State.Reason, b.Size}, lack)
		assert.NotContains(t, b.State.Message, "pvc/", lack)

		*b.at(1) = b.newPod(1, 'B')
		assert.Equal(t, v1alpha1.ReasonSlotSetAside, b.step().State.Reason, lack)
		assert.NotContains(t, b.State.Message, "pvc/", lack)

		unschedulable(b.at(0).Object, epoch, volumeConflict)
		assert.Contains(t, b.step().State.Message, "pvc/cache-ci-0", "the node with the volume has gone since")
	}
}

func TestPodsThatUseALongGracePeriodLeaveNoPoolWaitingInSilence(t *testing.T) {
	stopping := func(b *bench) *bench {
		for slot := range 20 {
			pod := b.newPod(slot, 'I')
			pod.Object.DeletionTimestamp = new(metav1.NewTime(b.now.Add(time.Hour)))
			pod.Object.DeletionGracePeriodSeconds = new(int64(3600))
			b.Snapshot.Pods = append(b.Snapshot.Pods, pod)
		}
		b.Owner.CanAddSlots, b.Owner.WasReady = true, true
		return b.step().after(2 * patience)
	}
	assert.Equal(t, []int{20}, stopping(newBench(1, "")).Wanted)

	b := stopping(newBench(1, "").withCaches())
	assert.Equal(t, []int{16}, b.Wanted, "each further slot would cost a volume")
	assert.Equal(t, v1alpha1.ReasonPodTerminating, b.State.Reason)
	assert.Regexp(t, "ci-16 .*1h0m0s.*terminationGracePeriodSeconds", b.State.Message)
}

// inSilentSet is a scale set's pool of one, of whose runners GitHub lists no status.
func inSilentSet(answer decide.Result) *bench {
	b := newBench(1, "O")
	b.config.HasNotices, b.answer = true, answer
	return b
}

// presume puts a new runner in the first slot, and waits until it has been believed in for two minutes.
func (b *bench) presume(t *testing.T) *bench {
	*b.at(0) = b.newPod(0, 'O')
	require.EqualValues(t, 1, b.after(time.Second).after(time.Minute).after(2*time.Minute).Status.AvailableReplicas)
	return b
}

func TestRunnersThatWereOnlyPresumedOnlineAndKeepCrashingBackOff(t *testing.T) {
	for _, code := range []int32{1, 137} {
		b := inSilentSet(decide.Unanswered)
		for range 3 {
			b.presume(t).end(0, code).Sighting.WasRemoved = true
			b.step().after(patience)
		}
		assert.Equal(t, v1alpha1.ReasonCrashLoop, b.State.Reason, code)
	}
}

func TestARunnerThatSaysItCannotConnectIsNotPresumedOnline(t *testing.T) {
	b := inSilentSet(decide.CannotConnect).after(time.Second)
	assert.Zero(t, b.after(time.Minute).Status.AvailableReplicas)
	b.answer = decide.Unanswered
	assert.Zero(t, b.after(time.Minute).step().Status.AvailableReplicas, "its last word holds")
	assert.Equal(t, v1alpha1.ReasonNeverOnline, b.after(deadline).step().State.Reason)

	b = inSilentSet(decide.CannotConnect).after(time.Second)
	b.answer = decide.WasOnline
	assert.EqualValues(t, 1, b.after(time.Minute).step().Status.AvailableReplicas, "it has got through")
}

// wait lets time pass until the limit or a back-off, and returns how often a log was read.
func (b *bench) wait(limit time.Duration) (reads int) {
	for end := b.now.Add(limit); b.now.Before(end) && !b.IsBackingOff; {
		reads += len(b.after(time.Second).Question)
	}
	return reads
}

// Where a firewall drops its packets, the agent's first error comes only after a time-out.
func TestARunnerThatIsLateToSayItCannotConnectIsBelievedInNoLonger(t *testing.T) {
	lateToSay := func() *bench {
		b := inSilentSet(decide.Unchanged)
		b.wait(100 * time.Second)
		require.EqualValues(t, 1, b.Status.AvailableReplicas)
		b.answer = decide.CannotConnect
		b.wait(time.Minute)
		assert.Zero(t, b.Status.AvailableReplicas)
		return b
	}
	b := lateToSay()
	b.wait(2 * time.Minute)
	assert.Equal(t, v1alpha1.ReasonStarting, b.State.Reason)
	b.wait(deadline)
	assert.Equal(t, v1alpha1.ReasonNeverOnline, b.step().State.Reason)

	b = lateToSay()
	b.answer = decide.WasOnline
	b.wait(patience + time.Second)
	assert.EqualValues(t, 1, b.Status.AvailableReplicas, "it has got through")
	assert.Zero(t, b.wait(deadline))

	for answer, most := range map[decide.Result]int{decide.Unchanged: 11, decide.Unanswered: 0} {
		b = inSilentSet(answer)
		b.wait(time.Minute)
		assert.LessOrEqual(t, b.wait(time.Hour), most, "a log that says nothing is read less and less")
		assert.EqualValues(t, 1, b.Status.AvailableReplicas)
	}
}

func TestAPodThatWasRefusedItsConfigIsTriedAgain(t *testing.T) {
	b := newBench(1, "GG").withCaches()
	b.ungate, b.refusal = decide.NotIssued, condition.New(v1alpha1.ReasonNameConflict, "taken")
	b.step().ungate, b.refusal = decide.Ungated, condition.State{}
	require.Equal(t, ".+", b.after(patience).actions())
	*b.at(1) = b.newPod(1, 'B')
	assert.NotContains(t, b.step().State.Message, "pvc/", "its cache is not at fault")

	b.after(deadline).Owner.Desired = 2
	assert.Equal(t, "+.", b.step().actions())
	ungate(b.at(0).Object)
	assert.Equal(t, []int{0, 1}, b.step().Wanted)
}

func TestTheAdviceToDeleteAClaimDoesNotOutliveItsUse(t *testing.T) {
	pinned := func() *bench {
		b := newBench(1, "UG").withCaches()
		unschedulable(b.at(0).Object, b.now, volumeConflict)
		*b.after(patience).at(1) = b.newPod(1, 'I')
		require.Contains(t, b.step().State.Message, "pvc/cache-ci-0")
		return b
	}
	b := pinned()
	*b.at(0) = b.newPod(0, 'G')
	assert.Equal(t, v1alpha1.ReasonRunnersOnline, b.after(time.Second).State.Reason, "someone has deleted the pod")
	b.Owner.Desired = 2
	assert.Equal(t, "+.", b.step().actions())

	b = pinned()
	b.Owner.Desired = 0
	b.step().Snapshot.Pods = nil
	assert.Regexp(t, "^ci-0 could not start at 00:00:15 UTC, and is not tried again before 00:10:15, .*pvc/cache-ci-0",
		b.after(deadline-1).State.Message, "the claim may have been deleted since, or its node be back")
	assert.Equal(t, v1alpha1.ReasonRunnersOnline, b.after(1).State.Reason, "nothing shows that it is still lost")
}

func TestAJobThatASilentRunnerIsNeverOfferedStallsNoPool(t *testing.T) {
	for _, answer := range []decide.Result{decide.Unanswered, decide.Unchanged} {
		b := inSilentSet(answer)
		b.QueuedSince = b.now
		for range 3 {
			require.Equal(t, "-", b.presume(t).after(deadline/2).actions())
			assert.False(t, b.step().State.Reason.NeedsAction(), "its set would ask for no job but that one")
		}
		assert.Equal(t, v1alpha1.ReasonRunnerLost, b.presume(t).State.Reason, "nor is it called healthy")
		b.at(0).HasJobByEvent = true
		assert.Equal(t, v1alpha1.ReasonRunnersOnline, b.step().State.Reason)
	}
}
