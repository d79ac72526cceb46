package decide_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
)

// world is a model of all that surrounds one pool: its StatefulSet, the kubelets, GitHub and a queue of jobs.
// It knows the truth, where the operator has only a late cache and a late list. One tick is one second.
type world struct {
	random *rand.Rand
	now    time.Time
	// isRough turns on the faults.
	isRough      bool
	isPersistent bool
	outageUntil  time.Time

	desired, revision int
	isDeleted         bool
	replicas          int
	slots             []*machine
	made              int

	queued, done int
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
	// next is when it moves on by itself.
	next time.Time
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

func (m *machine) change(edit func(*corev1.Pod)) {
	m.pod = m.pod.DeepCopy()
	edit(m.pod)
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
	w.now = w.now.Add(time.Second)
	if w.chance(2000) {
		w.outageUntil = w.within(120)
	} else if w.chance(10000) {
		w.outageUntil = w.now.Add(deadline + time.Minute)
	}
	for len(w.slots) < w.replicas {
		w.slots = append(w.slots, nil)
	}
	for slot, m := range w.slots {
		switch {
		case m == nil && slot < w.replicas:
			w.made++
			w.slots[slot] = &machine{
				pod: gatedPod(slot, types.UID(fmt.Sprint(w.made))), slot: slot, revision: w.revision,
			}
		case m == nil:
		case slot >= w.replicas:
			w.remove(m, "deleted by a shrinking set")
		case runnerpod.PhaseOf(m.pod) == runnerpod.Over:
			w.remove(m, "deleted as over")
		case !w.now.Before(m.next):
			w.advance(m)
		}
	}
}

func (w *world) advance(m *machine) {
	end := func(code int32) {
		m.stage = ended
		m.change(func(pod *corev1.Pod) { setRunner(pod, exited(code)) })
	}
	switch m.stage {
	case unbound, pulling:
		m.change(func(pod *corev1.Pod) {
			if m.stage == unbound {
				bind(pod, w.now)
			}
			switch setRunner(pod, corev1.ContainerState{}); {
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
		if m.stage = idle; w.queued > 0 && !w.isOutage() {
			w.queued--
			m.stage, m.next = busy, w.within(12)
			if m.isSkipped = w.chance(1000); m.isSkipped {
				m.next = w.now.Add(2 * deadline)
			}
		}
	case busy:
		if w.done++; w.isPersistent {
			m.stage, m.next = idle, w.within(3)
		} else {
			end(0)
		}
	case atGate, hung, dropped, ended:
	}
}

// stir plays the users.
func (w *world) stir() {
	w.queued = min(w.queued+w.random.IntN(w.desired/5+2), 50)
	switch {
	case w.chance(40):
		w.desired = w.random.IntN(40)
	case w.chance(400):
		w.revision++
	case w.chance(30) && len(w.slots) > 0: // A drain that the busy guard has refused.
		if m := w.slots[w.random.IntN(len(w.slots))]; m != nil && m.stage == busy {
			m.change(func(pod *corev1.Pod) { annotate(pod, v1alpha1.AnnotationRemovalRequested) })
		}
	}
}
