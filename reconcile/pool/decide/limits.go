package decide

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/plural"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// Bid is what a group asks of the limits that it shares with others.
type Bid struct {
	// Ready are the pods that it would ungate now.
	Ready []types.UID
	// The rest is for its namespace's cap, and zero if there is none.
	// Removed are the pods that it has let go, which the cache may not show yet, or has muted to that end.
	Removed []types.UID
	// Target is how many runners it would have without the cap, and Spare how many it could give up.
	Target, Spare int
	// Stuck are those of the spare ones that cannot start, and CannotStart says that further ones would not either.
	Stuck       int
	CannotStart bool
	// IsRolling is true while it has outdated runners.
	IsRolling bool

	ready []*Pod
	// live counts the runners that stay, and spare indexes those that could go, in that order.
	// The first of those, as many as useless, are set aside for a fault of their own.
	live, useless int
	spare         []int
	// waitsAt are the accounts at which it has been waiting for turns.
	waitsAt []string
}

// Allowance is the answer to a Bid.
type Allowance struct {
	// Start is how many more runners the cap allows, and Yield how many idle ones must go.
	Start, Yield int
	// Turns is, by account, how many of the turns that it wants the group may take now.
	Turns map[string]int
}

// Turns says how many a group wants at each paced account, if it may start that many runners. It has one place in an
// account's line, whatever configs its pods have. One that no longer waits says so, and its turns go to the others.
func (b Bid) Turns(start int) map[string]int {
	turns := map[string]int{}
	for _, account := range b.waitsAt {
		turns[account] = 0
	}
	for _, pod := range b.ready[:min(start, len(b.Ready))] {
		turns[pod.Config.PacedAs]++
	}
	delete(turns, "")
	return turns
}

// UngateDoubt is how long an ungating whose reply was lost may take to show in the cache.
const UngateDoubt = time.Minute

// limitQuiet keeps the moment between one runner's end and its successor's ungating out of the status.
const limitQuiet = time.Second

// withinWindow keeps to GitHub's limit on registrations in a scope.
func (d *Decision) withinWindow(pods []*Pod) []*Pod {
	taken := map[*Config]int{}
	for i, pod := range pods {
		if taken[pod.Config]++; taken[pod.Config] > pod.Config.Room && pod.ungateFailedAt.IsZero() {
			d.facts.Limit = condition.New(v1alpha1.ReasonRegistrationLimited,
				"%s has reached GitHub's limit on registrations; more runners start as it frees", pod.Config.Scope())
			d.wakeAfter(time.Second)
			return pods[:i]
		}
	}
	return pods
}

// withinCap keeps to the namespace's max-runners, and retires the spare runners that must give way.
func (d *Decision) withinCap(allowance Allowance) []*Pod {
	bid, limit := d.Bid, d.Namespace.MaxRunners
	if limit == nil {
		d.memory.cappedSince, d.memory.shutOutSince = time.Time{}, time.Time{}
		return bid.ready
	}
	yield := max(allowance.Yield, min(bid.useless, len(bid.Ready)-allowance.Start))
	for _, i := range bid.spare[:min(yield, len(bid.spare))] {
		if d.pods[i].State == plan.Unstarted {
			d.plan.Discard = append(d.plan.Discard, i)
		} else {
			d.plan.Retire = append(d.plan.Retire, i)
		}
	}
	d.keepSince(&d.memory.shutOutSince, allowance.Start == 0 && len(bid.Ready) > 0 && !d.isFreeingRoom())
	if d.hasBeenHeld(&d.memory.cappedSince, bid.live+allowance.Start < bid.Target) {
		capped := condition.New(v1alpha1.ReasonCapped, "namespace %s may have %s, by its annotation %s; "+
			"room goes to pools with queued jobs first, and then by priority",
			d.Group.Namespace, plural.Count(*limit, "runner"), v1alpha1.AnnotationMaxRunners)
		if d.Jobs != nil && *d.Jobs <= bid.live-bid.Stuck+allowance.Start {
			d.facts.Spares = condition.New(v1alpha1.ReasonSparesCapped, "only spare runners wait: %s", capped.Message)
		} else {
			d.facts.Cap = capped
		}
		d.wakeAfter(RecheckAfter) // A job that is queued for a pool at its maximum changes no object.
	}
	return bid.ready[:min(allowance.Start, len(bid.Ready))]
}

// isFreeingRoom reports whether any of the pool's pods still holds a place on its way out.
func (d *Decision) isFreeingRoom() bool {
	isLeaving := func(pod *Pod) bool { return pod.State == plan.Leaving && !runnerpod.HasEnded(pod.Object) }
	return len(d.plan.Retire)+len(d.plan.Discard) > 0 || slices.ContainsFunc(d.pods, isLeaving)
}

// bid asks for those of the planned starts that only the shared limits could still hold back.
func (d *Decision) bid() Bid {
	bid := Bid{ready: d.withinWindow(d.issuable(d.planned(d.plan.Ungate)))}
	for _, pod := range bid.ready {
		bid.Ready = append(bid.Ready, pod.Object.UID)
	}
	for _, config := range d.Configs {
		if !d.memory.pacedSince.IsZero() {
			bid.waitsAt = append(bid.waitsAt, config.PacedAs)
		}
	}
	if d.Namespace.MaxRunners != nil {
		d.countForCap(&bid)
	}
	return bid
}

// countForCap offers first the pods that cannot start, then those that have not, and
// then the idle runners, highest slot first.
func (d *Decision) countForCap(bid *Bid) {
	isGoing := map[int]bool{}
	for _, i := range slices.Concat(d.plan.Retire, d.plan.Discard) {
		isGoing[i] = true
	}
	canFill, aside := d.canFill && len(bid.Ready) == len(d.plan.Ungate), 0
	for i, pod := range d.pods {
		canFill = canFill && !d.whySlotIsHeld(pod).IsSet()
		switch {
		case pod.removed, pod.Muted && (pod.State == plan.Idle || pod.State == plan.Offline):
			bid.Removed = append(bid.Removed, pod.Object.UID)
		case pod.State == plan.Gated:
			canFill = canFill && !pod.Blocked
		case pod.State != plan.Leaving:
			bid.IsRolling = bid.IsRolling || pod.Outdated
			isAside, _ := d.isAside(pod)
			aside += int(count(isAside))
			isSpare := pod.State == plan.Idle || pod.State == plan.Unstarted
			if bid.live++; isSpare && !isGoing[i] && runnerpod.HasSuccessor(pod.Object) {
				bid.spare = append(bid.spare, i)
			}
		}
	}
	slices.SortFunc(bid.spare, func(a, b int) int {
		return cmp.Or(cmp.Compare(d.pods[a].State, d.pods[b].State), cmp.Compare(d.pods[b].Slot, d.pods[a].Slot))
	})
	d.offerStuck(bid)
	// Room is kept for the successor of a pod that has just ended, but not for one that may never come.
	for _, since := range d.memory.missingSince {
		canFill = canFill && !d.hasLasted(since, d.Settings.Passing())
	}
	if bid.Target, bid.Spare = bid.live+len(bid.Ready), len(bid.spare); canFill {
		bid.Target = max(bid.Target, d.desired+aside)
	}
}

// offerStuck puts first the spare pods that cannot start. They have the time in which a node
// usually comes, but only once in each start deadline, so that the other pools seldom wait for that.
func (d *Decision) offerStuck(bid *Bid) {
	m, wait := d.memory, d.Settings.Overflow()
	if d.now.Sub(m.stuckAt) < d.Settings.StartDeadline && !d.hasWorkedSince(m.stuckAt) {
		bid.CannotStart, wait = true, d.Settings.Passing()
	}
	var useless, stuck, others []int
	for _, i := range bid.spare {
		pod := d.pods[i]
		switch _, isOwn := d.isAside(pod); {
		case pod.State != plan.Unstarted:
			others = append(others, i)
		case isOwn:
			useless = append(useless, i)
		case d.hasLackedNode(pod, wait), pod.isHeldUp() && d.hasLasted(runnerpod.ProgressedAt(pod.Object), wait):
			stuck = append(stuck, i)
		default:
			others = append(others, i)
		}
	}
	if len(stuck) > 0 && !bid.CannotStart {
		bid.CannotStart, m.stuckAt = true, d.now
	}
	bid.spare, bid.useless, bid.Stuck = slices.Concat(useless, stuck, others), len(useless), len(useless)+len(stuck)
}

// atPace keeps to the rate at which an account may register runners.
func (d *Decision) atPace(pods []*Pod, turns map[string]int) (paced []*Pod) {
	taken := map[string]int{}
	for _, pod := range pods {
		account := pod.Config.PacedAs
		if taken[account]++; account == "" || taken[account] <= turns[account] {
			paced = append(paced, pod)
		} else {
			d.Unused = append(d.Unused, pod)
		}
	}
	if d.hasBeenHeld(&d.memory.pacedSince, len(d.Unused) > 0) {
		d.facts.Pace = condition.New(v1alpha1.ReasonPaced, "runners wait for their %ss, of which GitHub "+
			"allows a credential about three a second; namespaces take turns, and then their pools",
			d.Unused[0].Config.Issues)
		d.wakeAfter(RecheckAfter)
	}
	return paced
}

// hasBeenHeld keeps the time since which a limit has held runners back, and reports whether that is worth telling.
func (d *Decision) hasBeenHeld(since *time.Time, isHeld bool) bool {
	d.keepSince(since, isHeld)
	return isHeld && d.hasLasted(*since, limitQuiet)
}

// keepSince keeps the time since which something has held without a break, which is zero while it does not.
func (d *Decision) keepSince(since *time.Time, holds bool) {
	if *since = cmp.Or(*since, d.now); !holds {
		*since = time.Time{}
	}
}
