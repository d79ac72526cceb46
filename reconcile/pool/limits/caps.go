package limits

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/rollout"
)

// Bidder is a group of pods, and what decides its turn.
type Bidder struct {
	Group poolkey.Group
	// Pool is the same for the groups that may roll for each other.
	Pool poolkey.Pool
	// Demand gives the pool's queued and running jobs, and its priority. It is asked again whenever another bids.
	Demand func() (jobs int, priority int32)
}

// Caps keeps each namespace within its max-runners. It counts the pods, so a restart loses only the order of turns.
type Caps struct {
	// Wake tells a group that its portion has changed.
	Wake func(poolkey.Group)

	// ledgers holds each namespace's.
	ledgers sync.Map
}

type ledger struct {
	mu      sync.Mutex
	entries map[poolkey.Group]*entry
	// granted holds a place for each pod from its allowance until the cache shows its ungating.
	granted map[types.UID]time.Time
	// kept is how many places each pool's rollout must hand back.
	kept map[poolkey.Pool]int
}

type entry struct {
	Bidder
	decide.Bid
	servedAt time.Time
	told     Portion
}

// ledger is nil for a namespace that has had no cap.
func (c *Caps) ledger(namespace string) *ledger {
	found, _ := c.ledgers.Load(namespace)
	l, _ := found.(*ledger)
	return l
}

// Take gives a group its portion, and holds places for the first of its ready pods until they are ungated or freed.
// list gives the namespace's runner pods. It is called under the lock, so that no allowance falls between two views.
func (c *Caps) Take(
	bidder Bidder, bid decide.Bid, limit int, now time.Time, list func() ([]corev1.Pod, error),
) (Portion, error) {
	c.ledgers.LoadOrStore(bidder.Group.Namespace, &ledger{entries: map[poolkey.Group]*entry{}})
	l := c.ledger(bidder.Group.Namespace)
	l.mu.Lock()
	defer l.mu.Unlock()
	pods, err := list()
	if err != nil {
		return Portion{}, err
	}
	own := cmp.Or(l.entries[bidder.Group], &entry{})
	own.Bidder, own.Bid, l.entries[bidder.Group] = bidder, bid, own
	// A pod whose ungating failed tries again in the place that it holds.
	kept := 0
	for kept < len(bid.Ready) && !l.granted[bid.Ready[kept]].IsZero() {
		kept++
	}
	portions := share(limit, l.standings(pods, now))
	for other, e := range l.entries {
		portion := portions[other]
		if other != bidder.Group && portion != e.told && (portion.Yield > 0 || portion.Start > 0) {
			c.Wake(other)
		}
		e.told = portion
	}
	portion := portions[bidder.Group]
	portion.Start += kept
	for _, uid := range bid.Ready[:min(portion.Start, len(bid.Ready))] {
		l.granted[uid], own.servedAt = now, now
	}
	return portion, nil
}

func (l *ledger) standings(pods []corev1.Pod, now time.Time) []standing {
	counted, granted := map[poolkey.Group]*standing{}, map[types.UID]time.Time{}
	for group, e := range l.entries {
		jobs, priority := e.Demand()
		counted[group] = &standing{
			Group: group, Target: e.Target, Spare: e.Spare, Jobs: jobs, Priority: priority, ServedAt: e.servedAt,
			Stuck: e.Stuck, CannotStart: e.CannotStart,
		}
	}
	for i := range pods {
		pod := &pods[i]
		if runnerpod.IsGated(&pod.Spec) {
			if now.Sub(l.granted[pod.UID]) > decide.UngateDoubt {
				continue
			}
			granted[pod.UID] = l.granted[pod.UID]
		}
		// A pod that is being deleted can go on running its job for all of its grace period.
		if runnerpod.HasEnded(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == "" {
			continue
		}
		group := poolkey.GroupOf(pod)
		if counted[group] == nil {
			counted[group] = &standing{Group: group}
		}
		if counted[group].Live++; runnerpod.PhaseOf(pod) == runnerpod.Over ||
			l.entries[group] != nil && slices.Contains(l.entries[group].Removed, pod.UID) {
			counted[group].Leaving++
		}
	}
	l.granted = granted
	l.keepRoom(counted)
	standings := make([]standing, 0, len(counted))
	for _, s := range counted {
		standings = append(standings, *s)
	}
	return standings
}

// keepRoom says what each group's rollout is owed.
func (l *ledger) keepRoom(standings map[poolkey.Group]*standing) {
	groups, isRolling := map[poolkey.Pool][]rollout.Group{}, map[poolkey.Pool]bool{}
	for group, e := range l.entries {
		s := standings[group]
		groups[e.Pool] = append(groups[e.Pool], rollout.Group{Size: s.Target, Runners: s.Live - s.Leaving})
		isRolling[e.Pool] = isRolling[e.Pool] || e.IsRolling
	}
	kept := make(map[poolkey.Pool]int, len(groups))
	for group, e := range l.entries {
		kept[e.Pool] = rollout.Places(l.kept[e.Pool], groups[e.Pool], isRolling[e.Pool])
		standings[group].Owed = max(kept[e.Pool]-rollout.Sum(groups[e.Pool]).Runners, 0)
	}
	l.kept = kept
}

// Free gives back the place of a pod that is not ungated after all, unless an earlier try may have started it.
func (c *Caps) Free(pod *decide.Pod) {
	if l := c.ledger(pod.Object.Namespace); l != nil && !pod.MayBeUngated {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.granted, pod.Object.UID)
	}
}

// Forget drops the bid of a group that is gone, or whose namespace has no cap.
func (c *Caps) Forget(group poolkey.Group) {
	if l := c.ledger(group.Namespace); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.entries, group)
	}
}
