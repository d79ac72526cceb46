package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// A slot is set aside while it cannot hold a runner: its pod is then no capacity, and another slot starts in its
// place. That is also how a pool finds out whether the fault is the slot's. Until a later runner has shown that, only
// one slot is set aside, so a broken template costs one more pod.

const (
	// fewestAside is how many slots even a small pool may set aside, since one node can take many volumes with it.
	fewestAside = 16
	// setbackLife is how long a slot that nothing tries again is remembered.
	setbackLife = 24 * time.Hour
)

// setback is what has kept a slot from holding a runner, count times in a row.
type setback struct {
	what        condition.State
	pod         string
	count       int
	since, last time.Time
	// isCertain says that the cause lies with the slot, whatever other runners do.
	isCertain bool
	// lacksRoom says that its volume may be sound, and on a node that is full.
	lacksRoom bool
	// stuckPod is set if the setback is a pod that does not start.
	stuckPod *podMemory
}

// isSlotsOwn reports whether the pool's other slots are free of the setback.
func (d *Decision) isSlotsOwn(s setback) bool { return s.isCertain || d.hasWorkedSince(s.since) }

// hasWorkedSince reports whether a runner has worked that got its node then or later.
func (d *Decision) hasWorkedSince(at time.Time) bool {
	return !d.memory.lastSound.IsZero() && !d.memory.lastSound.Before(at.Truncate(time.Second))
}

// noteSound is for a runner that has had a job or stayed online.
func (d *Decision) noteSound(pod *Pod) {
	if m := d.memory; !pod.Outdated {
		m.lastSound = latest(m.lastSound, runnerpod.BoundAt(pod.Object))
		delete(m.setbacks, pod.slot)
	}
}

// noteSetback remembers a slot's trouble beyond its pod. Slots without claims are all alike, so none needs that.
func (d *Decision) noteSetback(pod *Pod, next setback) {
	if len(d.Owner.Claims) == 0 || pod.Outdated {
		return
	}
	if earlier, isKnown := d.memory.setbacks[pod.slot]; isKnown {
		next.since, next.count = earlier.since, min(next.count+earlier.count, d.Settings.Backoff.Threshold)
	}
	next.pod, next.last = pod.Object.Name, d.now
	d.memory.setbacks[pod.slot] = next
}

// setAside chooses the slots, lowest first.
func (d *Decision) setAside() {
	m, hindered, isFree := d.memory, map[int]setback{}, map[int]bool{}
	maps.DeleteFunc(m.setbacks, func(_ int, s setback) bool {
		// Whoever else deletes a stuck pod may have mended its slot.
		wasDeleted := s.stuckPod != nil && !s.stuckPod.removed && s.stuckPod.lastSeen.Before(d.now)
		return wasDeleted || d.now.Sub(s.last) > setbackLife
	})
	for slot, s := range m.setbacks {
		if s.count >= d.Settings.Backoff.Threshold && d.isRecent(s) {
			hindered[slot] = s
		}
	}
	for _, pod := range d.pods {
		if s, isHindered := d.hindrance(pod); isHindered {
			// A pod that is going costs nothing to pass over, unless the next slot needs claims of its own.
			hindered[pod.Slot], isFree[pod.Slot] = s, pod.State == plan.Leaving && len(d.Owner.Claims) == 0
		} else if pod.State.IsLive() {
			delete(hindered, pod.Slot)
		}
	}
	if !d.Owner.CanAddSlots || d.desired == 0 {
		return
	}
	d.aside = map[int]setback{}
	isTesting, room := false, max(d.desired, fewestAside)
	for _, slot := range slices.Sorted(maps.Keys(hindered)) {
		switch isOwn := d.isSlotsOwn(hindered[slot]); {
		case isFree[slot]:
			d.aside[slot] = hindered[slot]
		case (isOwn || !isTesting) && room > 0:
			d.aside[slot], isTesting, room = hindered[slot], isTesting || !isOwn, room-1
		}
	}
}

// isRecent reports whether a setback is still taken to hold. After that, only another try can tell.
func (d *Decision) isRecent(s setback) bool { return !d.hasLasted(s.last, d.Settings.StartDeadline) }

// isAside reports whether the pod's slot is, and isOwn whether the fault is known to be that slot's.
func (d *Decision) isAside(pod *Pod) (isAside, isOwn bool) {
	s, isAside := d.aside[pod.Slot]
	return isAside, isAside && d.isSlotsOwn(s)
}

// hindrance is why a pod keeps a runner out of its slot. A pod that has been
// stuck stays so until its runner starts, or each of the kubelet's tries would end that.
func (d *Decision) hindrance(pod *Pod) (setback, bool) {
	switch {
	case pod.State == plan.Leaving:
		return setback{what: d.whyOutstays(pod), pod: pod.Object.Name, isCertain: true}, d.holdsItsName(pod)
	case pod.Outdated || pod.State > plan.Offline || pod.everOnline || !runnerpod.TryingSince(pod.Object).IsZero():
		pod.stuck = setback{}
	case pod.State == plan.Gated:
		s := setback{what: pod.ownRefusal, pod: pod.Object.Name, since: pod.refusedAt, last: pod.refusedAt}
		return s, s.what.IsSet() && !d.wasJustRefused(pod) && d.isRecent(s)
	case !pod.stuck.what.IsSet(), d.isPinned(pod): // The scheduler may change its reason.
		s := d.whyStuck(pod)
		s.pod, s.stuckPod, s.count = pod.Object.Name, pod.podMemory, d.Settings.Backoff.Threshold
		s.since = cmp.Or(pod.stuck.since, s.since)
		pod.stuck = s
	}
	if pod.stuck.what.IsSet() {
		d.noteSetback(pod, pod.stuck)
	}
	return pod.stuck, pod.stuck.what.IsSet()
}

// holdsItsName reports whether a successor has long waited for a deleted pod to go.
func (d *Decision) holdsItsName(pod *Pod) bool {
	deleted, grace := pod.Object.DeletionTimestamp, pod.Object.DeletionGracePeriodSeconds
	if deleted == nil || d.Owner.TakesAnySlot {
		return false
	}
	since := deleted.Time
	if grace != nil {
		since = since.Add(-time.Duration(*grace) * time.Second)
	}
	return d.hasLasted(since, d.Settings.Ending())
}

// whyStuck has no what for a pod that may start at any moment, or that would fare no better in another slot.
func (d *Decision) whyStuck(pod *Pod) setback {
	object, since := pod.Object, runnerpod.BoundAt(pod.Object)
	switch phase := runnerpod.PhaseOf(object); {
	case phase == runnerpod.Gated:
	case phase == runnerpod.Unbound:
		if d.isPinned(pod) {
			isFull := lacksRoom(object)
			return setback{what: d.whyUnbound(pod), since: d.now, isCertain: !isFull, lacksRoom: isFull}
		}
	case phase == runnerpod.CannotStart, runnerpod.WaitsForRootlessDocker(object):
		if d.hasLasted(runnerpod.ProgressedAt(object), d.Settings.Passing()) {
			return setback{what: d.whyHeldUp(pod), since: since}
		}
	// A mount that hangs looks like a slow pull. An init container may take its time, unless it has for no other pod.
	case (!runnerpod.HasRunAnything(object) || d.hasWorkedSince(since)) && d.hasLasted(since, d.Settings.StartDeadline):
		return setback{what: d.whyUnprepared(pod), since: since}
	}
	return setback{}
}

// explainAside names the lowest slot whose trouble is its own. One whose volume is lost
// is named for a while after the pool has given its pod up, since only a person can free it.
func (d *Decision) explainAside() {
	named := maps.Clone(d.memory.setbacks)
	maps.DeleteFunc(named, func(_ int, s setback) bool {
		return !s.isCertain || !d.Owner.CanAddSlots || !d.isRecent(s)
	})
	maps.Copy(named, d.aside)
	for _, slot := range slices.Sorted(maps.Keys(named)) {
		s := named[slot]
		if !s.what.IsSet() || !d.isSlotsOwn(s) {
			continue
		}
		remembered, hasClaims := d.memory.setbacks[slot]
		if d.facts.Aside = passedOver(s.pod, s.what); hasClaims && s.stuckPod != nil && s.stuckPod.removed {
			// With no pod left to tell, the trouble may have passed or been mended.
			d.facts.Aside.Message = fmt.Sprintf("%s could not start at %s UTC, and is not tried again before %s, "+
				"so other pods take its jobs: %s", s.pod, remembered.last.UTC().Format(time.TimeOnly),
				remembered.last.Add(d.Settings.StartDeadline).UTC().Format(time.TimeOnly), s.what.Message)
		}
		// The kubelet pulls an image only once it has mounted the volumes.
		if hasClaims && !s.lacksRoom && s.what.Reason != v1alpha1.ReasonImagePullFailed {
			d.facts.Aside.Message += d.howToFree(s.pod)
		}
		return
	}
}

func passedOver(pod string, why condition.State) condition.State {
	return condition.New(v1alpha1.ReasonSlotSetAside, "other pods take the jobs of %s: %s", pod, why.Message)
}

// howToFree ends a message with the command that gives a slot new claims.
func (d *Decision) howToFree(pod string) string {
	text := fmt.Sprintf("; if its volume is lost or broken, discard that cache with: "+
		"kubectl -n %s delete --ignore-not-found --wait=false", d.Group.Namespace)
	for _, claim := range d.claimsOf(pod) {
		text += " pvc/" + claim
	}
	return text + " pod/" + pod
}

func (d *Decision) claimsOf(pod string) (claims []string) {
	for _, template := range d.Owner.Claims {
		claims = append(claims, template+"-"+pod)
	}
	return claims
}
