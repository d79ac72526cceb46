package tracker

import (
	"context"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// site is the GitHub at which a pool's runners register, and whether the pool may get its scope's jobs from there.
// Anyone can write a scope into a spec, or a host into a Secret, and must not get jobs by that.
func (t *Tracker) site(ctx context.Context, p *Scaled) (host credentials.Host, mayServe bool) {
	host, isKnown := t.hostOf(ctx, p.runnersCredential())
	if !isKnown || len(p.Team.Denials(p.Target.Config)) > 0 {
		return host, false
	}
	return host, !p.HasOwnCredential() || t.isGranted(ctx, p, host) || t.hasShownAccess(p, host)
}

func (t *Tracker) hostOf(ctx context.Context, credential credentials.Ref) (_ credentials.Host, isKnown bool) {
	host, isKnown, pending := t.Credentials.Host(ctx, credential)
	if pending != nil {
		go func() {
			<-pending
			t.wake()
		}()
	}
	return host, isKnown
}

// isGranted reports whether an administrator has allowed the namespace the pool's scope at that GitHub.
func (t *Tracker) isGranted(ctx context.Context, p *Scaled, host credentials.Host) bool {
	scope := p.Target.Config.Scope()
	if !p.Team.AllowedScopes.Allows(scope) || p.Team.SharingDenial(scope, "") != "" {
		return false
	}
	granted, isKnown := t.hostOf(ctx, p.credential(nil))
	return isKnown && granted == host
}

// hasShownAccess reports whether that GitHub has listed the scope's runners for the pool's own credential, or has
// given it a scale set there.
func (t *Tracker) hasShownAccess(p *Scaled, host credentials.Host) bool {
	if p.HasSet() { // Such runners are in no list.
		return t.Sets.HasSetIn(p.runnersCredential(), p.Target.Config.Scope())
	}
	list := t.Registry.Scope(registry.KeyOf(p.Namespace, p.Target.Config))
	hasAnswered := func() bool {
		sighting := list.Sighting("")
		return !sighting.At.IsZero() && t.Credentials.HostAt(sighting.Host) == host
	}
	if !hasAnswered() {
		list.AfterNextList(poolkey.Group{Namespace: p.Namespace, Kind: v1alpha1.KindAutoscaler}, t.wake)
	}
	return hasAnswered()
}

// HasOwnCredential is true if the target names a Secret of its team.
func (p *Scaled) HasOwnCredential() bool {
	return p.Target.Config.GitHubAPICredentialsFrom.SecretName() != ""
}

// hostsOfLinks returns a function that tells the GitHub of a job from its link. It remembers its answers, since a
// backlog has many jobs and few hosts, so it is for one round only.
func (t *Tracker) hostsOfLinks() func(link string) string {
	known := map[string]credentials.Host{"": credentials.OwnHost}
	return func(link string) string {
		_, rest, _ := strings.Cut(link, "://")
		name, _, _ := strings.Cut(rest, "/")
		if _, isKnown := known[name]; !isKnown {
			known[name] = t.Credentials.HostAt(link)
		}
		return string(known[name])
	}
}
