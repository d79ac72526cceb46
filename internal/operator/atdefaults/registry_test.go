package atdefaults

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/registry"
)

// ours is a name that this installation could have given.
func ours(n int) string {
	return installation.RunnerName(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("ci-", n)}})
}

func TestListsFollowTheNeed(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		r.add(ours(0), true)
		r.add("someone-elses", true)
		assert.True(t, r.scope().Sighting(ours(0)).Busy)
		assert.False(t, r.scope().Sighting("someone-elses").Listed)
		r.take()

		every(time.Second, time.Minute, func() { r.scope() })
		assert.Equal(t, requests{lists: 4}, r.take(), "every 15 seconds, and for free")
		every(100*time.Millisecond, time.Minute, r.scope().Hurry)
		assert.Equal(t, 30, r.take().lists, "every 2 seconds, however often it is asked")

		time.Sleep(16 * time.Minute)
		r.take()
		time.Sleep(time.Hour)
		assert.Zero(t, r.take(), "a scope that nobody uses is dropped")
		assert.Empty(t, r.hub.Scopes())
	})
}

func TestAnOutageSlowsTheListsAndKeepsTheLastOne(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		offline := r.add(ours(0), false)
		r.set(func() { offline.Status = new("offline") })
		assert.Equal(t, []string{ours(0)}, r.scope().Offline())

		r.set(func() { r.status = http.StatusBadGateway })
		every(time.Second, 10*time.Minute, r.scope().Hurry)
		assert.InDelta(t, 20, r.take().lists, 5)
		failure, _ := r.scope().Failure()
		assert.Equal(t, v1alpha1.ReasonGitHubUnavailable, failure.Reason)
		assert.True(t, r.scope().Sighting(ours(0)).Listed)
		assert.Empty(t, r.scope().Offline(), "nothing is swept on an old list")

		r.set(func() { r.status = 0 })
		time.Sleep(30 * time.Second)
		_, inARow := r.scope().Failure()
		assert.Zero(t, inARow)
	})
}

func TestEveryVerdict(t *testing.T) {
	const name = "runner"
	idle, busy := func(r *rig) { r.add(name, false) }, func(r *rig) { r.add(name, true) }
	for about, c := range map[string]struct {
		prepare func(*rig)
		ask     registry.Retirement
		want    registry.Verdict
	}{
		"idle":                    {prepare: idle, want: registry.Removed},
		"busy":                    {prepare: busy, want: registry.Busy},
		"unknown":                 {prepare: func(*rig) {}, want: registry.Starting},
		"unknown and overdue":     {func(*rig) {}, registry.Retirement{IsOverdue: true}, registry.Absent},
		"overdue, but found busy": {busy, registry.Retirement{IsOverdue: true}, registry.Busy},
		"taken for dead, but connected": {
			idle, registry.Retirement{IsOverdue: true, UnlessOnline: true}, registry.Starting,
		},
		"overdue in an outage": {
			func(r *rig) { r.set(func() { r.status = http.StatusBadGateway }) }, registry.Retirement{IsOverdue: true},
			registry.Unknown,
		},
		"overdue, with access lost": {
			func(r *rig) { r.set(func() { r.status = http.StatusNotFound }) }, registry.Retirement{IsOverdue: true},
			registry.Unknown,
		},
	} {
		t.Run(about, func(t *testing.T) {
			atDefaults(t, func(t *testing.T, r *rig) {
				scope := r.scope()
				c.prepare(r)
				c.ask.Name = name
				verdict, err := scope.Retire(t.Context(), c.ask)
				assert.Equal(t, c.want, verdict)
				assert.Equal(t, c.want == registry.Unknown, err != nil, err)
			})
		})
	}
}

func TestAbsenceIsNeverTakenFromMemory(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		retire := func(isOverdue bool) registry.Verdict {
			verdict, err := r.scope().Retire(t.Context(), registry.Retirement{Name: ours(0), IsOverdue: isOverdue})
			require.NoError(t, err)
			return verdict
		}
		r.set(func() { r.hides = true })
		assert.Equal(t, registry.Starting, retire(false))
		assert.Equal(t, registry.Absent, retire(true))
		r.add(ours(0), true)
		assert.Equal(t, registry.Busy, retire(true))
	})
}

func TestARemovalHoldsForWhoeverAsksAgain(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		r.add(ours(0), false)
		every(5*time.Second, 4*time.Minute, func() {
			verdict, _ := r.scope().Retire(t.Context(), registry.Retirement{Name: ours(0)})
			assert.Equal(t, registry.Removed, verdict)
		})
		assert.Equal(t, 1, r.take().removals)
	})
}

func TestAWatchCatchesARunnerThatIsOnlineForASecond(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		limit := r.options.Pool.StartDeadline
		quick, never := r.scope().Watch(ours(0), limit, func() {}), r.scope().Watch(ours(1), limit, func() {})
		time.Sleep(5 * time.Second)
		r.add(ours(0), true)
		time.Sleep(time.Second)
		r.set(func() { r.runners[0] = nil })
		assert.True(t, quick.SawOnline())
		assert.True(t, never.Active())

		r.set(func() { r.status = http.StatusBadGateway })
		time.Sleep(time.Second)
		assert.False(t, never.Active() || never.SawOnline(), "a watch that has missed a moment proves nothing")
	})
}
