package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

func poolNamed(name string) poolkey.Group {
	namespace, name, _ := strings.Cut(name, "/")
	return poolkey.Group{Namespace: namespace, Kind: "StatefulSet", Name: name}
}

func TestShare(t *testing.T) {
	earlier, later := time.Unix(1, 0), time.Unix(2, 0)
	for name, c := range map[string]struct {
		limit int
		pools []standing
		want  []Portion
	}{
		"room for all":                    {9, []standing{{Target: 2}, {Live: 1, Target: 3}}, []Portion{{Start: 2}, {Start: 2}}},
		"jobs before priority":            {2, []standing{{Target: 2, Priority: 9}, {Target: 3, Jobs: 1}}, []Portion{{Start: 1}, {Start: 1}}},
		"priority among jobs":             {3, []standing{{Target: 2, Jobs: 2}, {Target: 2, Jobs: 2, Priority: 1}}, []Portion{{Start: 1}, {Start: 2}}},
		"a successor before priority":     {1, []standing{{Target: 2, Priority: 9}, {Target: 3, Owed: 1}}, []Portion{{}, {Start: 1}}},
		"but after jobs":                  {1, []standing{{Target: 2, Jobs: 1}, {Target: 3, Owed: 1}}, []Portion{{Start: 1}, {}}},
		"the longest wait":                {1, []standing{{Target: 1, ServedAt: later}, {Target: 1, ServedAt: earlier}}, []Portion{{}, {Start: 1}}},
		"a spare gives way":               {3, []standing{{Live: 3, Spare: 3, Target: 3, Priority: 9}, {Target: 5, Jobs: 2}}, []Portion{{Yield: 2}, {}}},
		"but not twice":                   {3, []standing{{Live: 3, Leaving: 2, Spare: 1, Target: 3}, {Target: 5, Jobs: 2}}, []Portion{{}, {}}},
		"nor to another spare":            {2, []standing{{Live: 2, Spare: 2, Target: 2}, {Target: 2, Priority: 9}}, []Portion{{}, {}}},
		"nor with a job of its own":       {1, []standing{{Live: 1, Spare: 1, Target: 1, Jobs: 1}, {Target: 1, Jobs: 1, Priority: 9}}, []Portion{{}, {}}},
		"nor to a pool that cannot start": {1, []standing{{Live: 1, Spare: 1, Target: 1}, {Jobs: 4}}, []Portion{{}, {}}},
		"pods that cannot start give way": {3, []standing{{Live: 3, Spare: 3, Stuck: 3, CannotStart: true, Target: 3, Jobs: 3, Priority: 9}, {Target: 2, Jobs: 2}}, []Portion{{Yield: 2}, {}}},
		"before spare runners":            {2, []standing{{Live: 1, Spare: 1, Stuck: 1, Target: 1, Priority: 9}, {Live: 1, Spare: 1, Target: 1}, {Target: 1, Jobs: 1}}, []Portion{{Yield: 1}, {}, {}}},
		"and do not take the room back":   {2, []standing{{CannotStart: true, Target: 3, Jobs: 3, Priority: 9}, {Target: 2, Jobs: 2}}, []Portion{{}, {Start: 2}}},
		"the lowest priority first":       {2, []standing{{Live: 1, Spare: 1, Target: 1, Priority: 1}, {Live: 1, Spare: 1, Target: 1}, {Target: 1, Jobs: 1}}, []Portion{{}, {Yield: 1}, {}}},
		"a lower cap spares jobs":         {1, []standing{{Live: 4, Spare: 2, Target: 4}}, []Portion{{Yield: 2}}},
	} {
		for i := range c.pools {
			c.pools[i].Group = poolNamed(fmt.Sprint("team/", i))
		}
		portions := share(c.limit, c.pools)
		for i, want := range c.want {
			assert.Equal(t, want, portions[c.pools[i].Group], "%s: pool %d", name, i)
		}
	}
}

func TestAPlaceIsHeldUntilTheCacheShowsItsPodUngated(t *testing.T) {
	var woken []poolkey.Group
	caps := &Caps{Wake: func(pool poolkey.Group) { woken = append(woken, pool) }}
	pods := make([]corev1.Pod, 2)
	for i, name := range []string{"a", "b"} {
		pods[i].ObjectMeta = metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}
		pods[i].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	}
	take := func(i int, ready ...types.UID) int {
		bidder := Bidder{Group: poolkey.GroupOf(&pods[i]), Pool: poolkey.Pool{Name: pods[i].Name}, Demand: func() (int, int32) { return 0, 0 }}
		portion, err := caps.Take(bidder, decide.Bid{Ready: ready, Target: len(ready)}, 1, time.Now(), func() ([]corev1.Pod, error) { return pods, nil })
		require.NoError(t, err)
		return portion.Start
	}
	assert.Equal(t, []int{1, 0, 1}, []int{take(0, "a"), take(1, "b"), take(0, "a")}, "an ungating that is tried again keeps its place")
	caps.Free(&decide.Pod{Object: &pods[0]})
	assert.Equal(t, 1, take(1, "b"))

	pods[1].Spec = corev1.PodSpec{NodeName: "node"}
	pods[1].DeletionTimestamp = new(metav1.Now())
	assert.Zero(t, take(0, "a"), "a deleted pod may still run its job")
	pods[1].Status.Phase = corev1.PodSucceeded
	take(1)
	assert.Equal(t, []poolkey.Group{poolkey.GroupOf(&pods[0])}, woken)
}

// runPace has each pool want that many configs, and returns the pool and the time of each that was made.
func runPace(t *testing.T, length time.Duration, wants map[string]int, hanging string) (made []string, at []time.Time) {
	wakes := make(chan poolkey.Group, 1000)
	pace := &Pace{PerMinute: 160, Wake: func(pool poolkey.Group) { wakes <- pool }}
	for _, name := range slices.Sorted(maps.Keys(wants)) {
		wakes <- poolNamed(name)
	}
	for end := time.After(length); ; {
		select {
		case pool := <-wakes:
			name := pool.Namespace + "/" + pool.Name
			if name == hanging && slices.Contains(made, name) {
				continue
			}
			for range pace.Take("account", pool, wants[name]) {
				made, at = append(made, name), append(at, time.Now())
				wants[name]--
			}
		case <-end:
			time.Sleep(time.Minute)
			pace.mu.Lock()
			defer pace.mu.Unlock()
			assert.Empty(t, pace.lines, "nothing is kept for an account that nobody uses")
			return made, at
		}
	}
}

func TestThePaceHoldsInEveryMinuteAndIsSharedByNamespaceAndThenByPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		made, at := runPace(t, 4*time.Minute, map[string]int{"big/a": 999, "big/b": 999, "big/c": 999, "small/a": 999}, "")
		for i := range len(at) - 160 {
			require.Greater(t, at[i+160].Sub(at[i]), time.Minute-time.Second)
		}
		counts := map[string]int{}
		for _, name := range made[10:] {
			counts[name]++
		}
		for name, want := range map[string]int{"big/a": 100, "big/b": 100, "big/c": 100, "small/a": 300} {
			assert.InDelta(t, want, counts[name], 2, name)
		}
	})
}

func TestAPoolThatHangsTakesNoTurnsFromOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		made, _ := runPace(t, time.Minute, map[string]int{"a/hangs": 999, "b/works": 999}, "a/hangs")
		assert.InDelta(t, 160, len(made), 2)
	})
}
