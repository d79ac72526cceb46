package operator

import (
	"context"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/lease"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/jobs/meter"
	"github.com/paddock/paddock/reconcile/pool"
)

// wireUsage gives the engine its meter. It comes before anything uses the engine.
func (p *parts) wireUsage(engine *pool.Engine, cluster rest.Interface) error {
	engine.Meter = &meter.Meter{
		Live: p.live, Installation: p.installation, Namespace: p.Namespace, Waits: p.Pool.Waits, Prices: p.Prices(),
		Metrics: &metrics.Usage{}, Journal: p.journal, Logs: engine.Logs, JobOn: p.tracker.View.JobOn,
		Sampler: meter.NewSampler(cluster, p.WatchNamespaces), Namespaces: p.servedNamespaces,
		HasPod: func(ctx context.Context, runnerName string) bool { return p.tracker.PodOf(ctx, runnerName) != nil },
	}
	if p.LeaderElection {
		engine.Meter.ReadNote = func(ctx context.Context) (string, error) {
			return lease.ReadNote(ctx, p.live, client.ObjectKey{Namespace: p.Namespace, Name: p.LeaderElectionID})
		}
	}
	return p.manager.Add(engine.Meter)
}
