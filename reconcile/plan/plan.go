// Package plan decides what happens to a pool's pods. It is pure: it has no client and no clock.
package plan

import (
	"cmp"
	"maps"
	"slices"
)

// State is how far a pod has come.
type State int

const (
	// Gated pods wait for release. They take no node.
	Gated State = iota
	// Unstarted pods are released but cannot have registered: they have no node, or their containers cannot start.
	Unstarted
	// Starting pods are not listed at GitHub. They may take a job at any moment, so nothing may touch them.
	Starting
	// Offline pods are listed but not connected.
	Offline
	// Idle pods are online without a job.
	Idle
	// Busy pods run a job.
	Busy
	// Dead pods have been offline or unlisted past the deadline.
	Dead
	// Leaving pods have ended, been unregistered or are being deleted.
	Leaving
	// Foreign pods belong to another installation.
	Foreign
)

// IsLive reports whether a pod in this state counts towards the pool's size.
func (s State) IsLive() bool { return s >= Unstarted && s <= Busy }

// IsOnline reports whether the runner is connected to GitHub.
func (s State) IsOnline() bool { return s == Idle || s == Busy }

// Pod is what the planner knows of a pod.
type Pod struct {
	// Slot is the ordinal, counted from zero.
	Slot  int
	State State
	// Outdated pods are replaced, a quarter of the pool at a time.
	Outdated bool
	// Unwanted pods go as soon as they have no job, and are not capacity meanwhile.
	Unwanted bool
	// Blocked pods may not be released yet.
	Blocked bool
}

// Input is one look at a pool.
type Input struct {
	Desired int
	Pods    []Pod
	// Releases is how many pods may start now.
	Releases int
	// HoldRollout keeps outdated runners, because no replacement could start.
	HoldRollout bool
	// NewRunnerWorks says that an updated runner has had a job since the last outdated one was retired.
	// On a full queue updated runners are always being replaced, which must not pass for a broken template.
	NewRunnerWorks bool
	// HasShrunk says that a scale-down has been seen, whose holes may be closed.
	// Without it, the start of an operator would replace runners.
	HasShrunk bool
	// PodsAreRefused says that a missing pod may never come, as under a full quota.
	PodsAreRefused bool
	// TakesAnySlot says that the owner makes its pods one by one, so a hole costs nothing and no name is waited for.
	TakesAnySlot bool
}

// Plan is what to do. Its first four lists hold indexes into Input.Pods.
type Plan struct {
	Release []int
	// Discard are pods that can be deleted without asking GitHub.
	Discard []int
	// Retire are pods to unregister, and to delete only if that succeeds.
	Retire []int
	// Await are pods that should go but have, or may have, a job.
	Await []int
	// Wanted are the slots that should hold a runner, in order.
	Wanted []int
	// Size is the least number of slots that covers the wanted ones and every pod that may have a job.
	Size int
}

// Decide plans one step. Applied repeatedly, it settles at the desired count of updated runners.
func Decide(in Input) Plan {
	p := planner{Input: in}
	kept := p.removeUnwanted()
	kept = p.removeSurplus(kept)
	p.rollOut(kept)
	p.fill(kept)
	p.closeHoles(kept)
	return p.Plan
}

type planner struct {
	Input
	Plan
	// parked counts the pods below the desired count that could start, were their slots wanted.
	parked int
}

// remove takes the only safe way out for a pod.
func (p *planner) remove(i int) {
	switch p.Pods[i].State {
	case Gated, Unstarted:
		p.Discard = append(p.Discard, i)
	case Offline, Idle, Dead:
		p.Retire = append(p.Retire, i)
	case Starting, Busy:
		p.Await = append(p.Await, i)
	case Leaving, Foreign:
	}
}

// removeUnwanted returns the live pods that are left, highest slot first.
func (p *planner) removeUnwanted() (kept []int) {
	for i, pod := range p.Pods {
		// A pod that is being retired may turn out to be busy, so it still needs its slot.
		if pod.State != Gated && pod.State != Leaving {
			p.Size = max(p.Size, pod.Slot+1)
		}
		neverStarted := pod.State == Gated || pod.State == Unstarted
		switch {
		case pod.State == Dead, pod.Outdated && neverStarted, pod.Unwanted && pod.State != Gated:
			p.remove(i)
		case pod.State.IsLive():
			kept = append(kept, i)
		}
	}
	slices.SortStableFunc(kept, func(a, b int) int { return cmp.Compare(p.Pods[b].Slot, p.Pods[a].Slot) })
	return kept
}

// removeSurplus gives up the least valuable pods. Busy and starting ones count as kept until they can go.
func (p *planner) removeSurplus(kept []int) []int {
	surplus := len(kept) - p.Desired
	if surplus <= 0 {
		return kept
	}
	const untouchable = 4
	value := func(i int) int {
		switch pod := p.Pods[i]; {
		case pod.State == Unstarted:
			return 0
		case pod.State == Offline:
			return 1
		case pod.State == Idle && pod.Outdated:
			return 2
		case pod.State == Idle:
			return 3
		default:
			return untouchable
		}
	}
	slices.SortStableFunc(kept, func(a, b int) int { return cmp.Compare(value(a), value(b)) })
	removable := 0
	for _, i := range kept[:surplus] {
		p.remove(i)
		if value(i) < untouchable {
			removable++
		}
	}
	return kept[removable:]
}

// rollOut retires outdated runners while at most a quarter of the pool is missing.
func (p *planner) rollOut(kept []int) {
	if p.HoldRollout || len(kept) > p.Desired {
		return
	}
	missing := p.Desired
	for _, i := range kept {
		if p.Pods[i].State.IsOnline() {
			missing--
		}
	}
	budget := max(p.Desired/4, 1) - missing
	if p.NewRunnerWorks {
		budget = max(budget, 1)
	}
	for _, state := range []State{Offline, Idle, Busy} {
		for _, i := range kept {
			switch pod := p.Pods[i]; {
			case !pod.Outdated || pod.State != state:
			case state == Offline: // It is missing already.
				p.remove(i)
			case budget > 0:
				p.remove(i)
				budget--
			}
		}
	}
}

// fill chooses the lowest free slots. It waits for a slot's pod to come back
// rather than start a parked one above it, so the pool drifts down and its holes close.
// While pods are refused it starts those that exist, since they may hold the quota that the missing ones need.
func (p *planner) fill(kept []int) {
	taken := make(map[int]bool, len(kept))
	for _, i := range kept {
		taken[p.Pods[i].Slot] = true
		p.Wanted = append(p.Wanted, p.Pods[i].Slot)
	}
	gated := map[int]int{}
	for i, pod := range p.Pods {
		if pod.State == Gated && !pod.Outdated && !pod.Unwanted && !pod.Blocked {
			gated[pod.Slot] = i
		}
		if p.TakesAnySlot && pod.State == Leaving {
			taken[pod.Slot] = true
		}
	}
	want := func(slot int) {
		if taken[slot] || len(p.Wanted) >= p.Desired {
			return
		}
		taken[slot], p.Wanted, p.Size = true, append(p.Wanted, slot), max(p.Size, slot+1)
		if i, ok := gated[slot]; ok && len(p.Release) < p.Releases {
			p.Release = append(p.Release, i)
		}
	}
	if p.PodsAreRefused || p.TakesAnySlot {
		for _, slot := range slices.Sorted(maps.Keys(gated)) {
			want(slot)
		}
	}
	for slot := 0; len(p.Wanted) < p.Desired; slot++ {
		want(slot)
	}
	slices.Sort(p.Wanted)
	for slot := range gated {
		if _, wanted := slices.BinarySearch(p.Wanted, slot); !wanted && slot < p.Desired {
			p.parked++
		}
	}
	p.Size = max(p.Size, p.Desired)
}

// closeHoles moves idle runners down into parked slots. One that was starting or busy during
// a scale-down would otherwise keep the set large for good, with its parked pods and their claims.
func (p *planner) closeHoles(kept []int) {
	isDisturbed := func(i int) bool { return p.Pods[i].Outdated || !p.Pods[i].State.IsOnline() }
	if !p.HasShrunk || p.TakesAnySlot || p.HoldRollout || len(kept) != p.Desired ||
		len(p.Retire)+len(p.Discard) > 0 || slices.ContainsFunc(kept, isDisturbed) {
		return
	}
	budget := min(p.parked, p.Releases, max(p.Desired/4, 1))
	for _, i := range kept {
		if pod := p.Pods[i]; pod.State == Idle && pod.Slot >= p.Desired && budget > 0 {
			p.remove(i)
			budget--
		}
	}
}
