package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/jobs"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/version"
	"github.com/paddock/paddock/reconcile/account"
	"github.com/paddock/paddock/reconcile/autoscale"
	"github.com/paddock/paddock/reconcile/legacy"
	"github.com/paddock/paddock/reconcile/pod"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/runner"
	"github.com/paddock/paddock/reconcile/statefulset"
	"github.com/paddock/paddock/reconcile/sweep"
	"github.com/paddock/paddock/reconcile/token"
	"github.com/paddock/paddock/webhook"
	"github.com/paddock/paddock/webhook/inject"
)

// parts are what admission and the controllers share.
type parts struct {
	*Options
	manager      ctrl.Manager
	cached, live client.Client
	server       *server
	installation runnerpod.Installation
	policy       policy.Settings
	credentials  *credentials.Store
	registry     *registry.Hub
	tracker      *autoscale.Tracker
	engine       *pool.Engine
}

func wire(
	ctx context.Context, o *Options, manager ctrl.Manager, live client.Client, installation runnerpod.Installation,
	server *server,
) (err error) {
	p := &parts{
		Options: o, manager: manager, cached: manager.GetClient(), live: live, server: server,
		installation: installation,
	}
	p.policy = policy.Settings{
		OptIn: o.OptIn, DefaultAllowedScopes: v1alpha1.ParseAllowedScopes(o.DefaultAllowedScopes),
		Namespaces:            o.WatchNamespaces,
		ProvideServiceAccount: o.ProvideServiceAccount, DefaultImage: o.Defaults.RunnerImage,
		GitHubURL: o.Defaults.GitHubURL,
	}
	p.credentials = &credentials.Store{
		Reader: live, Own: o.Credential,
		OwnSecret:    types.NamespacedName{Namespace: o.Namespace, Name: o.CredentialSecret},
		AllowedHosts: o.AllowedHosts, Refresh: o.CredentialRefresh, Options: o.GitHub,
	}
	p.credentials.Options.UserAgent = version.UserAgent
	if p.credentials.Options.Transport, err = o.githubTransport(); err != nil {
		return err
	}
	p.registry = registry.NewHub(ctx, p.credentials, installation, o.Registry)
	if err := errors.Join(p.wireAdmission(ctx), p.wireAutoscaling(ctx), p.wirePools(ctx),
		p.wireCleanUp(ctx)); err != nil {
		return errors.Join(errors.New("cannot start; are Paddock's CRDs installed?"), err)
	}
	return nil
}

func (p *parts) wireAdmission(ctx context.Context) error {
	admission := &webhook.Admission{
		Cache: p.cached, Live: p.live, Policy: p.policy,
		Injector: inject.Injector{Installation: p.installation, Defaults: p.Defaults},
	}
	guard := &webhook.Guard{
		Client: p.cached, Live: p.live, Registry: p.registry, Policy: p.policy, Installation: p.installation,
		WaitLimit: p.Pool.BusyWaitLimit, StartDeadline: p.Pool.StartDeadline,
	}
	for path, handler := range webhook.Handlers(admission, guard) {
		p.manager.GetWebhookServer().Register(path, p.server.draining(handler))
	}
	return errors.Join(guard.Setup(ctx, p.manager.GetCache()), p.cacheEverywhere(ctx, &corev1.Namespace{}))
}

// cacheEverywhere has replicas that do not lead fill their cache before they are ready, rather than in a first request.
func (p *parts) cacheEverywhere(ctx context.Context, kinds ...client.Object) (err error) {
	for _, kind := range kinds {
		_, informerErr := p.manager.GetCache().GetInformer(ctx, kind)
		err = errors.Join(err, informerErr)
	}
	return err
}

func (p *parts) wireAutoscaling(ctx context.Context) error {
	p.tracker = &autoscale.Tracker{
		Catalog: autoscale.Catalog{
			Client: p.cached, Credentials: p.credentials, Policy: p.policy, CommonLabels: p.Defaults.CommonLabels,
		},
		Store: &jobs.Store{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark},
	}
	err := errors.Join(
		p.tracker.Setup(p.manager),
		(&autoscale.Healer{
			Tracker: p.tracker, QuietAfter: p.JobQuietAfter, DiscoveryInterval: p.DiscoveryInterval,
		}).Setup(p.manager),
		(&autoscale.Reconciler{
			Tracker: p.tracker, SyncPeriod: p.SyncPeriod, DefaultScaleDownDelay: p.ScaleDownDelay,
		}).Setup(p.manager))
	if p.ReceiverAddr == "" {
		return err
	}
	return errors.Join(err,
		p.cacheEverywhere(ctx, &corev1.ConfigMap{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
			&v1alpha1.RunnerDeployment{}),
		p.manager.Add(p.server.receiver(jobs.Receiver{Secret: []byte(p.ReceiverSecret), Record: p.tracker.Record})))
}

func (p *parts) wirePools(ctx context.Context) error {
	pods, err := corev1client.NewForConfigAndClient(p.manager.GetConfig(), p.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	engine := &pool.Engine{
		Client: p.cached, Events: p.manager.GetEventRecorder("paddock"), Registry: p.registry,
		Accounts: account.NewChecker(p.cached, p.ProvideServiceAccount), JobLink: p.tracker.Link,
		Policy: p.policy, Installation: p.installation, Defaults: p.Defaults, Settings: p.Pool,
		Logs: podlog.Reader{Pods: pods},
	}
	p.engine = engine
	engine.Tokens = &token.Keeper{
		Client: p.cached, Live: p.live, Credentials: p.credentials, Registry: p.registry, Policy: p.policy,
		Installation: p.installation,
		MinLife:      p.TokenMinLife, Retention: p.TokenRetention, Notify: engine.Wake,
	}
	status := pool.NewStatusWriter(p.cached)
	err = errors.Join(
		engine.Setup(ctx, p.manager),
		engine.Tokens.Setup(p.manager),
		(&statefulset.Reconciler{Engine: engine, Status: status}).Setup(p.manager),
		runner.Reconciler{Engine: engine}.Setup(p.manager),
		runner.ReplicaSetReconciler{Engine: engine, Status: status}.Setup(ctx, p.manager),
		runner.DeploymentReconciler{Client: p.cached, Policy: p.policy, Status: status}.Setup(ctx, p.manager),
		pod.Loose{Engine: engine}.Setup(p.manager))
	if p.ProvideServiceAccount {
		err = errors.Join(err,
			(&account.Provider{Client: p.cached, Policy: p.policy, Installation: p.installation}).Setup(p.manager))
	}
	return err
}

func (p *parts) wireCleanUp(ctx context.Context) error {
	return errors.Join(
		(&pod.Reconciler{
			Client: p.cached, Live: p.live, Events: p.manager.GetEventRecorder("paddock"), Installation: p.installation,
			Settings: p.Pod, Pools: p.engine,
		}).Setup(p.manager),
		(&legacy.Reconciler{
			Client: p.cached, Live: p.live, Registry: p.registry, Policy: p.policy, Pods: p.Pod,
			InstalledAt: installedAt(ctx, p.live, p.Namespace, p.installation), Interval: p.Registry.PollInterval,
			StartDeadline: p.Pool.StartDeadline,
		}).Setup(p.manager),
		p.manager.Add(&sweep.Sweeper{
			Client: p.cached, Registry: p.registry, Credentials: p.credentials, Installation: p.installation,
			Interval: p.SweepInterval,
		}))
}
