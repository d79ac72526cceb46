package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

func (b *bench) restart() *bench {
	b.memory = decide.NewMemory(b.now)
	return b
}

func TestAnySignOfAJobStopsARemoval(t *testing.T) {
	flipBack := func(b *bench) { b.at(0).Sighting.Busy = false }
	for about, c := range map[string]struct {
		pod    string
		change func(*bench)
		want   string
	}{
		"no sign":                     {"I", func(*bench) {}, "-"},
		"an event":                    {"I", func(b *bench) { b.at(0).HasJobByEvent = true }, "."},
		"a flag that has gone back":   {"B", func(b *bench) { flipBack(b.step()); b.after(time.Hour) }, "."},
		"also before a restart":       {"B", func(b *bench) { flipBack(b.step().after(time.Minute).restart()) }, "."},
		"also with a lost connection": {"B", func(b *bench) { flipBack(b.step()); b.at(0).Sighting.Online = false; b.step().after(time.Hour) }, "."},
		"but not for ever":            {"B", func(b *bench) { flipBack(b.step()); b.after(6 * time.Hour) }, "-"},
		"whatever the wait limit":     {"B", func(b *bench) { b.Settings.BusyWaitLimit = 0; flipBack(b.step()); b.after(time.Hour) }, "."},
		"nor for a persistent runner": {"B", func(b *bench) { b.config.Ephemeral = new(false); flipBack(b.step()) }, "-"},
	} {
		b := newBench(1, c.pod)
		c.change(b)
		b.Owner.Desired = 0
		assert.Equal(t, c.want, b.step().actions(), about)
	}
}

func TestAVetoSendsAnotherRunnerInstead(t *testing.T) {
	b := newBench(1, "II")
	b.config.Ephemeral, b.retirement = new(false), decide.TookJob
	assert.Equal(t, ".-", b.step().actions())
	assert.Equal(t, "-.", b.step().actions())
	assert.EqualValues(t, 1, b.Status.BusyReplicas)
	assert.Equal(t, ".-", b.after(patience).actions(), "a persistent runner is asked again")
}

func TestWhatEachReportOfGitHubCountsAs(t *testing.T) {
	for sighting, want := range map[decide.Sighting][2]int32{
		{}:                                       {0, 0},
		{Listed: true}:                           {0, 0},
		{Listed: true, Online: true}:             {1, 0},
		{Listed: true, Online: true, Busy: true}: {1, 1},
		{Listed: true, Busy: true}:               {0, 1},
	} {
		b := newBench(1, "I")
		b.at(0).Sighting, b.at(0).Sighting.At = sighting, epoch
		assert.Equal(t, want, [2]int32{b.step().Status.AvailableReplicas, b.Status.BusyReplicas}, "%+v", sighting)
		assert.False(t, b.IsUnheard)
	}
	b := newBench(1, "S")
	b.at(0).Sighting.At = time.Time{}
	assert.True(t, b.step().IsUnheard, "before the first list")
}

func TestOnlyAJobThatLastsHoldsItsNode(t *testing.T) {
	holds := func(b *bench) bool { return b.at(0).Object.Annotations[runnerpod.AnnotationDoNotDisrupt] == "true" }
	b := newBench(1, "B").step()
	assert.Empty(t, b.after(9*time.Second).Mark)
	assert.Equal(t, time.Second, b.RequeueAfter)
	assert.True(t, holds(b.after(time.Second)))
	assert.Empty(t, b.after(time.Hour).Mark, "it is written once")
	annotate(b.at(0).Object, v1alpha1.AnnotationAllowDisruption)
	assert.False(t, holds(b.step()))

	b = newBench(1, "B")
	b.config.Ephemeral = new(false)
	b.step().now = b.now.Add(14 * time.Second)
	assert.Empty(t, b.step().Mark, "an old list does not show that a persistent runner's job has lasted")
	assert.True(t, holds(b.after(time.Second)))
	b.at(0).Sighting.At = time.Time{}
	assert.True(t, holds(b.restart().step()), "a restart changes nothing")
	b.at(0).Sighting.Busy, b.at(0).Sighting.At = false, b.now
	assert.False(t, holds(b.step()))
}

func TestAMarkThatIsRefusedIsTriedAtAPace(t *testing.T) {
	b := newBench(1, "I")
	b.at(0).Object.Annotations = nil // As a pod from before an upgrade.
	writesAfter := func(wait time.Duration) int {
		return len(decide.Step(b.memory, &b.Snapshot, epoch.Add(wait)).Choose(decide.Allowance{}).Mark)
	}
	assert.Equal(t, []int{1, 0, 1}, []int{writesAfter(0), writesAfter(patience - 1), writesAfter(patience)})
}

// moveHost has the credential name another GitHub than the one at which a pod registered.
func (b *bench) moveHost(slot int) {
	mark(b.at(slot).Object, runnerpod.Changes{v1alpha1.AnnotationGitHubHost: "https://old.example/"})
	b.at(slot).Sighting = decide.Sighting{At: b.now, Host: "https://new.example/"}
}

func TestAbsenceFromAnotherHostProvesNothing(t *testing.T) {
	b := newBench(1, "I").after(time.Hour)
	b.moveHost(0)
	assert.Equal(t, ".", b.step().after(defaults().Pool.BusyWaitLimit-1).actions())
	assert.Equal(t, "!", b.after(1).actions())

	b = newBench(1, "S")
	b.moveHost(0)
	b.at(0).Sighting.Listed, b.at(0).Sighting.Online = true, true
	assert.Equal(t, plan.Idle, b.step().Outcome.Pods[0].State, "it started after the change")
	assert.Equal(t, "https://new.example/", runnerpod.Host(b.at(0).Object))
}
