package atdefaults

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func TestListsResumeAtOnceAfterAnHoursOutage(t *testing.T) {
	for about, trouble := range map[string]behavior{
		"errors": {status: http.StatusBadGateway}, "no answer": {hangs: true},
	} {
		t.Run(about, func(t *testing.T) {
			withTeams(t, func(g *teamsGitHub) {
				r := g.start(nil)
				g.behave("team", trouble)
				r.hurry("team", 100, time.Minute)
				time.Sleep(time.Hour)

				g.behave("team", behavior{isSettled: true})
				time.Sleep(time.Minute)
				assert.LessOrEqual(t, r.oldestList("team", 100, 3*time.Minute), 20*time.Second)
				assert.Zero(t, r.client("team").ReadDebt())
			})
		})
	}
}

func TestJobPollingAndListsLeaveEachOtherHalf(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil)
		g.behave("jobs", behavior{runs: 90})
		r.hurry("team", 1, time.Second)
		r.keep(time.Second, func(ctx context.Context) {
			if client := r.client("team"); client.ReadDebt() == 0 {
				_, _ = client.ActiveJobs(ctx, "jobs/app")
			}
		})
		time.Sleep(10 * time.Minute)
		g.take("jobs")
		assert.LessOrEqual(t, r.oldestList("team", 1, time.Hour), 4*time.Second)
		assert.InDelta(t, 2250/2, g.take("jobs").paid, 100)
	})
}

func TestAHugePollOfJobsStopsAtTheCapOnDebt(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		client := g.start(nil).client("team")
		g.behave("team", behavior{runs: 2000})
		_, err := client.ActiveJobs(g.Context(), "team/app")
		require.Error(t, err)
		assert.Equal(t, v1alpha1.ReasonRateLimited, github.AsError(err).Reason)
		assert.InDelta(t, 5*time.Minute, client.ReadDebt(), float64(5*time.Second))
	})
}

func TestLookUpsDelayNoListForLong(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil)
		r.hurry("team", 1, time.Second)
		r.keep(time.Second/2, func(ctx context.Context) { _, _ = r.scope("team", 0).Lookup(ctx, "runner") })
		assert.LessOrEqual(t, r.oldestList("team", 1, 20*time.Minute), 4*time.Second)
	})
}

func TestOneTeamsManyScopesLeaveAnotherItsLists(t *testing.T) {
	for about, neighbor := range map[string]behavior{
		"changing": {}, "missing": {status: http.StatusNotFound}, "hanging": {hangs: true}, "settled": {isSettled: true},
	} {
		t.Run(about, func(t *testing.T) {
			withTeams(t, func(g *teamsGitHub) {
				r := g.start(nil)
				g.behave("big", neighbor)
				r.hurry("big", 500, 2*time.Second)
				time.Sleep(2 * time.Minute)

				r.hurry("small", 1, time.Second)
				assert.LessOrEqual(t, r.oldestList("small", 1, 8*time.Minute), 4*time.Second, "twice the usual")
				big, small := g.take("big"), g.take("small")
				assert.LessOrEqual(t, big.paid+small.paid, 750+2250/6+2, "the burst, and ten minutes' worth")
				assert.LessOrEqual(t, big.all+small.all, 10*900, "GitHub's secondary limit counts unchanged pages too")
			})
		})
	}
}

func TestATeamMayUseWhatOthersLeave(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil)
		g.behave("quiet", behavior{isSettled: true})
		r.hurry("quiet", 1, time.Minute)
		r.hurry("big", 20, time.Second)
		time.Sleep(20 * time.Minute)
		g.take("big")
		time.Sleep(time.Hour)
		assert.InDelta(t, 2250, g.take("big").paid, 5)
	})
}

func TestShortIntervalsOnlySpreadTheBudgetEvenly(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil, "--github-poll-interval=1s", "--github-fast-poll-interval=250ms")
		r.hurry("a", 2, 100*time.Millisecond)
		r.hurry("b", 2, 100*time.Millisecond)
		assert.LessOrEqual(t, r.oldestList("a", 2, 20*time.Minute), 7*time.Second, "four lists share one read in 1.6 s")
		assert.InDelta(t, 750+2250/3, g.take("a").paid+g.take("b").paid, 5)
	})
}

func (r replica) removeWithoutPause(team string) {
	r.keep(100*time.Millisecond, func(ctx context.Context) {
		for r.client(team).RemoveRunner(ctx, repository(team, 0), 1) == nil {
			continue
		}
	})
}

func TestOneTeamsRemovalsLeaveAnotherHalf(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil)
		r.removeWithoutPause("big")
		time.Sleep(time.Minute)
		r.keep(time.Second, func(ctx context.Context) {
			assert.NoError(t, r.client("small").RemoveRunner(ctx, repository("small", 0), 1))
		})
		g.take("big")
		time.Sleep(time.Minute + time.Millisecond)
		assert.InDelta(t, 128, g.take("big").removals+g.take("small").removals, 3)
	})
}

func TestTheLastOfGitHubsOwnLimitIsKeptForOtherTeams(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		r := g.start(nil)
		r.hurry("small", 1, time.Minute)
		r.removeWithoutPause("big")
		assert.LessOrEqual(t, r.oldestList("small", 1, 50*time.Minute), 15*time.Second)
		_, err := r.client("big").ListRunners(g.Context(), repository("big", 0))
		require.ErrorContains(t, err, "kept for other teams")
		assert.Equal(t, v1alpha1.ReasonRateLimited, github.AsError(err).Reason)

		g.take("big")
		time.Sleep(11 * time.Minute)
		assert.Positive(t, g.take("big").removals, "it ends with GitHub's hour")
	})
}

func TestTwoReplicasKeepToOneBudget(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		elected, later := make(chan struct{}), make(chan struct{})
		close(elected)
		leader, standby := g.start(elected), g.start(later)
		leader.hurry("a", 10, time.Second)
		standby.hurry("b", 10, time.Second)
		time.Sleep(time.Hour - time.Second)
		assert.InDelta(t, 2995, g.take("a").paid+g.take("b").paid, 5)

		leader.removeWithoutPause("c")
		standby.removeWithoutPause("d")
		time.Sleep(time.Minute - time.Millisecond)
		assert.InDelta(t, 167, g.take("c").removals+g.take("d").removals, 3)

		close(later)
		time.Sleep(time.Minute)
		assert.Greater(t, g.take("d").removals, 128, "a new leader has a leader's budget")
	})
}

func TestAStandbyListsOnlyWhileADrainLasts(t *testing.T) {
	withTeams(t, func(g *teamsGitHub) {
		elected := make(chan struct{})
		r := g.start(elected)
		g.behave("team", behavior{isSettled: true})
		assert.LessOrEqual(t, r.oldestList("team", 1, 2*time.Minute), 15*time.Second)

		time.Sleep(45 * time.Second)
		g.take("team")
		time.Sleep(10 * time.Minute)
		assert.Zero(t, g.take("team").all)
		assert.Zero(t, r.hub.Scopes()[0].Sighting("any").At, "an old list must not answer the next drain")
		assert.Zero(t, r.oldestList("team", 1, time.Second), "which gets a new one at once")

		close(elected)
		g.take("team")
		time.Sleep(10 * time.Minute)
		assert.InDelta(t, 40, g.take("team").all, 1, "a leader goes on for the sweeper")
	})
}
