package atdefaults

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
)

func TestPollingKeepsToItsBudget(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		for n := range 400 {
			r.add(ours(n), false)
		}
		every(time.Second, time.Hour, func() {
			r.scope().Hurry()
			r.set(func() {
				for page := range 4 {
					r.runners[page*100].OS = new(time.Now().String())
				}
			})
		})
		assert.InDelta(t, 2900, r.take().paid, 110, "the budget is 3,000 an hour, give or take the list under way")
	})
}

func TestRemovalsKeepToTheirBudget(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		for n := range 400 {
			r.add(ours(n), false)
		}
		for _, want := range []int{170, 128} { // The first minute has a burst.
			every(time.Second, time.Minute, func() {
				for n := range 400 {
					_, _ = r.hub.Scope(acme).Retire(t.Context(), registry.Retirement{Name: ours(n)})
				}
			})
			removals := r.take().removals
			assert.LessOrEqual(t, removals, 170)
			assert.InDelta(t, want, removals, 4)
		}
	})
}

func TestRetriesOnAStartingRunnerCostLittle(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		every(time.Second, 10*time.Minute, func() {
			verdict, _ := r.scope().Retire(t.Context(), registry.Retirement{Name: ours(0)})
			assert.Equal(t, registry.Starting, verdict)
		})
		assert.Equal(t, 9, r.take().lookups)
	})
}

func TestRegistrationsKeepToGitHubsLimit(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		window := r.scope().Registrations
		granted := 0
		every(time.Second, 5*time.Minute-time.Second, func() {
			for window.Reserve("team", ours(granted), time.Now()) {
				granted++
			}
		})
		assert.Equal(t, 1500, granted)
		assert.Zero(t, window.Room("team", 10, time.Now()))
		time.Sleep(5 * time.Minute)
		assert.Equal(t, 1352, window.Room("team", 2000, time.Now()))
	})
}

func TestASecondaryLimitPausesEveryRequest(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		r.set(func() { r.status = http.StatusTooManyRequests })
		every(time.Second, 10*time.Minute, func() {
			_, err := r.scope().Retire(t.Context(), registry.Retirement{Name: ours(0)})
			assert.Equal(t, v1alpha1.ReasonRateLimited, github.AsError(err).Reason)
		})
		seen := r.take()
		assert.Equal(t, 4, seen.lists+seen.lookups, "after pauses of 1, 2 and 4 minutes")
	})
}
