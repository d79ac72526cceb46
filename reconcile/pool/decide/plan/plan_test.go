package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// pool reads one pod per slot: Gated, Unstarted, Starting, Offline, Idle, Busy, Dead, Leaving, Foreign. Lower case is outdated.
func pool(desired int, letters string) Input {
	in := Input{Desired: desired, Starts: desired, HasShrunk: true}
	for slot, letter := range strings.Split(letters, "") {
		in.Pods = append(in.Pods, Pod{Slot: slot, State: State(strings.Index("GUSOIBDLF", strings.ToUpper(letter))), Outdated: letter >= "a"})
	}
	return in
}

// actions writes a plan as one character per pod: + ungate, x discard, - retire, w await.
func actions(in Input, plan Plan) string {
	text := []byte(strings.Repeat(".", len(in.Pods)))
	for mark, indexes := range map[byte][]int{'+': plan.Ungate, 'x': plan.Discard, '-': plan.Retire, 'w': plan.Await} {
		for _, i := range indexes {
			text[i] = mark
		}
	}
	return string(text)
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		about      string
		desired    int
		pods, want string
		size       int
	}{
		{"the lowest slots start", 2, "GGG", "++.", 2},
		{"a slot that is coming back is waited for", 2, "LIG", "...", 2},
		{"idle runners go, highest first", 2, "IIIB", ".--.", 4},
		{"holes are parked", 2, "GGBB", "....", 4},
		{"and close from below", 2, "GGBL", "+...", 3},
		{"an idle runner above a hole moves down", 2, "GII", "..-", 3},
		{"once it is known to be idle", 2, "GIS", "...", 3},
		{"a quarter at a time", 4, "GGIIII", ".....-", 6},
		{"and only into a pod that is there", 2, "LII", "...", 3},
		{"a pod without a node goes before a runner", 1, "UI", "x.", 2},
		{"starting is not idle", 0, "SB", "ww", 2},
		{"a dead runner is no capacity", 2, "DI", "-.", 2},
		{"an outdated pod is never ungated", 1, "g", "x", 1},
		{"a quarter rolls", 8, "iiiiiiib", ".....--.", 8},
		{"no more until a new one is online", 8, "iiiiiiSS", "........", 8},
		{"then one for one", 8, "iiiiiiSI", ".....-..", 8},
		{"another installation's pod keeps its slot", 0, "GF", "..", 2},
	} {
		in := pool(c.desired, c.pods)
		plan := Decide(in)
		assert.Equal(t, c.want, actions(in, plan), c.about)
		assert.Equal(t, c.size, plan.Size, c.about)
	}
}

func TestNoPodIsWastedWhileJobsWait(t *testing.T) {
	for _, c := range []struct {
		about          string
		desired, slots int
		pods, want     string
		size           int
	}{
		{"a parked pod starts in the place of one that is coming back", 2, 4, "LBGG", "..+.", 3},
		{"the lowest still come first", 2, 4, "GLGG", "+.+.", 3},
		{"one beyond the owner's size does not", 2, 2, "LBG", "...", 2},
		{"the owner keeps its size while a pod is lacking", 3, 9, "LBG", "..+", 9},
		{"and shrinks once none is", 2, 9, "BG", ".+", 2},
	} {
		in := pool(c.desired, c.pods)
		in.Slots, in.JobsWait = c.slots, true
		plan := Decide(in)
		assert.Equal(t, c.want, actions(in, plan), c.about)
		assert.Equal(t, c.size, plan.Size, c.about)
	}
}

func TestHolesThatWereFoundAreLeft(t *testing.T) {
	in := pool(2, "GII")
	in.HasShrunk = false
	assert.Equal(t, "...", actions(in, Decide(in)))
}

func TestRolloutGoesOnWhileNewRunnersChurn(t *testing.T) {
	in := pool(4, "iiiS")
	assert.Equal(t, "....", actions(in, Decide(in)))
	in.NewRunnerWorks = true
	assert.Equal(t, "..-.", actions(in, Decide(in)))
	in.HoldRollout = true
	assert.Equal(t, "....", actions(in, Decide(in)))
}

func drawPool(t *rapid.T, letters string) Input {
	return pool(rapid.IntRange(0, 12).Draw(t, "desired"), rapid.StringOfN(rapid.RuneFrom([]rune(letters)), 0, 16, -1).Draw(t, "pods"))
}

// On a failure rapid prints the seed that repeats it.
func TestNoPlanEndangersAJob(t *testing.T) {
	for range 20 {
		rapid.Check(t, func(t *rapid.T) {
			in := drawPool(t, "GUSOIBDLFgusoibdl")
			in.Starts, in.NewRunnerWorks = rapid.IntRange(0, 12).Draw(t, "starts"), rapid.Bool().Draw(t, "works")
			for i := range in.Pods {
				in.Pods[i].Unwanted, in.Pods[i].Blocked = rapid.IntRange(0, 5).Draw(t, "unwanted") == 5, rapid.IntRange(0, 5).Draw(t, "blocked") == 5
			}
			plan := Decide(in)
			all := slices.Concat(plan.Ungate, plan.Discard, plan.Retire, plan.Await)
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all), "one action per pod")
			require.LessOrEqual(t, len(plan.Ungate), in.Starts)

			capacity := len(plan.Ungate)
			for i, pod := range in.Pods {
				discarded, retired := slices.Contains(plan.Discard, i), slices.Contains(plan.Retire, i)
				require.False(t, discarded && pod.State != Gated && pod.State != Unstarted, "only a pod that cannot have started goes unasked")
				require.False(t, retired && (pod.State == Busy || pod.State == Starting))
				require.False(t, pod.Slot >= plan.Size && pod.State != Gated && pod.State != Leaving, "the set never shrinks over a runner")
				if slices.Contains(plan.Ungate, i) {
					require.Equal(t, Pod{Slot: pod.Slot, State: Gated}, pod)
					require.Less(t, pod.Slot, in.Desired, "so claims never outnumber the replicas")
				}
				if pod.State.IsLive() && !pod.Unwanted && !discarded && !retired {
					capacity++
				}
			}
			require.False(t, len(plan.Ungate) > 0 && capacity > in.Desired, "nothing starts beyond the count")
		})
	}
}

func TestEveryPoolSettles(t *testing.T) {
	for range 20 {
		rapid.Check(t, func(t *rapid.T) {
			in := drawPool(t, "GUSOIBDLgusoibdl")
			for range 4 * (len(in.Pods) + in.Desired + 1) {
				in.Pods = step(in.Pods, Decide(in))
			}
			live := slices.DeleteFunc(slices.Clone(in.Pods), func(pod Pod) bool { return pod.State == Gated })
			require.Len(t, live, in.Desired)
			require.Len(t, in.Pods, in.Desired, "no hole is left")
			for _, pod := range live {
				require.Equal(t, Pod{Slot: pod.Slot, State: Idle}, pod)
			}
			require.Equal(t, strings.Repeat(".", len(in.Pods)), actions(in, Decide(in)))
		})
	}
}

// step plays the cluster: it carries out the plan, moves each pod on, and keeps one pod in each slot.
func step(pods []Pod, plan Plan) []Pod {
	next := make([]Pod, plan.Size)
	for slot := range next {
		next[slot] = Pod{Slot: slot}
	}
	onward := map[State]State{Unstarted: Starting, Starting: Offline, Offline: Idle, Idle: Idle, Busy: Leaving}
	for i, pod := range pods {
		switch {
		case pod.Slot >= plan.Size || pod.State == Leaving:
			continue
		case slices.Contains(plan.Ungate, i):
			pod.State = Unstarted
		case slices.Contains(plan.Discard, i) || slices.Contains(plan.Retire, i):
			pod.State = Leaving
		default:
			pod.State = onward[pod.State]
		}
		next[pod.Slot] = pod
	}
	return next
}

func TestAnOwnerThatMakesItsOwnPodsWaitsForNoName(t *testing.T) {
	for pods, want := range map[string][]int{"LI": {1, 2}, "LIG": {1, 2}, "GII": {1, 2}, "LLLG": {3, 4}} {
		in := pool(2, pods)
		in.TakesAnySlot = true
		plan := Decide(in)
		assert.Equal(t, want, plan.Wanted, pods)
		assert.Empty(t, plan.Retire, pods)
	}
}
