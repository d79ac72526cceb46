package decide_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func TestOnlyRunnersWithoutAJobLeaveALeavingNode(t *testing.T) {
	b := newBench(6, "IOPSBI")
	b.config.Ephemeral = new(false)
	for slot := range 5 {
		b.at(slot).IsOnLeavingNode = true
	}
	assert.Equal(t, "--x...", b.step().actions())
	assert.True(t, b.Retire[0].IsDisruption)
	b.after(2 * defaults().Pool.BusyWaitLimit)
	assert.Empty(t, b.Abandon, "a cordon ends no job")
}

func TestARunnerThatLeavesAJobWaitingIsReplaced(t *testing.T) {
	const limit = 5 * time.Minute
	b := newBench(3, "IIB").step().after(time.Hour)
	assert.Equal(t, "...", b.actions(), "being idle is no fault")
	b.QueuedSince = b.now
	assert.Equal(t, "...", b.after(limit-1).actions())
	assert.Equal(t, "-..", b.after(1).actions())
	assert.Equal(t, v1alpha1.ReasonRunnerReplaced, b.Events[0].Reason)

	*b.at(0) = b.newPod(0, 'I')
	assert.Equal(t, "...", b.step().after(limit-1).actions(), "a job that no runner gets causes little churn")
	assert.Equal(t, ".-.", b.after(1).actions(), "the longest idle goes first")

	b = newBench(1, "I").step()
	b.QueuedSince = b.now
	b.listsFail(outage, 1)
	assert.Equal(t, ".", b.after(time.Hour).actions())
}

func TestARunnerThatGitHubHasDroppedIsReplacedWithinAMinute(t *testing.T) {
	for _, pod := range []string{"I", "B"} {
		b := newBench(1, pod).step()
		b.at(0).Sighting, b.at(0).HasJobByEvent = decide.Sighting{At: b.now}, true
		assert.Equal(t, ".", b.step().after(30*time.Second-1).actions(), pod)
		assert.Equal(t, "-", b.after(1).actions(), pod)
		assert.Contains(t, b.Events[0].Message, "dropped")
		assert.Empty(t, b.Failures)
	}

	b := newBench(1, "S").step()
	assert.Len(t, b.after(patience).Question, 1)
	assert.Empty(t, b.after(patience-1).Question)
	b.answer = decide.WasOnline
	assert.Equal(t, "-", b.after(1).after(30*time.Second).actions(), "no list ever showed it, but its log does")
}

func TestAPodThatExistsStartsInPlaceOfOneThatIsRefused(t *testing.T) {
	b := newBench(1, "")
	b.Snapshot.Pods, b.trial.Refusal = []decide.Pod{b.newPod(1, 'G')}, condition.New(v1alpha1.ReasonQuotaExceeded, "pods")
	b.Owner.Desired = 2
	b.config.Room = 0
	b.step().after(patience)
	b.Owner.Desired, b.config.Room = 1, 1
	assert.Len(t, b.step().Ungate, 1)
	assert.Equal(t, 2, b.Size)
	assert.Equal(t, []int{1}, b.Wanted)
}

func TestAPoolThatItsQuotaKeepsShortRollsOneAtATime(t *testing.T) {
	b := newBench(8, "iii")
	b.trial.Refusal = condition.New(v1alpha1.ReasonQuotaExceeded, "pods")
	assert.Equal(t, "..-", b.step().after(patience).step().actions())
	b.Snapshot.Pods = b.Snapshot.Pods[:2]
	assert.Equal(t, "..", b.after(time.Hour).actions(), "the new template may be what the quota refuses")

	b.Snapshot.Pods = append(b.Snapshot.Pods, b.newPod(2, 'G'))
	assert.Equal(t, "..+", b.step().actions())
	bind(b.at(2).Object, b.now)
	assert.Equal(t, "...", b.after(time.Second).actions())
	b.at(2).Sighting.Listed, b.at(2).Sighting.Online = true, true
	assert.Equal(t, ".-.", b.after(time.Second).actions())
}

func TestAGatedPodThatItsOwnerCannotDeleteFreesItsQuota(t *testing.T) {
	b := newBench(1, "GBG")
	b.Snapshot.Pods = b.Snapshot.Pods[1:] // The lowest is refused.
	discarded := func(wait time.Duration) int { b.after(wait); return len(b.Discard) }
	assert.Equal(t, []int{0, 0, 1}, []int{discarded(0), discarded(patience - 1), discarded(1)})
	assert.Equal(t, "..", newBench(1, "GB").step().after(time.Hour).actions(), "a hole would only come back")
}

func TestAGatedPodThatWouldOnlyComeBackStays(t *testing.T) {
	for about, change := range map[string]func(*bench){
		"its set is deleted": func(b *bench) { b.Owner.DeletedAt = epoch },
		"policy forbids it":  func(b *bench) { b.config.Denial = denial },
		"it is beyond the largest pool": func(b *bench) {
			b.Owner.Problem, b.at(1).Unwanted = condition.New(v1alpha1.ReasonTooManyReplicas, "lower it"), true
		},
	} {
		b := newBench(1, "BG")
		change(b)
		assert.Equal(t, "..", b.step().after(time.Minute).actions(), about)
	}
}

func TestABudgetKeepsNoRunnerThatThePoolGivesUp(t *testing.T) {
	for desired, want := range map[int]int{4: 3, 3: 2, 1: 0, 0: 0} {
		b := newBench(desired, "BIII")
		for slot := range 4 {
			b.at(slot).IsOnLeavingNode = true
		}
		assert.Equal(t, ".---", b.step().actions())
		assert.Len(t, slices.DeleteFunc(b.Retire, func(pod *decide.Pod) bool { return !pod.IsDisruption }), want, desired)
	}
}

func TestHolesGoOnClosingAfterARestart(t *testing.T) {
	b := newBench(1, "GB")
	b.Owner.Desired, b.config.Room = 2, 0
	b.step().Owner.Desired = 1
	hasShrunk := b.step().memory.HasShrunk
	b.restart().memory.HasShrunk = hasShrunk
	*b.at(1) = b.newPod(1, 'I')
	assert.Equal(t, ".-", b.step().actions())
}
