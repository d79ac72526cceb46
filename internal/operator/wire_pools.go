package operator

import (
	"context"
	"errors"
	"fmt"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/setmetrics"
	"github.com/paddock/paddock/internal/jobs/postmortem"
	"github.com/paddock/paddock/internal/pods/disruption"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/reconcile/arc/legacy"
	"github.com/paddock/paddock/reconcile/arc/takeover"
	"github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/cleanup/sweep"
	"github.com/paddock/paddock/reconcile/demand/queue"
	"github.com/paddock/paddock/reconcile/owners/direct"
	"github.com/paddock/paddock/reconcile/owners/loose"
	"github.com/paddock/paddock/reconcile/owners/runner"
	"github.com/paddock/paddock/reconcile/owners/statefulset"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/pool/account"
	"github.com/paddock/paddock/reconcile/pool/token"
)

func (p *parts) wirePools(ctx context.Context) error {
	core, err := corev1client.NewForConfigAndClient(p.manager.GetConfig(), p.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	engine := &pool.Engine{
		Client: p.cached, Live: p.live, Events: p.manager.GetEventRecorder("paddock"), Registry: p.registry,
		Accounts: account.NewChecker(p.cached, p.ProvideServiceAccount), Demand: p.tracker,
		Policy: p.tracker.Policy, Installation: p.installation, Defaults: p.Defaults, Settings: p.Pool,
		Logs: podlog.Reader{Pods: core}, Budgets: &disruption.Budgets{Live: p.live},
		JITPerMinute: p.JITPerMinute, Sets: p.tracker.Sets, JIT: &jit.Issuer{
			Client: p.cached, Live: p.live, Credentials: p.credentials, Registry: p.registry,
			Installation: p.installation, CommonLabels: p.Defaults.CommonLabels,
			Scopes: &jit.Scopes{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark},
		},
	}
	engine.Jobs, engine.Nodes = p.tracker.View, p.nodes
	engine.Witness = podlog.NewWitness(engine.Logs, p.Pool.Waits)
	p.engine = engine
	engine.Tokens = &token.Keeper{
		Client: p.cached, Live: p.live, Credentials: p.credentials, Registry: p.registry, Policy: engine.Policy,
		Installation: p.installation, NoteScope: engine.JIT.Scopes.Note,
		MinLife: p.TokenMinLife, Retention: p.TokenRetention, Notify: engine.Wake,
	}
	cleaner := &pod.Reconciler{Engine: engine, Cleanup: p.Pod}
	err = errors.Join(
		p.wireUsage(engine, core.RESTClient()),
		p.wireHistory(engine),
		engine.Setup(ctx, p.manager),
		engine.Tokens.Setup(p.manager),
		(&statefulset.Reconciler{Engine: engine}).Setup(ctx, p.manager),
		runner.Reconciler{Engine: engine}.Setup(p.manager),
		runner.ReplicaSetReconciler{Engine: engine}.Setup(ctx, p.manager),
		runner.DeploymentReconciler{Engine: engine, Policy: p.policy}.Setup(ctx, p.manager),
		loose.Reconciler{Engine: engine}.Setup(p.manager),
		p.wireCleanUp(cleaner))
	if p.ScaleSets {
		err = errors.Join(err, p.wireScaleSets(cleaner))
	}
	if p.ProvideServiceAccount {
		provider := &account.Provider{Client: p.cached, Live: p.live, Policy: p.policy, Installation: p.installation}
		err = errors.Join(err, provider.Setup(p.manager))
	}
	return err
}

// wireHistory gives the engine its journal, and has the queues published. It comes before anything uses the engine.
func (p *parts) wireHistory(engine *pool.Engine) error {
	engine.Journal = p.journal
	engine.Examiner = &postmortem.Examiner{
		Live: p.live, Journal: engine.Journal, Witness: engine.Witness, Registry: p.registry,
		Interruptions: p.Interruptions, Killed: p.inbox.Take,
	}
	engine.Follower = p.newFollower()
	return errors.Join(p.manager.Add(engine.Follower), p.manager.Add(&queue.Publisher{
		Tracker: p.tracker, Journal: engine.Journal, Meter: engine.Meter, Live: p.live, Namespace: p.Namespace,
		Interval: p.Pool.Queues(), Follower: engine.Follower,
	}))
}

func (p *parts) wireScaleSets(cleaner *pod.Reconciler) error {
	kind := githubv1alpha1.GroupVersion.WithKind(v1alpha1.KindAutoscalingRunnerSet)
	if _, err := p.manager.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return fmt.Errorf("--scale-sets needs the CRD in manifests/scale-sets-crd.yaml: %w", err)
	}
	p.scaleSets = &direct.Reconciler{
		Engine: p.engine, Metrics: &setmetrics.Collector{Namespace: p.Namespace},
		Takeover: &takeover.Reconciler{Engine: p.engine, Cleaner: cleaner},
	}
	return errors.Join(p.scaleSets.Takeover.Setup(p.manager), p.scaleSets.Setup(p.manager))
}

func (p *parts) wireCleanUp(cleaner *pod.Reconciler) error {
	return errors.Join(
		cleaner.Setup(p.manager),
		(&pod.JITSecrets{Client: p.cached}).Setup(p.manager),
		(&legacy.Reconciler{
			Engine: p.engine, Policy: p.policy, Cleaner: cleaner,
			InstalledAt: p.installedAt, Interval: p.Registry.PollInterval,
		}).Setup(p.manager),
		p.manager.Add(&sweep.Sweeper{
			Client: p.cached, Registry: p.registry, Credentials: p.credentials, Installation: p.installation,
			Interval: p.SweepInterval, Scopes: p.engine.JIT.Scopes,
		}))
}
