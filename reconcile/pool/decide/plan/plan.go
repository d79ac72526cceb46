// Package plan decides what happens to a group's pods. It is pure: it has no client and no clock.
package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paddock/paddock/reconcile/pool/decide/rollout"
)

// State is how far a pod has come.
type State int

const (
	// Gated pods wait to be ungated. They take no node.
	Gated State = iota
	// Unstarted pods are ungated but cannot have registered: they have no node, or their containers cannot start.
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
	// Muted pods are sure to go after their job, so they are the first surplus, and a rollout counts them as missing.
	Muted bool
	// Blocked pods may not be ungated yet.
	Blocked bool
}

// Input is one look at a pool.
type Input struct {
	Desired int
	Pods    []Pod
	// Aside are the slots, in order, that cannot hold a runner now. Their pods stay, and others start in their place.
	Aside []int
	// Starts is how many pods may start now.
	Starts int
	// HoldRollout keeps outdated runners, because no replacement could start.
	HoldRollout bool
	// NewRunnerWorks says that an updated runner has had a job since the last outdated one was retired.
	// On a full queue updated runners are always being replaced, which must not pass for a broken template.
	NewRunnerWorks bool
	// Shortage is the rollout's.
	Shortage rollout.Shortage
	// HasShrunk says that a scale-down has been seen, whose holes may be closed.
	// Without it, the start of an operator would replace runners.
	HasShrunk bool
	// PodsAreRefused says that a missing pod may never come, as under a full quota.
	PodsAreRefused bool
	// TakesAnySlot says that the owner makes its pods one by one, so a hole costs nothing and no name is waited for.
	TakesAnySlot bool
	// Slots is the owner's present size, if the StatefulSet controller makes its pods. That has few requests a second,
	// so while JobsWait, none is spent on a pod that stays parked or on deleting one.
	Slots    int
	JobsWait bool
}

// Plan is what to do. Its first four lists hold indexes into Input.Pods.
type Plan struct {
	Ungate []int
	// Discard are pods that can be deleted without asking GitHub.
	Discard []int
	// Retire are pods to unregister, and to delete only if that succeeds.
	Retire []int
	// Await are pods that should go but have, or may have, a job.
	Await []int
	// Wanted are the slots that should hold a runner, in order.
	Wanted []int
	// Size is the least number of slots that covers the wanted ones, and every pod that may have a job or is needed.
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
		switch _, isAside := slices.BinarySearch(p.Aside, pod.Slot); {
		case pod.State == Dead, pod.Outdated && neverStarted, pod.Unwanted && pod.State != Gated:
			p.remove(i)
		case pod.State.IsLive() && !isAside:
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
	value := func(i int) int {
		switch pod := p.Pods[i]; {
		case pod.Muted && pod.State == Busy:
			return -1
		case pod.State == Unstarted:
			return 0
		case pod.State == Offline:
			return 1
		case pod.State == Idle && pod.Outdated:
			return 2
		case pod.State == Idle:
			return 3
		default:
			return 4
		}
	}
	slices.SortStableFunc(kept, func(a, b int) int { return cmp.Compare(value(a), value(b)) })
	var awaited []int
	for _, i := range kept[:surplus] {
		if p.remove(i); p.Pods[i].State == Busy || p.Pods[i].State == Starting {
			awaited = append(awaited, i)
		}
	}
	return append(awaited, kept[surplus:]...)
}

// rollOut removes the outdated runners that package rollout can spare, and goes on waiting for those it has muted.
func (p *planner) rollOut(kept []int) {
	if p.HoldRollout || len(kept) > p.Desired {
		return
	}
	updated, outdated, muted := 0, 0, 0
	for _, i := range kept {
		switch pod := p.Pods[i]; {
		case !pod.State.IsOnline():
		case !pod.Outdated:
			updated++
		default:
			if outdated++; pod.Muted && pod.State == Busy {
				p.remove(i)
				muted++
			}
		}
	}
	step := rollout.Next(rollout.Pool{
		Desired: p.Desired, Updated: rollout.Group{Online: updated},
		Outdated: []rollout.Group{{Size: outdated, Runners: outdated}},
		Works:    p.NewRunnerWorks, IsOneLeaving: slices.ContainsFunc(p.Pods, isMutedAndIdle), Shortage: p.Shortage,
	})
	budget := outdated - step.Sizes[0]
	// Once the new template has come online, a long job on a muted runner keeps only other busy ones waiting.
	isProven := p.NewRunnerWorks || step.MakesRoom || slices.ContainsFunc(p.Pods, isUpdatedAndOnline)
	for _, state := range []State{Offline, Idle, Busy} {
		for _, i := range kept {
			switch pod := p.Pods[i]; {
			case !pod.Outdated || pod.Muted || pod.State != state:
			case state == Offline: // It is missing already.
				p.remove(i)
			case budget > muted, budget > 0 && isProven && state == Idle:
				p.remove(i)
				budget--
			}
		}
	}
}

func isMutedAndIdle(pod Pod) bool     { return pod.Muted && pod.State == Idle }
func isUpdatedAndOnline(pod Pod) bool { return !pod.Outdated && pod.State.IsOnline() }

// fill chooses the lowest free slots. It waits for a slot's pod to come back
// rather than start a parked one above it, so the pool drifts down and its holes close.
// While pods are refused it starts those that exist, since they may hold the quota that the missing ones need.
// So it does while jobs wait, but for those beyond the owner's size, which are about to be deleted.
func (p *planner) fill(kept []int) {
	taken := make(map[int]bool, len(kept))
	for _, i := range kept {
		taken[p.Pods[i].Slot] = true
		p.Wanted = append(p.Wanted, p.Pods[i].Slot)
	}
	for _, slot := range p.Aside {
		taken[slot] = true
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
	isShort := false
	want := func(slot int) {
		if taken[slot] || len(p.Wanted) >= p.Desired {
			return
		}
		taken[slot], p.Wanted, p.Size = true, append(p.Wanted, slot), max(p.Size, slot+1)
		i, isThere := gated[slot]
		if isShort = isShort || !isThere; isThere && len(p.Ungate) < p.Starts {
			p.Ungate = append(p.Ungate, i)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(gated)) {
		if p.PodsAreRefused || p.TakesAnySlot || p.JobsWait && slot < p.Slots {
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
	if p.Size = max(p.Size, p.Desired); isShort && p.JobsWait && !p.PodsAreRefused && !p.HoldRollout {
		p.Size = max(p.Size, p.Slots) // The pods that are on their way to its higher slots are needed.
	}
}

// closeHoles moves idle runners down into parked slots. One that was starting or busy during
// a scale-down would otherwise keep the set large for good, with its parked pods and their claims.
func (p *planner) closeHoles(kept []int) {
	isDisturbed := func(i int) bool { return p.Pods[i].Outdated || !p.Pods[i].State.IsOnline() }
	if !p.HasShrunk || p.TakesAnySlot || p.HoldRollout || len(kept) != p.Desired ||
		len(p.Retire)+len(p.Discard) > 0 || slices.ContainsFunc(kept, isDisturbed) {
		return
	}
	budget := min(p.parked, p.Starts, max(p.Desired/4, 1))
	for _, i := range kept {
		if pod := p.Pods[i]; pod.State == Idle && pod.Slot >= p.Desired && budget > 0 {
			p.remove(i)
			budget--
		}
	}
}
