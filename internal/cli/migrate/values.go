package migrate

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

func (p *planner) planValues() {
	p.plan.Values, p.home = arcvalues.Values{}, p.chooseHome()
	switch c := p.mainController(); {
	case c == nil && p.Paddock == nil:
		p.note(`No controller of ARC's is there to take values from; if you have its values, give them to ` +
			`"paddock convert values"`)
	case c == nil:
	case p.Paddock == nil:
		p.takeValues(c)
	default:
		p.addValues(c)
	}
	if p.Paddock == nil && !p.HasCertManager {
		arcvalues.Set(p.plan.Values, "certManagerEnabled", false)
	}
	for _, c := range p.leaving {
		if p.isPicked(c) {
			p.keepPicked(c)
		}
	}
	objects := p.moving()
	hasSets := slices.ContainsFunc(objects, func(object client.Object) bool { return modeOf(object) == ScaleSets }) ||
		slices.ContainsFunc(p.leaving, func(c *Controller) bool { return c.Mode == ScaleSets })
	if hasSets && (p.Paddock == nil || !p.Paddock.IsOn(inventory.SettingScaleSets)) {
		arcvalues.Set(p.plan.Values, "scaleSets.enabled", true)
	}
	const grants = "rbac.allowGrantingKubernetesContainerModePermissions"
	if slices.ContainsFunc(objects, needsAccount) && !arcvalues.Get[bool](p.current(), grants) {
		arcvalues.Set(p.plan.Values, grants, true)
	}
	if p.OptIn != v1alpha1.DefaultOptInValue && p.Paddock == nil {
		p.plan.Values["optInValue"] = p.OptIn
	}
	p.allowHosts(objects)
}

func (p *planner) current() arcvalues.Values {
	if p.Paddock == nil {
		return p.plan.Values
	}
	return p.Paddock.Values
}

// chooseHome prefers ARC's own namespace, where the Secrets and ConfigMaps that its values name are.
// That of a controller for one team will not do, since the team may be able to read its Secrets.
func (p *planner) chooseHome() string {
	switch main := p.mainController(); {
	case p.Paddock != nil:
		return p.Paddock.Namespace()
	case main != nil && (main.Watches == "" || len(p.Controllers) == 1):
		return main.Namespace
	default:
		return "paddock-system"
	}
}

// mainController is the one whose values Paddock takes. The legacy mode has more that matter.
func (p *planner) mainController() *Controller {
	if len(p.leaving) == 0 {
		return nil
	}
	return p.leaving[max(slices.IndexFunc(p.leaving, func(c *Controller) bool { return c.Mode == Legacy }), 0)]
}

// converted are the controller's values as Paddock's, without any credential.
func (c *Controller) converted() (_ arcvalues.Values, notes []string) {
	result := arcvalues.Convert(arcvalues.Clone(c.values))
	// The cluster shows whether these are needed.
	arcvalues.Take(result.Values, arcvalues.DockerDaemon)
	arcvalues.Take(result.Values, arcvalues.TeamsTrust)
	for _, note := range result.Notes {
		if note.IsError {
			arcvalues.Take(result.Values, strings.Split(note.Path, "[")[0])
			note.Text = "left out, since it cannot be read; " + note.Text
		}
		if note.Path != "" {
			notes = append(notes, note.Path+": "+note.Text)
		}
	}
	for _, path := range arcvalues.RemoveSecrets(result.Values) {
		notes = append(notes, path+": left out, since it may hold a credential; add it to the values yourself")
	}
	if c.HelmRelease == "" {
		notes = append(notes, fmt.Sprintf(`%s is no release of ARC's own chart, so its values come from its `+
			`Deployment; for the rest, such as an Ingress, give your own file to "paddock convert values"`, c))
	}
	return result.Values, notes
}

// takeValues is for a new installation.
func (p *planner) takeValues(c *Controller) {
	p.plan.Values, p.plan.Notes = c.converted()
	if len(p.Controllers) > 1 {
		// They name ARC's own objects, or limit Paddock to the first team.
		for _, path := range []string{"scope", "nameOverride", "fullnameOverride", "leaderElectionId"} {
			arcvalues.Take(p.plan.Values, path)
		}
		p.note("The values are those of %s; the other controllers' are not merged in", c)
	}
	if p.home != c.Namespace {
		p.note("Copy any other Secret or ConfigMap that the values name from namespace %s to %s", c.Namespace, p.home)
	}
	if arcvalues.Take(p.plan.Values, "authSecret.create"); p.isPicked(c) {
		arcvalues.Take(p.plan.Values, "authSecret")
	} else {
		p.keepOwn(c)
	}
	p.keepReceiversSecret(c)
}

func (p *planner) keepReceiversSecret(c *Controller) {
	arcvalues.Take(p.plan.Values, "githubWebhookServer.secret.create")
	p.keepSecret(c, c.receiver, "githubWebhookServer.secret.name", "paddock-webhook")
}

// poolDefaults are the values that shape the pools of the legacy mode.
var poolDefaults = []string{
	"image.actionsRunnerRepositoryAndTag", "image.dindSidecarRepositoryAndTag", "image.actionsRunnerImagePullSecrets",
	"dockerRegistryMirror", "dockerGID", "commonRunnerLabels", "runner", "syncPeriod", "defaultScaleDownDelay",
}

// addValues gives an installation what it lacks for the controller's pools, unless that would change its own.
func (p *planner) addValues(c *Controller) {
	values, notes := c.converted()
	p.plan.Notes = notes
	hasPools := slices.ContainsFunc(p.namespacesOf(Legacy), p.hasOptedIn)
	for _, path := range poolDefaults {
		switch theirs, ours := arcvalues.Take(values, path), arcvalues.Get[any](p.Paddock.Values, path); {
		case theirs == nil, reflect.DeepEqual(theirs, ours):
		case ours != nil || hasPools:
			p.note("%s: Paddock keeps its own, which differs from that of %s", path, c)
		default:
			arcvalues.Set(p.plan.Values, path, theirs)
		}
	}
	const receiver = "githubWebhookServer"
	switch {
	case !arcvalues.Get[bool](values, receiver+".enabled"):
	case arcvalues.Get[bool](p.Paddock.Values, receiver+".enabled"):
		p.note("%s: Paddock keeps its own; give the webhook of %s that one's address and secret", receiver, c)
	default:
		p.plan.Values[receiver] = values[receiver]
		p.keepReceiversSecret(c)
	}
	p.note("Paddock is installed already, and keeps its other values, such as those of its own pods")
}

// allowHosts adds the hosts that teams name to those that the operator may call.
func (p *planner) allowHosts(objects []client.Object) {
	hosts := arcvalues.HostsOf(p.current())
	for _, object := range objects {
		for _, address := range p.addressesOf(object) {
			if host, isNew := hosts.Allow(address); isNew {
				p.plan.Values[arcvalues.AllowedHosts] = hosts.List
				p.note("%s: the operator will call %s for namespace %s; remove it if it must not",
					arcvalues.AllowedHosts, host, object.GetNamespace())
			}
		}
	}
}

func (p *planner) addressesOf(object client.Object) (addresses []*url.URL) {
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: credentialOf(object).SecretName()}
	if endpoint, ok := p.Endpoints[key]; ok {
		addresses = []*url.URL{endpoint.API, endpoint.Web}
	}
	if pool := kinds.Of(object); pool != nil {
		github, _ := url.Parse(pool.Config.Route.URL)
		addresses = append(addresses, github)
		for _, variable := range pool.Proxy.Variables() {
			server := cmp.Or(pool.Proxy.Server(variable), &githubv1alpha1.ProxyServer{})
			addresses = append(addresses, server.Address())
		}
	}
	return slices.DeleteFunc(addresses, func(address *url.URL) bool { return address == nil || address.Host == "" })
}
