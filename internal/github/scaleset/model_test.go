package scaleset

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/poolkey"
)

const (
	seeds = 200
	tick  = 2 * time.Second
	// calm is long enough for a handover, and for every pause, late request and stray session.
	storm, calm = 8 * time.Minute, 10 * time.Minute
)

// simPool is an owner, with what the operator has in memory for it.
type simPool struct {
	wish Wish
	life *life
	// status and left are what its life has last published.
	status Status
	left   []Lock
	// session is the one that it has open.
	session string
	// reply, if set, is the result of the step that it waits for until busyUntil.
	reply     func()
	busyUntil time.Time
}

// lateRequest takes effect after its sender has stopped waiting.
type lateRequest struct {
	at     time.Time
	effect func()
}

// flaw breaks one rule. It is given each step before that is taken, and may change both.
type flaw func(l *life, s *step, now time.Time)

// model runs the lives of three pools in one world.
type model struct {
	*world
	pools []*simPool
	late  []lateRequest
	flaw  flaw

	isStormy, hasTakenOver bool
	// hasTwin says that another cluster may have its sets.
	hasTwin bool
}

var names = []string{"a", "b", "c", "d"}

func newOutside(seed uint64) *outside {
	w := world{outside: &outside{
		random: rand.New(rand.NewPCG(seed, 0)), now: epoch, labelling: labelling(seed % 3), counts: map[string]int{},
		sets: map[int64]*simSet{}, pods: map[poolkey.Pool][]*simPod{},
	}}
	w.addSet(github.NewScaleSet(strangers, 1, []string{strangers})).session = strangers
	return w.outside
}

// newModel starts as after an upgrade, and in the middle of a takeover from ARC. Both have left sets with old labels.
func newModel(seed uint64, broken flaw) *model {
	m := &model{flaw: broken, world: &world{newOutside(seed), map[lockKey]Lock{}}}
	for i, kind := range []string{v1alpha1.KindRunnerSet, v1alpha1.KindRunnerDeployment, v1alpha1.KindAutoscalingRunnerSet} {
		p := &simPool{wish: Wish{Owner: poolkey.Pool{Kind: kind, Namespace: fmt.Sprint("team-", i), Name: "ci"}}}
		m.pools = append(m.pools, p)
		m.ask(p, names[i])
		set := m.addSet(github.NewScaleSet(names[i], 1, []string{names[i], "old"}))
		pod := &simPod{member: member{address: AddressOf(p.wish.Config)}, setID: set.ID, hasJob: true, isGuest: p.isARCs()}
		if m.pods[p.wish.Owner] = []*simPod{pod}; p.isARCs() {
			p.wish.KnownID = set.ID
			continue
		}
		lock := lockFor(p.wish, host, 1)
		lock.ID = set.ID
		m.save(lock)
	}
	return m
}

// isARCs is true of the kind that remembers its set's id. It has its own credential, and so may adopt any set.
func (p *simPool) isARCs() bool { return p.wish.Owner.Kind == v1alpha1.KindAutoscalingRunnerSet }

// ask makes or edits a pool.
func (m *model) ask(p *simPool, name string) {
	config := &v1alpha1.RunnerConfig{
		Organization: "acme", Registration: v1alpha1.RegistrationScaleSet, ScaleSetName: name,
		Labels: [][]string{nil, {"gpu"}, {"gpu", "large"}}[m.random.IntN(3)],
	}
	if p.isARCs() {
		config.GitHubAPICredentialsFrom = &v1alpha1.CredentialsFrom{SecretRef: v1alpha1.SecretReference{Name: "github"}}
	}
	if m.isStormy && m.chance(0.15) {
		config.Group = "web"
	}
	p.wish.Config, p.wish.IsPaused = config, false
}

func (m *model) disturb() {
	p, other := m.pools[m.random.IntN(len(m.pools))], m.pools[m.random.IntN(len(m.pools))]
	// A set stays ARC's until Paddock has had its session, so an edit before that would rightly leave it.
	if !m.hasTakenOver && (p.isARCs() || other.isARCs()) {
		return
	}
	switch config := p.wish.Config; m.random.IntN(100) {
	case 0, 1, 2:
		m.ask(p, append(names, strangers)[m.random.IntN(len(names)+1)])
	case 3, 4:
		if config != nil {
			m.ask(p, config.ScaleSetName)
		}
	case 5:
		if config != nil && other.wish.Config != nil {
			m.ask(p, other.wish.Config.ScaleSetName)
			m.ask(other, config.ScaleSetName)
		}
	case 6, 7:
		p.wish.Config, p.wish.IsPaused = nil, false
		if config != nil && m.chance(0.7) { // It is made again before its set has gone.
			m.late = append(m.late, lateRequest{m.within(30 * time.Second), func() {
				if m.isStormy {
					p.wish.Config = config
				}
			}})
		}
	case 8:
		p.wish.IsPaused = !p.wish.IsPaused
	case 9:
		m.restart()
	case 10:
		if ids := m.setIDs()[1:]; len(ids) > 0 && m.chance(0.3) {
			delete(m.sets, ids[m.random.IntN(len(ids))])
		}
	}
}

// restart kills the operator. Its sessions stay open, and its requests on their way.
func (m *model) restart() {
	for _, p := range m.pools {
		*p = simPool{wish: p.wish}
	}
}

// runPods has runners join the set that a pool has published, take jobs and end. An idle one stays while its set and
// its pool do.
func (m *model) runPods(p *simPool) {
	owner := p.wish.Owner
	m.pods[owner] = slices.DeleteFunc(m.pods[owner], func(pod *simPod) bool {
		if pod.hasJob {
			return !pod.isHeld && (m.chance(0.03) || !m.isStormy && m.chance(0.2))
		}
		pod.hasJob = m.isStormy && m.sets[pod.setID] != nil && m.chance(0.3)
		return !pod.hasJob && (m.sets[pod.setID] == nil || slices.ContainsFunc(p.left, pod.isIn) ||
			p.status.IsStandingBy || p.wish.Config == nil && m.chance(0.2))
	})
	if id := p.status.ID; m.sets[id] != nil && len(m.pods[owner]) < 2 && m.chance(0.2) {
		pod := &simPod{member: member{address: p.status.Address, host: host, setID: id}, setID: id, cluster: m.world}
		if m.isStormy {
			pod.cachedAt = m.within(20 * time.Second)
		}
		m.pods[owner] = append(m.pods[owner], pod)
	}
	p.wish.HasGuests = slices.ContainsFunc(m.pods[owner], func(pod *simPod) bool { return pod.isGuest })
}

// tend does what a tender does, until the life rests or waits for a reply.
func (m *model) tend(p *simPool) {
	if p.life == nil {
		p.life = &life{}
	}
	l := p.life
	if set := m.sets[l.session.id]; set != nil && set.session == p.session {
		set.readAt = m.now
	}
	for steps := 0; !p.busyUntil.After(m.now) && m.fault == nil; steps++ {
		if p.reply != nil {
			p.reply()
			p.reply = nil
		}
		if l.want(p.wish); l.isListening && (m.sets[l.session.id] == nil || m.isStormy && m.chance(0.005)) {
			m.closeSession(p)
			l.learnOfSessionEnd(&github.Error{Kind: github.KindSessionExpired}, time.Minute, m.now)
		}
		next := l.next(m.now)
		if m.flaw != nil {
			m.flaw(l, &next, m.now)
		}
		m.publish(p)
		switch {
		case next.action == finish:
			p.life = nil
			return
		case next.action == rest:
			return
		case steps > 100:
			m.breaks("%s takes steps without pause", p.wish.Owner)
		}
		m.take(p, next)
	}
}

func (m *model) publish(p *simPool) {
	if p.status, p.left = p.life.status(), p.life.left(); p.status.ID == 0 {
		return
	}
	if p.isARCs() && p.life.isListening {
		p.wish.KnownID, m.hasTakenOver = p.status.ID, true
	}
	for _, other := range m.pools {
		isInIt := func(pod *simPod) bool { return pod.setID == p.status.ID }
		if other != p && (other.status.ID == p.status.ID || slices.ContainsFunc(m.pods[other.wish.Owner], isInIt)) {
			m.breaks("%s and %s share set %d", p.wish.Owner, other.wish.Owner, p.status.ID)
		}
	}
}

func (m *model) closeSession(p *simPool) {
	if set := m.sets[p.life.session.id]; set != nil && set.session == p.session {
		set.session = ""
	}
}

func (m *model) take(p *simPool, s step) {
	l, r := p.life, result{}
	switch s.action {
	case hangUp:
		m.closeSession(p)
	case listen:
	case abandon:
		if m.counts["left to another"]++; !m.hasTwin || s.cause.Reason != v1alpha1.ReasonSessionConflict {
			m.breaks("set %d was given up for lost: %v", s.lock.ID, s.cause)
		}
	case setAside, deleteSet:
		if r = m.changeLeft(s, func() result { return m.request(p, s) }); r.err != nil && m.isStormy && m.chance(0.1) {
			r = result{err: errSilence} // It was the reply to the session's opening that was lost.
		}
	default:
		if r = m.request(p, s); r.session != "" {
			p.session = r.session
		}
	}
	p.reply = func() { l.learn(s, r, m.now) }
}

var errSilence = errors.New("no reply")

// request carries a step out, or in a storm may refuse it, lose it or its reply, or be slow with either.
func (m *model) request(p *simPool, s step) result {
	wish := p.wish
	isAtCluster := slices.Contains([]action{readLocks, saveLock, removeLock, readMembers, confirmMembers}, s.action)
	do := func() result {
		if isAtCluster {
			return m.atCluster(wish.Owner, s)
		}
		return m.atGitHub(wish, s)
	}
	r, silence := result{}, errSilence
	if isAtCluster {
		silence = notKept(silence)
	}
	switch fate := m.random.IntN(100); {
	case !m.isStormy || s.action == readMembers || fate >= 28:
		r = do()
	case fate < 8:
		r, p.busyUntil = do(), m.within(15*time.Second)
	case fate < 13:
		do()
		r.err = silence
	case fate < 18 || isAtCluster:
		r.err = silence
	case fate < 25:
		m.late = append(m.late, lateRequest{m.within(lateLimit - 2*tick), func() { do() }})
		r.err = silence
	default:
		r.err = &github.Error{Reason: v1alpha1.ReasonGitHubRefused, Status: 403}
	}
	return r
}

// run lets time pass, or only as much as it takes until isDone.
func (m *model) run(length time.Duration, isDone func() bool) {
	for end := m.now.Add(length); m.now.Before(end) && m.fault == nil && !isDone(); m.now = m.now.Add(tick) {
		m.step()
	}
}

func (m *model) step() {
	m.isLate = true
	m.late = slices.DeleteFunc(m.late, func(request lateRequest) bool {
		if !request.at.After(m.now) {
			request.effect()
		}
		return !request.at.After(m.now)
	})
	if m.isLate = false; m.isStormy {
		m.disturb()
	}
	for _, p := range m.pools {
		m.runPods(p)
		m.tend(p)
	}
}

// lackOf says what a pool lacks of the set that it wants.
func (m *model) lackOf(p *simPool) error {
	lock := m.holder(lockFor(p.wish, host, 1))
	set, labels := m.sets[p.status.ID], p.wish.labels()
	if m.labelling == firstOnly {
		labels = labels[:1]
	}
	switch {
	case set == nil || p.status.IsSet() || p.life == nil || !p.life.isListening || set.session != p.session:
		return fmt.Errorf("has no set with a session: %+v", p.status)
	case lock == nil || lock.Owner != p.wish.Owner || lock.ID != set.ID || lock.IsTentative:
		return fmt.Errorf("does not own set %d: %+v", set.ID, lock)
	case set.Name != p.wish.Config.ScaleSetName || set.GroupID != 1 || !slices.Equal(set.LabelNames(), labels):
		return fmt.Errorf("wants %q, and has %+v", labels, set.ScaleSet)
	case (p.status.Warning != "") != (len(labels) < len(p.wish.labels())):
		return fmt.Errorf("wants %q, has %q, and warns %q", p.wish.labels(), labels, p.status.Warning)
	default:
		return nil
	}
}

// unsettled is nil if each pool has its set, and there is no other set or lock.
func (m *model) unsettled() error {
	wanted := 0
	for _, p := range m.pools {
		if p.wish.Config == nil {
			continue
		}
		if wanted++; m.lackOf(p) != nil {
			return fmt.Errorf("%s %w", p.wish.Owner, m.lackOf(p))
		}
	}
	if len(m.sets) != wanted+1 || len(m.locks) != wanted {
		return fmt.Errorf("%d pools have left the sets %v, and %d locks", wanted, m.setIDs()[1:], len(m.locks))
	}
	return nil
}

func (m *model) settle() {
	m.run(2*lateLimit, func() bool { return false })
	if m.run(calm, func() bool { return m.unsettled() == nil }); m.unsettled() != nil {
		m.breaks("%v", m.unsettled())
	}
}

// play returns the first promise that is broken.
func (m *model) play() error {
	m.isStormy = true
	m.run(storm, func() bool { return false })
	m.isStormy = false
	m.run(calm, func() bool { return m.hasTakenOver }) // No edit may come before that, as in disturb.
	for i, name := range m.random.Perm(len(names))[:len(m.pools)] {
		m.ask(m.pools[i], names[name])
	}
	m.settle()

	before := m.counts["created"]
	m.restart()
	if m.settle(); m.counts["created"] != before {
		m.breaks("a restart had a set made again")
	}
	for _, p := range m.pools {
		p.wish.Config = nil
	}
	m.settle()
	return m.fault
}

func TestEveryPoolEndsWithItsOwnSetAndNoSetGoesUnderAJobOrIsLeft(t *testing.T) {
	t.Parallel()
	counts := map[string]int{}
	played := []uint64{772} // It has once shown a set that was left at GitHub.
	for seed := range uint64(seeds) {
		played = append(played, seed)
	}
	for _, seed := range played {
		m := newModel(seed, nil)
		require.NoError(t, m.play(), "seed %d", seed)
		for what, count := range m.counts {
			counts[what] += count
		}
	}
	t.Log(counts)
	for _, what := range []string{"created", "renamed", "set aside", "deleted"} {
		assert.Greater(t, counts[what], seeds/2, what)
	}
}

func TestTheModelNoticesABrokenRule(t *testing.T) {
	t.Parallel()
	for rule, c := range map[string]struct {
		flaw
		symptom string
	}{
		"only the API server's word frees a set": {func(l *life, s *step, now time.Time) {
			if s.action == confirmMembers {
				l.census.isConfirmed = true
				*s = l.next(now)
			}
		}, "under a job"},
		"a set stays for ARC's runners": {func(l *life, s *step, now time.Time) {
			if s.action == rest && l.wish.HasGuests {
				l.wish.HasGuests = false
				*s = l.next(now)
			}
		}, "under a job"},
		"a pool that waits for a name lets its own go": {func(l *life, s *step, _ time.Time) {
			if s.isFormer && l.site != nil && l.site.rival != nil {
				*s = step{}
			}
		}, "belongs to"},
		"a request may take effect after it has failed": {func(l *life, _ *step, _ time.Time) {
			l.doubtUntil, l.createAt = time.Time{}, time.Time{}
		}, "have left the sets|already"},
		"an update may ignore labels": {func(l *life, s *step, _ time.Time) {
			if s.action == saveLock && s.lock.IsLeft && !s.isFormer {
				l.held.MadeWith, *s = l.wish.labels(), step{}
			}
		}, "wants"},
		"a set is made again only once": {func(l *life, _ *step, _ time.Time) { l.held.MadeWith = nil }, "without pause"},
		"a set that another controller reads is left alone": {func(l *life, s *step, _ time.Time) {
			if s.action == openSession && s.lock.IsTentative && !l.site.wasUpdated {
				s.action, s.set = updateSet, github.NewScaleSet(s.lock.WrittenName, s.lock.GroupID, []string{"new"})
			}
		}, "another controller's set"},
		"a session in the way may be the pool's own": {func(l *life, _ *step, _ time.Time) {
			l.strayUntil = time.Time{}
		}, "given up for lost|have left the sets"},
	} {
		var fault error
		for seed := uint64(0); seed < seeds && fault == nil; seed++ {
			fault = newModel(seed, c.flaw).play()
		}
		if assert.Error(t, fault, rule) {
			assert.Regexp(t, c.symptom, fault.Error(), rule)
		}
	}
}
