// Package decide makes every decision about a group of pods. It has no client, clock, lock, metric or callback.
// Step takes the memory, a snapshot and the time and makes a bid, Choose takes the allowance and gives the actions,
// and Conclude learns from their results.
package decide

import (
	"time"

	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// Actions are what a step asks for, in the order in which it must be done.
type Actions struct {
	// Registering are the allowed configs with which a runner may yet register, so that they must stay ready for it.
	Registering []*Config
	// Registered are runners that hold a place under GitHub's limit on registrations.
	Registered []Registration
	// Hurry holds the configs whose runners should be listed again soon.
	Hurry map[*Config]bool
	// TrustUntil is how long the logs of ended pods can go unread.
	TrustUntil time.Time

	// SaveBackoff asks for the back-off to be stored first, so that a crash cannot grant a free start.
	SaveBackoff bool
	// Ungate lifts these pods' gates. WatchByName and FollowLog say how to study their starts.
	Ungate                 []*Pod
	WatchByName, FollowLog bool
	// Unused are pods that got a place under the cap, and are not ungated after all.
	Unused []*Pod
	// Discard deletes these pods, but only if each is still exactly as it was seen, so that it cannot have started.
	Discard []*Pod
	// Mute marks these pods, and then removes their runners' custom labels.
	Mute []*Pod
	// Retire unregisters these runners, and marks a pod for deletion only if that succeeds.
	Retire []*Pod
	// Abandon deletes these pods although they may have a job, unless they have just been retired.
	Abandon []*Pod
	// Mark writes these pods' Changes.
	Mark []*Pod
	// Question asks these pods' logs whether their runner has been online.
	Question []*Pod
	// Time finds out these pods' JobStartedAt.
	Time []*Pod
	// TrySlot, if set, is the slot of a missing pod to create as a dry run.
	TrySlot *int
}

// Registration says that a pod's runner registered no later than At.
type Registration struct {
	Pod *Pod
	At  time.Time
}

// Decision is one step: its bid, its actions, and what Conclude needs afterwards.
type Decision struct {
	Bid Bid
	Actions
	*Snapshot

	memory *Memory
	now    time.Time
	// desired is the owner's count, or zero while the pool drains.
	desired int
	// canFill is true if nothing but the limits would keep the pool from that count.
	canFill bool
	pods    []*Pod
	// aside holds the slots that are set aside.
	aside   map[int]setback
	plan    plan.Plan
	facts   Facts
	outcome Outcome
}

// Step works out what the group wants now. It updates the memory, and changes nothing else.
func Step(memory *Memory, snapshot *Snapshot, now time.Time) *Decision {
	d := &Decision{
		Actions: Actions{Hurry: map[*Config]bool{}}, Snapshot: snapshot, memory: memory, now: now,
		facts:   Facts{Withdrawal: snapshot.Withdrawal(), Owner: snapshot.Owner.Problem},
		outcome: Outcome{Report: Report{RequeueAfter: time.Minute}},
	}
	if !d.isDraining() {
		d.desired = d.Owner.Desired
	}
	d.resetOnNewSpec()
	d.observe()
	d.updateBackoff()
	d.dropUseless()
	d.setAside()
	d.plan = plan.Decide(d.planInput())
	d.Bid = d.bid()
	return d
}

// Choose decides what to do with the answer to the bid.
func (d *Decision) Choose(allowance Allowance) Actions {
	d.chooseUngating(allowance)
	d.chooseRemovals()
	d.chooseMarks()
	d.chooseQuestions()
	d.chooseTrial()
	return d.Actions
}

func (d *Decision) isDraining() bool { return d.facts.Withdrawal.IsSet() }

func (d *Decision) isBackingOff() bool { return d.memory.Backoff.Active(d.Settings.Backoff) }

// planned turns the planner's indexes into pods.
func (d *Decision) planned(indexes []int) []*Pod {
	pods := make([]*Pod, len(indexes))
	for i, index := range indexes {
		pods[i] = d.pods[index]
	}
	return pods
}

// wakeAfter makes sure of another step within that time.
func (d *Decision) wakeAfter(wait time.Duration) {
	d.outcome.WakeWithin(max(wait, time.Millisecond))
}

// hasLasted reports whether that long has passed since start, and otherwise asks for a step when it has.
func (d *Decision) hasLasted(start time.Time, duration time.Duration) bool {
	if d.now.Sub(start) >= duration {
		return true
	}
	d.wakeAfter(duration - d.now.Sub(start))
	return false
}
