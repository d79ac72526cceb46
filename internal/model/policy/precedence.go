package policy

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/paddock/paddock/api/v1alpha1"
)

// MaxVersions bounds the history of a namespace whose grant keeps changing while it overlaps with another's.
const MaxVersions = 16

// Precedence is the order in which namespaces came by their grants, by name. Kubernetes keeps no time for an
// annotation, and a namespace's age says nothing about when it was given a scope.
// The JSON form is stored in clusters. A value is never changed.
type Precedence map[string]Tenure

// Tenure is one namespace's grants, the present one last. Earlier ones are kept while they may decide an overlap.
type Tenure struct {
	UID      types.UID `json:"uid"`
	Versions []Version `json:"versions"`
}

// Version is a grant, and its place among the changes of all namespaces.
type Version struct {
	Grant
	Turn int `json:"turn"`
}

// Present is the grant that the namespace has now.
func (t Tenure) Present() Grant { return t.latest().Grant }

func (t Tenure) latest() Version {
	if len(t.Versions) == 0 {
		return Version{}
	}
	return t.Versions[len(t.Versions)-1]
}

// isLaterThan reports whether it was this namespace's change, and not the other's, that exposed a scope between them.
// So whoever was there first is never stopped by what another is given, nor loses a scope by being given more.
func (t Tenure) isLaterThan(other Tenure, scope v1alpha1.Scope) bool {
	own, theirs, isOwnChange := t.Versions, other.Versions, false
	for len(own) > 0 && len(theirs) > 0 {
		mine, their := own[len(own)-1], theirs[len(theirs)-1]
		if !mine.in(scope).Exposes(their.Grant) {
			break
		}
		if isOwnChange = mine.Turn > their.Turn; isOwnChange {
			own = own[:len(own)-1]
		} else {
			theirs = theirs[:len(theirs)-1]
		}
	}
	return isOwnChange
}

// rivals are the other namespaces that a grant exposes, sorted.
func (p Precedence) rivals(of string, grant Grant) (names []string) {
	for name, tenure := range p {
		if name != of && grant.Exposes(tenure.Present()) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Concerned are the namespaces in which something else may be allowed now than before, sorted.
func (p Precedence) Concerned(before Precedence) (names []string) {
	for name := range sets.KeySet(p).Union(sets.KeySet(before)) {
		if old, now := before[name].latest(), p[name].latest(); old.Turn != now.Turn || !old.equal(now.Grant) {
			names = slices.Concat(names, []string{name}, p.rivals(name, old.Grant), p.rivals(name, now.Grant))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Change is a namespace's new grant.
type Change struct {
	Name  string
	UID   types.UID
	Grant Grant
}

// ChangeOf reports false if the namespace's grant is the one that is entered. hostOf finds a credential's GitHub.
func (p Precedence) ChangeOf(n Namespace, uid types.UID, hostOf func(credential string) string) (Change, bool) {
	c, tenure := Change{n.Namespace, uid, GrantOf(n)}, p[n.Namespace]
	entered := tenure.Present()
	if tenure.UID != uid {
		entered = Grant{}
	}
	switch {
	case n.Invalid != "" && n.OptedIn && !n.Terminating: // It gets nothing meanwhile, but a typo costs no place.
		c.Grant = entered
	case len(c.Grant.Scopes) == 0:
		c.Grant = Grant{}
	case c.Grant.Credential != "":
		c.Grant.Host = hostOf(c.Grant.Credential)
		if c.Grant.Host == AnyHost && c.Grant.Credential == entered.Credential {
			c.Grant.Host = entered.Host
		}
	}
	return c, !c.Grant.equal(tenure.Present()) || len(c.Grant.Scopes) > 0 && tenure.UID != uid
}

// After applies the changes in their order. A namespace that is left without scopes loses its place.
func (p Precedence) After(changes []Change) Precedence {
	next, turn := Precedence{}, 0
	for name, tenure := range p {
		next[name], turn = tenure, max(turn, tenure.latest().Turn)
	}
	for _, c := range changes {
		tenure := next[c.Name]
		if delete(next, c.Name); len(c.Grant.Scopes) == 0 {
			continue
		}
		kept := slices.Clone(tenure.Versions)
		switch {
		case tenure.UID != c.UID:
			kept = nil
		case len(kept) > 1 && len(next.rivals(c.Name, tenure.Present())) == 0:
			kept = kept[len(kept)-1:]
		case len(kept) >= MaxVersions:
			kept = slices.Delete(kept, 1, 2)
		}
		turn++
		next[c.Name] = Tenure{UID: c.UID, Versions: append(kept, Version{c.Grant, turn})}
	}
	return next
}

// Use is a pool that registers with one of the operator's credentials.
type Use struct {
	Namespace string
	Scope     v1alpha1.Scope
	Since     time.Time
}

// InOrderOfUse orders changes that nobody saw happen, as on the first start. The scopes in which a namespace has pools
// come before all that is only allowed, and the namespace with the oldest pool in a contested scope comes first.
func InOrderOfUse(changes []Change, uses []Use, known Precedence) []Change {
	byName := map[string]Change{}
	for _, c := range changes {
		byName[c.Name] = c
	}
	used, since := map[string]v1alpha1.AllowedScopes{}, map[string]time.Time{}
	for _, use := range slices.SortedFunc(slices.Values(uses), func(a, b Use) int { return a.Since.Compare(b.Since) }) {
		c := byName[use.Namespace]
		part := c.Grant.in(use.Scope)
		isRival := func(other Change) bool { return other.Name != c.Name && part.Exposes(other.Grant) }
		if len(part.Scopes) == 0 || known[c.Name].UID == c.UID {
			continue
		}
		used[c.Name] = append(used[c.Name], part.Scopes...)
		if since[c.Name].IsZero() && slices.ContainsFunc(changes, isRival) {
			since[c.Name] = use.Since
		}
	}
	var first []Change
	for _, c := range changes {
		if !since[c.Name].IsZero() {
			c.Grant.Scopes = slices.Compact(slices.Sorted(slices.Values(used[c.Name])))
			first = append(first, c)
		}
	}
	slices.SortStableFunc(first, func(a, b Change) int { return since[a.Name].Compare(since[b.Name]) })
	return append(first, changes...)
}
