package limits

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/model/poolkey"
)

// standing is one group of a capped namespace.
type standing struct {
	Group poolkey.Group
	// Live counts its runners that hold a place. Leaving are those of them that are on their way out,
	// and Spare those that it could give up.
	Live, Leaving, Spare int
	// Stuck are those of the spare ones that cannot start, and CannotStart says that further ones would not either.
	Stuck       int
	CannotStart bool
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

// Portion is what a group is to do about the cap.
type Portion struct {
	// Start is how many more runners it may have, and Yield how many idle ones it must give up.
	Start, Yield int
}

func (s *standing) need() int { return max(s.Target-s.Live+s.Leaving, 0) }

// urgent is the part of the need for which jobs wait, and that would serve them.
func (s *standing) urgent() int {
	if s.CannotStart {
		return 0
	}
	return min(max(s.Jobs-s.working(), 0), s.need())
}

func (s *standing) working() int { return s.Live - s.Leaving - s.Stuck }

// successor is the part that keeps a rollout from handing the group's runners to another.
func (s *standing) successor() int { return min(s.need(), s.Owed) }

func (s *standing) stuck() int { return s.Stuck }

func (s *standing) spare() int { return min(max(s.working()-s.Jobs, 0), s.Spare-s.Stuck) }

// share divides a namespace's room. It goes to waiting jobs first, then to the successors of the runners that a rollout
// has taken, then by priority, and then to whoever has waited longest. Where jobs still wait, or
// the cap has been lowered, pods that cannot start and then spare runners give way, in the reverse order.
func share(limit int, groups []standing) map[poolkey.Group]Portion {
	groups = slices.Clone(groups)
	slices.SortFunc(groups, func(a, b standing) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.ServedAt.Compare(b.ServedAt),
			cmp.Compare(a.Group.String(), b.Group.String()))
	})
	room, lacking, portions := limit, 0, make(map[poolkey.Group]Portion, len(groups))
	for i := range groups {
		room, lacking = room-groups[i].Live, lacking+groups[i].urgent()-groups[i].Leaving
	}
	lacking -= room
	for _, wanted := range []func(*standing) int{(*standing).urgent, (*standing).successor, (*standing).need} {
		for i := range groups {
			portion := portions[groups[i].Group]
			more := max(min(wanted(&groups[i])-portion.Start, room), 0)
			portion.Start, room = portion.Start+more, room-more
			portions[groups[i].Group] = portion
		}
	}
	for _, offered := range []func(*standing) int{(*standing).stuck, (*standing).spare} {
		for _, group := range slices.Backward(groups) {
			portion, more := portions[group.Group], max(min(offered(&group), lacking), 0)
			portion.Yield, lacking = portion.Yield+more, lacking-more
			portions[group.Group] = portion
		}
	}
	return portions
}
