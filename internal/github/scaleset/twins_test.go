package scaleset

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
)

const takeoverLimit = 30 * time.Second

// twins are two clusters at one GitHub, with one pool each and the consent to share any set.
type twins struct {
	*outside
	// active and standby have those roles once they have settled.
	active, standby *model
	// dead is the one that does nothing, or nil.
	dead *model
}

func newTwins(seed uint64, broken flaw) *twins {
	shared, kind := newOutside(seed), []string{v1alpha1.KindRunnerSet, v1alpha1.KindAutoscalingRunnerSet}[seed%2]
	cluster := func(name string) *model {
		p := &simPool{wish: Wish{Owner: poolkey.Pool{Kind: kind, Namespace: name, Name: "ci"}}}
		p.wish.Namespace.AdoptScaleSets, _ = v1alpha1.ParsePatterns("*")
		m := &model{world: &world{shared, map[lockKey]Lock{}}, pools: []*simPool{p}, flaw: broken, hasTakenOver: true, hasTwin: true}
		m.ask(p, names[0])
		return m
	}
	return &twins{outside: shared, active: cluster("east"), standby: cluster("west")}
}

func (m *model) only() *simPool { return m.pools[0] }

func (tw *twins) run(length time.Duration, isDone func() bool) {
	for end := tw.now.Add(length); tw.now.Before(end) && tw.fault == nil && !isDone(); tw.now = tw.now.Add(tick) {
		for _, pair := range [][2]*model{{tw.active, tw.standby}, {tw.standby, tw.active}} {
			m, other := pair[0], pair[1]
			if m.isStormy && m.chance(0.03) { // The other's edit reaches this one too.
				m.only().wish.Config = other.only().wish.Config
			}
			if m != tw.dead {
				m.step()
			}
			if status := m.only().status; status.IsStandingBy && status.ID != 0 {
				m.breaks("a standby may start runners")
			}
		}
	}
}

func (tw *twins) within(limit time.Duration, what string, holds func() bool) {
	if tw.run(limit, holds); !holds() {
		tw.active.breaks("%s has not happened in %s: %+v and %+v", what, limit, tw.active.only().status, tw.standby.only().status)
	}
}

// settle waits until one serves and the other stands by, and sees that neither then changes anything.
func (tw *twins) settle() {
	tw.run(2*lateLimit, func() bool { return false })
	tw.within(2*calm, "settling", func() bool {
		if tw.standby.lackOf(tw.standby.only()) == nil {
			tw.active, tw.standby = tw.standby, tw.active
		}
		return tw.active.lackOf(tw.active.only()) == nil && tw.standby.only().status.Reason == v1alpha1.ReasonStandby &&
			len(tw.active.locks) == 1 && len(tw.standby.locks) == 1 && len(tw.standby.only().left) == 0
	})
	before := maps.Clone(tw.counts)
	tw.run(strayLife, func() bool { return tw.standby.only().status.Reason != v1alpha1.ReasonStandby })
	if status := tw.standby.only().status; !maps.Equal(before, tw.counts) || status.Reason != v1alpha1.ReasonStandby {
		tw.active.breaks("there is no rest: from %v to %v, and the standby says %q", before, tw.counts, status.Message)
	}
}

// handOver has the active pool stop in some way while it runs a job, and then come back.
func (tw *twins) handOver(how string, limit time.Duration, stop func(*simPool)) {
	first, second := tw.active.only(), tw.standby.only()
	wish, id := first.wish, first.status.ID
	pod := &simPod{member: member{address: first.status.Address, host: host, setID: id}, cluster: tw.active.world, setID: id, hasJob: true, isHeld: true}
	tw.pods[wish.Owner] = append(tw.pods[wish.Owner], pod)
	stop(first)
	tw.within(limit, "the takeover after "+how, func() bool { return second.status.ID != 0 && second.life.isListening })
	tw.run(3*time.Minute, func() bool { return false })
	pod.isHeld = false
	tw.run(time.Minute, func() bool { return false })
	if tw.dead != nil {
		tw.dead.restart()
	}
	first.wish, tw.dead = wish, nil
	if tw.settle(); tw.active.only() != second {
		tw.active.breaks("the set was taken back after %s", how)
	}
}

func (tw *twins) play() error {
	tw.active.isStormy, tw.standby.isStormy = true, true
	tw.run(storm, func() bool { return false })
	tw.active.isStormy, tw.standby.isStormy = false, false
	tw.active.ask(tw.active.only(), names[0]) // Their labels may differ, as their common labels can.
	tw.standby.ask(tw.standby.only(), names[0])
	tw.settle()
	if tw.fault != nil {
		return tw.fault
	}
	tw.handOver("a suspension", takeoverLimit, func(p *simPool) { p.wish.IsPaused = true })
	tw.handOver("a death", sessionLife+takeoverLimit, func(*simPool) { tw.dead = tw.active })
	tw.handOver("a deletion", takeoverLimit, func(p *simPool) { p.wish.Config = nil })

	id := tw.active.only().status.ID
	tw.standby.only().wish.Config = nil
	tw.within(calm, "the standby's end", func() bool { return len(tw.standby.locks) == 0 })
	if err := tw.active.lackOf(tw.active.only()); err != nil || tw.active.only().status.ID != id {
		tw.active.breaks("the standby took the set along: %v", err)
	}
	tw.active.only().wish.Config = nil
	tw.within(calm, "the last one's end", func() bool { return len(tw.active.locks) == 0 && tw.sets[id] == nil })
	tw.counts["left at GitHub"] += len(tw.sets) - 1
	return tw.fault
}

func TestOfTwoClustersOneServesAndTheOtherTakesOverAndNeitherHarmsTheOthersSet(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	for seed := range uint64(seeds) {
		tw := newTwins(seed, nil)
		require.NoError(t, tw.play(), "seed %d", seed)
		for what, count := range tw.counts {
			counts[what] += count
		}
	}
	t.Log(counts)
	for _, what := range []string{"set aside", "left to another", "spared for a job"} {
		assert.Greater(t, counts[what], seeds/10, what)
	}
}

func TestTheModelOfTwoClustersNoticesABrokenRule(t *testing.T) {
	t.Parallel()
	for rule, c := range map[string]struct {
		flaw
		symptom string
	}{
		"a standby changes no labels": {func(l *life, s *step, _ time.Time) {
			if s.action == recheck && l.isStandingBy && !l.site.wasUpdated {
				s.action, s.set = updateSet, l.wantedSet()
			}
		}, "another controller's set"},
		"a standby keeps trying": {func(l *life, s *step, now time.Time) {
			if s.action == rest && l.isStandingBy && l.retry.at.Sub(now) == standbyPause {
				l.retry.at = now.Add(time.Minute)
			}
		}, "takeover"},
		"a set is left to whoever has its session": {func(_ *life, s *step, _ time.Time) {
			if s.action == abandon {
				*s = step{}
			}
		}, "settling"},
	} {
		var fault error
		for seed := uint64(0); seed < seeds && fault == nil; seed++ {
			fault = newTwins(seed, c.flaw).play()
		}
		assert.Regexp(t, c.symptom, fmt.Sprint(fault), rule)
	}
}
