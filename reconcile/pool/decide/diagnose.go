package decide

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// diagnose finds out why wanted runners are missing.
func (d *Decision) diagnose() {
	if config := d.Template.Config; config != nil {
		addProblem(&d.facts.Renewal, config.StandingProblem)
	}
	for _, config := range d.Configs {
		addProblem(&d.facts.List, config.listTrouble())
	}
	if d.diagnoseStarts(); d.awaitsVerdicts() {
		d.facts.Slow = condition.New(v1alpha1.ReasonStarting,
			"runners have ended with no sign of a job; more start once GitHub has shown whether they had one")
	}
	for _, pod := range d.pods {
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
		!d.hasLasted(pod.Object.CreationTimestamp.Time, d.Settings.Passing()) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonHeldByGate, "pod %s waits for the scheduling gate %s, which is not "+
		"Paddock's; it starts once that gate's controller lifts it", pod.Object.Name, gate)
}

// whySlotIsHeld names a deleted pod for whose name its successor waits: one that has
// outstayed its grace period, or that is using up a long one.
func (d *Decision) whySlotIsHeld(pod *Pod) condition.State {
	if _, isWanted := slices.BinarySearch(d.plan.Wanted, pod.Slot); !isWanted {
		return condition.State{}
	}
	why, grace := d.whyOutstays(pod), pod.Object.DeletionGracePeriodSeconds
	if why.IsSet() || grace == nil || *grace <= corev1.DefaultTerminationGracePeriodSeconds || !d.holdsItsName(pod) {
		return why
	}
	return condition.New(v1alpha1.ReasonPodTerminating, "pod %s may take %s to stop, and its successor needs the "+
		"name; have its containers exit on SIGTERM, or lower terminationGracePeriodSeconds",
		pod.Object.Name, time.Duration(*grace)*time.Second)
}

func (d *Decision) whyOutstays(pod *Pod) condition.State {
	if deleted := pod.Object.DeletionTimestamp; deleted == nil || !d.hasLasted(deleted.Time, d.Settings.Ending()) {
		return condition.State{}
	}
	return condition.New(v1alpha1.ReasonPodTerminating, "pod %s is slow to go, and its successor needs the name; "+
		"its node may be lost, or its job's objects still be there", pod.Object.Name)
}

// chooseTrial asks for a dry run of a pod that has long been missing. That gives
// the cluster's present reason, where the owner's events may be old or dropped.
func (d *Decision) chooseTrial() {
	switch slot := d.longMissingSlot(); {
	case slot == nil || d.Template.Object == nil || d.isDraining():
		d.memory.refusal = condition.State{}
	case d.hasLasted(d.memory.lastTrial, d.Settings.Look()):
		d.TrySlot, d.memory.lastTrial = slot, d.now
		d.wakeAfter(d.Settings.Look())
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
			if slot == nil && d.hasLasted(missingSince[wanted], d.Settings.Passing()) {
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

// whyAgentIsRefused stalls a pool before a job has to wait for it. Where the next pod may have a newer agent,
// it takes a refused runner to tell. A runner that works outweighs the date, which GitHub need not enforce.
func (d *Decision) whyAgentIsRefused() condition.State {
	works := func(pod *Pod) bool {
		return !pod.Outdated && pod.State.IsOnline() && d.now.Sub(pod.onlineSince) > d.Settings.Steady()
	}
	if a := d.Agent; !a.IsFixed || a.LastDay.IsZero() || !d.hasLasted(a.LastDay, 0) ||
		d.memory.lastWork.After(a.LastDay) || slices.ContainsFunc(d.pods, works) {
		return condition.State{}
	}
	return condition.State{Reason: v1alpha1.ReasonRunnerOutdated, Message: d.Agent.Warning(d.now)}
}
