package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Neighbors finds the lists of scopes that may overlap with one, so that not every pair of teams has to be compared.
// Two scopes can overlap only if the text before the first star of one begins that of the other.
type Neighbors struct {
	stems []stem
	lists int
}

type stem struct {
	text string
	list int
}

func byText(a, b stem) int { return strings.Compare(a.text, b.text) }

// stemOf is empty for an enterprise, which may hold any organization.
func stemOf(entry string) string {
	scope := v1alpha1.ParseScope(entry)
	if scope.Kind == v1alpha1.ScopeEnterprise {
		return ""
	}
	owner, name, _ := strings.Cut(scope.Name, "/")
	text, _, _ := strings.Cut(owner+"/"+cmp.Or(name, "*")+" ", "*") // The space keeps app from beginning app-2.
	return text
}

// NewNeighbors indexes the lists.
func NewNeighbors(lists []v1alpha1.AllowedScopes) Neighbors {
	n := Neighbors{lists: len(lists)}
	for i, list := range lists {
		for _, entry := range list {
			n.stems = append(n.stems, stem{stemOf(entry), i})
		}
	}
	slices.SortFunc(n.stems, byText)
	return n
}

// Of gives the positions of the lists that may overlap with the scopes, in order.
func (n Neighbors) Of(scopes v1alpha1.AllowedScopes) (positions []int) {
	isNear := make([]bool, n.lists)
	mark := func(text string, matches func(other, text string) bool) {
		i, _ := slices.BinarySearchFunc(n.stems, stem{text: text}, byText)
		for ; i < len(n.stems) && matches(n.stems[i].text, text); i++ {
			isNear[n.stems[i].list] = true
		}
	}
	for _, entry := range scopes {
		text := stemOf(entry)
		for length := range len(text) {
			mark(text[:length], func(other, text string) bool { return other == text })
		}
		mark(text, strings.HasPrefix)
	}
	for i := range isNear {
		if isNear[i] {
			positions = append(positions, i)
		}
	}
	return positions
}
