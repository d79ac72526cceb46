package decide

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
)

// observe gives each pod its state.
func (d *Decision) observe() {
	d.pods = d.recall(d.Pods)
	for _, pod := range d.pods {
		pod.slot, pod.State = pod.Slot, d.stateOf(pod)
		// Once someone has asked for a pod to go, it goes at its first idle moment.
		pod.Unwanted = pod.Unwanted || pod.Object.Annotations[v1alpha1.AnnotationRemovalRequested] != "" ||
			pod.Config != nil && pod.State != plan.Gated && pod.Config.Denial.IsSet()
	}
}

// stateOf adds to a pod's phase the writes that the cache does not show yet, and GitHub's view.
func (d *Decision) stateOf(pod *Pod) plan.State {
	switch phase := runnerpod.PhaseOf(pod.Object); {
	case pod.removed || phase == runnerpod.Over:
		return plan.Leaving
	case phase == runnerpod.Gated && pod.releasedAt.IsZero():
		return plan.Gated
	case pod.Config == nil:
		return plan.Foreign
	case phase == runnerpod.Started && (pod.Sighting.Online || pod.Sighting.Busy):
		return d.observeOnline(pod)
	case phase == runnerpod.Started:
		return d.observeOffline(pod)
	case phase == runnerpod.CannotStart && d.hasLasted(runnerpod.BoundAt(pod.Object), d.Settings.StartDeadline):
		return plan.Dead
	default:
		return plan.Unstarted
	}
}

func (d *Decision) observeOffline(pod *Pod) plan.State {
	pod.onlineSince = time.Time{}
	if !pod.everOnline && !pod.releasedAt.IsZero() {
		d.Registered = append(d.Registered, Registration{pod, d.now})
	}
	state := plan.Starting
	if pod.Sighting.Listed {
		state = plan.Offline
	}
	// The deadline runs only while GitHub answers.
	if pod.Config.ListFailures > 0 || pod.Sighting.At.IsZero() {
		pod.offlineSince = time.Time{}
		return state
	}
	d.Hurry[pod.Config] = true
	since := runnerpod.BoundAt(pod.Object)
	if pod.everOnline {
		pod.offlineSince = cmp.Or(pod.offlineSince, d.now)
		since = pod.offlineSince
	}
	if d.hasLasted(since, d.Settings.StartDeadline) {
		return plan.Dead
	}
	return state
}

func (d *Decision) observeOnline(pod *Pod) plan.State {
	m := d.memory
	if !pod.everOnline {
		d.welcome(pod)
	}
	pod.everOnline, pod.offlineSince, pod.onlineSince = true, time.Time{}, cmp.Or(pod.onlineSince, d.now)
	if pod.Sighting.Busy || d.now.Sub(pod.onlineSince) > d.Settings.Patience {
		d.endStudy(pod.Object.UID, pod.podMemory)
	}
	if !pod.Outdated {
		m.proven[pod.Slot] = true
	}
	if !pod.Sighting.Busy {
		return plan.Idle
	}
	if !pod.Outdated {
		m.lastWork, m.newRunnerWorks = d.now, m.newRunnerWorks || pod.releasedAt.After(m.lastRetired)
	}
	return plan.Busy
}

// welcome notes the first sight of a runner online.
func (d *Decision) welcome(pod *Pod) {
	if !pod.Outdated {
		d.memory.lastOnline, d.memory.unseenEnds = d.now, 0
	}
	if pod.releasedAt.IsZero() { // It was released before the operator started.
		d.Registered = append(d.Registered, Registration{pod, runnerpod.BoundAt(pod.Object)})
	} else {
		d.outcome.StartTimes = append(d.outcome.StartTimes, d.now.Sub(pod.releasedAt))
	}
}
