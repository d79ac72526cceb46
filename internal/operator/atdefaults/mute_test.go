package atdefaults

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	gogithub "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/internal/github/registry"
)

func (g *fakeGitHub) addLabelled(name string) *gogithub.Runner {
	runner := g.add(name, false)
	g.set(func() { runner.Labels = []*gogithub.RunnerLabels{{Name: new("gpu"), Type: new("custom")}} })
	return runner
}

func noted(context.Context) error { return nil }

func TestTheLastLookForAJobComesASecondAfterTheLabelsHaveGone(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		runner := r.addLabelled(ours(0))
		scope, asked, steps := r.scope(), time.Now(), []any{}
		note := func() { r.set(func() { steps = append(steps, len(runner.Labels), time.Since(asked)) }) }
		verdict, err := scope.Retire(t.Context(), registry.Retirement{
			Name:     ours(0),
			NoteMute: func(context.Context) error { note(); return nil },
			Veto:     func(context.Context) (bool, error) { note(); return false, nil },
		})
		require.NoError(t, err)
		assert.Equal(t, registry.Removed, verdict)
		assert.Equal(t, []any{1, time.Duration(0), 0, time.Second}, steps)
	})
}

func TestARunnerKeepsItsLabelsUnlessItsPodIsMarked(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		r.addLabelled(ours(0))
		for range 10 {
			require.Error(t, r.scope().Mute(t.Context(), ours(0), func(context.Context) error { return errors.New("refused") }))
		}
		assert.Zero(t, r.take().mutings)
		assert.True(t, r.scope().Sighting(ours(0)).HasCustomLabels)
	})
}

func TestLabelsThatGitHubWillNotRemoveKeepNoRunner(t *testing.T) {
	for status, requests := range map[int]int{http.StatusUnprocessableEntity: 1, http.StatusBadGateway: 3} {
		atDefaults(t, func(t *testing.T, r *rig) {
			r.addLabelled(ours(0))
			r.set(func() { r.labelStatus = status })
			every(time.Second, time.Minute, func() {
				_, _ = r.scope().Retire(t.Context(), registry.Retirement{Name: ours(0), NoteMute: noted})
			})
			seen := r.take()
			assert.Equal(t, []int{requests, 1}, []int{seen.mutings, seen.removals}, status)
		})
	}
}

func TestMutingKeepsToABudgetOfItsOwn(t *testing.T) {
	atDefaults(t, func(t *testing.T, r *rig) {
		for n := range 400 {
			r.addLabelled(ours(n))
		}
		scope, marks := r.scope(), 0
		every(time.Second, time.Minute, func() {
			for n := range 400 {
				if scope.Mute(t.Context(), ours(n), func(context.Context) error { marks++; return nil }) == nil {
					_, _ = scope.Retire(t.Context(), registry.Retirement{Name: ours(n)})
				}
			}
		})
		seen := r.take()
		assert.InDelta(t, 168, seen.mutings, 2)
		assert.Equal(t, seen.mutings, seen.removals, "it slows no removal")
		assert.Equal(t, seen.mutings, marks, "no pod is marked ahead of its turn")
	})
}
