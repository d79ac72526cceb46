package podtemplate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/golden"
)

// hashedLayout is the fields of a RunnerSet named ci, and the layout hash of its StatefulSet.
type hashedLayout struct {
	Spec string `json:"spec"`
	Hash string `json:"hash"`
}

// If this fails, an upgrade would drain those RunnerSets to zero.
func TestLayoutHashesAreThoseOfTheRelease(t *testing.T) {
	for _, layout := range golden.Read[hashedLayout](t, "layout-hashes.v1.yaml") {
		set := StatefulSet(decode[v1alpha1.RunnerSet](t, layout.Spec), defaults)
		assert.Equal(t, layout.Hash, LayoutHash(&set.Spec), layout.Spec)
	}
}
