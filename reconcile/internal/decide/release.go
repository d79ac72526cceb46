package decide

import (
	"slices"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// RecheckAfter is when to look again at a blocker whose end no event announces.
const RecheckAfter = 3 * time.Second

// releasable works out which pods may start, and how many.
func (d *Decision) releasable() plan.Input {
	blocked, live := d.blockedConfigs(), 0
	input := plan.Input{
		Desired: d.desired, Pods: make([]plan.Pod, len(d.pods)),
		Releases: d.healthyReleases(), TakesAnySlot: d.Owner.TakesAnySlot,
		HoldRollout: d.Owner.Problem.IsSet() || blocked[d.Template.Config] || d.isBackingOff() || d.isBlind() ||
			d.memory.issuing.failures > 0,
		NewRunnerWorks: d.memory.newRunnerWorks || d.mayRollWithinQuota(),
	}
	size, hasOtherGates := 0, false
	for i, pod := range d.pods {
		// A place or a config that it got now could be held, unused, for as long as the other gate likes.
		isHeld := pod.State == plan.Gated && runnerpod.OtherGate(&pod.Object.Spec) != ""
		pod.Blocked = pod.Config == nil || blocked[pod.Config] || isHeld || d.isPaused(pod)
		hasOtherGates = hasOtherGates || isHeld
		input.Pods[i], live, size = pod.Pod, live+int(count(pod.State.IsLive())), max(size, pod.Slot+1)
	}
	m := d.memory
	m.HasShrunk = m.HasShrunk && size > d.desired || max(m.lastDesired, live) > d.desired
	m.lastDesired, input.HasShrunk = d.desired, m.HasShrunk
	// The refusal itself ends when the planner turns to another slot, and would take as long to be found again.
	input.PodsAreRefused = m.refusal.IsSet() || d.now.Sub(m.lastRefused) < d.Settings.StartDeadline
	// Whoever holds the other gates chooses which pods may run, and may have no room for the lowest.
	input.PodsAreRefused = input.PodsAreRefused || hasOtherGates
	d.canFill = input.Releases == d.desired && !blocked[d.Template.Config] && !hasOtherGates
	return input
}

// mayRollWithinQuota lets a pool that its quota or its cap keeps short
// replace one runner, and the next once that one is online.
func (d *Decision) mayRollWithinQuota() bool {
	m := d.memory
	isSuccessor := func(pod *Pod) bool { return !pod.Outdated && !pod.releasedAt.Before(m.lastRetired) }
	isCapped := !m.cappedSince.IsZero()
	isOnItsWay := func(pod *Pod) bool { return !pod.State.IsOnline() && (!isCapped || pod.State != plan.Gated) }
	return (isCapped || m.refusal.Reason == v1alpha1.ReasonQuotaExceeded) && !slices.ContainsFunc(d.pods, isOnItsWay) &&
		(m.lastRetired.Before(m.specSince) || slices.ContainsFunc(d.pods, isSuccessor) || d.hasLostItsRoom())
}

// hasLostItsRoom reports whether a successor's room has gone to another pool's job, or with a lower cap.
// It may never come back, so the rollout stops waiting for it, unless new runners have been failing.
func (d *Decision) hasLostItsRoom() bool {
	m := d.memory
	return !m.shutOutSince.IsZero() && !m.hasFailures() && d.hasLasted(m.shutOutSince, d.Settings.Patience)
}

// blockedConfigs checks each config with which a runner may yet register, and asks for the tokens of those allowed.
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
			if blocker = d.blocker(config); config.UsesToken() {
				d.NeedTokens = append(d.NeedTokens, config.RunnerConfig)
			}
		}
		if blocked[config] = blocker.IsSet(); config == d.Template.Config || waiting[config] != nil {
			addProblem(&d.facts.Blocker, blocker)
		}
	}
	return blocked
}

// blocker is why a pod with this config must stay gated, if it must.
func (d *Decision) blocker(config *Config) condition.State {
	if !config.HasToken {
		d.wakeAfter(RecheckAfter)
		return config.TokenProblem
	}
	addProblem(&d.facts.Token, config.TokenProblem)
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

// healthyReleases is how many pods the pool's health allows to start now.
func (d *Decision) healthyReleases() int {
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
	case !d.isSuspect():
		return d.desired
	case slices.ContainsFunc(d.pods, isOnTrial):
		return 0
	default:
		return 1
	}
}

// chooseReleases takes those of the planned releases that every limit has room for.
func (d *Decision) chooseReleases() {
	d.WatchByName = d.isBackingOff() || d.isSuspect()
	d.FollowLog = d.WatchByName || d.isBlind() || d.memory.Backoff.Failures+len(d.outcome.Unjudged) > 0
	d.Release = d.atPace(d.withinCap(d.withinWindow(d.issuable(d.planned(d.plan.Release)))))
	for _, pod := range d.Release {
		d.Hurry[pod.Config], pod.isStudied = true, pod.isStudied || d.FollowLog
	}
	if d.isBlind() && len(d.Release) > 0 {
		d.memory.lastBlindStart = d.now
	}
	if d.isBackingOff() && len(d.Release) > 0 {
		d.memory.Backoff, d.SaveBackoff = d.memory.Backoff.Retried(d.now), true
	}
}
