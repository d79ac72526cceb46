package operator

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/base/fairshare"
	"github.com/paddock/paddock/internal/base/lease"
	"github.com/paddock/paddock/internal/base/version"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/reconcile/demand/tracker"
	"github.com/paddock/paddock/reconcile/owners/direct"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/webhook"
	"github.com/paddock/paddock/webhook/guard"
	"github.com/paddock/paddock/webhook/inject"
)

// parts are the controllers of one term, and what admission shares with them. Admission uses them from the start,
// and the controllers run once the term has the lease. When it is over, their requests reach nobody.
type parts struct {
	*replica
	term         *lease.Term
	manager      ctrl.Manager
	cache        *termCache
	cached, live client.Client
	policy       namespaces.Reader
	credentials  *credentials.Store
	registry     *registry.Hub
	tracker      *tracker.Tracker
	engine       *pool.Engine
	scaleSets    *direct.Reconciler
	webhooks     map[string]http.Handler
}

// renewParts makes the parts of the next term. After the first time it needs no answer from the API server.
func (r *replica) renewParts(ctx context.Context) error {
	p := &parts{replica: r, term: lease.NewTerm()}
	ctx = p.term.Bound(ctx)
	p.cache = &termCache{Cache: r.base.GetCache(), term: ctx, indexed: r.indexed}
	if err := p.connect(); err != nil {
		return err
	}
	if err := p.wire(ctx); err != nil {
		return err
	}
	r.current.Store(p)
	return nil
}

// connect makes the term's manager and its clients.
func (p *parts) connect() (err error) {
	config, mapper := rest.CopyConfig(p.outside.Cluster), p.base.GetRESTMapper()
	config.Wrap(p.term.Fence)
	fairshare.Limit(config)
	options := ctrl.Options{
		Scheme:         Scheme(),
		NewCache:       func(*rest.Config, cache.Options) (cache.Cache, error) { return p.cache, nil },
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return mapper, nil },
	}
	options.Metrics.BindAddress, options.Controller.SkipNameValidation = "0", new(true)
	if p.manager, err = ctrl.NewManager(config, options); err != nil {
		return err
	}
	p.cached = &carefulClient{
		Client: p.manager.GetClient(), events: p.manager.GetEventRecorder("paddock"), told: expiring.NewExpiring(),
		policy: namespaces.Reader{Settings: policy.Settings{OptIn: p.OptIn, Namespaces: p.WatchNamespaces}},
	}
	p.live, err = client.New(config, client.Options{Scheme: Scheme(), Mapper: mapper})
	return err
}

func (p *parts) wire(ctx context.Context) error {
	p.policy.Settings = p.Policy()
	p.policy.DefaultAllowedScopes = v1alpha1.ParseAllowedScopes(p.DefaultAllowedScopes)
	p.policy.Namespaces, p.policy.IsUninstalling = p.WatchNamespaces, p.leaving.IsOn
	p.credentials = &credentials.Store{
		Reader: p.live, Own: p.Credential,
		OwnSecret:    types.NamespacedName{Namespace: p.Namespace, Name: p.CredentialSecret},
		AllowedHosts: p.AllowedHosts, Refresh: p.CredentialRefresh, Options: p.GitHub,
	}
	p.credentials.Options.UserAgent, p.credentials.Options.Transport = version.UserAgent, p.outside.GitHub
	if p.LeaderElection {
		p.credentials.Options.Elected, p.credentials.Options.Fence = p.term.Won(), p.term.Fence
	}
	p.registry = registry.NewHub(ctx, p.credentials, p.installation, p.Registry)
	return errors.Join(p.wireAutoscaling(), p.cacheForReceiver(ctx), p.wirePools(ctx), p.wireAdmission(ctx),
		p.wireUninstall(), p.wireCertificate())
}

func (p *parts) wireCertificate() error {
	if p.SelfManagedTLS == "" {
		return nil
	}
	return certs.SelfManaged{
		Secret: types.NamespacedName{Namespace: p.Namespace, Name: p.SelfManagedTLS}, Dir: p.CertDir,
		DNSNames: p.ServiceNames, WebhookConfiguration: p.WebhookConfiguration,
	}.Setup(p.manager)
}

// cacheEverywhere has replicas that do not lead fill their cache before they are ready, rather than in a first request.
func (p *parts) cacheEverywhere(ctx context.Context, kinds ...client.Object) (err error) {
	for _, kind := range kinds {
		_, informerErr := p.manager.GetCache().GetInformer(ctx, kind)
		err = errors.Join(err, informerErr)
	}
	return err
}

// wireAdmission comes after wirePools, whose view of pods and nodes the guard shares.
func (p *parts) wireAdmission(ctx context.Context) error {
	admission := &webhook.Admission{
		Cache: p.cached, Live: p.direct, Policy: p.policy, HasReceiver: p.ReceiverAddr != "", DryRuns: p.direct,
		Injector: inject.Injector{Installation: p.installation, Defaults: p.Defaults}, Credentials: p.credentials,
		CacheCAFile: p.CacheCAFile,
	}
	busy := &guard.Guard{
		Client: p.base.GetClient(), Live: p.direct, Registry: p.registry, Policy: p.policy,
		Installation: p.installation, Drained: p.drained,
		WaitLimit: p.Pool.BusyWaitLimit, StartDeadline: p.Pool.StartDeadline, Interruptions: p.Interruptions,
		Witness: p.engine.Witness, Budgets: p.engine.Budgets, Nodes: p.engine.Nodes, Jobs: p.engine.Jobs,
		Examiner: p.engine.Examiner, InstalledAt: p.installedAt, ServesScaleSets: p.ScaleSets,
	}
	p.webhooks = webhook.Handlers(admission, busy)
	return errors.Join(busy.Setup(ctx, p.manager.GetCache()),
		p.cacheEverywhere(ctx, &corev1.Namespace{}, &corev1.LimitRange{}))
}
