package operator

import (
	"context"
	"errors"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/paddock/paddock/internal/disruption"
	"github.com/paddock/paddock/internal/jit"
	"github.com/paddock/paddock/internal/nodes"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/pod"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/runner"
	"github.com/paddock/paddock/reconcile/statefulset"
	"github.com/paddock/paddock/reconcile/token"
)

func (p *parts) wirePools(ctx context.Context) error {
	core, err := corev1client.NewForConfigAndClient(p.manager.GetConfig(), p.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	engine := &pool.Engine{
		Client: p.cached, Live: p.live, Events: p.manager.GetEventRecorder("paddock"), Registry: p.registry,
		Accounts: account.NewChecker(p.cached, p.ProvideServiceAccount), JobLink: p.tracker.Link,
		Policy: p.policy, Installation: p.installation, Defaults: p.Defaults, Settings: p.Pool,
		Logs: podlog.Reader{Pods: core}, Budgets: &disruption.Budgets{Live: p.live},
		QueuedSince: p.tracker.QueuedSince, Demand: p.tracker.Demand, JITPerMinute: p.JITPerMinute,
		Sets: p.tracker.Sets,
		JIT: &jit.Issuer{
			Client: p.cached, Live: p.live, Credentials: p.credentials, Registry: p.registry,
			Installation: p.installation, CommonLabels: p.Defaults.CommonLabels,
			Scopes: &jit.Scopes{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark},
		},
	}
	if p.ReceiverAddr != "" {
		engine.Jobs = p.tracker.Store
	}
	engine.Witness = podlog.NewWitness(engine.Logs, p.Pool.Patience)
	engine.Nodes = nodes.NewWatch(core.Nodes(), p.Interruptions, func(node string) { engine.WakeOnNode(ctx, node) })
	p.engine = engine
	engine.Tokens = &token.Keeper{
		Client: p.cached, Live: p.live, Credentials: p.credentials, Registry: p.registry, Policy: p.policy,
		Installation: p.installation,
		MinLife:      p.TokenMinLife, Retention: p.TokenRetention, Notify: engine.Wake,
	}
	status := pool.NewStatusWriter(p.cached)
	err = errors.Join(
		p.wireHistory(engine),
		engine.Setup(ctx, p.manager),
		p.manager.Add(engine.Nodes),
		engine.Tokens.Setup(p.manager),
		(&statefulset.Reconciler{Engine: engine, Status: status}).Setup(p.manager),
		runner.Reconciler{Engine: engine}.Setup(p.manager),
		runner.ReplicaSetReconciler{Engine: engine, Status: status}.Setup(ctx, p.manager),
		runner.DeploymentReconciler{
			Client: p.cached, Policy: p.policy, Status: status, Engine: engine,
		}.Setup(ctx, p.manager),
		pod.Loose{Engine: engine}.Setup(p.manager))
	if p.ScaleSets {
		err = errors.Join(err, p.wireScaleSets(status))
	}
	if p.ProvideServiceAccount {
		err = errors.Join(err,
			(&account.Provider{Client: p.cached, Policy: p.policy, Installation: p.installation}).Setup(p.manager))
	}
	return err
}
