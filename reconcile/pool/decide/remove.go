package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// chooseRemovals gives each pod that must go the safe way out.
func (d *Decision) chooseRemovals() {
	d.Discard = slices.Concat(d.planned(d.plan.Discard), d.uninjected(), d.leftBehind())
	awaited := d.planned(d.plan.Await)
	for _, pod := range awaited {
		d.muteIfPersistent(pod)
	}
	for _, pod := range d.planned(d.plan.Retire) {
		if runnerpod.PhaseOf(pod.Object) == runnerpod.CannotStart {
			d.Discard = append(d.Discard, pod)
			continue
		}
		if !pod.IsDisruption && !pod.isNeglectful { // Neither is a reason to end a job.
			awaited = append(awaited, pod) // It may turn out to be busy.
		}
		d.retireOrMute(pod)
	}
	d.Abandon = d.overdue(awaited)
}

// leftBehind returns the gated pods beyond the pool's size that their owner has long failed to delete. The
// StatefulSet controller deletes none while a lower pod is refused, perhaps for the very quota that they hold.
// Where none is missing, the owner has kept its size on purpose, and would only make them again.
func (d *Decision) leftBehind() (found []*Pod) {
	present, firstMissing := d.presentSlots(), 0
	for present[firstMissing] {
		firstMissing++
	}
	for _, pod := range d.pods {
		isDisowned := pod.Unwanted && d.Owner.Problem.Reason != v1alpha1.ReasonTooManyReplicas
		isJammed := pod.Slot >= d.plan.Size && pod.Slot > firstMissing
		if pod.State != plan.Gated || pod.Outdated || pod.Config == nil || !isDisowned && !isJammed {
			pod.surplusSince = time.Time{}
		} else if pod.surplusSince = cmp.Or(pod.surplusSince, d.now); d.hasLasted(pod.surplusSince,
			d.Settings.Passing()) {
			found = append(found, pod)
		}
	}
	return found
}

// uninjected returns the pods that were created while the webhook did not apply, to be created again.
func (d *Decision) uninjected() (found []*Pod) {
	for _, pod := range d.pods {
		neverInjected := pod.State == plan.Foreign && pod.Object.Labels[v1alpha1.LabelInstallation] == ""
		if pod.Config == nil && !pod.Outdated && (pod.State == plan.Gated || neverInjected) {
			found = append(found, pod)
		}
	}
	if len(found) == 0 || d.isDraining() || d.Template.Object == nil {
		return nil
	}
	// Without a webhook configuration they would come back the same, so this is paced.
	if !d.hasLasted(d.memory.lastReinject, d.Settings.Look()) {
		d.facts.Injection = condition.New(v1alpha1.ReasonNotInjected,
			"pods are created without passing Paddock's mutating webhook; run: paddock doctor -n %s", d.Group.Namespace)
		return nil
	}
	d.memory.lastReinject = d.now
	return found
}

// A runner is muted when its custom labels have been removed at GitHub, so that it gets no more of the jobs that ask
// for one. They are never put back, since only the pod could say what they were, and its team can edit that.
// The pod is replaced instead, even if the reason for its removal has passed.

// observeMuting leaves a pod that someone else has muted to them at first: the busy guard may be about to let it go.
func (d *Decision) observeMuting(pod *Pod) {
	if pod.isMutedHere || runnerpod.IsMuted(pod.Object) {
		pod.mutedSince = cmp.Or(pod.mutedSince, d.now)
		pod.Muted = pod.isMutedHere || d.hasLasted(pod.mutedSince, d.Settings.Passing())
	}
	switch {
	case pod.State == plan.Idle, pod.State == plan.Offline:
		pod.Unwanted = pod.Unwanted || pod.Muted
	case pod.Config != nil && pod.Config.IsEphemeral(): // Its job ends it anyway.
		pod.Muted = false
	}
}

// retireOrMute has a runner muted, and retired once a job that came before that would show in its log.
func (d *Decision) retireOrMute(pod *Pod) {
	isOnItsWayOut := func(other *Pod) bool { return other.Muted && other.State != plan.Busy && other.State.IsLive() }
	switch {
	case pod.Config.ListFailures > 0: // The lists will tell when GitHub is back.
	case pod.IsDisruption && slices.ContainsFunc(d.pods, isOnItsWayOut): // Its budget still counts that one as healthy.
	case pod.State != plan.Dead && pod.Sighting.HasCustomLabels:
		d.Mute = append(d.Mute, pod)
	case d.hasLasted(pod.mutedSince, runnerpod.AnnounceTime):
		d.Retire = append(d.Retire, pod)
	}
}

// muteIfPersistent has a busy runner fall idle after its job, however full the queue is.
func (d *Decision) muteIfPersistent(pod *Pod) {
	if !pod.Config.IsEphemeral() && pod.Sighting.HasCustomLabels && pod.Config.ListFailures == 0 {
		d.Mute = append(d.Mute, pod)
	}
}
