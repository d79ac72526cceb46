package operator

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/history"
	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/postmortem"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/queue"
)

// wireHistory gives the engine its journal, and has the queues published. It comes before anything uses the engine.
func (p *parts) wireHistory(engine *pool.Engine) error {
	// With the default patience, a waiting job is published within 10 s and an ended one written within 20 s.
	look := max(p.Pool.Patience/3, 100*time.Millisecond)
	engine.Journal = &history.Journal{
		Store:        &history.Store{Live: p.live, Events: engine.Events},
		Installation: p.installation, Interval: min(4*look, 20*time.Second), Namespaces: p.servedNamespaces,
		JobOn: func(ctx context.Context, pool history.Pool, runnerName string) github.Job {
			byEvent := engine.Jobs.JobOn(ctx, runnerName)
			owner := scaleset.Owner{Kind: pool.Kind, Namespace: pool.Namespace, Name: pool.Name}
			if byNotice := engine.Sets.JobOn(owner, runnerName); byNotice.State > byEvent.State {
				byNotice.ID, byNotice.URL = byEvent.ID, cmp.Or(byEvent.URL, byNotice.URL)
				return byNotice
			}
			return byEvent
		},
	}
	engine.Examiner = &postmortem.Examiner{
		Live: p.live, Journal: engine.Journal, Witness: engine.Witness, Registry: p.registry,
		Interruptions: p.Interruptions,
	}
	return errors.Join(p.manager.Add(engine.Journal), p.manager.Add(&queue.Publisher{
		Tracker: p.tracker, Journal: engine.Journal, Live: p.live, Namespace: p.Namespace, Pools: p.allPools,
		Interval: min(look, 5*time.Second),
	}))
}

func (p *parts) servedNamespaces(ctx context.Context) (names []string) {
	var list corev1.NamespaceList
	_ = p.cached.List(ctx, &list) // If this fails, the next hour brings another try.
	for i := range list.Items {
		if p.policy.Of(&list.Items[i]).OptedIn {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}

func (p *parts) allPools(ctx context.Context) (pools []queue.Pool, _ error) {
	reader := inventory.Reader{Cluster: p.cached, WithoutRunners: true, WithoutScaleSets: !p.ScaleSets}
	found, err := reader.Read(ctx, "")
	for _, one := range found {
		if one.Config != nil {
			pools = append(pools, queue.Pool{Pool: one.Identity(), Runners: one.Describe(), Config: one.Config})
		}
	}
	return pools, err
}
