package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// labelled gives every runner custom labels.
func (b *bench) labelled() *bench {
	for i := range b.Snapshot.Pods {
		b.at(i).Sighting.HasCustomLabels = b.at(i).Sighting.Listed
	}
	return b
}

func (b *bench) persistent() *bench {
	b.config.Ephemeral = new(false)
	return b
}

func TestARunnerLosesItsLabelsASecondBeforeItIsRetired(t *testing.T) {
	b := newBench(1, "II").labelled()
	assert.Equal(t, ".m", b.step().actions())
	assert.Equal(t, "..", b.after(time.Minute).actions(), "the second counts from a step after the request")
	assert.Equal(t, "..", b.after(time.Second-1).actions())
	assert.Equal(t, ".-", b.after(1).actions())
}

func TestOnlyAPersistentRunnerIsMutedDuringItsJob(t *testing.T) {
	assert.Equal(t, ".", newBench(0, "B").labelled().step().actions())

	b := newBench(1, "BB").labelled().persistent()
	assert.Equal(t, ".m", b.step().actions())
	b.at(0).Sighting.Busy = false
	assert.Equal(t, "..", b.step().after(time.Hour).actions(), "the muted one is the surplus")
	b.at(1).Sighting.Busy = false
	assert.Equal(t, ".-", b.step().actions())
}

func TestAMutedRunnerNeverStays(t *testing.T) {
	for about, then := range map[string]func(*bench){
		"the scale-down is undone":  func(*bench) {},
		"and the operator restarts": func(b *bench) { b.restart() },
	} {
		b := newBench(0, "B").labelled().persistent().step()
		b.Owner.Desired = 1
		then(b)
		assert.Equal(t, ".", b.step().after(2*b.Settings.BusyWaitLimit).actions(), "%s: no job is ended for it", about)
		assert.Equal(t, []int{0}, b.Wanted, about)
		b.at(0).Sighting.Busy = false
		assert.Equal(t, "-", b.step().actions(), about)
	}

	b := newBench(1, "I")
	annotate(b.at(0).Object, v1alpha1.AnnotationMuted)
	assert.Equal(t, ".", b.step().after(patience-1).actions(), "the guard has its time")
	assert.Equal(t, "-", b.after(1).actions(), "and has been stopped halfway")

	b = newBench(0, "I").labelled().step().step()
	b.retirement = decide.TookJob
	b.after(time.Second).Owner.Desired = 1
	assert.Equal(t, ".", b.after(deadline-1).actions())
	assert.Equal(t, "-", b.after(1).actions(), "the job has not reached it")
	assert.True(t, b.Retire[0].PresumesJob, "but its log must say so")
}

func TestARolloutMutesNoMoreThanAQuarter(t *testing.T) {
	b := newBench(4, "bbbb").labelled().persistent()
	assert.Equal(t, "...m", b.step().actions())
	b.at(0).Sighting.Busy = false
	assert.Equal(t, "....", b.step().after(time.Hour).actions(), "the new template may be broken")

	b = newBench(4, "bbbI").labelled().persistent()
	assert.Equal(t, "..m.", b.step().actions())
	assert.Equal(t, "....", b.step().actions())
	b.at(0).Sighting.Busy = false
	assert.Equal(t, "m...", b.step().actions(), "it is not, so one long job holds no idle runner up")
	assert.Equal(t, "....", b.step().actions())
}

func TestRunnersOnALeavingNodeWaitForOneThatIsMuted(t *testing.T) {
	b := newBench(2, "II").labelled()
	b.at(0).IsOnLeavingNode = true
	assert.Equal(t, "m.", b.step().actions())
	b.at(1).IsOnLeavingNode = true
	assert.Equal(t, "..", b.step().actions(), "their budget does not show the first yet")
}

func TestEachJobOfAPersistentRunnerGetsTheWholeWaitLimit(t *testing.T) {
	b := newBench(0, "B").persistent()
	limit := b.Settings.BusyWaitLimit
	assert.Equal(t, 120*time.Hour, limit)
	b.Owner.DeletedAt = epoch
	for b.step(); b.now.Sub(epoch) < 2*limit; b.jobStartedAt = b.now {
		assert.Equal(t, ".", b.after(time.Hour).step().actions())
	}
	last := b.jobStartedAt
	assert.Equal(t, ".", b.after(time.Hour).step().actions())
	assert.Equal(t, last, runnerpod.WaitStart(b.at(0).Object, epoch), "the guard learns of it")

	b.jobStartedAt = last.Add(10 * limit) // The job forges the line.
	assert.Equal(t, ".", b.restart().after(last.Add(limit).Sub(b.now)-1).step().actions())
	assert.Equal(t, "!", b.after(1).actions())
}
