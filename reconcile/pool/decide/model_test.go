package decide_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
	sharedlimits "github.com/paddock/paddock/reconcile/pool/limits"
)

// rule is one of the rules that keep jobs safe. A run can do without one, to show that the model notices.
type rule string

const (
	discardOnlyAsSeen rule = "a pod is discarded only if it is still as it was seen"
	unregisterFirst   rule = "a pod is marked only after GitHub has removed its runner"
	waitForStarting   rule = "an unlisted runner is waited for until its deadline"
	rememberUngating  rule = "an ungating counts before the cache shows it"
	coverEveryRunner  rule = "the set shrinks only to the planner's size"
	askTheLog         rule = "a pod's log is searched before its runner is removed"
	markBusyPods      rule = "a long job is recorded on its pod, for the next operator"
	recordTheHost     rule = "an ungating records the GitHub at which the runner registers"
	markBeforeMuting  rule = "a pod is marked before its runner's labels are removed"
	askTheLogInASet   rule = "a scale set's missing notice is no proof that a runner is free"
	holdPlaces        rule = "a place under the cap is held until the cache shows its pod ungated"
	keepThePace       rule = "a pool makes only as many JIT configs as it has turns"
	dateTheConfig     rule = "a pod's JIT config is dated, so that the pod is replaced before it lapses"
)

const maxCacheLag = 8

// The seeds from plainSeeds on have a cap that comes and goes, and every other one has JIT configs.
const plainSeeds, allSeeds = 20, 24

// model runs Step in a world, as package pool does in a cluster: only on an event, a list or its own request.
type model struct {
	world
	without             rule
	memory              *decide.Memory
	stored              record.Backoff
	outcome             decide.Outcome
	wakeAt, restartedAt time.Time

	// history holds the pods of each tick that the cache has not passed yet. The cache shows the first.
	history [][]machine
	ended   []machine
	studied map[types.UID]bool

	listed       map[types.UID]decide.Sighting
	hadJob       map[types.UID]bool
	listedAt     time.Time
	listedBy     string
	triedAt      time.Time
	listFailures int
	isHurried    bool

	caps *sharedlimits.Caps
	// turns are the JIT configs that may be made now.
	turns int
}

func newModel(seed uint64, without rule) *model {
	m := &model{without: without, world: world{
		random: rand.New(rand.NewPCG(seed, 0)), now: epoch, isRough: true, desired: 20,
		isPersistent: seed%4 == 3, isInSet: seed%4 == 1, hasLabels: seed%4 != 1 && seed%8 < 4,
	}}
	if seed >= plainSeeds {
		m.hasCaps, m.isJIT = true, seed%2 == 0
	}
	m.restart()
	return m
}

// restart loses all but the stored back-off. A new cache starts from the present.
func (m *model) restart() {
	m.memory, m.studied, m.ended, m.wakeAt = decide.NewMemory(m.now), map[types.UID]bool{}, nil, m.now
	m.memory.Backoff, m.listed, m.listedAt, m.triedAt, m.listFailures = m.stored, nil, time.Time{}, time.Time{}, 0
	if m.isInSet {
		m.listed, m.hadJob = map[types.UID]decide.Sighting{}, map[types.UID]bool{}
	}
	m.caps = &sharedlimits.Caps{Wake: func(poolkey.Group) { m.wakeAt = m.now }}
	m.history, m.restartedAt = [][]machine{m.present()}, m.now
}

func (m *model) present() (pods []machine) {
	for _, pod := range m.slots {
		if pod != nil {
			pods = append(pods, *pod)
		}
	}
	return pods
}

func (m *model) second() {
	m.tick()
	if m.chance(500) {
		m.restart()
	}
	hasEvent := m.catchUp()
	m.shareLimits()
	if m.isInSet {
		hasEvent = m.hear() || hasEvent
	}
	if hasEvent || !m.wakeAt.IsZero() && !m.now.Before(m.wakeAt) {
		m.pass()
	}
	if m.list() && !m.outcome.IsGone {
		m.wakeAt = m.now
	}
}

// catchUp moves the cache on, if it does, and hands each end to the pool once.
func (m *model) catchUp() (hasEvent bool) {
	m.history = append(m.history, m.present())
	for len(m.history) > maxCacheLag || len(m.history) > 1 && (!m.isRough || m.random.IntN(5) < 2) {
		before, after := m.history[0], m.history[1]
		m.history, hasEvent = m.history[1:], hasEvent || !slices.EqualFunc(before, after, func(a, b machine) bool {
			return a.pod == b.pod
		})
		for _, pod := range after {
			if pod.stage == ended {
				m.ended = append(m.ended, pod)
			}
		}
	}
	return hasEvent
}

func (m *model) list() bool {
	interval := defaults().Registry.PollInterval
	if m.isHurried {
		interval = defaults().Registry.FastPollInterval
	}
	if m.now.Sub(m.triedAt) < interval {
		return false
	}
	if m.triedAt, m.isHurried = m.now, false; m.isOutage() || m.now.Before(m.listsFailUntil) {
		m.listFailures++
		return true
	}
	if m.isInSet {
		m.lookUp()
		return true
	}
	m.listed, m.listedAt, m.listFailures = map[types.UID]decide.Sighting{}, m.now, 0
	if m.listedBy = m.host(); m.listedBy != ownHost {
		return true
	}
	for _, pod := range m.slots {
		// A list can skip a runner.
		if pod == nil || !pod.isListed() || m.chance(100) || pod.isSkipped && pod.stage == busy {
			continue
		}
		m.listed[pod.pod.UID] = decide.Sighting{
			Listed: true, Online: pod.stage >= idle, Busy: m.isFlagged(pod), HasCustomLabels: m.hasLabels && pod.mutedAt.IsZero(),
		}
		if m.isFlagged(pod) {
			pod.seenBusyAt = cmp.Or(pod.seenBusyAt, m.now)
		}
	}
	return true
}

func (m *model) snapshot() *decide.Snapshot {
	config := newConfig()
	config.Ephemeral, config.CanRegister, config.RegisterProblem = new(!m.isPersistent), !m.chance(50), condition.State{}
	if !config.CanRegister {
		config.RegisterProblem = noToken
	}
	if config.ListFailures = m.listFailures; m.listFailures > 0 {
		config.ListProblem = outage
	}
	s := newSnapshot(m.desired, config)
	if m.isInSet {
		config.HasNotices, s.Owner.TakesAnySlot = true, true
	} else {
		s.Owner.Claims = []string{"cache"}
	}
	s.Owner.CanAddSlots = true
	if m.isJIT {
		config.PacedAs, config.IssuedLife = "account", runnerpod.JITLife
	}
	if m.maxRunners > 0 {
		s.Namespace.MaxRunners = new(m.maxRunners)
	}
	s.Owner.Exists, s.Owner.Hash = !m.isDeleted, fmt.Sprint(m.revision)
	if m.without == waitForStarting {
		s.Settings.StartDeadline = 0
	}
	read := func(machines []machine) (pods []decide.Pod) {
		for _, seen := range machines {
			sighting := m.listed[seen.pod.UID]
			if sighting.At = m.listedAt; m.without != recordTheHost {
				sighting.Host = m.listedBy
			}
			pods = append(pods, decide.Pod{
				// A runner that is studied by name never comes online with these flaws.
				Watch: decide.Watch{IsActive: (m.flaw == quitter || m.flaw == glutton) && !m.isInSet && m.studied[seen.pod.UID]},
				Pod:   plan.Pod{Slot: seen.slot, Outdated: seen.revision != m.revision}, Object: seen.pod, Config: config,
				IssuedAt: m.knownIssue(seen), Sighting: sighting, IsOnLeavingNode: seen.isOnLeavingNode,
				HasJobByEvent: m.hadJob[seen.pod.UID] || !m.isInSet && m.now.Sub(seen.eventAt) < time.Minute,
			})
		}
		return pods
	}
	if m.queued > 0 {
		s.QueuedSince = m.queuedSince
	}
	if !s.Owner.TakesAnySlot {
		s.Owner.Slots = m.replicas
	}
	s.Pods, s.Ended = read(m.history[0]), read(m.ended)
	return &s
}

func (m *model) pass() {
	decision := decide.Step(m.memory, m.snapshot(), m.now)
	decision.Choose(m.allowance(decision.Bid))
	for _, pod := range decision.Unused {
		m.caps.Free(pod)
	}
	m.isHurried = m.isHurried || len(decision.Hurry) > 0
	for _, pod := range decision.Ungate {
		m.studied[pod.Object.UID] = m.studied[pod.Object.UID] || decision.FollowLog
		m.write(pod, m.ungate)
	}
	for _, pod := range decision.Discard {
		m.write(pod, m.discard)
	}
	for _, pod := range decision.Mark {
		m.write(pod, m.mark)
	}
	for _, pod := range decision.Question {
		m.write(pod, m.question)
	}
	for _, pod := range decision.Retire {
		if m.isInSet {
			m.write(pod, m.retireFromSet)
		} else {
			m.write(pod, m.retire)
		}
	}
	for _, pod := range decision.Mute {
		m.write(pod, m.mute)
	}
	for _, pod := range decision.Abandon {
		m.harm = "pod " + pod.Object.Name + " was abandoned, though no job is long"
	}
	trial := decide.Trial{WouldBeCreated: true}
	if m.isFull() {
		trial = decide.Trial{Refusal: condition.New(v1alpha1.ReasonQuotaExceeded, "pods")}
	}
	m.outcome = decision.Conclude(trial)
	m.mustKeepNoMutedRunner()
	for _, uid := range m.outcome.EndStudy {
		m.studied[uid] = false
	}
	maps.DeleteFunc(m.studied, func(_ types.UID, isStudied bool) bool { return !isStudied })
	m.ended = slices.DeleteFunc(m.ended, func(end machine) bool {
		return !slices.Contains(m.outcome.Unjudged, end.pod)
	})
	if m.stored, m.wakeAt = m.memory.Backoff, m.now.Add(m.outcome.RequeueAfter); m.outcome.IsGone {
		m.wakeAt = time.Time{}
	}
	switch {
	case m.chance(20):
		m.wakeAt = m.now // The set could not be resized.
	case m.without == coverEveryRunner:
		m.replicas, m.wanted = m.desired, m.outcome.Wanted
	default:
		m.replicas, m.wanted = m.outcome.Size, m.outcome.Wanted
	}
}

// mustKeepNoMutedRunner allows for a late cache, and for the time that a pool leaves to the busy guard.
func (m *model) mustKeepNoMutedRunner() {
	for _, pod := range m.outcome.Pods {
		actual := m.find(pod.Object.UID, pod.Slot)
		if actual != nil && !actual.mutedAt.IsZero() && pod.State == plan.Idle && !pod.Unwanted &&
			min(m.now.Sub(actual.mutedAt), m.now.Sub(m.restartedAt)) > 2*patience {
			m.harm = "pod " + pod.Object.Name + " is kept without its labels"
		}
	}
}

// write may fail before it reaches the pod, or lose its reply afterwards.
func (m *model) write(pod *decide.Pod, do func(*decide.Pod, *machine) decide.Result) {
	switch actual := m.find(pod.Object.UID, pod.Slot); {
	case m.chance(30):
		pod.Result = decide.Failed
	case actual != nil:
		if pod.Result = do(pod, actual); m.chance(30) {
			pod.Result = decide.Failed
		}
	}
}

func (m *model) ungate(seen *decide.Pod, actual *machine) decide.Result {
	if m.isJIT && actual.stage == atGate && m.isOutage() {
		m.caps.Free(seen)
		seen.Refusal = outage
		return decide.NotIssued
	}
	if m.without == holdPlaces {
		m.caps.Free(seen)
	}
	if actual.stage == atGate {
		m.mustHaveRoom(actual.pod.Name)
		if m.isJIT {
			m.issue(actual)
		}
		if actual.stage = unbound; m.isInSet {
			m.listed[actual.pod.UID] = decide.Sighting{Listed: true}
		}
		actual.change(ungate)
		metav1.SetMetaDataAnnotation(&actual.pod.ObjectMeta, v1alpha1.AnnotationGitHubHost, ownHost)
	}
	if m.without == rememberUngating {
		return decide.Unchanged
	}
	return decide.Ungated
}

func (m *model) discard(seen *decide.Pod, actual *machine) decide.Result {
	if seen.Object != actual.pod && m.without != discardOnlyAsSeen {
		return decide.Unchanged
	}
	m.remove(actual, "discarded")
	return decide.Discarded
}

func (m *model) mark(seen *decide.Pod, actual *machine) decide.Result {
	if m.without != markBusyPods {
		actual.change(func(pod *corev1.Pod) { mark(pod, seen.Changes) })
	}
	return decide.Unchanged
}

func (m *model) question(_ *decide.Pod, actual *machine) decide.Result {
	if m.isInSet && m.logShowsJob(actual) {
		return decide.TookJob
	}
	if actual.stage >= idle {
		return decide.WasOnline
	}
	return decide.Unchanged
}

func (m *model) mute(_ *decide.Pod, actual *machine) decide.Result {
	if m.without != markBeforeMuting {
		actual.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationMuted) })
	}
	if m.isOutage() {
		return decide.Failed
	}
	sighting := m.listed[actual.pod.UID]
	actual.mutedAt, sighting.HasCustomLabels = m.now, false
	m.listed[actual.pod.UID] = sighting
	return decide.Muted
}

// retire answers as registry.Scope.Retire does.
func (m *model) retire(seen *decide.Pod, actual *machine) decide.Result {
	isDead := seen.State == plan.Dead
	switch {
	case m.without == unregisterFirst:
	case m.isOutage():
		seen.Refusal = outage
		return decide.Failed
	case seen.IsDisruption && m.chance(2):
		seen.Refusal = condition.New(v1alpha1.ReasonDisruptionBudget, "keep")
		return decide.Unchanged
	case m.host() != ownHost && (m.without != recordTheHost || !isDead):
		return decide.Unchanged
	case m.host() != ownHost: // It is absent there.
	case m.isFlagged(actual):
		m.listed[actual.pod.UID] = decide.Sighting{Listed: true, Online: true, Busy: true}
		return decide.TookJob
	case isDead && (actual.stage == idle || actual.stage == busy), !isDead && !actual.isListed() && !actual.wasRemoved:
		return decide.Unchanged
	case m.logShowsJob(actual) && m.without != askTheLog, actual.stage == busy && seen.PresumesJob:
		return decide.TookJob
	case actual.stage == busy:
		m.mustBeFree(actual, "unregistered during its job")
	case actual.isListed():
		actual.stage, actual.wasRemoved = dropped, true
	}
	m.mustBeFree(actual, "marked as unregistered")
	actual.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationUnregistered) })
	return decide.Retired
}

// work runs with faults until that many jobs are done, or one is harmed.
func (m *model) work(t *testing.T, jobs int) {
	for m.done < jobs && m.harm == "" {
		desired, revision, maxRunners := m.desired, m.revision, m.maxRunners
		if m.stir(); desired != m.desired || revision != m.revision || maxRunners != m.maxRunners {
			m.wakeAt = m.now
		}
		m.second()
		if m.memory.RememberedPods() > 1000 || m.now.Sub(epoch) > time.Duration(jobs)*time.Minute {
			t.Fatalf("after %d jobs in %s, %d pods are remembered", m.done, m.now.Sub(epoch), m.memory.RememberedPods())
		}
	}
}

// rest runs without faults for longer than any deadline or pause.
func (m *model) rest() {
	m.isRough, m.wakeAt = false, m.now
	for end := m.now.Add(3 * deadline); m.now.Before(end); {
		m.second()
	}
}

// fillAQuota checks that all jobs get done under a tight quota, and that the pool then uses all of it.
func (m *model) fillAQuota(t *testing.T) {
	desired := m.desired
	m.quota, m.desired, m.queued = 3, 30, 50
	m.rest()
	m.desired = 2
	m.rest()
	m.desired, m.queued = 4, m.queued+5
	m.rest()
	assert.Zero(t, m.queued)
	assert.Equal(t, v1alpha1.ReasonQuotaExceeded, m.outcome.State.Reason)
	assert.EqualValues(t, m.quota, m.outcome.Status.Replicas)
	m.quota, m.desired = 0, desired
}

// The world has a late cache, late and incomplete lists, failed writes, lost replies, outages and restarts. Pools
// register in all three ways, and some share a cap with a rival. The test fails if a pod is deleted while its runner
// may have a job, if the cap is exceeded, if a pool does not settle once the faults stop, or if one leaves anything.
func TestAHundredThousandJobsUnderFaults(t *testing.T) {
	for seed := range uint64(allSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(seed, "")
			m.work(t, 5000)

			if m.desired++; m.hasCaps {
				m.shareACap(t)
			}
			m.fillAQuota(t)
			m.rest()
			made := m.made
			m.rest()
			require.Empty(t, m.harm)
			assert.Zero(t, m.queued)
			assert.Equal(t, made, m.made, "no more pods are replaced")
			assert.Equal(t, v1alpha1.ReasonRunnersOnline, m.outcome.State.Reason)
			runners := slices.DeleteFunc(m.present(), func(pod machine) bool { return pod.stage == atGate })
			assert.Len(t, runners, m.desired)
			for _, runner := range runners {
				assert.True(t, runner.stage == idle && runner.revision == m.revision && !runner.isOnLeavingNode && runner.mutedAt.IsZero(),
					"%s is idle, updated and labelled, on a node that stays", runner.pod.Name)
				assert.Equal(t, "true", runner.pod.Annotations[runnerpod.AnnotationSafeToEvict])
			}

			m.isDeleted = true
			m.rest()
			require.Empty(t, m.harm)
			assert.True(t, m.outcome.IsGone)
			assert.Empty(t, m.present())
			assert.Empty(t, m.ended)
			assert.Empty(t, m.studied)
			assert.Zero(t, m.memory.RememberedPods())
		})
	}
}

func TestTheModelNoticesAMissingRule(t *testing.T) {
	for _, without := range []rule{
		discardOnlyAsSeen, unregisterFirst, waitForStarting, rememberUngating, coverEveryRunner, askTheLog, markBusyPods,
		recordTheHost, askTheLogInASet, markBeforeMuting, holdPlaces, keepThePace,
	} {
		t.Run(string(without), func(t *testing.T) {
			t.Parallel()
			first := uint64(0)
			if without == holdPlaces || without == keepThePace {
				first = plainSeeds
			}
			for seed := first; seed < allSeeds; seed++ {
				m := newModel(seed, without)
				if m.work(t, 5000); m.harm != "" {
					return
				}
			}
			t.Error("no job came to harm")
		})
	}
}
