package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/cli/arcvalues"
)

// isPicked reports whether the controller's credential becomes one that its namespaces pick, and not Paddock's
// own. That is so for one team's among several, and where Paddock is installed and may have one already.
func (p *planner) isPicked(c *Controller) bool {
	return c != nil && c.credential.Name != "" && (c.Watches != "" && len(p.Controllers) > 1 || p.Paddock != nil)
}

func (c *Controller) pickedSecret() string {
	return hash.Shorten("github-"+cmp.Or(c.Watches, c.Name), 63)
}

// credentialKeys are the parts of a credential that ARC keeps outside its Secret.
type credentialKeys struct {
	User          string `json:"github_basicauth_username,omitempty"`
	EnterpriseURL string `json:"github_enterprise_url,omitempty"`
	APIURL        string `json:"github_url,omitempty"`
	RunnerURL     string `json:"github_runner_url,omitempty"`
}

func (c *Controller) user() string {
	return arcvalues.Get[string](c.values, "authSecret.github_basicauth_username")
}

// keepPicked always gives the copy an address, so that the credential is never sent to another GitHub.
func (p *planner) keepPicked(c *Controller) {
	values, _ := c.converted()
	keys := credentialKeys{User: c.user(), EnterpriseURL: arcvalues.Get[string](values, "githubEnterpriseServerURL")}
	if keys.EnterpriseURL == "" {
		keys.APIURL = cmp.Or(arcvalues.Get[string](values, "githubURL"), "https://api.github.com/")
		keys.RunnerURL = arcvalues.Get[string](values, "runnerGithubURL")
	}
	p.copySecret(c, c.credential.Name, c.pickedSecret(), v1alpha1.LabelCredential+`: \"true\"`)
	p.addKeys(c.pickedSecret(), keys)
}

// keepOwn makes the controller's credential Paddock's own.
func (p *planner) keepOwn(c *Controller) {
	const copyName = "paddock-github"
	secret := c.credential
	secret.GoesWithARC = secret.GoesWithARC || c.user() != "" // The user is added to a copy, not to ARC's own.
	if p.keepSecret(c, secret, "authSecret.name", copyName); secret.Name != "" && c.user() != "" {
		p.addKeys(copyName, credentialKeys{User: c.user()})
	}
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

// copySecret never shows the data. The names are those of objects, so they need no quotes.
func (p *planner) copySecret(c *Controller, from, to, label string) {
	p.copies = append(p.copies, fmt.Sprintf(`%[1]s -n %s get secret %s -o jsonpath='`+
		`{"apiVersion: v1\nkind: Secret\nmetadata: {name: %s, labels: {%s}}\ndata: "}{.data}' | `+
		`%[1]s -n %[6]s apply --server-side -f -`, p.kubectl(), c.Namespace, from, to, label, p.home))
}

func (p *planner) addKeys(secret string, keys credentialKeys) {
	patch, _ := json.Marshal(map[string]credentialKeys{"stringData": keys}) // Plain data always encodes.
	p.copies = append(p.copies,
		fmt.Sprintf("%s -n %s patch secret %s -p %s", p.kubectl(), p.home, secret, quoted(string(patch))))
}
