package decide

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// Limits are shared between pools, so a step claims its part once it knows what it wants. Neither method waits.
type Limits interface {
	// Cap says how many more runners the pool may have under its namespace's cap, and how many idle ones must go.
	Cap(claim Claim) (start, yield int)
	// Pace says how many of the JIT configs that the pool wants it may make now.
	Pace(account string, want int) int
}

// Claim is what a pool asks of its namespace's cap.
type Claim struct {
	// Ready are the pods that it would release now, and Removed those that it has let go,
	// which the cache may not show yet.
	Ready, Removed []types.UID
	// Target is how many runners it would have without the cap, and Spare how many it could give up.
	Target, Spare int
	// IsRolling is true while it has outdated runners.
	IsRolling bool
}

// limitPatience keeps the moment between one runner's end and its successor's release out of the status.
const limitPatience = time.Second

// withinWindow keeps to GitHub's limit on registrations in a scope.
func (d *Decision) withinWindow(pods []*Pod) []*Pod {
	taken := map[*Config]int{}
	for i, pod := range pods {
		if taken[pod.Config]++; taken[pod.Config] > pod.Config.Room && pod.releaseFailedAt.IsZero() {
			d.facts.Limit = condition.New(v1alpha1.ReasonRegistrationLimited,
				"%s has reached GitHub's limit on registrations; more runners start as it frees", pod.Config.Scope())
			d.wakeAfter(time.Second)
			return pods[:i]
		}
	}
	return pods
}

// withinCap keeps to the namespace's max-runners, and retires the spare runners that must give way.
func (d *Decision) withinCap(pods []*Pod) []*Pod {
	limit := d.Namespace.MaxRunners
	if limit == nil || d.Limits == nil {
		d.memory.cappedSince, d.memory.shutOutSince = time.Time{}, time.Time{}
		return pods
	}
	claim, live, spare := d.claim(pods)
	start, yield := d.Limits.Cap(claim)
	for _, i := range spare[:min(yield, len(spare))] {
		if d.pods[i].State == plan.Unstarted {
			d.plan.Discard = append(d.plan.Discard, i)
		} else {
			d.plan.Retire = append(d.plan.Retire, i)
		}
	}
	d.keepSince(&d.memory.shutOutSince, start == 0 && len(pods) > 0 && !d.isFreeingRoom())
	if d.hasBeenHeld(&d.memory.cappedSince, live+start < claim.Target) {
		d.facts.Cap = condition.New(v1alpha1.ReasonCapped, "namespace %s may have %d runners, by its annotation %s; "+
			"room goes to pools with queued jobs first, and then by priority",
			d.Pool.Namespace, *limit, v1alpha1.AnnotationMaxRunners)
		d.wakeAfter(RecheckAfter) // A job that is queued for a pool at its maximum changes no object.
	}
	return pods[:min(start, len(pods))]
}

// isFreeingRoom reports whether any of the pool's pods still holds a place on its way out.
func (d *Decision) isFreeingRoom() bool {
	isLeaving := func(pod *Pod) bool { return pod.State == plan.Leaving && !runnerpod.HasEnded(pod.Object) }
	return len(d.plan.Retire)+len(d.plan.Discard) > 0 || slices.ContainsFunc(d.pods, isLeaving)
}

// claim also returns how many runners stay, and those that could go: first the ones that have not started, which
// may never get a node, and then the idle ones, highest slot first.
func (d *Decision) claim(ready []*Pod) (claim Claim, live int, spare []int) {
	isGoing := map[int]bool{}
	for _, i := range slices.Concat(d.plan.Retire, d.plan.Discard) {
		isGoing[i] = true
	}
	canFill := d.canFill && len(ready) == len(d.plan.Release)
	for i, pod := range d.pods {
		canFill = canFill && !d.whySlotIsHeld(pod).IsSet()
		switch {
		case pod.removed:
			claim.Removed = append(claim.Removed, pod.Object.UID)
		case pod.State == plan.Gated:
			canFill = canFill && !pod.Blocked
		case pod.State != plan.Leaving:
			claim.IsRolling = claim.IsRolling || pod.Outdated
			isSpare := pod.State == plan.Idle || pod.State == plan.Unstarted
			if live++; isSpare && !isGoing[i] && runnerpod.HasSuccessor(pod.Object) {
				spare = append(spare, i)
			}
		}
	}
	slices.SortFunc(spare, func(a, b int) int {
		return cmp.Or(cmp.Compare(d.pods[a].State, d.pods[b].State), cmp.Compare(d.pods[b].Slot, d.pods[a].Slot))
	})
	for _, pod := range ready {
		claim.Ready = append(claim.Ready, pod.Object.UID)
	}
	// Room is kept for the successor of a pod that has just ended, but not for one that may never come.
	for _, since := range d.memory.missingSince {
		canFill = canFill && !d.hasLasted(since, d.Settings.Patience)
	}
	if claim.Target, claim.Spare = live+len(ready), len(spare); canFill {
		claim.Target = max(claim.Target, d.desired)
	}
	return claim, live, spare
}

// atPace keeps to GitHub's rate for JIT configs.
func (d *Decision) atPace(pods []*Pod) (paced []*Pod) {
	if d.Limits == nil {
		return pods
	}
	// A pool has one place in an account's line, whatever configs its pods have.
	turns := map[string]int{}
	for _, config := range d.Configs {
		if config.PacedAs != "" && !d.memory.pacedSince.IsZero() {
			turns[config.PacedAs] = 0 // A pool that no longer waits says so, and its turns go to the others.
		}
	}
	for _, pod := range pods {
		turns[pod.Config.PacedAs]++
	}
	for account, want := range turns {
		if account != "" {
			turns[account] = d.Limits.Pace(account, want)
		}
	}
	for _, pod := range pods {
		if turns[pod.Config.PacedAs]--; turns[pod.Config.PacedAs] >= 0 {
			paced = append(paced, pod)
		} else {
			d.Unused = append(d.Unused, pod)
		}
	}
	if d.hasBeenHeld(&d.memory.pacedSince, len(d.Unused) > 0) {
		d.facts.Pace = condition.New(v1alpha1.ReasonPaced, "runners wait for their JIT configs, of which GitHub "+
			"allows a credential about three a second; namespaces take turns, and then their pools")
		d.wakeAfter(RecheckAfter)
	}
	return paced
}

// hasBeenHeld keeps the time since which a limit has held runners back, and reports whether that is worth telling.
func (d *Decision) hasBeenHeld(since *time.Time, isHeld bool) bool {
	d.keepSince(since, isHeld)
	return isHeld && d.hasLasted(*since, limitPatience)
}

// keepSince keeps the time since which something has held without a break, which is zero while it does not.
func (d *Decision) keepSince(since *time.Time, holds bool) {
	if *since = cmp.Or(*since, d.now); !holds {
		*since = time.Time{}
	}
}
