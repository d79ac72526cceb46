package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestNeighborsMissNoOverlap(t *testing.T) {
	var lists []v1alpha1.AllowedScopes
	for entry := range strings.FieldsSeq("acme/app acme/app-2 other/app other,acme/web acme acme/* acme/app* acme/*-2 a* a*/app * */* enterprises/big enterprises/*") {
		lists = append(lists, v1alpha1.ParseAllowedScopes(entry))
	}
	neighbors := NewNeighbors(lists)
	for _, own := range lists {
		for i, other := range lists {
			assert.False(t, own.Overlaps(other) && !slices.Contains(neighbors.Of(own), i), "%s and %s", own, other)
		}
	}
	assert.Equal(t, []int{0}, NewNeighbors(lists[:4]).Of(lists[0]))
}
