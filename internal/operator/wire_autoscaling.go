package operator

import (
	"errors"

	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/reconcile/autoscale"
)

func (p *parts) wireAutoscaling() error {
	p.tracker = &autoscale.Tracker{
		Catalog: autoscale.Catalog{
			Client: p.cached, Credentials: p.credentials, Policy: p.policy, CommonLabels: p.Defaults.CommonLabels,
		},
		Store: &jobs.Store{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark},
	}
	return errors.Join(
		p.tracker.Setup(p.manager),
		(&autoscale.Healer{
			Tracker: p.tracker, QuietAfter: p.JobQuietAfter, DiscoveryInterval: p.DiscoveryInterval,
		}).Setup(p.manager),
		(&autoscale.Reconciler{
			Tracker: p.tracker, SyncPeriod: p.SyncPeriod, DefaultScaleDownDelay: p.ScaleDownDelay,
		}).Setup(p.manager))
}
