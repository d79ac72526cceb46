package allowance

import "github.com/paddock/paddock/internal/runnerpod"

// family adds up the pools that may roll for each other.
type family struct {
	pools, staying, target int
	hasOutdated            bool
}

// keepRoom says what each pool's rollout is owed. A family keeps the most places that it has held during its rollout,
// until that is over and it has them again. The count is noted before any runner goes, so it does not matter which
// pool is the first to see the room, or how often a successor is lost.
func (l *ledger) keepRoom(standings map[runnerpod.Pool]*Standing) {
	families := map[runnerpod.Pool]family{}
	for pool, e := range l.entries {
		f, s := families[e.Family], standings[pool]
		families[e.Family] = family{
			pools: f.pools + 1, staying: f.staying + s.Live - s.Leaving, target: f.target + s.Target,
			hasOutdated: f.hasOutdated || e.IsRolling,
		}
	}
	kept := map[runnerpod.Pool]int{}
	for name, f := range families {
		if f.hasOutdated || f.pools > 1 || f.staying < min(l.kept[name], f.target) {
			kept[name] = max(l.kept[name], f.staying)
		}
	}
	l.kept = kept
	for pool, e := range l.entries {
		standings[pool].Owed = max(kept[e.Family]-families[e.Family].staying, 0)
	}
}
