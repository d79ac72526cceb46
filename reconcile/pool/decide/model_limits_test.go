package decide_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	sharedlimits "github.com/paddock/paddock/reconcile/pool/limits"
)

// This file has the model's namespace cap, which the operator's own ledger keeps, and its JIT configs.

// GitHub bears a burst of JIT configs, and then one a second.
const configBurst, configsPerMinute = 5, 60

func ownedBy(set string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: set, Controller: new(true)}}
}

func (w *world) stirCap() {
	switch {
	case w.chance(300):
		w.setCap(max(w.random.IntN(30)-5, 0))
	case w.chance(60):
		w.rivalJobs = max(w.random.IntN(12)-6, 0)
	}
}

func (w *world) setCap(maxRunners int) {
	w.formerCap, w.capChangedAt, w.maxRunners = w.highestCap(), w.now, maxRunners
}

// highestCap allows for a pod that got its place just before the cap was lowered.
func (w *world) highestCap() int {
	switch {
	case w.maxRunners == 0:
		return math.MaxInt
	case w.now.Sub(w.capChangedAt) < 2*maxCacheLag*time.Second:
		return max(w.maxRunners, w.formerCap)
	default:
		return w.maxRunners
	}
}

// mustHaveRoom is the cap's promise, for a runner that is about to start.
func (w *world) mustHaveRoom(name string) {
	runners := w.rivalRunners
	for _, m := range w.slots {
		if m != nil && m.stage > atGate && m.stage < ended {
			runners++
		}
	}
	if w.harm == "" && runners >= w.highestCap() {
		w.harm = fmt.Sprintf("at %s, %s started beside %d runners, under a cap of %d", w.now.Sub(epoch), name, runners, w.maxRunners)
	}
}

// issue makes a pod's JIT config.
func (w *world) issue(m *machine) {
	w.issued = append(slices.DeleteFunc(w.issued, func(at time.Time) bool { return w.now.Sub(at) >= time.Minute }), w.now)
	if w.harm == "" && len(w.issued) > configsPerMinute+configBurst {
		w.harm = fmt.Sprintf("at %s, %d JIT configs had been made in a minute", w.now.Sub(epoch), len(w.issued))
	}
	m.issuedAt, m.next = w.now, w.noNodesUntil
}

func (w *world) mustHaveAGoodConfig(m *machine) {
	if age := w.now.Sub(m.issuedAt); w.harm == "" && !m.issuedAt.IsZero() && age > runnerpod.JITLife+time.Minute {
		w.harm = fmt.Sprintf("at %s, pod %s started with a JIT config that was %s old", w.now.Sub(epoch), m.pod.Name, age)
	}
}

// isListed is true of a runner with a JIT config even before its pod has started.
func (m *machine) isListed() bool { return m.isRegistered() || !m.issuedAt.IsZero() && m.isInItsSet() }

func (m *model) knownIssue(seen machine) time.Time {
	if m.without == dateTheConfig {
		return time.Time{}
	}
	return seen.issuedAt
}

// bid asks the ledger, which sees the rival's pods as they are and the pool's as the cache has them.
func (m *model) bid(set string, bid decide.Bid, jobs *int) sharedlimits.Portion {
	group := poolkey.Group{Namespace: "team", Kind: v1alpha1.KindStatefulSet, Name: set}
	if m.maxRunners == 0 {
		m.caps.Forget(group)
		return sharedlimits.Portion{Start: len(bid.Ready)}
	}
	bidder := sharedlimits.Bidder{Group: group, Pool: poolkey.Pool{Name: set}, Demand: func() (int, int32) { return *jobs, 0 }}
	portion, _ := m.caps.Take(bidder, bid, m.maxRunners, m.now, func() ([]corev1.Pod, error) {
		rival := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", OwnerReferences: ownedBy("rival")}}
		pods := slices.Repeat([]corev1.Pod{rival}, m.rivalRunners)
		for _, seen := range m.history[0] {
			pods = append(pods, *seen.pod)
		}
		return pods, nil
	})
	return portion
}

// shareLimits brings the next turn, and has the rival start a runner if it may.
func (m *model) shareLimits() {
	if m.turns = min(m.turns+1, configBurst); m.turns == 1 && m.isJIT {
		m.wakeAt = m.now
	}
	if !m.hasCaps {
		return
	}
	bid := decide.Bid{Target: m.rivalJobs}
	if m.rivalRunners = min(m.rivalRunners, m.rivalJobs); m.rivalRunners < m.rivalJobs {
		bid.Ready = []types.UID{types.UID(fmt.Sprint("rival-", m.now.Unix()))}
	}
	if m.bid("rival", bid, &m.rivalJobs).Start > 0 && bid.Ready != nil {
		m.mustHaveRoom("the rival")
		m.rivalRunners++
	}
}

func (m *model) allowance(bid decide.Bid) decide.Allowance {
	portion := m.bid("ci", bid, &m.queued)
	turns := bid.Turns(portion.Start)
	if m.without != keepThePace {
		for account, want := range turns {
			turns[account] = min(want, m.turns)
			m.turns -= turns[account]
		}
	}
	return decide.Allowance{Start: portion.Start, Yield: portion.Yield, Turns: turns}
}

// shareACap checks that a pool under a tight cap does all its jobs, rolls, and gives way to the rival's jobs.
func (m *model) shareACap(t *testing.T) {
	desired := m.desired
	m.quota, m.desired, m.queued, m.rivalJobs = 0, 10, 50, 0
	m.setCap(4)
	m.rest()
	assert.Zero(t, m.queued)
	m.revision++
	m.rest()
	assert.Equal(t, v1alpha1.ReasonCapped, m.outcome.State.Reason)
	assert.EqualValues(t, 4, m.outcome.Status.UpdatedReplicas)
	m.rivalJobs = 3
	m.rest()
	assert.Equal(t, 3, m.rivalRunners)
	assert.EqualValues(t, 1, m.outcome.Status.Replicas)
	m.desired, m.rivalJobs = desired, 0
	m.setCap(0)
}

func TestNoPodStartsWithALapsedConfigUnlessItIsUndated(t *testing.T) {
	for without, harm := range map[rule]string{"": "^$", dateTheConfig: "started with a JIT config that was"} {
		m := newModel(plainSeeds, without)
		m.noNodesUntil, m.queued = epoch.Add(runnerpod.JITLife+5*time.Minute), 50
		m.rest()
		m.rest()
		assert.Regexp(t, harm, m.harm, without)
		assert.Zero(t, m.queued, without)
	}
}

func TestAPodWhoseUngatingGotNoReplyKeepsItsPlaceWithoutATurn(t *testing.T) {
	b := newBench(1, "G").limit(&limits{start: 1, turns: 1})
	pod, caps := b.at(0).Object, &sharedlimits.Caps{Wake: func(poolkey.Group) {}}
	take := func(group poolkey.Group, bid decide.Bid) int {
		bidder := sharedlimits.Bidder{Group: group, Demand: func() (int, int32) { return 0, 0 }}
		portion, _ := caps.Take(bidder, bid, 1, b.now, func() ([]corev1.Pod, error) { return []corev1.Pod{*pod}, nil })
		return portion.Start
	}
	rivalStartsAfter := func(wait time.Duration) int {
		b.after(wait)
		take(poolkey.GroupOf(pod), b.limits.bid)
		for _, unused := range b.Unused {
			caps.Free(unused)
		}
		return take(poolkey.Group{Name: "rival"}, decide.Bid{Ready: []types.UID{"rival"}, Target: 1})
	}
	b.ungate = decide.Failed
	assert.Zero(t, rivalStartsAfter(0))
	b.limits.turns = 0
	assert.Zero(t, rivalStartsAfter(time.Second), "the pod may run, though the cache shows its gate")
	assert.Equal(t, 1, rivalStartsAfter(time.Minute), "by now the cache would show that")
}
