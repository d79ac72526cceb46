package pool

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/redact"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/plan"
)

const exitOutdated = 7

// ending is a runner that exited with 0, which both images also do on fatal errors.
type ending struct {
	scope      *registry.Scope
	runnerName string
	slot       int
	at         time.Time
	seenOnline bool
}

// judge updates the back-off from the runners that have ended or stayed up.
func (p *pass) judge() {
	for _, pod := range p.memory.takeEnded() {
		p.judgeExit(pod)
	}
	p.memory.unjudged = slices.DeleteFunc(p.memory.unjudged, p.judgeByList)
	for _, m := range p.pods {
		// Only a runner that started after the last failure says that the cause has gone.
		if m.State.IsOnline() && !m.Outdated && p.memory.backoff.Failures > 0 &&
			!runnerpod.BoundAt(m.pod).Before(p.memory.backoff.LastFailure.Truncate(time.Second)) &&
			p.hasLasted(m.onlineSince, p.Settings.StablePeriod) {
			p.memory.backoff = p.memory.backoff.Cleared()
		}
	}
	if backoff := p.memory.backoff; backoff.Active(p.Settings.Backoff) && p.Desired > 0 {
		p.complainf(backoff.Reason, "%s; runners start one at a time, with growing pauses, until one works or the spec changes", backoff.Message)
	}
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
	switch scope := p.scope(config); {
	case scope.IsDown(): // Not the runner's fault.
	case exit == nil:
		p.fail(v1alpha1.ReasonCrashLoop, fmt.Sprintf("the pod failed before the runner started: %s %s", pod.Status.Reason, p.clean(pod.Status.Message)))
	case exit.ExitCode == exitOutdated && container == v1alpha1.ContainerRunner:
		p.fail(v1alpha1.ReasonRunnerOutdated, "GitHub no longer accepts this runner version (exit code 7); use a newer image")
	case exit.ExitCode != 0:
		p.fail(v1alpha1.ReasonCrashLoop, fmt.Sprintf("container %s exited with code %d (%s)%s", container, exit.ExitCode, exit.Reason, p.lastWords(exit)))
	case neverOnline && !seenOnline:
		p.memory.backoff.Failures = max(p.memory.backoff.Failures, p.Settings.Backoff.Threshold-1)
		p.fail(v1alpha1.ReasonCrashLoop, "the runner exited with code 0 and never came online, as runner images do on fatal errors; "+
			"check the group, the network path to GitHub and the pod's log"+p.lastWords(exit))
	default:
		if seenOnline {
			p.memory.lastOnline, p.memory.unseenEnds = p.now, 0
		} else {
			p.memory.unseenEnds++
		}
		p.memory.unjudged = append(p.memory.unjudged, ending{scope, known.runnerName, known.slot, p.now, seenOnline})
	}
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
		p.fail(v1alpha1.ReasonCrashLoop, "the runner exited with code 0 but is still registered, so it finished no job; check the pod's log")
	case end.seenOnline:
		p.memory.backoff, p.memory.newRunnerWorks = p.memory.backoff.Cleared(), true
		p.memory.proven[end.slot] = true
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

// failDead counts a runner that was removed for missing its deadline.
func (p *pass) failDead(m *member) {
	if !m.everOnline && !m.Outdated && m.State == plan.Dead && runnerpod.Waiting(m.pod) == nil {
		// The deadline has been waited out already, so one is enough to report.
		p.memory.backoff.Failures = max(p.memory.backoff.Failures, p.Settings.Backoff.Threshold-1)
		p.fail(v1alpha1.ReasonNeverOnline, fmt.Sprintf(
			"a runner was not online at GitHub %s after it got its node; check the pod's log and its network path to GitHub", p.Settings.StartDeadline))
	}
}

func (p *pass) fail(reason v1alpha1.Reason, message string) {
	p.memory.backoff = p.memory.backoff.Failed(p.Settings.Backoff, p.now, reason, message)
	metrics.RunnerFailures.WithLabelValues(append(p.metricLabels(), string(reason))...).Inc()
}

func (p *pass) lastWords(exit *corev1.ContainerStateTerminated) string {
	if exit.Message == "" {
		return ""
	}
	return "; its last words: " + p.clean(exit.Message)
}

func (p *pass) clean(text string) string {
	return redact.Text(text, p.Tokens.Secrets(p.Pool.Namespace)...)
}
