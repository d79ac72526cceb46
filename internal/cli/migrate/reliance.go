package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/report/inventory"
)

// This file asks by name for what ARC gave unasked, wherever the cluster shows that jobs may rely on it.

// readBindings notes who has been given rights, by the names of users and groups.
func (s *Survey) readBindings(ctx context.Context, cluster client.Reader) error {
	add := func(subjects []rbacv1.Subject, home string) {
		for _, subject := range subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				subject.Name = "system:serviceaccount:" + cmp.Or(subject.Namespace, home) + ":" + subject.Name
			}
			s.Bound.Insert(subject.Name)
		}
	}
	return errors.Join(
		inventory.Each(ctx, cluster, &rbacv1.RoleBindingList{}, func(b *rbacv1.RoleBinding) {
			add(b.Subjects, b.Namespace)
		}),
		inventory.Each(ctx, cluster, &rbacv1.ClusterRoleBindingList{}, func(b *rbacv1.ClusterRoleBinding) {
			add(b.Subjects, "")
		}))
}

// arrives is false of a namespace that Paddock serves already, whose jobs do without what ARC gave.
func (p *planner) arrives(namespace string) bool {
	return p.moves(namespace) && (p.Paddock == nil || !p.hasOptedIn(namespace))
}

// arriving are the pools that users have written in the namespaces that arrive.
func (p *planner) arriving() (pools []inventory.Pool) {
	for _, object := range p.moving() {
		if pool, isPool := inventory.PoolOf(object); isPool && p.arrives(pool.Namespace) && isWritten(object) {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (p *planner) edit(pool inventory.Pool, edit inventory.Edit) {
	// ARC's CRDs would drop a field of Paddock's, and once Paddock runs, a job may start without it.
	crds := p.kubectl() + " apply --server-side --force-conflicts -f manifests/base/crds.yaml"
	if edit.IsConfig && p.Paddock == nil && !slices.Contains(p.edits, crds) {
		p.edits = slices.Insert(p.edits, 0, crds)
	}
	p.edits = append(p.edits, pool.Command(p.kubectl(), edit))
}

// keepRoot edits each pool where the chart's value would also give root to jobs that do without.
func (p *planner) keepRoot() {
	pools := slices.DeleteFunc(p.arriving(), func(pool inventory.Pool) bool { return !pool.TakesDefaultDaemon("") })
	switch {
	case len(pools) == 0:
	case p.Paddock != nil && p.Paddock.Setting(inventory.SettingDockerDaemon) == string(v1alpha1.DockerRoot):
	case p.Paddock != nil && slices.ContainsFunc(slices.Collect(maps.Keys(p.Namespaces)), p.hasOptedIn):
		for _, pool := range pools {
			p.edit(pool, inventory.AskForRoot)
		}
		p.note("%s: Paddock's stays rootless, and a step gives dockerDaemon: Root to the pools that had it, "+
			"so their jobs are root on their nodes; leave out those that can do without", arcvalues.DockerDaemon)
	default:
		p.plan.Values[arcvalues.DockerDaemon] = string(v1alpha1.DockerRoot)
		p.note("%s: Root, as under ARC: %s", arcvalues.DockerDaemon, arcvalues.RootExposes)
	}
}

// keepSharedScopes lets the teams share their scopes if one of them would otherwise stall.
func (p *planner) keepSharedScopes() {
	settings, served := p.Settings, map[string]policy.Grant{}
	if p.Paddock != nil {
		if p.Paddock.IsOn(inventory.SettingTeamsTrust) {
			return
		}
		settings.DefaultAllowedScopes = p.Paddock.DefaultScopes()
	}
	for name, stored := range p.Namespaces {
		if p.hasOptedIn(name) {
			served[name] = policy.GrantOf(settings.Of(stored))
		}
	}
	for _, n := range p.plan.Namespaces {
		if n.Moves {
			moved := n.after(p.Namespaces[n.Name])
			moved.Labels = map[string]string{v1alpha1.LabelOptIn: p.OptIn}
			served[n.Name] = policy.GrantOf(settings.Of(moved))
		}
	}
	if sharing := p.sharing(served); len(sharing) > 0 {
		p.plan.Values[arcvalues.TeamsTrust] = true
		p.note("%s: true, for %s, as under ARC: %s", arcvalues.TeamsTrust,
			strings.Join(sharing, ", "), arcvalues.TrustExposes)
	}
}

// sharing names, in order, the namespaces that expose another, where one of the two arrives.
func (p *planner) sharing(grants map[string]policy.Grant) (found []string) {
	names := slices.Sorted(maps.Keys(grants))
	all, scopes := make([]policy.Grant, len(names)), make([]v1alpha1.AllowedScopes, len(names))
	arrives := make([]bool, len(names))
	for i, name := range names {
		all[i], scopes[i], arrives[i] = grants[name], grants[name].Scopes, p.arrives(name)
	}
	neighbors := policy.NewNeighbors(scopes)
	for i, name := range names {
		if slices.ContainsFunc(neighbors.Of(scopes[i]), func(other int) bool {
			return other != i && (arrives[i] || arrives[other]) && all[i].Exposes(all[other])
		}) {
			found = append(found, name)
		}
	}
	return found
}

// keepAccountTokens cannot see a token's uses outside the cluster, so it names the pools for which it keeps none.
func (p *planner) keepAccountTokens() {
	var kept, dropped []string
	for _, pool := range p.arriving() {
		switch name := pool.Namespace + "/" + pool.Name; {
		case !pool.HadAccountToken():
		case p.Bound.Has("system:serviceaccount:" + pool.Namespace + ":default"),
			p.Bound.Has("system:serviceaccounts:" + pool.Namespace):
			p.edit(pool, pool.AskForAccountToken())
			kept = append(kept, name)
		default:
			dropped = append(dropped, name)
		}
	}
	if len(kept) > 0 {
		p.note("The service account default has rights beside %s, so a step keeps its token in those pools; "+
			"each of their jobs can use those rights, so leave out the pools that need none", strings.Join(kept, ", "))
	}
	if len(dropped) > 0 {
		p.note("The jobs of %s lose the token of the service account default, which no role binding names; "+
			"where they log in with it elsewhere, as at Vault, set automountServiceAccountToken: true, "+
			"which in kubernetes mode goes in jobPodTemplate", strings.Join(dropped, ", "))
	}
}

// withoutToken is for the pool's finding, and never a step, since the plan cannot tell whether an image needs it.
func (p *planner) withoutToken(object client.Object, defaultImage string) []string {
	pool, isPool := inventory.PoolOf(object)
	if !isPool || !p.arrives(pool.Namespace) || pool.MayStallWithoutToken(defaultImage) == "" {
		return nil
	}
	return []string{fmt.Sprintf("its runner container gets no registration token, and %s; to cure that, set "+
		"imageFlavor: SelfRegistering once Paddock runs, which lets each job register runners for the whole scope",
		pool.MayStallWithoutToken(defaultImage))}
}
