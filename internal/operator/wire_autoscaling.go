package operator

import (
	"errors"
	"time"

	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/scaleset"
	"github.com/paddock/paddock/reconcile/autoscale"
)

func (p *parts) wireAutoscaling() error {
	p.tracker = &autoscale.Tracker{
		Catalog: autoscale.Catalog{
			Client: p.cached, Credentials: p.credentials, Policy: p.policy, CommonLabels: p.Defaults.CommonLabels,
			PodDefaults: p.Defaults.Pod,
		},
		Store:    &jobs.Store{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark},
		Registry: p.registry, Installation: p.installation,
		// Two minutes by default, in which a node autoscaler usually brings a node.
		OverflowAfter: max(8*p.Pool.Patience, time.Second),
	}
	p.tracker.Sets = &scaleset.Keeper{
		Claims: &scaleset.Claims{
			Client: p.cached, Live: p.live, Namespace: p.Namespace, Mark: p.installation.Mark,
		},
		Credentials: p.credentials, Registry: p.registry, StuckAfter: p.tracker.OverflowAfter,
	}
	return errors.Join(
		p.manager.Add(p.tracker.Sets),
		(&autoscale.SetReconciler{Tracker: p.tracker}).Setup(p.manager),
		p.tracker.Setup(p.manager),
		(&autoscale.Healer{
			Tracker: p.tracker, QuietAfter: p.JobQuietAfter, DiscoveryInterval: p.DiscoveryInterval,
		}).Setup(p.manager),
		(&autoscale.Reconciler{
			Tracker: p.tracker, SyncPeriod: p.SyncPeriod, DefaultScaleDownDelay: p.ScaleDownDelay,
			HasReceiver: p.ReceiverAddr != "",
		}).Setup(p.manager))
}
