package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/webhook"
	"github.com/paddock/paddock/webhook/inject"
)

// wireAdmission comes after wirePools, whose view of pods and nodes the guard shares.
func (p *parts) wireAdmission(ctx context.Context) error {
	admission := &webhook.Admission{
		Cache: p.cached, Live: p.live, Policy: p.policy, HasReceiver: p.ReceiverAddr != "",
		Injector: inject.Injector{Installation: p.installation, Defaults: p.Defaults},
	}
	guard := &webhook.Guard{
		Client: p.cached, Live: p.live, Registry: p.registry, Policy: p.policy, Installation: p.installation,
		WaitLimit: p.Pool.BusyWaitLimit, StartDeadline: p.Pool.StartDeadline, Interruptions: p.Interruptions,
		Witness: p.engine.Witness, Budgets: p.engine.Budgets, Nodes: p.engine.Nodes, Jobs: p.engine.Jobs,
		Examiner: p.engine.Examiner, InstalledAt: p.installedAt, ServesScaleSets: p.ScaleSets,
	}
	for path, handler := range webhook.Handlers(admission, guard) {
		p.manager.GetWebhookServer().Register(path, p.server.draining(handler))
	}
	return errors.Join(guard.Setup(ctx, p.manager.GetCache()), p.cacheEverywhere(ctx, &corev1.Namespace{}))
}
