package migrate

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/arcvalues"
	"github.com/paddock/paddock/internal/hash"
)

func (p *planner) planValues() {
	p.plan.Values, p.home = arcvalues.Values{}, p.chooseHome()
	if p.Paddock == nil {
		p.convertValues()
	} else if len(p.leaving) > 0 {
		p.note("Paddock is installed already, and keeps its own values; compare them with what " +
			`"paddock convert values" makes of ARC's`)
	}
	for _, c := range p.leaving {
		if p.isTeams(c) {
			p.copySecret(c, c.credential.Name, c.pickedSecret(), v1alpha1.LabelCredential+": \\\"true\\\"")
		}
	}
	objects := p.moving()
	hasSets := slices.ContainsFunc(objects, func(object client.Object) bool { return modeOf(object) == ScaleSets }) ||
		slices.ContainsFunc(p.leaving, func(c *Controller) bool { return c.Mode == ScaleSets })
	if hasSets && (p.Paddock == nil || !p.Paddock.ServesScaleSets) {
		arcvalues.Set(p.plan.Values, "scaleSets.enabled", true)
	}
	if slices.ContainsFunc(objects, needsAccount) {
		p.turnOn("rbac.allowGrantingKubernetesContainerModePermissions")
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

func (p *planner) turnOn(path string) {
	if !arcvalues.Get[bool](p.current(), path) {
		arcvalues.Set(p.plan.Values, path, true)
	}
}

// chooseHome prefers ARC's own namespace, where the Secrets and ConfigMaps that its values name are.
// That of a controller for one team will not do, since the team may be able to read its Secrets.
func (p *planner) chooseHome() string {
	switch main := p.mainController(); {
	case p.Paddock != nil:
		return p.Paddock.Namespace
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

// isTeams reports whether the controller's credential is one team's among several, and so stays that team's.
func (p *planner) isTeams(c *Controller) bool {
	return c != nil && c.Watches != "" && c.credential.Name != "" && (len(p.Controllers) > 1 || p.Paddock != nil)
}

func (c *Controller) pickedSecret() string { return hash.Shorten("github-"+c.Watches, 63) }

func (p *planner) convertValues() {
	if !p.HasCertManager {
		defer arcvalues.Set(p.plan.Values, "certManagerEnabled", false)
	}
	c := p.mainController()
	if c == nil {
		p.note(`No controller of ARC's is there to take values from; if you have its values, give them to ` +
			`"paddock convert values"`)
		return
	}
	result := arcvalues.Convert(arcvalues.Clone(c.values))
	for _, note := range result.Notes {
		if note.IsError {
			arcvalues.Take(result.Values, strings.Split(note.Path, "[")[0])
			note.Text = "left out, since it cannot be read; " + note.Text
		}
		if note.Path != "" {
			p.note("%s: %s", note.Path, note.Text)
		}
	}
	for _, path := range arcvalues.RemoveSecrets(result.Values) {
		p.note("%s: left out, since it may hold a credential; add it to the values yourself", path)
	}
	arcvalues.Merge(p.plan.Values, result.Values)
	if len(p.Controllers) > 1 {
		// They name ARC's own objects, or limit Paddock to the first team.
		for _, path := range []string{"scope", "nameOverride", "fullnameOverride", "leaderElectionId"} {
			arcvalues.Take(p.plan.Values, path)
		}
		p.note("The values are those of %s; the other controllers' are not merged in", c)
	}
	if c.Release == "" {
		p.note(`Helm has no values for %s, so these come from its Deployment; for the rest, such as an Ingress, `+
			`give your own file to "paddock convert values"`, c)
	}
	if p.home != c.Namespace {
		p.note("Copy any other Secret or ConfigMap that the values name from namespace %s to %s", c.Namespace, p.home)
	}
	if arcvalues.Take(p.plan.Values, "authSecret.create"); p.isTeams(c) {
		arcvalues.Take(p.plan.Values, "authSecret")
	} else {
		p.keepSecret(c, c.credential, "authSecret.name", "paddock-github")
	}
	arcvalues.Take(p.plan.Values, "githubWebhookServer.secret.create")
	p.keepSecret(c, c.receiver, "githubWebhookServer.secret.name", "paddock-webhook")
}

// keepSecret has a value name one of ARC's Secrets, or a copy if Paddock would not find the Secret itself.
func (p *planner) keepSecret(c *Controller, secret Secret, value, copyName string) {
	switch {
	case secret.Name == "":
	case secret.GoesWithARC || p.home != c.Namespace:
		p.copySecret(c, secret.Name, copyName, "")
		arcvalues.Set(p.plan.Values, value, copyName)
	default:
		arcvalues.Set(p.plan.Values, value, secret.Name)
	}
}

// allowHosts adds the hosts that teams name to those that the operator may call.
func (p *planner) allowHosts(objects []client.Object) {
	allowed := slices.Clone(arcvalues.Get[[]any](p.current(), "allowedGitHubHosts"))
	if allowed == nil {
		allowed = []any{"github.com", "api.github.com", "*.ghe.com"}
	}
	for _, object := range objects {
		for _, address := range p.addressesOf(object) {
			host := strings.TrimPrefix(address.Scheme+"://"+address.Host, "https://")
			if !slices.Contains(allowed, any(host)) && !strings.HasSuffix(host, ".ghe.com") {
				allowed = append(allowed, host)
				p.plan.Values["allowedGitHubHosts"] = allowed
				p.note("allowedGitHubHosts: the operator will call %s for namespace %s; remove it if it must not", host,
					object.GetNamespace())
			}
		}
	}
}

func (p *planner) addressesOf(object client.Object) (addresses []*url.URL) {
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: credentialOf(object).SecretName()}
	if endpoint, ok := p.Endpoints[key]; ok {
		addresses = []*url.URL{endpoint.API, endpoint.Web}
	}
	if set, ok := object.(*githubv1alpha1.AutoscalingRunnerSet); ok {
		github, _ := url.Parse(set.Config().Route.URL)
		addresses = append(addresses, github)
		for _, variable := range set.Spec.Proxy.Variables() {
			server := cmp.Or(set.Spec.Proxy.Server(variable), &githubv1alpha1.ProxyServer{})
			addresses = append(addresses, server.Address())
		}
	}
	return slices.DeleteFunc(addresses, func(address *url.URL) bool { return address == nil || address.Host == "" })
}
