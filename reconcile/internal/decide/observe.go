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
		if pod.Config != nil && pod.Config.IsStale {
			pod.Outdated, pod.Unwanted = true, pod.Unwanted || pod.State != plan.Gated
		}
		pod.hasLapsed = d.hasLapsed(pod)
		pod.Unwanted = pod.Unwanted || pod.hasLapsed || pod.hasFinished()
		d.account(pod)
	}
}

// hasFinished reports whether a scale set's queue has told of the end of the runner's job. That job is no longer
// in the demand, so a pod that still counted would have a spare runner removed in its place.
func (p *Pod) hasFinished() bool {
	return p.Config != nil && p.Config.InScaleSet() && p.HasJobByEvent && !p.Sighting.Listed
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
	case phase == runnerpod.Started:
		return d.observeStarted(pod)
	case phase == runnerpod.CannotStart && d.hasLasted(runnerpod.BoundAt(pod.Object), d.Settings.StartDeadline):
		return plan.Dead
	default:
		return plan.Unstarted
	}
}

func (d *Decision) observeStarted(pod *Pod) plan.State {
	state := plan.Idle
	if pod.Config.InScaleSet() && pod.isHeardOnline && pod.Sighting.Listed {
		pod.Sighting.Online = true
	}
	if pod.Sighting.Online || pod.Sighting.Busy {
		d.observeOnline(pod)
	} else {
		state = d.observeOffline(pod)
	}
	if d.hasJob(pod, state) {
		d.observeBusy(pod)
		return plan.Busy
	}
	if !pod.busySince.IsZero() && !pod.Config.IsEphemeral() {
		d.outcome.Work = append(d.outcome.Work, Work{pod, pod.busySince})
	}
	if pod.busySince = (time.Time{}); pod.everOnline && pod.Sighting.Listed {
		pod.freeSince = cmp.Or(pod.freeSince, d.now)
	}
	return state
}

// isJudgeable reports whether the runner's absence from the last list means anything.
func (p *Pod) isJudgeable() bool {
	return p.Config.ListFailures == 0 && !p.Sighting.At.IsZero() && !p.isElsewhere()
}

func (d *Decision) observeOffline(pod *Pod) plan.State {
	pod.onlineSince = time.Time{}
	if !pod.everOnline && !pod.releasedAt.IsZero() {
		d.Registered = append(d.Registered, Registration{pod, d.now})
	}
	state := plan.Starting
	if pod.Sighting.Listed {
		state, pod.unlistedSince = plan.Offline, time.Time{}
	}
	// The deadline runs only while GitHub answers.
	if !pod.isJudgeable() {
		pod.offlineSince, pod.unlistedSince = time.Time{}, time.Time{}
		return state
	}
	if pod.lastBusy.IsZero() || !pod.Config.IsEphemeral() {
		d.Hurry[pod.Config] = true
	}
	since, limit := runnerpod.BoundAt(pod.Object), d.Settings.StartDeadline
	switch {
	case pod.everOnline && pod.Sighting.Listed:
		pod.offlineSince = cmp.Or(pod.offlineSince, d.now)
		since = pod.offlineSince
	case pod.everOnline: // It has done its job and is about to exit, or GitHub has dropped it and it never will.
		pod.unlistedSince = cmp.Or(pod.unlistedSince, d.now)
		since, limit = pod.unlistedSince, min(2*d.Settings.Patience, limit)
	}
	if d.hasLasted(since, limit) {
		return plan.Dead
	}
	return state
}

func (d *Decision) observeOnline(pod *Pod) {
	if !pod.everOnline {
		d.welcome(pod)
	}
	pod.offlineSince, pod.unlistedSince, pod.onlineSince = time.Time{}, time.Time{}, cmp.Or(pod.onlineSince, d.now)
	if d.now.Sub(pod.onlineSince) > d.Settings.Patience {
		d.endStudy(pod.Object.UID, pod.podMemory)
	}
	if !pod.Outdated {
		d.memory.proven[pod.Slot] = true
	}
}

func (d *Decision) observeBusy(pod *Pod) {
	if !pod.everOnline {
		d.welcome(pod)
	}
	pod.busySince, pod.freeSince = cmp.Or(pod.busySince, d.now), time.Time{}
	d.endStudy(pod.Object.UID, pod.podMemory)
	if m := d.memory; !pod.Outdated {
		m.proven[pod.Slot], m.lastWork = true, d.now
		m.newRunnerWorks = m.newRunnerWorks || pod.releasedAt.After(m.lastRetired)
	}
}

// welcome notes the first sight of a runner online.
func (d *Decision) welcome(pod *Pod) {
	if pod.everOnline = true; !pod.Outdated {
		d.memory.lastOnline, d.memory.unseenEnds, d.memory.hasLostNewRunner = d.now, 0, false
	}
	if pod.releasedAt.IsZero() { // It was released before the operator started.
		d.Registered = append(d.Registered, Registration{pod, runnerpod.BoundAt(pod.Object)})
	} else {
		d.outcome.StartTimes = append(d.outcome.StartTimes, d.now.Sub(pod.releasedAt))
	}
}
