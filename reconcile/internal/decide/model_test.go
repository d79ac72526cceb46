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
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
	"github.com/paddock/paddock/reconcile/plan"
)

// rule is one of the rules that keep jobs safe. A run can do without one, to show that the model notices.
type rule string

const (
	discardOnlyAsSeen rule = "a pod is discarded only if it is still as it was seen"
	unregisterFirst   rule = "a pod is marked only after GitHub has removed its runner"
	waitForStarting   rule = "an unlisted runner is waited for until its deadline"
	rememberReleases  rule = "a release counts before the cache shows it"
	coverEveryRunner  rule = "the set shrinks only to the planner's size"
	askTheLog         rule = "a pod's log is searched before its runner is removed"
	markBusyPods      rule = "a long job is recorded on its pod, for the next operator"
	recordTheHost     rule = "a release records the GitHub at which the runner registers"
	askTheLogInASet   rule = "a scale set's missing notice is no proof that a runner is free"
)

const maxCacheLag = 8

// model runs Step in a world, as package pool does in a cluster: only on an event, a list or its own request.
type model struct {
	world
	without rule
	memory  *decide.Memory
	stored  plan.Backoff
	outcome decide.Outcome
	wakeAt  time.Time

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
}

func newModel(seed uint64, without rule) *model {
	m := &model{without: without, world: world{
		random: rand.New(rand.NewPCG(seed, 0)), now: epoch, isRough: true, desired: 20,
		isPersistent: seed%4 == 3, isInSet: seed%4 == 1,
	}}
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
	m.history = [][]machine{m.present()}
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
		if pod == nil || !pod.isRegistered() || m.chance(100) || pod.isSkipped && pod.stage == busy {
			continue
		}
		m.listed[pod.pod.UID] = decide.Sighting{Listed: true, Online: pod.stage != connecting, Busy: m.isFlagged(pod)}
		if m.isFlagged(pod) {
			pod.seenBusyAt = cmp.Or(pod.seenBusyAt, m.now)
		}
	}
	return true
}

func (m *model) snapshot() *decide.Snapshot {
	config := newConfig()
	config.Ephemeral, config.HasToken, config.TokenProblem = new(!m.isPersistent), !m.chance(50), condition.State{}
	if !config.HasToken {
		config.TokenProblem = noToken
	}
	if config.ListFailures = m.listFailures; m.listFailures > 0 {
		config.ListProblem = outage
	}
	s := newSnapshot(m.desired, config)
	if m.isInSet {
		config.Registration, s.Owner.TakesAnySlot = v1alpha1.RegistrationScaleSet, true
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
				Pod: plan.Pod{Slot: seen.slot, Outdated: seen.revision != m.revision}, Object: seen.pod, Config: config,
				Sighting: sighting, IsOnLeavingNode: seen.isOnLeavingNode,
				HasJobByEvent: m.hadJob[seen.pod.UID] || !m.isInSet && m.now.Sub(seen.eventAt) < time.Minute,
			})
		}
		return pods
	}
	if m.queued > 0 {
		s.QueuedSince = m.queuedSince
	}
	s.Pods, s.Ended = read(m.history[0]), read(m.ended)
	return &s
}

func (m *model) pass() {
	decision := decide.Step(m.memory, m.snapshot(), m.now)
	m.isHurried = m.isHurried || len(decision.Hurry) > 0
	for _, pod := range decision.Release {
		m.studied[pod.Object.UID] = m.studied[pod.Object.UID] || decision.FollowLog
		m.write(pod, m.release)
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
	for _, pod := range decision.Abandon {
		m.harm = "pod " + pod.Object.Name + " was abandoned, though no job is long"
	}
	trial := decide.Trial{WouldBeCreated: true}
	if m.isFull() {
		trial = decide.Trial{Refusal: condition.New(v1alpha1.ReasonQuotaExceeded, "pods")}
	}
	m.outcome = decision.Conclude(trial)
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

func (m *model) release(_ *decide.Pod, actual *machine) decide.Result {
	if actual.stage == atGate {
		if actual.stage = unbound; m.isInSet {
			m.listed[actual.pod.UID] = decide.Sighting{Listed: true}
		}
		actual.change(ungate)
		metav1.SetMetaDataAnnotation(&actual.pod.ObjectMeta, v1alpha1.AnnotationGitHubHost, ownHost)
	}
	if m.without == rememberReleases {
		return decide.Unchanged
	}
	return decide.Released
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
	case isDead && (actual.stage == idle || actual.stage == busy), !isDead && !actual.isRegistered() && !actual.wasRemoved:
		return decide.Unchanged
	case m.logShowsJob(actual) && m.without != askTheLog:
		return decide.TookJob
	case actual.stage == busy:
		m.mustBeFree(actual, "unregistered during its job")
	case actual.isRegistered():
		actual.stage, actual.wasRemoved = dropped, true
	}
	m.mustBeFree(actual, "marked as unregistered")
	actual.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationUnregistered) })
	return decide.Retired
}

// work runs with faults until that many jobs are done, or one is harmed.
func (m *model) work(t *testing.T, jobs int) {
	for m.done < jobs && m.harm == "" {
		desired, revision := m.desired, m.revision
		if m.stir(); desired != m.desired || revision != m.revision {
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

func TestAHundredThousandJobsUnderFaults(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(seed, "")
			m.work(t, 5000)

			m.desired++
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
				assert.True(t, runner.stage == idle && runner.revision == m.revision && !runner.isOnLeavingNode,
					"%s is idle and updated, on a node that stays", runner.pod.Name)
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
		discardOnlyAsSeen, unregisterFirst, waitForStarting, rememberReleases, coverEveryRunner, askTheLog, markBusyPods,
		recordTheHost, askTheLogInASet,
	} {
		t.Run(string(without), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				m := newModel(seed, without)
				if m.work(t, 5000); m.harm != "" {
					return
				}
			}
			t.Error("no job came to harm")
		})
	}
}
