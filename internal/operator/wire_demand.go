package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/jobs/view"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/reconcile/demand/autoscaler"
	"github.com/paddock/paddock/reconcile/demand/sets"
	"github.com/paddock/paddock/reconcile/demand/tracker"
)

func (p *parts) wireAutoscaling() error {
	amongTeams, err := p.wireGrants()
	events := &store.Store{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark}
	p.tracker = tracker.New(tracker.Options{
		Client: p.cached, Credentials: p.credentials, Registry: p.registry, Policy: amongTeams,
		Installation: p.installation, Store: events, CommonLabels: p.Defaults.CommonLabels, PodDefaults: p.Defaults.Pod,
		Sizes:         p.Defaults.Sizes,
		Inventory:     inventory.Reader{Cluster: p.cached, WithoutRunners: true, WithoutScaleSets: !p.ScaleSets},
		OverflowAfter: p.Pool.Overflow(),
	})
	err = errors.Join(err, p.wireSets())
	p.tracker.View = &view.View{Events: events, HasReceiver: p.ReceiverAddr != "", Sets: p.tracker.Sets}
	return errors.Join(err,
		p.tracker.Setup(p.manager),
		p.manager.Add(&tracker.Healer{
			Tracker: p.tracker, QuietAfter: p.JobQuietAfter, DiscoveryInterval: p.DiscoveryInterval,
		}),
		(&autoscaler.Reconciler{
			Tracker: p.tracker, SyncPeriod: p.SyncPeriod, DefaultScaleDownDelay: p.ScaleDownDelay,
		}).Setup(p.manager))
}

// wireSets gives the tracker the keeper of scale sets, which pools of every kind share.
func (p *parts) wireSets() error {
	keeper := &scaleset.Keeper{
		Locks: &scaleset.Locks{
			Client: p.cached, Live: p.live, Namespace: p.Namespace, Mark: p.installation.Mark,
		},
		Credentials: p.credentials, Registry: p.registry, StuckAfter: p.Pool.Overflow(),
	}
	p.tracker.Sets = keeper
	return errors.Join(p.manager.Add(keeper), (&sets.Reconciler{
		Client: p.cached, Policy: p.tracker.Policy, Keeper: keeper, Autoscalers: p.tracker,
		StallAfter: p.Pool.Overflow(),
	}).Setup(p.manager))
}

func (p *parts) cacheForReceiver(ctx context.Context) error {
	if p.ReceiverAddr == "" {
		return nil
	}
	return p.cacheEverywhere(ctx, &corev1.ConfigMap{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
		&v1alpha1.RunnerDeployment{})
}
