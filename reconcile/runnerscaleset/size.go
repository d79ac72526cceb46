package runnerscaleset

import (
	"github.com/paddock/paddock/internal/scaleset"
)

// demand is all that decides a set's size.
type demand struct {
	Spare, Most int32
	Set         scaleset.Status
	// Over counts the jobs in Set whose pods have ended.
	Over int32
	// Live counts the released pods, and OfARC the runners that ARC has left, which still take the set's jobs.
	Live, OfARC int32
	CannotStart bool
}

// size is how many runners Paddock should have: the spare ones, and one for each job.
func size(d demand) int32 {
	count := min(d.Spare+max(d.Set.Jobs-d.Over, 0), d.Most) - d.OfARC
	if !d.Set.IsCounted { // A count that is not known is never taken for zero.
		count = max(count, d.Live)
	}
	if d.CannotStart { // The set asks for no job meanwhile, so nothing else would make it try again.
		count = max(count, min(d.Set.Running, d.Live)+1)
	}
	return max(min(count, d.Most), 0)
}
