// Package rollout decides how a pool's outdated runners make way for updated ones. It is pure, and the same for a
// pool that replaces its pods in place and for one that has a group for each template.
package rollout

import "time"

// Group counts a pool's runners that have one template.
type Group struct {
	// Size is how many it is meant to have, Runners how many it has, and Online how many of those could take a job.
	Size, Runners, Online int
}

// Pool is one look at a rollout.
type Pool struct {
	Desired int
	Updated Group
	// Outdated has the oldest group first. That has been seen to work, so it keeps its runners longest.
	Outdated []Group
	// StartsFirst says that updated runners start beside the outdated ones, so that capacity never drops.
	// Otherwise they take their slots, and a quarter of the pool may be missing.
	StartsFirst bool
	// Works says that the new template is known to, though on a full queue its runners are never all online at once.
	Works bool
	// IsOneLeaving says that an idle runner is about to go, and still counts as online.
	IsOneLeaving bool
	Shortage     Shortage
}

// Shortage is a lack of room for one more runner. An outdated one then goes first, and the next once that one has a
// successor. If its room has gone to a job or with a lower cap no successor comes, so the wait for one is limited.
type Shortage struct {
	// IsShort says that only a cap or a quota keeps the next runner back, and that none is on its way.
	IsShort bool
	// LacksSuccessor says that the last runner to go has none yet.
	LacksSuccessor bool
	// ShutOutFor is how long that has had no other cause than a lack of room, and Limit how long it is borne.
	ShutOutFor, Limit time.Duration
}

// Step is what a pool is to do now.
type Step struct {
	// Sizes are those that the outdated groups may keep.
	Sizes []int
	// MakesRoom says that a runner may go because of a shortage.
	MakesRoom bool
	// Wait is how much longer a successor is waited for at least, or zero.
	Wait time.Duration
}

// Next shrinks the outdated groups by one for each updated runner that is online.
func Next(p Pool) (step Step) {
	if p.Shortage.LacksSuccessor {
		step.Wait = max(p.Shortage.Limit-p.Shortage.ShutOutFor, 0)
	}
	step.MakesRoom = p.Shortage.IsShort && step.Wait == 0
	kept := p.Desired - p.Updated.Online
	if !p.StartsFirst {
		kept -= max(p.Desired/4, 1)
	}
	switch {
	case p.Works && p.StartsFirst:
		kept = 0
	case (p.Works || step.MakesRoom) && !p.IsOneLeaving:
		kept = min(kept, Sum(p.Outdated).Runners-1)
	}
	for _, group := range p.Outdated {
		size := max(min(group.Size, kept), 0)
		step.Sizes, kept = append(step.Sizes, size), kept-size
	}
	return step
}

// Places is how many a pool keeps under its namespace's cap, given how many it has kept so far: the most that it has
// held during its rollout, until that is over and it has them again. The count is noted before any runner goes, so it
// does not matter which group is the first to see the room, or how often a successor is lost.
func Places(kept int, groups []Group, hasOutdated bool) int {
	if all := Sum(groups); hasOutdated || len(groups) > 1 || all.Runners < min(kept, all.Size) {
		return max(kept, all.Runners)
	}
	return 0
}

// Sum adds up groups.
func Sum(groups []Group) (all Group) {
	for _, group := range groups {
		all = Group{all.Size + group.Size, all.Runners + group.Runners, all.Online + group.Online}
	}
	return all
}
