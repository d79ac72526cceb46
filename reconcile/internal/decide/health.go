package decide

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

const exitOutdated = 7

// startFailure is a runner that did not get to work.
type startFailure struct {
	reason    v1alpha1.Reason
	what      string
	words     podlog.Words
	wasOnline bool
}

// resetOnNewSpec drops all judgement of a spec that has changed.
func (d *Decision) resetOnNewSpec() {
	if m := d.memory; d.Owner.Exists && m.Backoff.Hash != d.Owner.Hash {
		m.Backoff, m.health = plan.Backoff{Hash: d.Owner.Hash}, health{specSince: d.now, proven: map[int]bool{}}
	}
}

// updateBackoff learns from the runners that have ended or stayed up.
func (d *Decision) updateBackoff() {
	m := d.memory
	for _, pod := range d.recall(d.Ended) {
		if !d.settleEnd(pod) {
			d.outcome.Unjudged = append(d.outcome.Unjudged, pod.Object)
		}
	}
	for _, pod := range d.pods {
		// Only a runner that started after the last failure says that the cause has gone.
		if pod.State.IsOnline() && !pod.Outdated && m.Backoff.Failures > 0 &&
			!runnerpod.BoundAt(pod.Object).Before(m.Backoff.LastFailure.Truncate(time.Second)) &&
			d.hasLasted(pod.onlineSince, d.Settings.StablePeriod) {
			m.Backoff, m.lastWords = m.Backoff.Cleared(), podlog.Words{}
		}
	}
	if d.isBackingOff() && d.desired > 0 {
		d.facts.Backoff = condition.New(m.Backoff.Reason,
			"%s; runners start one at a time, with growing pauses, until one works or the spec changes",
			m.Backoff.Message)
	}
	if m.Backoff.Failures > 0 || d.isSuspect() {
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
	if pod.removed || runnerpod.WasStopped(pod.Object) || pod.Config == nil || pod.Outdated ||
		pod.Config.Denial.IsSet() {
		return true
	}
	return pod.exitedAt.IsZero() && d.settleByExit(pod) || d.settleByList(pod)
}

// settleByExit reports false for a plain exit with 0, which both images also give on fatal errors.
func (d *Decision) settleByExit(pod *Pod) bool {
	container, exit := runnerpod.Exit(pod.Object)
	failure := startFailure{
		reason: v1alpha1.ReasonCrashLoop, words: d.hear(pod, exit), wasOnline: pod.everOnline || pod.Watch.SawOnline,
	}
	switch status := pod.Object.Status; {
	case pod.Config.ListProblem.Reason == v1alpha1.ReasonGitHubUnavailable: // Not the runner's fault.
		return true
	case exit == nil:
		failure.what = fmt.Sprintf("the pod failed before the runner started: %s %s", status.Reason,
			d.clean(status.Message))
	case exit.ExitCode != 0:
		failure.what = fmt.Sprintf("container %s exited with code %d (%s)", container, exit.ExitCode, exit.Reason)
		if exit.ExitCode == exitOutdated && container == v1alpha1.ContainerRunner {
			failure.words.Cause = podlog.VersionRefused
		}
	case pod.Watch.IsActive && !failure.wasOnline && !failure.words.HadJob:
		d.skipToThreshold()
		failure.what = "the runner exited with code 0 and never came online, as runner images do on fatal errors"
	case failure.words.Cause != podlog.Unknown:
		failure.what = "the runner exited with code 0 before it had a job, as runner images do on fatal errors"
	default:
		if d.memory.unseenEnds++; failure.wasOnline {
			d.memory.lastOnline, d.memory.unseenEnds = d.now, 0
		}
		failure.what = "the runner exited with code 0 but is still registered, so it finished no job"
		pod.exitedAt, pod.exit = d.now, failure
		return false
	}
	d.countFailure(pod, failure)
	return true
}

// settleByList waits for a list. GitHub removes a runner that has done its job, so one that stays has not.
func (d *Decision) settleByList(pod *Pod) bool {
	switch m, sighting := d.memory, pod.Sighting; {
	case pod.exitedAt.Before(m.specSince): // It speaks of another spec.
	case d.now.Sub(pod.exitedAt) > d.Settings.StartDeadline+d.Settings.Patience: // GitHub has not answered since.
	case !sighting.At.After(pod.exitedAt), sighting.Listed && sighting.At.Sub(pod.exitedAt) < d.Settings.Patience:
		d.Hurry[pod.Config] = true
		return false
	case sighting.Listed:
		d.countFailure(pod, pod.exit)
	case pod.exit.wasOnline:
		m.Backoff, m.newRunnerWorks = m.Backoff.Cleared(), true
		m.proven[pod.slot], m.lastWords, m.lastWork = true, podlog.Words{}, d.now
	case d.now.Sub(m.lastOnline) < d.Settings.Patience:
		m.proven[pod.slot] = true // Its job was too short to be seen, but its siblings were.
	}
	return true
}

// isSuspect is true when runners keep ending and none is ever seen. They may be broken or their jobs
// very short, so pods start one at a time, each watched by name, until that is known.
func (d *Decision) isSuspect() bool {
	return d.Template.Config != nil && d.Template.Config.ListFailures == 0 && !d.isDraining() &&
		d.memory.unseenEnds >= d.Settings.Backoff.Threshold && d.now.Sub(d.memory.lastOnline) >= d.Settings.Patience
}

// MissedDeadline reports whether the runner ran and never came online. Its log says why.
func (p *Pod) MissedDeadline() bool { return !p.everOnline && !p.Outdated && p.State == plan.Dead }

// skipToThreshold has the next failure start the back-off, where one failure is proof enough.
func (d *Decision) skipToThreshold() {
	d.memory.Backoff.Failures = max(d.memory.Backoff.Failures, d.Settings.Backoff.Threshold-1)
}

func (d *Decision) countFailure(pod *Pod, failure startFailure) {
	reason, message := d.describe(pod, failure)
	d.memory.Backoff = d.memory.Backoff.Failed(d.Settings.Backoff, d.now, reason, message)
	d.outcome.Failures = append(d.outcome.Failures, reason)
}
