package decide

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// diagnose finds out why wanted runners are missing.
func (d *Decision) diagnose() {
	if config := d.Template.Config; config != nil {
		addProblem(&d.facts.Token, config.SetProblem)
	}
	for _, config := range d.Configs {
		addProblem(&d.facts.List, config.listTrouble())
	}
	for _, pod := range d.pods {
		if !d.facts.Start.IsSet() && (pod.State == plan.Unstarted || pod.State == plan.Dead) {
			d.facts.Start = cmp.Or(d.whyCannotStart(pod.Object), d.whyUnbound(pod))
		}
		addProblem(&d.facts.Gate, d.whyHeldByOthers(pod))
		addProblem(&d.facts.Slot, cmp.Or(d.whyElsewhere(pod), d.whySlotIsHeld(pod)))
	}
	for _, slot := range slices.Sorted(maps.Keys(d.memory.losses)) {
		if _, isWanted := slices.BinarySearch(d.plan.Wanted, slot); isWanted {
			addProblem(&d.facts.Start, d.whySlotKeepsLosing(slot))
		}
	}
	d.facts.Creation = d.memory.refusal
}

func (d *Decision) whyHeldByOthers(pod *Pod) condition.State {
	gate := runnerpod.OtherGate(&pod.Object.Spec)
	if gate == "" || pod.State > plan.Unstarted {
		return condition.State{}
	}
	if _, isWanted := slices.BinarySearch(d.plan.Wanted, pod.Slot); !isWanted ||
		!d.hasLasted(pod.Object.CreationTimestamp.Time, d.Settings.Patience) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonHeldByGate, "pod %s waits for the scheduling gate %s, which is not "+
		"Paddock's; it starts once that gate's controller lifts it", pod.Object.Name, gate)
}

// whySlotIsHeld names a deleted pod that has outstayed its grace period while its successor waits for the name.
func (d *Decision) whySlotIsHeld(pod *Pod) condition.State {
	_, isWanted := slices.BinarySearch(d.plan.Wanted, pod.Slot)
	if deleted := pod.Object.DeletionTimestamp; deleted == nil || !isWanted ||
		!d.hasLasted(deleted.Time, 2*d.Settings.Patience) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonPodTerminating, "pod %s is slow to go, and its successor needs the name; "+
		"its node may be lost, or its job's objects still be there", pod.Object.Name)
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

func (d *Decision) whyUnbound(pod *Pod) condition.State {
	scheduled := runnerpod.Condition(pod.Object, corev1.PodScheduled)
	// The condition dates from the gate, so the wait counts from the release as well.
	if scheduled == nil || scheduled.Reason != corev1.PodReasonUnschedulable ||
		!d.hasLasted(scheduled.LastTransitionTime.Time, d.Settings.Patience) ||
		!d.hasLasted(pod.releasedAt, d.Settings.Patience) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonUnschedulable, "no node takes the pod: %s", scheduled.Message)
}

// chooseTrial asks for a dry run of a pod that has long been missing. That gives
// the cluster's present reason, where the owner's events may be old or dropped.
func (d *Decision) chooseTrial() {
	switch slot := d.longMissingSlot(); {
	case slot == nil || d.Template.Object == nil || d.isDraining():
		d.memory.refusal = condition.State{}
	case d.hasLasted(d.memory.lastTrial, d.Settings.Patience):
		d.TrySlot, d.memory.lastTrial = slot, d.now
		d.wakeAfter(d.Settings.Patience)
	}
}

func (d *Decision) presentSlots() map[int]bool {
	present := make(map[int]bool, len(d.pods))
	for _, pod := range d.pods {
		present[pod.Slot] = true
	}
	return present
}

func (d *Decision) longMissingSlot() (slot *int) {
	present, missingSince := d.presentSlots(), map[int]time.Time{}
	for _, wanted := range d.plan.Wanted {
		if !present[wanted] {
			missingSince[wanted] = cmp.Or(d.memory.missingSince[wanted], d.now)
			if slot == nil && d.hasLasted(missingSince[wanted], d.Settings.Patience) {
				slot = new(wanted)
			}
		}
	}
	d.memory.missingSince = missingSince
	return slot
}

// learnFromTrial keeps the cluster's answer until the next trial.
func (d *Decision) learnFromTrial(trial Trial) {
	if d.TrySlot == nil {
		return
	}
	m, nameIsTaken := d.memory, trial.Refusal.Reason == v1alpha1.ReasonNameConflict
	if nameIsTaken && !m.nameWasTaken { // Once may only mean that the cache is behind.
		trial.Refusal = condition.State{}
	}
	m.refusal, m.nameWasTaken, d.outcome.Unblocked = trial.Refusal, nameIsTaken, trial.WouldBeCreated
	if m.refusal.IsSet() {
		m.lastRefused = d.now
	}
}
