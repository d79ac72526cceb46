package autoscale

import (
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/reconcile/condition"
)

// readBusy applies PercentageRunnersBusy, if the autoscaler has it, to the target's own counts.
// Those come from the shared runner list and cost no request. own is the metric's last result.
func readBusy(p *scaledPool, own int32, now time.Time) reading {
	metric, status := p.Spec.Metric(v1alpha1.MetricPercentageBusy), p.targetStatus
	if metric == nil {
		return reading{}
	}
	unknown := reading{count: own, why: "GitHub has not yet said how many runners are busy", mayBeLow: true}
	switch reason := p.targetReason(); reason {
	case v1alpha1.ReasonGitHubUnavailable, v1alpha1.ReasonRateLimited, v1alpha1.ReasonGitHubRefused,
		v1alpha1.ReasonCredentialInvalid:
		unknown.problem = condition.New(reason,
			"the target's runners cannot be listed, so it does not shrink; see the target's conditions")
		return unknown
	default:
		// Pods that run, of which no list has shown any, are not idle runners.
		if p.replicas > 0 && reason == "" ||
			status.ReadyReplicas > 0 && status.AvailableReplicas == 0 && status.BusyReplicas == 0 {
			return unknown
		}
	}
	size := p.replicas
	if p.followsEvents() || reserved(p, now).count > 0 {
		// The pool's size holds what other sources added, which the metric must not multiply.
		size = max(min(own, size), status.BusyReplicas, p.schedule.min)
	}
	return busyReading(metric.BusyRule(), size, status.BusyReplicas)
}

// room is how many jobs the pool can have runners for. While the busy metric alone sets its size, a job adds none.
func (p *scaledPool) room() int32 {
	metric := p.Spec.Metric(v1alpha1.MetricPercentageBusy)
	if metric == nil || p.followsEvents() ||
		busyReading(metric.BusyRule(), p.replicas, p.targetStatus.BusyReplicas).count == 0 {
		return p.Spec.Maximum()
	}
	return min(max(p.replicas, 1), p.Spec.Maximum())
}

// busyReading applies the rule to a pool's size and its busy runners.
func busyReading(rule v1alpha1.BusyRule, size, busy int32) reading {
	// Products such as 10 × 1.1 come out a hair above the whole number that they are.
	const hair = 1e-9
	result := float64(size)
	switch share := float64(busy) / result; {
	case size == 0 && busy == 0:
	case share >= rule.UpThreshold && rule.UpAdjustment > 0:
		result += float64(rule.UpAdjustment)
	case share >= rule.UpThreshold:
		result = math.Ceil(result*rule.UpFactor - hair)
	case share < rule.DownThreshold && rule.DownAdjustment > 0:
		result -= float64(rule.DownAdjustment)
	case share < rule.DownThreshold:
		result = math.Floor(result*rule.DownFactor + hair)
	}
	count := int32(min(max(result, 0), v1alpha1.MaxReplicas))
	return reading{count: count, why: fmt.Sprintf("%d for %d of %d runners busy", count, busy, size)}
}
