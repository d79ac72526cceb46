package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNext(t *testing.T) {
	old := func(runners ...int) (groups []Group) {
		for _, count := range runners {
			groups = append(groups, Group{Size: count, Runners: count})
		}
		return groups
	}
	lacking := func(shutOutFor time.Duration) Shortage {
		return Shortage{IsShort: true, LacksSuccessor: true, ShutOutFor: shutOutFor, Limit: time.Minute}
	}
	for name, c := range map[string]struct {
		pool Pool
		want Step
	}{
		"in place, a quarter goes":       {Pool{Desired: 8, Outdated: old(8)}, Step{Sizes: []int{6}}},
		"and at least one":               {Pool{Desired: 2, Outdated: old(2)}, Step{Sizes: []int{1}}},
		"no more until one is online":    {Pool{Desired: 8, Outdated: old(6)}, Step{Sizes: []int{6}}},
		"then one for one":               {Pool{Desired: 8, Updated: Group{Online: 1}, Outdated: old(6)}, Step{Sizes: []int{5}}},
		"or one for each that has a job": {Pool{Desired: 8, Outdated: old(6), Works: true}, Step{Sizes: []int{5}}},
		"unless one is leaving":          {Pool{Desired: 8, Outdated: old(6), Works: true, IsOneLeaving: true}, Step{Sizes: []int{6}}},

		"beside, none goes first":    {Pool{Desired: 4, StartsFirst: true, Outdated: old(4)}, Step{Sizes: []int{4}}},
		"the oldest group goes last": {Pool{Desired: 4, StartsFirst: true, Updated: Group{Online: 1}, Outdated: old(2, 2)}, Step{Sizes: []int{2, 1}}},
		"all go once it works":       {Pool{Desired: 4, StartsFirst: true, Outdated: old(2, 2), Works: true}, Step{Sizes: []int{0, 0}}},

		"without room one goes first": {Pool{Desired: 9, StartsFirst: true, Outdated: old(4), Shortage: Shortage{IsShort: true}}, Step{Sizes: []int{3}, MakesRoom: true}},
		"its successor is waited for": {Pool{Desired: 9, Outdated: old(3), Shortage: lacking(time.Second)}, Step{Sizes: []int{3}, Wait: 59 * time.Second}},
		"but not for ever":            {Pool{Desired: 9, Outdated: old(3), Shortage: lacking(time.Minute)}, Step{Sizes: []int{2}, MakesRoom: true}},
	} {
		assert.Equal(t, c.want, Next(c.pool), name)
	}
}

func TestPlacesAreKeptUntilARolloutHasThemAgain(t *testing.T) {
	assert.Zero(t, Places(0, []Group{{Size: 8, Runners: 4}}, false), "there is no rollout")
	assert.Equal(t, 4, Places(0, []Group{{Size: 8, Runners: 4}}, true))
	assert.Equal(t, 4, Places(0, []Group{{Runners: 4}, {Size: 8}}, false), "a second group is a rollout")
	assert.Equal(t, 4, Places(4, []Group{{Size: 8, Runners: 3}}, false), "the last successor is missing")
	assert.Zero(t, Places(4, []Group{{Size: 8, Runners: 4}}, false))
	assert.Zero(t, Places(4, []Group{{Size: 3, Runners: 3}}, false), "it wants no more")
}
