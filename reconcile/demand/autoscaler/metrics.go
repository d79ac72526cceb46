package autoscaler

import (
	"strings"

	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

func exportMetrics(p *tracker.Scaled, result evaluation) {
	own := []string{p.Name, p.Namespace}
	metrics.AutoscalerMin.WithLabelValues(own...).Set(float64(*p.Spec.MinReplicas))
	metrics.AutoscalerMax.WithLabelValues(own...).Set(float64(*p.Spec.MaxReplicas))
	metrics.AutoscalerDesired.WithLabelValues(own...).Set(float64(result.replicas))
	target := []string{
		p.Name, p.Namespace, p.Target.Config.Enterprise, p.Target.Config.Organization, p.Target.Config.Repository,
		strings.ToLower(p.Spec.TargetKind()), p.Spec.ScaleTargetRef.Name,
	}
	metrics.TargetReplicas.WithLabelValues(target...).Set(float64(p.Target.Desired))
	metrics.TargetRunners.WithLabelValues(target...).Set(float64(p.Target.Status.Replicas))
	metrics.TargetRegistered.WithLabelValues(target...).Set(float64(p.Target.Status.AvailableReplicas))
	metrics.TargetBusy.WithLabelValues(target...).Set(float64(p.Target.Status.BusyReplicas))
	metrics.TargetNecessary.WithLabelValues(target...).Set(float64(result.count))
	metrics.TargetJobsQueued.WithLabelValues(target...).Set(float64(result.queued))
	metrics.TargetJobsRunning.WithLabelValues(target...).Set(float64(result.running))
}
