package decide

import (
	"cmp"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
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
		pod.hasLapsed, pod.MayBeUngated = d.hasLapsed(pod), d.now.Sub(pod.ungateFailedAt) < UngateDoubt
		pod.Unwanted = pod.Unwanted || pod.hasLapsed || pod.hasFinished()
		d.observeMuting(pod)
	}
}

// hasFinished reports whether a notice has told of the end of the runner's job. That job is no longer
// in the demand, so a pod that still counted would have a spare runner removed in its place.
func (p *Pod) hasFinished() bool {
	return p.Config != nil && p.Config.HasNotices && p.HasJobByEvent && !p.Sighting.Listed
}

// stateOf adds to a pod's phase the writes that the cache does not show yet, and GitHub's view.
func (d *Decision) stateOf(pod *Pod) plan.State {
	switch phase := runnerpod.PhaseOf(pod.Object); {
	case pod.removed || phase == runnerpod.Over:
		return plan.Leaving
	case phase == runnerpod.Gated && pod.ungatedAt.IsZero():
		return plan.Gated
	case pod.Config == nil:
		return plan.Foreign
	case phase == runnerpod.Started:
		return d.observeStarted(pod)
	case phase == runnerpod.CannotStart && d.hasLasted(runnerpod.ProgressedAt(pod.Object), d.Settings.StartDeadline):
		return plan.Dead
	default:
		return plan.Unstarted
	}
}

func (d *Decision) observeStarted(pod *Pod) plan.State {
	state := plan.Idle
	if pod.Config.HasNotices {
		pod.Sighting.Online = d.isOnlineUnlisted(pod)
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
	pod.PresumesJob = pod.Config.IsEphemeral() && pod.Sighting.Listed && d.now.Sub(pod.firstBusy) < longestJob
	if !pod.busySince.IsZero() && !pod.Config.IsEphemeral() {
		d.outcome.Work = append(d.outcome.Work, Work{pod, pod.busySince})
	}
	if pod.busySince = (time.Time{}); pod.everOnline && pod.Sighting.Listed {
		pod.freeSince = cmp.Or(pod.freeSince, d.now)
	}
	return state
}

// isOnlineUnlisted takes GitHub's word where it has one that is clearly newer than the runner's own.
func (d *Decision) isOnlineUnlisted(pod *Pod) bool {
	if !pod.Sighting.Online && !pod.isHeardOnline {
		return d.presumeOnline(pod)
	}
	pod.isHeardOnline, pod.heardOnlineAt, pod.isPresumed = true, cmp.Or(pod.heardOnlineAt, d.now), false
	isCalledOffline := pod.Sighting.HasStatus && pod.Sighting.At.Sub(pod.heardOnlineAt) > d.Settings.GitHubLag()
	return pod.Sighting.Online || pod.Sighting.Listed && !isCalledOffline
}

// presumeOnline believes in a runner that stays up while neither GitHub nor its log says anything of it.
// Its agent may print elsewhere, and only a job could show otherwise.
func (d *Decision) presumeOnline(pod *Pod) bool {
	since, wait := runnerpod.RunningSince(pod.Object), d.Settings.Doubt()
	if pod.hasUnreadableLog {
		wait = d.Settings.Steady()
	}
	if !pod.Sighting.Listed || pod.Sighting.HasStatus || pod.cannotConnect ||
		pod.questionedAt.IsZero() || since.IsZero() {
		return false
	}
	pod.isPresumed = pod.isPresumed || !pod.everOnline && d.hasLasted(since, wait)
	return pod.isPresumed
}

// isJudgeable reports whether the runner's absence from the last list means anything.
func (p *Pod) isJudgeable() bool {
	return p.Config.ListFailures == 0 && !p.Sighting.At.IsZero() && !p.isElsewhere()
}

func (d *Decision) observeOffline(pod *Pod) plan.State {
	pod.onlineSince = time.Time{}
	if !pod.everOnline && !pod.ungatedAt.IsZero() {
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
	since, limit := d.startWindow(pod)
	switch {
	case pod.everOnline && pod.Sighting.Listed:
		pod.offlineSince = cmp.Or(pod.offlineSince, d.now)
		since, limit = pod.offlineSince, d.Settings.StartDeadline
	case pod.everOnline: // It has done its job and is about to exit, or GitHub has dropped it and it never will.
		pod.unlistedSince = cmp.Or(pod.unlistedSince, d.now)
		since, limit = pod.unlistedSince, min(d.Settings.Ending(), d.Settings.StartDeadline)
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
	if d.now.Sub(pod.onlineSince) > d.Settings.Steady() {
		d.endStudy(pod.Object.UID, pod.podMemory)
	}
	if !pod.isPresumed && d.now.Sub(pod.onlineSince) >= d.Settings.StablePeriod {
		d.noteSound(pod)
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
	pod.firstBusy = cmp.Or(pod.firstBusy, d.now)
	pod.isHeardOnline, pod.isPresumed = pod.isHeardOnline || pod.isPresumed, false
	d.noteSound(pod)
	d.endStudy(pod.Object.UID, pod.podMemory)
	if m := d.memory; !pod.Outdated {
		m.proven[pod.Slot], m.lastWork = true, d.now
		m.newRunnerWorks = m.newRunnerWorks || pod.ungatedAt.After(m.lastRetired)
	}
}

// welcome notes the first sight of a runner online.
func (d *Decision) welcome(pod *Pod) {
	if pod.everOnline, pod.firstOnline = true, d.now; !pod.Outdated {
		d.memory.lastOnline, d.memory.unseenEnds, d.memory.hasLostNewRunner = d.now, 0, false
	}
	if pod.ungatedAt.IsZero() { // It was ungated before the operator started.
		d.Registered = append(d.Registered, Registration{pod, runnerpod.BoundAt(pod.Object)})
	} else {
		d.outcome.StartTimes = append(d.outcome.StartTimes, d.now.Sub(pod.ungatedAt))
	}
}
