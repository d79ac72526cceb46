package pool

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
)

const exitOutdated = 7

// startFailure is a runner that did not get to work.
type startFailure struct {
	pod       *corev1.Pod
	words     podlog.Words
	wasOnline bool
	reason    v1alpha1.Reason
	what      string
}

// ending is a runner that exited with 0, which both images also do on fatal errors.
type ending struct {
	startFailure
	scope      *registry.Scope
	runnerName string
	slot       int
	at         time.Time
}

// judge updates the back-off from the runners that have ended or stayed up.
func (p *pass) judge() {
	for _, pod := range p.memory.takeEnded() {
		if _, isRead := p.memory.inquest.Words(pod.UID); isRead {
			p.judgeExit(pod)
		} else {
			p.remember(pod)
			p.memory.noteEnded(pod)
		}
	}
	p.memory.unjudged = slices.DeleteFunc(p.memory.unjudged, p.judgeByList)
	for _, m := range p.pods {
		// Only a runner that started after the last failure says that the cause has gone.
		if m.State.IsOnline() && !m.Outdated && p.memory.backoff.Failures > 0 &&
			!runnerpod.BoundAt(m.pod).Before(p.memory.backoff.LastFailure.Truncate(time.Second)) &&
			p.hasLasted(m.onlineSince, p.Settings.StablePeriod) {
			p.memory.backoff, p.memory.lastWords = p.memory.backoff.Cleared(), podlog.Words{}
		}
	}
	if backoff := p.memory.backoff; backoff.Active(p.Settings.Backoff) && p.Desired > 0 {
		p.complainf(backoff.Reason, "%s; runners start one at a time, with growing pauses, until one works or the spec changes", backoff.Message)
	}
	if p.memory.backoff.Failures > 0 || p.isSuspect() {
		p.memory.lastWork = time.Time{}
	}
	p.memory.inquest.Trust(p.memory.lastWork.Add(time.Minute))
}

func (p *pass) judgeExit(pod *corev1.Pod) {
	known, config := p.remember(pod), p.memory.config(pod)
	neverOnline := known.watch != nil && known.watch.Active()
	seenOnline := known.everOnline || known.watch != nil && known.watch.SawOnline()
	known.stopWatching()

	container, exit := runnerpod.Exit(pod)
	wasStopped := known.removed || pod.DeletionTimestamp != nil || runnerpod.IsDisrupted(pod) || runnerpod.IsUnregistered(pod)
	if wasStopped || config == nil || p.Place == nil || p.Place(pod).Outdated || p.denial(config).IsSet() {
		return
	}
	failure := startFailure{pod: pod, words: p.hear(pod, exit), wasOnline: seenOnline, reason: v1alpha1.ReasonCrashLoop}
	switch scope := p.scope(config); {
	case scope.IsDown(): // Not the runner's fault.
		return
	case exit == nil:
		failure.what = fmt.Sprintf("the pod failed before the runner started: %s %s", pod.Status.Reason, p.clean(pod.Status.Message))
	case exit.ExitCode != 0:
		failure.what = fmt.Sprintf("container %s exited with code %d (%s)", container, exit.ExitCode, exit.Reason)
		if exit.ExitCode == exitOutdated && container == v1alpha1.ContainerRunner {
			failure.words.Cause = podlog.VersionRefused
		}
	case neverOnline && !seenOnline && !failure.words.HadJob:
		p.memory.backoff.Failures = max(p.memory.backoff.Failures, p.Settings.Backoff.Threshold-1)
		failure.what = "the runner exited with code 0 and never came online, as runner images do on fatal errors"
	case failure.words.Cause != podlog.Unknown:
		failure.what = "the runner exited with code 0 before it had a job, as runner images do on fatal errors"
	default:
		if seenOnline {
			p.memory.lastOnline, p.memory.unseenEnds = p.now, 0
		} else {
			p.memory.unseenEnds++
		}
		failure.what = "the runner exited with code 0 but is still registered, so it finished no job"
		p.memory.unjudged = append(p.memory.unjudged, ending{failure, scope, known.runnerName, known.slot, p.now})
		return
	}
	p.fail(failure)
}

// judgeByList reports whether the ending is settled. GitHub removes a runner that has done its job, so one that stays has not.
func (p *pass) judgeByList(end ending) (settled bool) {
	sighting := end.scope.Sighting(end.runnerName)
	switch {
	case p.now.Sub(end.at) > p.Settings.StartDeadline+p.Settings.Patience:
		return true // GitHub has not answered since.
	case !sighting.At.After(end.at), sighting.Listed && sighting.At.Sub(end.at) < p.Settings.Patience:
		end.scope.Hurry()
		return false
	case sighting.Listed:
		p.fail(end.startFailure)
	case end.wasOnline:
		p.memory.backoff, p.memory.newRunnerWorks = p.memory.backoff.Cleared(), true
		p.memory.proven[end.slot], p.memory.lastWords, p.memory.lastWork = true, podlog.Words{}, p.now
	case p.now.Sub(p.memory.lastOnline) < p.Settings.Patience:
		p.memory.proven[end.slot] = true // Its job was too short to be seen, but its siblings were.
	}
	return true
}

// isSuspect is true when runners keep ending and none is ever seen. They may be broken or their jobs
// very short, so pods start one at a time, each watched by name, until that is known.
func (p *pass) isSuspect() bool {
	if p.config == nil || p.draining || p.memory.unseenEnds < p.Settings.Backoff.Threshold || p.now.Sub(p.memory.lastOnline) < p.Settings.Patience {
		return false
	}
	failure, _ := p.scope(p.config).Failure()
	return failure == nil
}

// missedDeadline reports whether the runner ran and never came online.
func (m *member) missedDeadline() bool {
	return !m.everOnline && !m.Outdated && m.State == plan.Dead && runnerpod.Waiting(m.pod) == nil
}

// failDead counts a runner that was removed for missing its deadline.
func (p *pass) failDead(m *member, words podlog.Words) {
	if m.missedDeadline() {
		// The deadline has been waited out already, so one is enough to report.
		p.memory.backoff.Failures = max(p.memory.backoff.Failures, p.Settings.Backoff.Threshold-1)
		p.fail(startFailure{pod: m.pod, words: words, reason: v1alpha1.ReasonNeverOnline, what: fmt.Sprintf(
			"a runner was not online at GitHub %s after it got its node; check its network path to GitHub", p.Settings.StartDeadline)})
	}
}

func (p *pass) fail(failure startFailure) {
	reason, message := p.explainFailure(failure)
	p.memory.backoff = p.memory.backoff.Failed(p.Settings.Backoff, p.now, reason, message)
	metrics.RunnerFailures.WithLabelValues(append(p.metricLabels(), string(reason))...).Inc()
}
