package operator

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/reconcile/installation/grants"
	"github.com/paddock/paddock/reconcile/installation/uninstall"
)

// wireGrants returns the policy for whatever hands out tokens, configs or jobs. It also looks at the other namespaces.
func (p *parts) wireGrants() (namespaces.Reader, error) {
	if p.TeamsTrustEachOther {
		return p.policy, nil
	}
	ledger := &namespaces.Ledger{
		Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark,
		Host: p.hostOfPicked, Uses: p.usesOfCredentials,
	}
	keeper := &grants.Reconciler{Ledger: ledger, Refresh: p.CredentialRefresh, Wake: p.cache.tellOf}
	return p.policy.AmongTeams(ledger), keeper.Setup(p.manager)
}

// hostOfPicked waits a moment for a Secret's first read, since a host that is not known overlaps with every other.
func (p *parts) hostOfPicked(ctx context.Context, secret string) string {
	ref := credentials.Ref{Shared: secret}
	host, isKnown, pending := p.credentials.Host(ctx, ref)
	if pending != nil {
		select {
		case <-pending:
			host, isKnown, _ = p.credentials.Host(ctx, ref)
		case <-time.After(time.Second):
		}
	}
	if !isKnown {
		return policy.AnyHost
	}
	return string(host)
}

func (p *parts) usesOfCredentials(ctx context.Context) (uses []policy.Use, _ error) {
	pools, err := inventory.Reader{Cluster: p.cached, WithoutRunners: true, WithoutScaleSets: true}.Read(ctx, "")
	for _, pool := range pools {
		if pool.Config != nil && pool.Config.GitHubAPICredentialsFrom.SecretName() == "" {
			uses = append(uses, policy.Use{Namespace: pool.Namespace, Scope: pool.Config.Scope(), Since: pool.Created})
		}
	}
	return uses, err
}

// wireUninstall comes after wirePools.
func (p *parts) wireUninstall() error {
	finisher := &uninstall.Finisher{Client: p.cached, Switch: p.leaving, Policy: p.policy, Wake: p.cache.tellOf}
	if p.scaleSets != nil {
		finisher.HoldsHelmRelease = p.scaleSets.HoldsHelmRelease
	}
	return finisher.Setup(p.manager)
}
