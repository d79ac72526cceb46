package runnerscaleset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/scaleset"
)

func TestSize(t *testing.T) {
	jobs := func(count int32) scaleset.Status { return scaleset.Status{IsCounted: true, Jobs: count} }
	for about, c := range map[string]struct {
		demand
		want int32
	}{
		"the minimum is spare runners":            {demand{Spare: 2, Most: 9, Set: jobs(3)}, 5},
		"up to the maximum":                       {demand{Spare: 2, Most: 4, Set: jobs(3)}, 4},
		"a job whose pod has ended needs none":    {demand{Most: 9, Set: jobs(3), Over: 1}, 2},
		"nor takes a spare one away":              {demand{Spare: 1, Most: 9, Set: jobs(0), Over: 2}, 1},
		"ARC's runners count":                     {demand{Most: 4, Set: jobs(9), OfARC: 3}, 1},
		"an unknown count keeps the runners":      {demand{Most: 9, Live: 6}, 6},
		"a stalled set tries one":                 {demand{Most: 9, Set: jobs(0), CannotStart: true}, 1},
		"a stalled set tries one beside its jobs": {demand{Most: 9, Live: 2, CannotStart: true, Set: scaleset.Status{IsCounted: true, Jobs: 2, Running: 2}}, 3},
		"a maximum of zero drains":                {demand{Live: 6, CannotStart: true}, 0},
	} {
		assert.Equal(t, c.want, size(c.demand), about)
	}
}
