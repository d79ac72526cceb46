package decide

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// preparationLimit is how long pulls and init containers may take. A JIT config may lapse after its default, an hour.
func (d *Decision) preparationLimit() time.Duration { return 6 * d.Settings.StartDeadline }

// startWindow is the time that a pod on a node has to come online. The deadline counts only the runner's own time,
// unless the pod is to go anyway or its Docker has failed.
func (d *Decision) startWindow(pod *Pod) (since time.Time, limit time.Duration) {
	switch since := runnerpod.TryingSince(pod.Object); {
	case !since.IsZero():
		return since, d.Settings.StartDeadline
	case pod.Outdated || pod.Unwanted || d.desired == 0 || runnerpod.WaitsForRootlessDocker(pod.Object):
		return runnerpod.BoundAt(pod.Object), d.Settings.StartDeadline
	default:
		return runnerpod.BoundAt(pod.Object), d.preparationLimit()
	}
}

// diagnoseStarts finds out why pods do not become runners. One pod's trouble is not the pool's if a later
// runner has worked, or if others are online and none has any, since that would stop the asking for jobs.
func (d *Decision) diagnoseStarts() {
	var heldUp []*Pod
	hasRunners := false
	for _, pod := range d.pods {
		hasRunners = hasRunners || !pod.Outdated && pod.State.IsOnline()
		switch _, isOwn := d.isAside(pod); {
		case isOwn || pod.State >= plan.Leaving:
		case pod.isHeldUp():
			heldUp = append(heldUp, pod)
		case pod.State == plan.Unstarted && !d.facts.Start.IsSet():
			if d.facts.Start = d.whyUnbound(pod); d.isPinned(pod) && !lacksRoom(pod.Object) {
				d.facts.Start.Message += d.howToFree(pod.Object.Name)
			}
		case !d.facts.Slow.IsSet():
			d.facts.Slow = d.whySlow(pod)
		}
	}
	d.explainAside()
	for _, pod := range heldUp {
		isAlone := hasRunners && len(heldUp) == 1 || d.hasWorkedSince(runnerpod.BoundAt(pod.Object))
		if !isAlone || !d.Owner.CanAddSlots {
			addProblem(&d.facts.Start, d.whyHeldUp(pod))
			return
		}
		if !d.facts.Aside.IsSet() {
			d.facts.Aside = passedOver(pod.Object.Name, d.whyHeldUp(pod))
		}
	}
}

// isHeldUp reports whether the kubelet has failed to start the pod, or it could not be given a config.
func (p *Pod) isHeldUp() bool {
	return p.State == plan.Gated && p.ownRefusal.IsSet() || runnerpod.PhaseOf(p.Object) == runnerpod.CannotStart ||
		!p.Outdated && runnerpod.WaitsForRootlessDocker(p.Object)
}

func (d *Decision) whyHeldUp(pod *Pod) condition.State {
	return cmp.Or(whyNoDocker(pod.Object), d.whyCannotStart(pod.Object), pod.ownRefusal)
}

// whySlow keeps a pool that has once been ready from being called so while its runner is missing.
func (d *Decision) whySlow(pod *Pod) condition.State {
	switch {
	case pod.State != plan.Starting && pod.State != plan.Offline, pod.Unwanted, pod.Outdated, !pod.isJudgeable(),
		pod.everOnline && pod.offlineSince.IsZero(),
		!d.hasLasted(cmp.Or(pod.offlineSince, runnerpod.BoundAt(pod.Object)), d.Settings.Overflow()):
		return condition.State{}
	case runnerpod.TryingSince(pod.Object).IsZero():
		return d.whyUnprepared(pod)
	default:
		return condition.New(v1alpha1.ReasonStarting, "the runner in pod %s is not online at GitHub, "+
			"and is replaced if that lasts %s", pod.Object.Name, d.Settings.StartDeadline)
	}
}

func (d *Decision) whyUnprepared(pod *Pod) condition.State {
	return condition.New(v1alpha1.ReasonStarting, "pod %s is slow to start, and has got as far as its container %s; "+
		"its events say more: kubectl -n %s events --for pod/%[1]s",
		pod.Object.Name, runnerpod.CurrentContainer(pod.Object), d.Group.Namespace)
}

// learnFromMissedStart is for a runner that has been retired without ever having been known to be online.
func (d *Decision) learnFromMissedStart(pod *Pod) {
	failure := startFailure{reason: v1alpha1.ReasonNeverOnline, words: pod.Words, what: "a runner was not online at " +
		"GitHub " + d.Settings.StartDeadline.String() + " after it started; check its network path to GitHub"}
	switch why := whyNoDocker(pod.Object); {
	case why.IsSet():
		failure = startFailure{reason: why.Reason, what: why.Message}
	case runnerpod.TryingSince(pod.Object).IsZero():
		if d.now.Sub(runnerpod.BoundAt(pod.Object)) >= d.preparationLimit() {
			// The limit has been waited out already, so this loss alone is worth a condition.
			d.memory.losses[pod.slot] = losses{count: d.Settings.Backoff.Threshold - 1}
			d.countLoss(pod, "got no further than its container %s in %s; its events say why: "+
				"kubectl -n %s events --for pod/%s", runnerpod.CurrentContainer(pod.Object), d.preparationLimit(),
				d.Group.Namespace, pod.Object.Name)
		}
		return
	case pod.isPresumed && pod.Words.WasOnline:
		return
	case pod.isNeglectful && pod.Words.Text == "":
		// GitHub may never offer that job, and a stalled set would ask for no other that could end the doubt.
		d.countLoss(pod, "left a job waiting, and neither GitHub nor its log says whether it was online")
		return
	case pod.isNeglectful:
		failure.what = "a runner was never seen online, and left a job waiting; check its network path to GitHub"
	}
	if d.hasWorkedSince(runnerpod.BoundAt(pod.Object)) {
		_, message := d.describe(pod, failure)
		d.countLoss(pod, "failed where others have worked: %s", message)
		return
	}
	d.skipToThreshold() // The deadline has been waited out already.
	d.countFailure(pod, failure)
}

// schedulersRefusal is the pod's condition, and whether that says that the scheduler has not placed it.
func schedulersRefusal(pod *corev1.Pod) (scheduled corev1.PodCondition, isRefused bool) {
	if found := runnerpod.Condition(pod, corev1.PodScheduled); found != nil {
		scheduled = *found
	}
	return scheduled, scheduled.Reason == corev1.PodReasonUnschedulable ||
		scheduled.Reason == corev1.PodReasonSchedulerError
}

// hasLackedNode reports whether the scheduler has refused the pod for that long.
// Its condition dates from the gate, so the wait counts from the ungating as well.
func (d *Decision) hasLackedNode(pod *Pod, wait time.Duration) bool {
	scheduled, isRefused := schedulersRefusal(pod.Object)
	return isRefused && d.hasLasted(latest(scheduled.LastTransitionTime.Time, pod.ungatedAt), wait)
}

func (d *Decision) whyUnbound(pod *Pod) condition.State {
	if !d.hasLackedNode(pod, d.Settings.Passing()) {
		return condition.State{}
	}
	scheduled, _ := schedulersRefusal(pod.Object)
	return condition.New(v1alpha1.ReasonUnschedulable, "no node takes the pod: %.500s", scheduled.Message)
}

// pinnedByVolume matches what the versions of the scheduler say of a bound claim whose volume is out of reach.
var pinnedByVolume = regexp.MustCompile(`(?i)volume node affinity|PersistentVolume's node affinity|volume zone|` +
	`non-existent (pv|persistentvolume)|persistentvolume "|\[VolumeBinding\]|nodeinfo not found|prefilter result`)

// isPinned reports whether a pod lacks a node because of its slot's claims.
func (d *Decision) isPinned(pod *Pod) bool {
	if len(d.Owner.Claims) == 0 || !d.hasLackedNode(pod, d.Settings.Passing()) {
		return false
	}
	scheduled, _ := schedulersRefusal(pod.Object)
	return pinnedByVolume.MatchString(scheduled.Message) ||
		slices.ContainsFunc(d.claimsOf(pod.Object.Name), func(claim string) bool {
			return strings.Contains(scheduled.Message, strconv.Quote(claim))
		})
}

// lacksRoom reports whether the scheduler has found a node full. That may be the one with the pod's volume.
func lacksRoom(pod *corev1.Pod) bool {
	scheduled, _ := schedulersRefusal(pod)
	return strings.Contains(scheduled.Message, "Insufficient ") || strings.Contains(scheduled.Message, "Too many pods")
}

func (d *Decision) whyCannotStart(pod *corev1.Pod) condition.State {
	status := runnerpod.Waiting(pod)
	if status == nil {
		return condition.State{}
	}
	waiting, reason := status.State.Waiting, v1alpha1.ReasonContainerConfigInvalid
	switch {
	case strings.Contains(waiting.Reason, "Image"), waiting.Reason == "RegistryUnavailable":
		reason = v1alpha1.ReasonImagePullFailed
	case waiting.Reason == "CrashLoopBackOff":
		reason = v1alpha1.ReasonCrashLoop
	}
	why := d.clean(waiting.Message)
	if exit := status.LastTerminationState.Terminated; exit != nil && exit.Message != "" {
		why += "; its last words: " + d.clean(podlog.Summarize(strings.NewReader(exit.Message)).Text)
	}
	return condition.New(reason, "container %s with image %s cannot start: %s", status.Name, status.Image, why)
}

// whyNoDocker names both ways out, since Paddock never falls back to root by itself.
func whyNoDocker(pod *corev1.Pod) condition.State {
	if !runnerpod.WaitsForRootlessDocker(pod) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonDockerUnavailable, "rootless Docker does not start on node %s. Either "+
		"let users make user namespaces there (user.max_user_namespaces above 0, and on Ubuntu "+
		"kernel.apparmor_restrict_unprivileged_userns=0), or set dockerDaemon: Root, which makes jobs root on "+
		"their nodes. For the daemon's own words: kubectl -n %s logs %s -c docker",
		pod.Spec.NodeName, pod.Namespace, pod.Name)
}
