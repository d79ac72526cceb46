package operator

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/version"
	"github.com/paddock/paddock/reconcile/autoscale"
	"github.com/paddock/paddock/reconcile/pool"
)

// parts are what admission and the controllers share.
type parts struct {
	*Options
	manager      ctrl.Manager
	cached, live client.Client
	server       *server
	installation runnerpod.Installation
	installedAt  time.Time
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
		installation: installation, installedAt: installedAt(ctx, live, o.Namespace, installation),
	}
	p.policy = o.Policy()
	p.policy.DefaultAllowedScopes = v1alpha1.ParseAllowedScopes(o.DefaultAllowedScopes)
	p.policy.Namespaces = o.WatchNamespaces
	p.credentials = &credentials.Store{
		Reader: live, Own: o.Credential,
		OwnSecret:    types.NamespacedName{Namespace: o.Namespace, Name: o.CredentialSecret},
		AllowedHosts: o.AllowedHosts, Refresh: o.CredentialRefresh, Options: o.GitHub,
	}
	p.credentials.Options.UserAgent = version.UserAgent
	if o.LeaderElection {
		p.credentials.Options.Elected = manager.Elected()
	}
	if p.credentials.Options.Transport, err = o.githubTransport(); err != nil {
		return err
	}
	p.registry = registry.NewHub(ctx, p.credentials, installation, o.Registry)
	if err := errors.Join(p.wireAutoscaling(), p.wireReceiver(ctx), p.wirePools(ctx), p.wireAdmission(ctx),
		p.wireCleanUp()); err != nil {
		return errors.Join(errors.New("cannot start; are Paddock's CRDs installed?"), err)
	}
	return nil
}

// cacheEverywhere has replicas that do not lead fill their cache before they are ready, rather than in a first request.
func (p *parts) cacheEverywhere(ctx context.Context, kinds ...client.Object) (err error) {
	for _, kind := range kinds {
		_, informerErr := p.manager.GetCache().GetInformer(ctx, kind)
		err = errors.Join(err, informerErr)
	}
	return err
}
