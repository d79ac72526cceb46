package allowance

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/runnerpod"
)

// Standing is one pool of a capped namespace.
type Standing struct {
	Pool runnerpod.Pool
	// Live counts its runners that hold a place. Leaving are those of them that are on their way out,
	// and Spare those that it could give up.
	Live, Leaving, Spare int
	// Target is how many runners it would have without the cap.
	Target int
	// Jobs are the queued and running ones that count for it.
	Jobs     int
	Priority int32
	// Owed counts the places that its rollout has freed, and not yet filled again.
	Owed int
	// ServedAt is when it last got a place.
	ServedAt time.Time
}

// Portion is what a pool is to do about the cap.
type Portion struct {
	// Start is how many more runners it may have, and Yield how many idle ones it must give up.
	Start, Yield int
}

func (s *Standing) need() int { return max(s.Target-s.Live+s.Leaving, 0) }

// urgent is the part of the need for which jobs wait.
func (s *Standing) urgent() int { return min(max(s.Jobs-s.Live+s.Leaving, 0), s.need()) }

// successor is the part that keeps a rollout from handing the pool's runners to another.
func (s *Standing) successor() int { return min(s.need(), s.Owed) }

func (s *Standing) spare() int { return min(max(s.Live-s.Leaving-s.Jobs, 0), s.Spare) }

// Share divides a namespace's room. It goes to waiting jobs first, then to the successors of the runners that a rollout
// has taken, then by priority, and then to whoever has waited longest. Where jobs still wait, or
// the cap has been lowered, spare runners give way in the reverse order.
func Share(limit int, pools []Standing) map[runnerpod.Pool]Portion {
	pools = slices.Clone(pools)
	slices.SortFunc(pools, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.ServedAt.Compare(b.ServedAt),
			cmp.Compare(a.Pool.String(), b.Pool.String()))
	})
	room, lacking, portions := limit, 0, make(map[runnerpod.Pool]Portion, len(pools))
	for i := range pools {
		room, lacking = room-pools[i].Live, lacking+pools[i].urgent()-pools[i].Leaving
	}
	lacking -= room
	for _, wanted := range []func(*Standing) int{(*Standing).urgent, (*Standing).successor, (*Standing).need} {
		for i := range pools {
			portion := portions[pools[i].Pool]
			more := max(min(wanted(&pools[i])-portion.Start, room), 0)
			portion.Start, room = portion.Start+more, room-more
			portions[pools[i].Pool] = portion
		}
	}
	for _, pool := range slices.Backward(pools) {
		portion := portions[pool.Pool]
		portion.Yield = max(min(pool.spare(), lacking), 0)
		portions[pool.Pool], lacking = portion, lacking-portion.Yield
	}
	return portions
}
