package policy

import (
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Sharing tells in which scopes one namespace has come after another that it would expose.
type Sharing struct {
	precedence Precedence
	own        Tenure
	rivals     []string
	// earlier holds the answer for each scope that has been asked about.
	earlier sync.Map
}

// SharingOf compares a namespace with all the others.
func (p Precedence) SharingOf(name string) *Sharing {
	return &Sharing{precedence: p, own: p[name], rivals: p.rivals(name, p[name].Present())}
}

// earlierIn names a namespace that was in the scope first, or is empty.
func (s *Sharing) earlierIn(scope v1alpha1.Scope) (name string) {
	known, _ := s.earlier.Load(scope)
	name, isKnown := known.(string)
	if isKnown {
		return name
	}
	isEarlier := func(rival string) bool { return s.own.isLaterThan(s.precedence[rival], scope) }
	if i := slices.IndexFunc(s.rivals, isEarlier); i >= 0 {
		name = s.rivals[i]
	}
	s.earlier.Store(scope, name)
	return name
}

// SharingDenial says why the namespace may not use a credential for a scope that it is allowed, or is empty if it may.
func (n Namespace) SharingDenial(scope v1alpha1.Scope, credentialSecret string) string {
	if n.Sharing == nil || len(n.Sharing.rivals) == 0 || credentialSecret != "" {
		return ""
	}
	earlier := n.Sharing.earlierIn(scope)
	if earlier == "" {
		return ""
	}
	return fmt.Sprintf("namespace %s may already use a scope that overlaps with %s, and either team could take the "+
		"other's jobs; an administrator can restrict both namespaces with the annotation %s, once their pools have "+
		"registration: JIT or ScaleSet, or set the chart value teamsTrustEachOther: true",
		earlier, scope, v1alpha1.AnnotationAllowedLabels)
}

// Denials adds to those of the namespace's own policy the one that depends on other namespaces. Admission leaves that
// one out: it is no fault of the pool, which starts by itself when the overlap ends.
func (n Namespace) Denials(config *v1alpha1.RunnerConfig) []v1alpha1.Denial {
	denials, scope := n.Policy.Denials(config), config.Scope()
	if cause := n.SharingDenial(scope, config.GitHubAPICredentialsFrom.SecretName()); cause != "" {
		return append(denials, v1alpha1.Denial{
			Reason: v1alpha1.ReasonScopeShared, Field: string(scope.Kind), Cause: cause,
		})
	}
	return denials
}
