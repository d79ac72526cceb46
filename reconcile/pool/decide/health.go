package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

const exitOutdated, exitKilled, reasonOutOfMemory = 7, 137, "OOMKilled"

const lostWhileOnline = "ended after its runner had come online: %s"

// startFailure is a runner that did not get to work.
type startFailure struct {
	reason    v1alpha1.Reason
	what      string
	words     podlog.Words
	code      int32
	wasOnline bool
	// wasKilled says that the container got SIGKILL, as for want of memory. That is often its job's doing.
	wasKilled bool
	// lackedMemory says that the kubelet has given that as the reason.
	lackedMemory bool
}

// resetOnNewSpec drops all judgement of a spec that has changed.
func (d *Decision) resetOnNewSpec() {
	if m := d.memory; d.Owner.Exists && m.Backoff.Hash != d.Owner.Hash {
		m.Backoff, m.health = record.Backoff{Hash: d.Owner.Hash}, newHealth(d.now)
	}
}

// updateBackoff learns from the runners that have ended or stayed up.
func (d *Decision) updateBackoff() {
	m := d.memory
	for _, pod := range d.recall(d.Ended) {
		if !d.settleEnd(pod) {
			d.outcome.Unjudged = append(d.outcome.Unjudged, pod.Object)
		} else if pod.Config != nil && pod.Config.IsEphemeral() && (pod.hadJob() || pod.hasWorked) {
			d.outcome.Work = append(d.outcome.Work, Work{pod, pod.busySince})
		}
	}
	for _, pod := range d.pods {
		// Only a runner that started after the last failure says that the cause has gone.
		if pod.State.IsOnline() && !pod.isPresumed && !pod.Outdated && m.Backoff.Failures > 0 &&
			!runnerpod.BoundAt(pod.Object).Before(m.Backoff.LastFailure.Truncate(time.Second)) &&
			d.hasLasted(pod.onlineSince, d.Settings.StablePeriod) {
			m.Backoff, m.lastWords = m.Backoff.Cleared(), podlog.Words{}
		}
	}
	if d.forgetLosses(); !d.isBlind() {
		m.blindEnds = 0
	}
	if d.isBackingOff() && d.desired > 0 {
		d.facts.Backoff = condition.New(m.Backoff.Reason,
			"%s; runners start one at a time, with growing pauses, until one works or the spec changes",
			m.Backoff.Message)
	}
	if m.Backoff.Failures > 0 || d.isSuspect() || d.isBlind() {
		m.lastWork = time.Time{}
	}
	d.TrustUntil = m.lastWork.Add(time.Minute)
}

// settleEnd works out whether an ended runner failed. It reports false while that cannot be told yet.
func (d *Decision) settleEnd(pod *Pod) bool {
	if pod.IsBeingRead {
		return false
	}
	d.endStudy(pod.Object.UID, pod.podMemory)
	byNode := runnerpod.EndedByNode(pod.Object)
	switch {
	case pod.removed || pod.Config == nil:
		return true
	// This is the pod as it ended, so a deletion came first. The kubelet then fails what has not started.
	case byNode != "" && pod.Object.DeletionTimestamp == nil && !runnerpod.IsUnregistered(pod.Object):
		d.countLoss(pod, "was ended by its node (%s)", d.clean(byNode))
		return true
	case runnerpod.WasStopped(pod.Object) || pod.Outdated || pod.Config.Denial.IsSet():
		return true
	default:
		return pod.exitedAt.IsZero() && d.settleByExit(pod) || d.settleByList(pod)
	}
}

// settleByExit reports false where it takes a list to tell: for a plain exit with
// 0, which both images also give on fatal errors, and for what a job may have done.
func (d *Decision) settleByExit(pod *Pod) bool {
	container, exit := runnerpod.Exit(pod.Object)
	if exit == nil {
		return true
	}
	m, failure, isRunner := d.memory, &pod.exit, container == v1alpha1.ContainerRunner
	*failure = startFailure{
		reason: v1alpha1.ReasonCrashLoop, words: d.hear(pod, exit), wasKilled: exit.ExitCode == exitKilled && isRunner,
		what: fmt.Sprintf("container %s exited with code %d (%s)", container, exit.ExitCode, exit.Reason),
		code: exit.ExitCode, lackedMemory: exit.Reason == reasonOutOfMemory,
	}
	failure.wasOnline = pod.everOnline || pod.Watch.SawOnline || failure.words.WasOnline
	if exit.ExitCode == exitOutdated && isRunner {
		failure.words.Cause = podlog.VersionRefused
	}
	// The whole log of an agent that has listened would show its job.
	isJobless := failure.words.WasOnline && !failure.words.IsCut
	hasStayedUp := pod.everOnline && (!pod.isPresumed || failure.words.WasOnline) &&
		d.now.Sub(pod.firstOnline) >= d.Settings.StablePeriod
	switch isNamed := failure.words.Cause != podlog.Unknown; {
	case pod.hadJob() && !isNamed:
		d.settleAsWorked(pod)
	case pod.Config.ListProblem.Reason == v1alpha1.ReasonGitHubUnavailable: // It may not be the runner's fault.
		// One that a list had shown online did register, and its plain exit is that of a job which no list could show.
		if !pod.everOnline || exit.ExitCode != 0 || isNamed {
			m.blindEnds++
		}
	case hasStayedUp && (exit.ExitCode != 0 || isJobless) && !isNamed:
		d.countLoss(pod, lostWhileOnline, failure.what)
	case isJobless && !isNamed:
		failure.what += " soon after its runner came online, without a job"
		d.countFailure(pod, *failure)
	case (failure.wasKilled && !pod.Watch.IsActive || exit.ExitCode != 0 && failure.wasOnline) && !isNamed:
		pod.exitedAt, m.unseenEnds = d.now, m.unseenEnds+int(count(!failure.wasOnline))
		return false
	case exit.ExitCode != 0:
		d.countFailure(pod, *failure)
	case pod.Watch.IsActive && !failure.wasOnline:
		d.skipToThreshold()
		failure.what = "the runner exited with code 0 and never came online, as runner images do on fatal errors"
		d.countFailure(pod, *failure)
	case isNamed:
		failure.what = "the runner exited with code 0 before it had a job, as runner images do on fatal errors"
		d.countFailure(pod, *failure)
	default:
		if m.unseenEnds++; failure.wasOnline {
			m.lastOnline, m.unseenEnds = d.now, 0
		}
		failure.what = "the runner exited with code 0 but was still registered, so it finished no job"
		pod.exitedAt = d.now
		return false
	}
	return true
}

// settleByList waits for a list. GitHub removes a runner that has done its job, so one
// that stays has not, unless GitHub calls it busy: it can be minutes late to see a job end.
// Nor has one that was there for Paddock to remove.
func (d *Decision) settleByList(pod *Pod) bool {
	switch m, sighting := d.memory, pod.Sighting; {
	case pod.exitedAt.Before(m.specSince): // It speaks of another spec.
	case pod.hadJob():
		d.settleAsWorked(pod)
	case d.now.Sub(pod.exitedAt) > d.Settings.StartDeadline+d.Settings.GitHubLag(): // GitHub has not answered since.
	case sighting.WasRemoved:
		if !d.hasLasted(pod.exitedAt, d.Settings.GitHubLag()) { // A notice of its job may be on its way.
			return false
		}
		d.settleAsUnfinished(pod)
	case !sighting.At.After(pod.exitedAt), sighting.Listed && sighting.At.Sub(pod.exitedAt) < d.Settings.GitHubLag():
		d.Hurry[pod.Config] = true
		return false
	case sighting.Listed, pod.exit.wasKilled && !pod.exit.wasOnline:
		d.settleAsUnfinished(pod)
	case pod.exit.wasOnline && pod.exit.code != 0:
		d.countLoss(pod, lostWhileOnline, pod.exit.what)
	case pod.exit.wasOnline:
		d.settleAsWorked(pod)
	case pod.Config.HasNotices && d.now.Sub(m.lastOnline) >= d.Settings.GitHubLag():
		m.unseenEnds = 0 // GitHub has removed it, so its notices were lost.
	case d.now.Sub(m.lastOnline) < d.Settings.GitHubLag():
		m.proven[pod.slot], pod.hasWorked = true, true // Its job was too short to be seen, but its siblings were.
	}
	return true
}

// settleAsUnfinished is for a runner that finished no job. One that was killed while online may have begun
// one all the same, unless its log or the lack of a notice says otherwise: GitHub's busy flag lags.
func (d *Decision) settleAsUnfinished(pod *Pod) {
	if exit := pod.exit; exit.wasKilled && exit.wasOnline && !exit.words.WasOnline && !pod.Config.HasNotices {
		d.countLoss(pod, lostWhileOnline, exit.what)
	} else {
		d.countFailure(pod, exit)
	}
}

// settleAsWorked is for a runner that got a job. That shows that runners can start, however it ended.
func (d *Decision) settleAsWorked(pod *Pod) {
	m := d.memory
	m.Backoff, m.newRunnerWorks, m.proven[pod.slot], pod.hasWorked = m.Backoff.Cleared(), true, true, true
	m.lastWords, m.lastWork, m.lastOnline, m.unseenEnds, m.blindEnds = podlog.Words{}, d.now, d.now, 0, 0
	delete(m.losses, pod.slot)
	d.noteSound(pod)
	// Where the kernel kills only one process, the image's scripts may still exit with 0.
	if container, exit := runnerpod.Exit(pod.Object); exit.ExitCode != 0 || exit.Reason == reasonOutOfMemory {
		d.countLoss(pod, "ended during a job: container %s exited with code %d (%s)",
			container, exit.ExitCode, exit.Reason)
	}
}

// isBlind is true while lists fail as if GitHub were down. Only the runners can then tell whether registration works.
func (d *Decision) isBlind() bool {
	return slices.ContainsFunc(d.Configs, func(config *Config) bool {
		return config.ListProblem.Reason == v1alpha1.ReasonGitHubUnavailable
	})
}

// isSuspect is true when runners keep ending and none is ever seen. They may be broken or their jobs
// very short, so pods start one at a time, each watched by name, until that is known.
func (d *Decision) isSuspect() bool {
	return d.keepsEndingUnseen() && !d.Template.Config.HasNotices
}

// awaitsVerdicts is isSuspect where there are notices. Look-ups cannot tell there, and no short job
// goes unseen, so no pod starts until the notices have come or the ends have counted as failures.
func (d *Decision) awaitsVerdicts() bool {
	return d.keepsEndingUnseen() && d.Template.Config.HasNotices && len(d.outcome.Unjudged) > 0
}

func (d *Decision) keepsEndingUnseen() bool {
	return d.Template.Config != nil && d.Template.Config.ListFailures == 0 && !d.isDraining() &&
		d.memory.unseenEnds >= d.Settings.Backoff.Threshold && d.now.Sub(d.memory.lastOnline) >= d.Settings.GitHubLag()
}

// MissedDeadline reports whether the runner had its time and never came online, or was only presumed to have.
// Its log says why.
func (p *Pod) MissedDeadline() bool {
	isDisproved := p.isPresumed && p.Sighting.Listed && (p.isNeglectful || p.State == plan.Dead)
	return !p.Outdated && (isDisproved || !p.everOnline && p.State == plan.Dead)
}

// skipToThreshold has the next failure start the back-off, where one failure is proof enough.
func (d *Decision) skipToThreshold() {
	d.memory.Backoff.Failures = max(d.memory.Backoff.Failures, d.Settings.Backoff.Threshold-1)
}

func (d *Decision) countFailure(pod *Pod, failure startFailure) {
	reason, message := d.describe(pod, failure)
	if earlier, isKnown := d.memory.setbacks[pod.slot]; isKnown && d.hasWorkedSince(earlier.since) {
		d.countLoss(pod, "failed again where others have worked: %s", message)
		return
	}
	d.noteSetback(pod, setback{what: condition.State{Reason: reason, Message: message}, count: 1, since: d.now})
	d.memory.Backoff = d.memory.Backoff.Failed(d.Settings.Backoff, d.now, reason, message)
	d.outcome.Failures = append(d.outcome.Failures, reason)
}
