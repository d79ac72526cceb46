package decide

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide/plan"
)

// countRunners fills in the report, and the facts that follow from its counts.
func (d *Decision) countRunners() {
	m, report, status := d.memory, &d.outcome.Report, &d.outcome.Status
	report.Size, report.Wanted, status.DesiredReplicas = d.plan.Size, d.plan.Wanted, int32(d.Owner.Desired)
	isLive := make(map[int]bool, len(d.pods))
	for _, pod := range d.pods {
		if pod.State == plan.Gated && pod.Slot >= d.plan.Size {
			report.Parked = append(report.Parked, pod.Slot)
		}
		if isLive[pod.Slot] = pod.State.IsLive(); !pod.State.IsLive() {
			continue
		}
		ready := !pod.Outdated && runnerpod.IsReady(pod.Object)
		isAside, _ := d.isAside(pod)
		d.outcome.Aside += count(isAside)
		status.Replicas++
		status.OutdatedReplicas += count(pod.Outdated)
		status.UpdatedReplicas += count(!pod.Outdated)
		status.ReadyReplicas += count(ready)
		status.AvailableReplicas += count(ready && pod.State.IsOnline() && pod.Sighting.Online)
		report.IsUnheard = report.IsUnheard ||
			pod.State != plan.Unstarted && (pod.Sighting.At.IsZero() || pod.Config.ListFailures > 0)
		status.BusyReplicas += count(pod.State == plan.Busy)
		if pod.State.IsOnline() && !ready && !pod.Outdated && !d.Owner.WasReady {
			delete(m.proven, pod.Slot)
		}
	}
	d.keepSince(&m.parkedSince, len(report.Parked) > 0)
	report.IsLongParked = len(report.Parked) > 0 && d.hasLasted(m.parkedSince, d.Settings.Passing())
	maps.DeleteFunc(m.proven, func(slot int, _ bool) bool { return slot >= d.plan.Size })
	d.facts.HasOutdated = status.OutdatedReplicas > 0
	d.facts.HasSurplus = int(status.Replicas-d.outcome.Aside) > d.desired
	if d.facts.Withdrawal.Reason == v1alpha1.ReasonSuspended && status.Replicas > 0 {
		d.facts.Withdrawal = condition.New(v1alpha1.ReasonDraining,
			"the pool is suspended, and its last runners go when their jobs have ended")
	}
	// With no job to wait for, it is GitHub that holds a drain up.
	isDraining := d.facts.Withdrawal.Reason == v1alpha1.ReasonDraining || d.Namespace.Uninstalling
	if obstacle := cmp.Or(d.facts.Removal, d.facts.List); isDraining && obstacle.IsSet() &&
		status.Replicas > status.BusyReplicas {
		d.facts.Withdrawal = condition.New(obstacle.Reason, "the pool is draining, and cannot remove its runners: %s",
			obstacle.Message)
	}
	d.facts.HasUnproven = !d.Owner.WasReady && slices.ContainsFunc(d.plan.Wanted, func(slot int) bool {
		return !m.proven[slot] && (isLive[slot] || !d.facts.Spares.IsSet())
	})
	d.facts.JustRestarted = d.Owner.WasReady && !d.hasLasted(m.created, d.Settings.Passing())
}

func count(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}
