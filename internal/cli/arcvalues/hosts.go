package arcvalues

import (
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
)

// AllowedHosts is the value that lists the hosts which teams may have the operator call.
const AllowedHosts = "allowedGitHubHosts"

// teamsURL is what a team's values for the chart gha-runner-scale-set have, and its AutoscalingRunnerSet too.
const teamsURL = "githubConfigUrl"

// Hosts is that list as it grows.
type Hosts struct {
	List []any
	// own is the operator's GitHub, which needs no entry.
	own string
}

// HostsOf starts with those of Paddock's values, or else with the chart's default ones.
func HostsOf(values Values) *Hosts {
	h := &Hosts{List: slices.Clone(Get[[]any](values, AllowedHosts))}
	if h.List == nil {
		h.List = []any{"github.com", "api.github.com", "*.ghe.com"}
	}
	return h
}

// hostOf is an address as the list has it, where only a scheme other than https is written.
func hostOf(address *url.URL) string {
	return strings.ToLower(strings.TrimPrefix(address.Scheme+"://"+address.Host, "https://"))
}

// Allow adds the host of an address, unless an entry covers it.
func (h *Hosts) Allow(address *url.URL) (host string, isNew bool) {
	host = hostOf(address)
	covers := func(entry any) bool {
		pattern, _ := entry.(string)
		return credentials.HostMatches(pattern, &url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host)})
	}
	if isNew = host != h.own && !slices.ContainsFunc(h.List, covers); isNew {
		h.List = append(h.List, host)
	}
	return host, isNew
}

// addressesIn are those that the operator calls for a team, if the values are a team's.
func addressesIn(values Values) (addresses []*url.URL) {
	if !has(values, teamsURL) {
		return nil
	}
	github, _ := url.Parse(strings.TrimSpace(Get[string](values, teamsURL)))
	addresses = append(addresses, github)
	for _, path := range []string{"proxy.http.url", "proxy.https.url"} {
		addresses = append(addresses, (&githubv1alpha1.ProxyServer{URL: Get[string](values, path)}).Address())
	}
	return slices.DeleteFunc(addresses, func(address *url.URL) bool { return address == nil || address.Host == "" })
}

// allowHosts adds the hosts that teams name, other than the operator's own GitHub.
func (r *Result) allowHosts(addresses []*url.URL) {
	hosts := HostsOf(r.Values)
	if own, err := url.Parse(Get[string](r.Values, "githubEnterpriseServerURL")); err == nil {
		hosts.own = hostOf(own)
	}
	for _, address := range addresses {
		if host, isNew := hosts.Allow(address); isNew {
			r.Values[AllowedHosts] = hosts.List
			r.Notes = append(r.Notes, Note{Text: AllowedHosts + ": the operator will call " + host +
				", which a team's values name; remove it if it must not"})
		}
	}
}
