package v1alpha1

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ScopeKind is the level at which a runner registers.
type ScopeKind string

// The scope kinds, spelled as their config fields.
const (
	ScopeRepository   ScopeKind = "repository"
	ScopeOrganization ScopeKind = "organization"
	ScopeEnterprise   ScopeKind = "enterprise"
)

const enterprisePrefix = "enterprises/"

// Scope is where a runner registers. Its name is in lower case, since GitHub ignores case.
// +kubebuilder:object:generate=false
type Scope struct {
	Kind ScopeKind
	Name string
}

// NewScope returns the scope of that kind and name.
func NewScope(kind ScopeKind, name string) Scope {
	return Scope{Kind: kind, Name: strings.ToLower(name)}
}

// Scope is the config's scope. It is meaningful once the config is valid.
func (c *RunnerConfig) Scope() Scope {
	switch {
	case c.Repository != "":
		return NewScope(ScopeRepository, c.Repository)
	case c.Organization != "":
		return NewScope(ScopeOrganization, c.Organization)
	default:
		return NewScope(ScopeEnterprise, c.Enterprise)
	}
}

// String is the scope's path on GitHub's web site, which is also its spelling in allowed-scopes.
func (s Scope) String() string {
	if s.Kind == ScopeEnterprise {
		return enterprisePrefix + s.Name
	}
	return s.Name
}

// ParseScope is the inverse of Scope.String.
func ParseScope(text string) Scope {
	text = strings.ToLower(text)
	if slug, ok := strings.CutPrefix(text, enterprisePrefix); ok {
		return NewScope(ScopeEnterprise, slug)
	}
	if strings.Contains(text, "/") {
		return NewScope(ScopeRepository, text)
	}
	return NewScope(ScopeOrganization, text)
}

var (
	ownerPattern      = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,99}$`)
	repositoryPattern = regexp.MustCompile(`^[a-z0-9_.-]{1,100}$`)
)

// IsValid reports whether GitHub could have such a scope. Only valid scopes go into URLs.
func (s Scope) IsValid() bool {
	if s.Kind != ScopeRepository {
		return ownerPattern.MatchString(s.Name)
	}
	owner, name, _ := strings.Cut(s.Name, "/")
	return ownerPattern.MatchString(owner) && owner+"/" != enterprisePrefix &&
		repositoryPattern.MatchString(name) && name != "." && name != ".." && !strings.HasSuffix(name, ".git")
}

// AllowedScopes is a list of scope patterns, in which * stays within one segment.
// +kubebuilder:object:generate=false
type AllowedScopes []string

// ParseAllowedScopes splits the annotation's value at commas and white space.
func ParseAllowedScopes(text string) AllowedScopes { return splitList(text) }

// Allows reports whether a pattern matches the scope.
func (a AllowedScopes) Allows(scope Scope) bool {
	owner, name, _ := strings.Cut(scope.Name, "/")
	for _, text := range a {
		pattern := ParseScope(text)
		ownerGlob, nameGlob, _ := strings.Cut(pattern.Name, "/")
		if pattern.Kind == scope.Kind && matchGlob(ownerGlob, owner) && matchGlob(nameGlob, name) {
			return true
		}
	}
	return false
}

// Overlaps reports whether runners of the two lists could be offered the same job. An organization's runners
// get its repositories' jobs, and nothing here tells which organizations an enterprise has.
func (a AllowedScopes) Overlaps(b AllowedScopes) bool {
	return anyPair(a, b, func(first, second string) bool {
		x, y := ParseScope(first), ParseScope(second)
		xOwner, xName, _ := strings.Cut(x.Name, "/")
		yOwner, yName, _ := strings.Cut(y.Name, "/")
		if (x.Kind == ScopeEnterprise) != (y.Kind == ScopeEnterprise) {
			return true
		}
		return globsOverlap(xOwner, yOwner) && globsOverlap(cmp.Or(xName, "*"), cmp.Or(yName, "*"))
	})
}

// malformed remarks on an entry that can match nothing, or is empty. The other entries still hold.
func (a AllowedScopes) malformed() string {
	for _, entry := range a {
		if !ParseScope(strings.ReplaceAll(entry, "*", "x")).IsValid() {
			// It may be a clone URL with a password, so it is not repeated.
			return fmt.Sprintf(" (an entry of the annotation %s is no scope; write them as acme, acme/app, "+
				"acme/web-* or enterprises/big)", AnnotationAllowedScopes)
		}
	}
	return ""
}

// Repositories are the entries that name repositories.
func (a AllowedScopes) Repositories() AllowedScopes {
	return slices.DeleteFunc(slices.Clone(a), func(entry string) bool {
		return ParseScope(entry).Kind != ScopeRepository
	})
}
