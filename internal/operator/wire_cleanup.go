package operator

import (
	"errors"

	"github.com/paddock/paddock/reconcile/legacy"
	"github.com/paddock/paddock/reconcile/pod"
	"github.com/paddock/paddock/reconcile/sweep"
)

func (p *parts) wireCleanUp() error {
	return errors.Join(
		(&pod.Reconciler{
			Client: p.cached, Live: p.live, Events: p.manager.GetEventRecorder("paddock"), Installation: p.installation,
			Settings: p.Pod, Pools: p.engine, Examiner: p.engine.Examiner,
		}).Setup(p.manager),
		(&pod.JITSecrets{Client: p.cached}).Setup(p.manager),
		(&legacy.Reconciler{
			Client: p.cached, Live: p.live, Registry: p.registry, Policy: p.policy, Pods: p.Pod,
			InstalledAt: p.installedAt, Interval: p.Registry.PollInterval, StartDeadline: p.Pool.StartDeadline,
		}).Setup(p.manager),
		p.manager.Add(&sweep.Sweeper{
			Client: p.cached, Registry: p.registry, Credentials: p.credentials, Installation: p.installation,
			Interval: p.SweepInterval, JITScopes: p.engine.JIT.Scopes,
		}))
}
