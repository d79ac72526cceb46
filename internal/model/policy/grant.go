package policy

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// AnyHost stands for the GitHub of a credential that cannot be read, which may turn out to be any.
const AnyHost = "*"

// Grant is what a namespace may do with the operator's credentials. The JSON form is stored in clusters.
type Grant struct {
	// Scopes are sorted.
	Scopes v1alpha1.AllowedScopes `json:"scopes"`
	Reach  Reach                  `json:"reach,omitempty"`
	// Credential is the Secret that it has picked, and Host that one's GitHub. Both are empty for the operator's own.
	Credential string `json:"credential,omitempty"`
	Host       string `json:"host,omitempty"`
}

// Reach is which of its scopes' jobs a namespace's runners can ask for.
type Reach string

// The reaches, from the widest.
const (
	AllJobs Reach = ""
	// SomeGroups is no limit in a repository, whose runners belong to no group.
	SomeGroups Reach = "groups"
	SomeLabels Reach = "labels"
)

func reachOf(p v1alpha1.Policy) Reach {
	limits := func(patterns v1alpha1.Patterns) bool {
		return patterns != nil &&
			!slices.ContainsFunc(patterns, func(p string) bool { return strings.Trim(p, "*") == "" })
	}
	switch {
	case limits(p.AllowedLabels):
		return SomeLabels
	case limits(p.AllowedGroups):
		return SomeGroups
	default:
		return AllJobs
	}
}

// GrantOf is a namespace's grant, as far as the namespace alone tells. It has no scopes if it is not served.
func GrantOf(n Namespace) Grant {
	if !n.OptedIn || n.Terminating {
		return Grant{}
	}
	grant := Grant{Reach: reachOf(n.Policy), Credential: n.Credential}
	if n.Credential != "" {
		grant.Host = AnyHost
	}
	for _, entry := range n.AllowedScopes {
		if v1alpha1.ParseScope(strings.ReplaceAll(entry, "*", "x")).IsValid() {
			grant.Scopes = append(grant.Scopes, entry)
		}
	}
	slices.Sort(grant.Scopes)
	return grant
}

// Exposes reports whether the runners of one of two namespaces could take the jobs that are meant for the other's.
func (g Grant) Exposes(other Grant) bool {
	atSameHost := g.Host == other.Host || g.Host == AnyHost || other.Host == AnyHost
	return atSameHost && (g.openScopes().Overlaps(other.Scopes) || other.openScopes().Overlaps(g.Scopes))
}

// openScopes are those in which the namespace could take any job.
func (g Grant) openScopes() v1alpha1.AllowedScopes {
	switch g.Reach {
	case SomeLabels:
		return nil
	case SomeGroups:
		return g.Scopes.Repositories()
	default:
		return g.Scopes
	}
}

// in is the part of the grant that is for one scope.
func (g Grant) in(scope v1alpha1.Scope) Grant {
	isAllowed := g.Scopes.Allows(scope)
	if g.Scopes = nil; isAllowed {
		g.Scopes = v1alpha1.AllowedScopes{scope.String()}
	}
	return g
}

func (g Grant) equal(other Grant) bool {
	return slices.Equal(g.Scopes, other.Scopes) && g.Reach == other.Reach &&
		g.Credential == other.Credential && g.Host == other.Host
}
