package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
	"github.com/paddock/paddock/reconcile/pool/decide/rollout"
)

// RecheckAfter is when to look again at a blocker whose end no event announces.
const RecheckAfter = 3 * time.Second

// planInput works out which pods may start, and how many.
func (d *Decision) planInput() plan.Input {
	blocked, live := d.blockedConfigs(), 0
	input := plan.Input{
		Desired: d.desired, Pods: make([]plan.Pod, len(d.pods)),
		Starts: d.healthyStarts(), TakesAnySlot: d.Owner.TakesAnySlot,
		Slots: d.Owner.Slots, JobsWait: !d.QueuedSince.IsZero(),
		HoldRollout: d.Owner.Problem.IsSet() || blocked[d.Template.Config] || d.isBackingOff() || d.isBlind() ||
			d.memory.issuing.failures > 0,
		NewRunnerWorks: d.memory.newRunnerWorks, Shortage: d.shortage(), Aside: slices.Sorted(maps.Keys(d.aside)),
	}
	size, hasOtherGates := 0, false
	for i, pod := range d.pods {
		// A place or a config that it got now could be held, unused, for as long as the other gate likes.
		isHeld := pod.State == plan.Gated && runnerpod.OtherGate(&pod.Object.Spec) != ""
		pod.Blocked = pod.Config == nil || blocked[pod.Config] || isHeld || d.isPaused(pod) || d.wasJustRefused(pod)
		hasOtherGates = hasOtherGates || isHeld
		input.Pods[i], live, size = pod.Pod, live+int(count(pod.State.IsLive())), max(size, pod.Slot+1)
	}
	m := d.memory
	m.HasShrunk = m.HasShrunk && size > d.desired || max(m.lastDesired, live) > d.desired
	// No runner is given up for a slot that may not work.
	m.lastDesired, input.HasShrunk = d.desired, m.HasShrunk && len(d.aside)+len(m.setbacks) == 0
	// The refusal itself ends when the planner turns to another slot, and would take as long to be found again.
	input.PodsAreRefused = m.refusal.IsSet() || d.now.Sub(m.lastRefused) < d.Settings.StartDeadline
	// Whoever holds the other gates chooses which pods may run, and may have no room for the lowest.
	input.PodsAreRefused = input.PodsAreRefused || hasOtherGates
	d.canFill = input.Starts == d.desired && !blocked[d.Template.Config] && !hasOtherGates
	return input
}

// shortage says how a quota or the cap stands in the way of a rollout. Only room under the cap is given up
// for lost, and not while new runners have been failing.
func (d *Decision) shortage() rollout.Shortage {
	m, isCapped := d.memory, !d.memory.cappedSince.IsZero()
	isSuccessor := func(pod *Pod) bool { return !pod.Outdated && !pod.ungatedAt.Before(m.lastRetired) }
	isOnItsWay := func(pod *Pod) bool {
		_, isOwn := d.isAside(pod)
		return !pod.State.IsOnline() && !isOwn && (!isCapped || pod.State != plan.Gated)
	}
	if !isCapped && m.refusal.Reason != v1alpha1.ReasonQuotaExceeded || slices.ContainsFunc(d.pods, isOnItsWay) {
		return rollout.Shortage{}
	}
	shortage := rollout.Shortage{
		IsShort: true, Limit: d.Settings.Successor(),
		LacksSuccessor: !m.lastRetired.Before(m.specSince) && !slices.ContainsFunc(d.pods, isSuccessor),
	}
	if !m.shutOutSince.IsZero() && !m.hasFailures() && d.hasLasted(m.shutOutSince, shortage.Limit) {
		shortage.ShutOutFor = d.now.Sub(m.shutOutSince)
	}
	return shortage
}

// blockedConfigs checks each config with which a runner may yet register, and notes those that are allowed.
func (d *Decision) blockedConfigs() map[*Config]bool {
	inUse := map[*Config]bool{d.Template.Config: d.desired > 0}
	for _, pod := range d.pods {
		mayStart := pod.State == plan.Gated && d.desired > 0 && !pod.Outdated
		inUse[pod.Config] = inUse[pod.Config] || mayStart || pod.State == plan.Unstarted || pod.State == plan.Starting
	}
	blocked, waiting := map[*Config]bool{}, d.Waiting()
	for _, config := range d.Configs {
		if !inUse[config] || config.IsStale {
			continue
		}
		blocker := config.Denial
		if !blocker.IsSet() && d.Namespace.OptedIn {
			blocker, d.Registering = d.blocker(config), append(d.Registering, config)
		}
		if blocked[config] = blocker.IsSet(); config == d.Template.Config || waiting[config] != nil {
			addProblem(&d.facts.Blocker, blocker)
		}
	}
	return blocked
}

// blocker is why a pod with this config must stay gated, if it must.
func (d *Decision) blocker(config *Config) condition.State {
	if !config.CanRegister {
		d.wakeAfter(RecheckAfter)
		return config.RegisterProblem
	}
	addProblem(&d.facts.Renewal, config.RegisterProblem)
	if config.AccountProblem.IsSet() {
		d.wakeAfter(RecheckAfter)
	}
	return config.AccountProblem
}

// listTrouble overlooks a single failure to reach GitHub, which the next list usually mends.
func (c *Config) listTrouble() condition.State {
	if c.ListProblem.Reason == v1alpha1.ReasonGitHubUnavailable && c.ListFailures < 2 {
		return condition.State{}
	}
	return c.ListProblem
}

// isOutage is true when lists fail and runners end without a job too, so that registration seems to be down as well.
func (d *Decision) isOutage() bool {
	return d.memory.blindEnds >= d.Settings.Backoff.Threshold
}

// healthyStarts is how many pods the pool's health allows to start now.
func (d *Decision) healthyStarts() int {
	isOnTrial := func(pod *Pod) bool { return pod.Watch.IsActive && pod.State.IsLive() }
	switch {
	case d.isBackingOff() && !d.hasLasted(d.memory.Backoff.NextStart(d.Settings.Backoff), 0):
		return 0
	case d.isBackingOff():
		return 1
	case d.isOutage() && !d.hasLasted(d.memory.lastBlindStart, d.Settings.Backoff.Base):
		return 0
	case d.isOutage():
		return 1
	case d.awaitsVerdicts():
		return 0
	case !d.isSuspect():
		return d.desired
	case slices.ContainsFunc(d.pods, isOnTrial):
		return 0
	default:
		return 1
	}
}

// chooseUngating takes those of the planned starts that every limit has room for.
func (d *Decision) chooseUngating(allowance Allowance) {
	d.WatchByName = d.isBackingOff() || d.isSuspect()
	d.FollowLog = d.WatchByName || d.isBlind() || d.memory.Backoff.Failures+len(d.outcome.Unjudged) > 0
	d.Ungate = d.atPace(d.withinCap(allowance), allowance.Turns)
	for _, pod := range d.Ungate {
		d.Hurry[pod.Config], pod.isStudied = true, pod.isStudied || d.FollowLog
	}
	if d.isBlind() && len(d.Ungate) > 0 {
		d.memory.lastBlindStart = d.now
	}
	if d.isBackingOff() && len(d.Ungate) > 0 {
		d.memory.Backoff, d.SaveBackoff = d.memory.Backoff.Retried(d.now), true
	}
}
