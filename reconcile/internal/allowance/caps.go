package allowance

import (
	"cmp"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// Demand is what an autoscaler knows of a pool. It is zero for a pool that has none.
type Demand struct {
	// Jobs are those that are queued for it or run on it.
	Jobs     int
	Priority int32
}

// Claim is what a pool asks of its namespace's cap, and what decides its turn.
type Claim struct {
	decide.Claim
	// Family is the same for one RunnerDeployment's sets, which may roll for each other.
	Family runnerpod.Pool
	// Demand answers from memory. It is asked again whenever another pool claims.
	Demand func() Demand
}

// Caps keeps each namespace within its max-runners. It counts the pods, so a restart loses only the order of turns.
type Caps struct {
	// Wake tells a pool that its portion has changed.
	Wake func(runnerpod.Pool)

	mu      sync.Mutex
	ledgers map[string]*ledger
}

type ledger struct {
	mu      sync.Mutex
	entries map[runnerpod.Pool]*entry
	// granted holds a place for each pod from its grant until the cache shows its release.
	granted map[types.UID]time.Time
	// kept is, by family, how many places a rollout must hand back.
	kept map[runnerpod.Pool]int
}

type entry struct {
	Claim
	servedAt time.Time
	told     Portion
}

// releaseDoubt is how long a release whose reply was lost may take to show in the cache.
const releaseDoubt = time.Minute

func (c *Caps) ledger(namespace string, create bool) *ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ledgers[namespace] == nil && create {
		if c.ledgers == nil {
			c.ledgers = map[string]*ledger{}
		}
		c.ledgers[namespace] = &ledger{entries: map[runnerpod.Pool]*entry{}, granted: map[types.UID]time.Time{}}
	}
	return c.ledgers[namespace]
}

// Take gives a pool its portion, and holds places for the first of its ready pods until they are released or returned.
// list gives the namespace's runner pods. It is called under the lock, so that no grant falls between two views.
func (c *Caps) Take(pool runnerpod.Pool, limit int, claim Claim, list func() ([]corev1.Pod, error)) (Portion, error) {
	l, now := c.ledger(pool.Namespace, true), time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	pods, err := list()
	if err != nil {
		return Portion{}, err
	}
	own := cmp.Or(l.entries[pool], &entry{})
	own.Claim, l.entries[pool] = claim, own
	// A pod whose release failed tries again in the place that it holds.
	kept := 0
	for kept < len(claim.Ready) && !l.granted[claim.Ready[kept]].IsZero() {
		kept++
	}
	portions := Share(limit, l.standings(pods, now))
	for other, e := range l.entries {
		portion := portions[other]
		if other != pool && portion != e.told && (portion.Yield > 0 || portion.Start > 0) {
			c.Wake(other)
		}
		e.told = portion
	}
	portion := portions[pool]
	portion.Start += kept
	for _, uid := range claim.Ready[:min(portion.Start, len(claim.Ready))] {
		l.granted[uid], own.servedAt = now, now
	}
	return portion, nil
}

func (l *ledger) standings(pods []corev1.Pod, now time.Time) []Standing {
	counted, granted := map[runnerpod.Pool]*Standing{}, map[types.UID]time.Time{}
	for pool, e := range l.entries {
		demand := e.Demand()
		counted[pool] = &Standing{
			Pool: pool, Target: e.Target, Spare: e.Spare, Jobs: demand.Jobs, Priority: demand.Priority,
			ServedAt: e.servedAt,
		}
	}
	for i := range pods {
		pod := &pods[i]
		if runnerpod.IsGated(&pod.Spec) {
			if now.Sub(l.granted[pod.UID]) > releaseDoubt {
				continue
			}
			granted[pod.UID] = l.granted[pod.UID]
		}
		// A pod that is being deleted can go on running its job for all of its grace period.
		if runnerpod.HasEnded(pod) || pod.DeletionTimestamp != nil && pod.Spec.NodeName == "" {
			continue
		}
		pool := runnerpod.PoolOf(pod)
		if counted[pool] == nil {
			counted[pool] = &Standing{Pool: pool}
		}
		if counted[pool].Live++; runnerpod.PhaseOf(pod) == runnerpod.Over ||
			l.entries[pool] != nil && slices.Contains(l.entries[pool].Removed, pod.UID) {
			counted[pool].Leaving++
		}
	}
	l.granted = granted
	l.keepRoom(counted)
	standings := make([]Standing, 0, len(counted))
	for _, standing := range counted {
		standings = append(standings, *standing)
	}
	return standings
}

// Return frees the place of a pod for which no release was sent.
func (c *Caps) Return(pod *corev1.Pod) {
	if l := c.ledger(pod.Namespace, false); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.granted, pod.UID)
	}
}

// Forget drops the claim of a pool that is gone, or whose namespace has no cap.
func (c *Caps) Forget(pool runnerpod.Pool) {
	if l := c.ledger(pool.Namespace, false); l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.entries, pool)
	}
}
