package sets

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
)

func TestSize(t *testing.T) {
	jobs := func(count int32) scaleset.Status { return scaleset.Status{IsCounted: true, Jobs: count} }
	for about, c := range map[string]struct {
		Demand
		want int32
	}{
		"the minimum is spare runners":            {Demand{Spare: 2, Most: 9, Set: jobs(3)}, 5},
		"up to the maximum":                       {Demand{Spare: 2, Most: 4, Set: jobs(3)}, 4},
		"a job whose pod has ended needs none":    {Demand{Most: 9, Set: jobs(3), Over: 1}, 2},
		"nor takes a spare one away":              {Demand{Spare: 1, Most: 9, Set: jobs(0), Over: 2}, 1},
		"ARC's runners count":                     {Demand{Most: 4, Set: jobs(9), OfARC: 3}, 1},
		"an unknown count keeps the runners":      {Demand{Most: 9, Live: 6}, 6},
		"a stalled set tries one":                 {Demand{Most: 9, Set: jobs(0), CannotStart: true}, 1},
		"a stalled set tries one beside its jobs": {Demand{Most: 9, Live: 2, CannotStart: true, Set: scaleset.Status{IsCounted: true, Jobs: 2, Running: 2}}, 3},
		"a maximum of zero drains":                {Demand{Live: 6, CannotStart: true}, 0},
	} {
		runners, onTrial := c.Size()
		assert.Equal(t, c.want, runners+onTrial, about)
	}
}

func TestOnlyAStalledPoolWithNoRunnerToSpareGetsOneOnTrial(t *testing.T) {
	for about, c := range map[string]struct{ spare, jobs, running, want int32 }{
		"no job":            {0, 0, 0, 1},
		"all jobs run":      {0, 2, 2, 1},
		"a job waits":       {0, 3, 2, 0},
		"it has spare ones": {1, 2, 2, 0},
	} {
		set := scaleset.Status{IsCounted: true, Jobs: c.jobs, Running: c.running}
		runners, onTrial := Demand{Spare: c.spare, Most: 9, Set: set, Live: c.running, CannotStart: true}.Size()
		assert.Equal(t, []int32{c.spare + c.jobs, c.want}, []int32{runners, onTrial}, about)
	}
}

func TestCapacity(t *testing.T) {
	for want, room := range map[int32]Room{
		9: {Most: 9, Available: 2}, 0: {Most: 9, CannotStart: true},
		2: {Most: 9, CannotStart: true, Available: 2}, v1alpha1.MaxReplicas: {Most: math.MaxInt32},
	} {
		assert.Equal(t, want, room.capacity(nil), "%+v", room)
	}
	assert.EqualValues(t, 4, Room{Most: 9}.capacity(new(4)))
}
