package tracker

import (
	"math"

	"github.com/paddock/paddock/api/v1alpha1"
)

// room is how many jobs the pool can have runners for. While the busy metric alone sets its size, a job adds none.
func (p *Scaled) room() int32 {
	metric := p.Spec.Metric(v1alpha1.MetricPercentageBusy)
	if metric == nil || p.FollowsEvents() ||
		ApplyBusyRule(metric.BusyRule(), p.Target.Desired, p.Target.Status.BusyReplicas) == 0 {
		return p.Bounds.Max
	}
	return min(max(p.Target.Desired, 1), p.Bounds.Max)
}

// ApplyBusyRule is the count that PercentageRunnersBusy gives for a pool's size and its busy runners.
func ApplyBusyRule(rule v1alpha1.BusyRule, size, busy int32) int32 {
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
	return int32(min(max(result, 0), v1alpha1.MaxReplicas))
}
