package decide_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// world is a model of all that surrounds one pool: its StatefulSet, the kubelets, GitHub and a queue of jobs.
// It knows the truth, where the operator has only a late cache and a late list. One tick is one second.
type world struct {
	random *rand.Rand
	now    time.Time
	// isRough turns on the faults.
	isRough      bool
	isPersistent bool
	// hasLabels has every job ask for a custom label of the runners'.
	hasLabels bool
	// isInSet makes it an AutoscalingRunnerSet's pool. That has a pod in each wanted slot, and notices for a list.
	isInSet bool
	wanted  []int
	// notices are those of the last tick.
	notices     []notice
	outageUntil time.Time
	// listsFailUntil ends a time in which only the lists fail.
	listsFailUntil time.Time
	// movedUntil ends a time in which the credential names another GitHub, which knows none of the runners.
	movedUntil time.Time
	// quota, unless it is zero, is how many pods there is room for.
	quota int
	// isJIT has each pod's runner registered as it is ungated. issued holds the times of that in the last minute.
	isJIT  bool
	issued []time.Time
	// noNodesUntil ends a time in which no such pod gets a node.
	noNodesUntil time.Time
	// hasCaps has the namespace's maxRunners come and go, where zero is none. A rival pool wants a runner for each of its jobs.
	hasCaps                             bool
	maxRunners, rivalJobs, rivalRunners int
	// formerCap is the highest that maxRunners has been since a while before capChangedAt.
	formerCap    int
	capChangedAt time.Time

	flaw              flaw
	desired, revision int
	isDeleted         bool
	replicas          int
	slots             []*machine
	made              int

	queued, done int
	// queuedSince is when the queue was last empty.
	queuedSince time.Time
	// harm describes the first job that was killed or put at risk.
	harm string
}

// machine is a pod and its runner.
type machine struct {
	// pod is replaced on each change, so that a cache can hold an older one.
	pod      *corev1.Pod
	slot     int
	revision int
	stage    stage
	// isSkipped keeps it out of every list for the length of its job.
	isSkipped bool
	// GitHub calls it busy only from flaggedFrom until flaggedUntil, and accepts its removal at all other times.
	flaggedFrom, flaggedUntil time.Time
	// eventAt is when an event last told of a job on it. That of the job's end never comes.
	eventAt time.Time
	// seenBusyAt is when a list first showed its job.
	seenBusyAt time.Time
	// wasRemoved says that the operator has unregistered it.
	wasRemoved bool
	// isDeaf keeps it idle whatever is queued.
	isDeaf, isOnLeavingNode bool
	// mutedAt is when it lost its labels, or zero.
	mutedAt time.Time
	// issuedAt is when it got its JIT config, or zero.
	issuedAt time.Time
	// next is when it moves on by itself.
	next time.Time
}

// notice says that a runner's job has begun, or else that it has ended.
type notice struct {
	*machine
	hasBegun bool
}

type stage int

const (
	atGate stage = iota
	unbound
	pulling
	// hung runners never register.
	hung
	registering
	connecting
	idle
	busy
	// dropped runners have been removed at GitHub, and still run.
	dropped
	ended
)

func (w *world) chance(oneIn int) bool { return w.isRough && w.random.IntN(oneIn) == 0 }

func (w *world) within(seconds int) time.Time {
	return w.now.Add(time.Duration(1+w.random.IntN(seconds)) * time.Second)
}

func (w *world) isOutage() bool { return w.now.Before(w.outageUntil) }

const ownHost = "https://github.example/"

// host is the GitHub that the operator asks.
func (w *world) host() string {
	if w.now.Before(w.movedUntil) {
		return "https://other.example/"
	}
	return ownHost
}

func (m *machine) change(edit func(*corev1.Pod)) {
	m.pod = m.pod.DeepCopy()
	m.pod.ResourceVersion += "+"
	edit(m.pod)
}

func (w *world) isFlagged(m *machine) bool {
	return m.stage == busy && !w.now.Before(m.flaggedFrom) && w.now.Before(m.flaggedUntil)
}

// logShowsJob is false for a long job of a one-job runner, whose first line the kubelet has rotated away.
func (w *world) logShowsJob(m *machine) bool {
	return m.stage == busy && (w.isPersistent || m.seenBusyAt.IsZero() || w.now.Sub(m.seenBusyAt) < 5*time.Minute)
}

func (w *world) isFull() bool {
	return w.quota > 0 && len(slices.DeleteFunc(slices.Clone(w.slots), func(m *machine) bool { return m == nil })) >= w.quota
}

func (m *machine) isRegistered() bool { return m.stage >= connecting && m.stage <= busy }

func (w *world) find(uid types.UID, slot int) *machine {
	if slot < len(w.slots) && w.slots[slot] != nil && w.slots[slot].pod.UID == uid {
		return w.slots[slot]
	}
	return nil
}

// mustBeFree is the promise under test. A runner that is registered, or about to be, may have a job at any moment.
func (w *world) mustBeFree(m *machine, how string) {
	if w.harm == "" && (m.stage == registering || m.isRegistered()) {
		w.harm = fmt.Sprintf("at %s, pod %s was %s in stage %d", w.now.Sub(epoch), m.pod.Name, how, m.stage)
	}
}

func (w *world) remove(m *machine, how string) {
	w.mustBeFree(m, how)
	w.slots[m.slot] = nil
}

// tick plays the StatefulSet controller, the pod controller and each runner.
func (w *world) tick() {
	w.now, w.notices = w.now.Add(time.Second), nil
	if w.chance(2000) {
		w.outageUntil = w.within(120)
	} else if w.chance(10000) {
		w.outageUntil = w.now.Add(deadline + time.Minute)
	}
	if w.chance(3000) {
		w.listsFailUntil = w.within(300)
	}
	if w.chance(10000) {
		w.movedUntil = w.within(300)
	}
	if w.queued == 0 {
		w.queuedSince = w.now
	}
	isJammed := false // One refusal ends the StatefulSet controller's sync.
	for len(w.slots) < w.replicas {
		w.slots = append(w.slots, nil)
	}
	for slot, m := range w.slots {
		switch {
		case w.isInSet && (m == nil || m.stage == atGate):
			if isWanted := slices.Contains(w.wanted, slot); m == nil && isWanted && !w.isFull() {
				w.create(slot)
			} else if !isWanted {
				w.slots[slot] = nil
			}
		case m == nil && slot < w.replicas:
			if isJammed = isJammed || w.isFull(); !isJammed {
				w.create(slot)
			}
		case m == nil:
		case slot >= w.replicas && !isJammed && !w.isInSet:
			w.remove(m, "deleted by a shrinking set")
		case runnerpod.PhaseOf(m.pod) == runnerpod.Over:
			w.remove(m, "deleted as over")
		case !w.now.Before(m.next):
			w.advance(m)
		}
	}
}

func (w *world) create(slot int) {
	w.made++
	pod := gatedPod(slot, types.UID(fmt.Sprint(w.made)))
	pod.Namespace, pod.OwnerReferences = "team", ownedBy("ci")
	runnerpod.Marks{}.SetOn(pod)
	w.slots[slot] = &machine{pod: pod, slot: slot, revision: w.revision, isDeaf: w.chance(500)}
}

func (w *world) takeJob(m *machine) {
	w.queued--
	w.notices = append(w.notices, notice{m, true})
	if w.chance(100) { // GitHub has been seen to call a job over that still runs.
		w.notices = append(w.notices, notice{m, false})
	}
	m.stage, m.next, m.isSkipped = busy, w.within(12), w.chance(1000)
	m.flaggedFrom, m.flaggedUntil, m.seenBusyAt = w.now, w.now.Add(time.Hour), time.Time{}
	if w.chance(5) {
		m.eventAt = w.now
	}
	switch {
	case m.isSkipped:
		m.next = w.now.Add(2 * deadline)
	case w.chance(10): // The flag lags.
		m.flaggedFrom = w.within(60)
	case w.chance(300): // It goes back.
		m.next, m.flaggedUntil = w.now.Add(2*deadline), w.within(400)
	}
}

func (w *world) advance(m *machine) {
	end := func(code int32) {
		m.stage = ended
		m.change(func(pod *corev1.Pod) { setRunner(pod, exited(code)) })
	}
	switch m.stage {
	case unbound, pulling:
		if m.stage == unbound && w.suffer(m) {
			return
		}
		w.mustHaveAGoodConfig(m)
		m.change(func(pod *corev1.Pod) {
			if m.stage == unbound {
				bind(pod, w.now)
			}
			switch setRunner(pod, running(w.now)); {
			case m.stage == unbound && w.chance(100):
				pod.Status, m.stage = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}, ended
			case w.chance(300):
				setRunner(pod, waiting("ErrImagePull"))
				m.stage, m.next = pulling, w.within(900)
			case w.chance(2000):
				m.stage = hung
			default:
				m.stage, m.next = registering, w.within(3)
			}
		})
	case registering:
		if w.isOutage() || w.chance(200) {
			end(int32(w.random.IntN(2)))
		} else {
			m.stage = connecting
		}
	case connecting, idle:
		switch m.stage = idle; {
		case w.queued == 0 || w.isOutage() || m.isDeaf || !m.mutedAt.IsZero():
		case w.chance(500): // GitHub loses the assignment, and the registration with it.
			m.stage = dropped
		default:
			w.takeJob(m)
		}
	case busy:
		w.notices = append(w.notices, notice{m, false})
		switch w.done++; {
		case w.chance(50): // The job runs out of memory.
			end(137)
		case w.isPersistent:
			m.stage, m.next = idle, w.within(3)
		default:
			end(0)
		}
	case atGate, hung, dropped, ended:
	}
}

// stir plays the users.
func (w *world) stir() {
	w.queued = min(w.queued+w.random.IntN(w.desired/5+2), 50)
	if w.hasCaps {
		w.stirCap()
	}
	switch {
	case w.chance(40):
		w.desired = w.random.IntN(40)
	case w.chance(400):
		w.revision++
	case w.chance(500):
		w.quota = max(w.random.IntN(60)-30, 0)
	case w.chance(100): // A node is cordoned.
		for _, m := range w.slots {
			if m != nil && m.stage > unbound && w.chance(5) {
				m.isOnLeavingNode = true
			}
		}
	case w.chance(30) && len(w.slots) > 0: // A drain that the busy guard has refused.
		if m := w.slots[w.random.IntN(len(w.slots))]; m != nil && m.stage == busy {
			m.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationRemovalRequested) })
		}
	}
}
