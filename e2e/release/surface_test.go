package release

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachListNoticesALossAndAllowsAnAddition(t *testing.T) {
	releases, err := List()
	require.NoError(t, err)
	recorded, err := Read(releases[0].Dir())
	require.NoError(t, err)
	released := Surface{names: recorded.names}
	for l, name := range map[list]string{
		commands: "paddock status --watch",
		values:   ".image.tag",
		defaults: ".image.tag",
		metrics:  "paddock_runners{state}",
		reasons:  "CrashLoop",
		fields:   "RunnerSet/v1alpha1 .spec.template.spec.containers[].image",
	} {
		later := Surface{names: maps.Clone(released.names)}
		later.names[l] = slices.DeleteFunc(slices.Clone(later.names[l]), func(other string) bool { return other == name })
		assert.Equal(t, []string{string(l) + ": " + name + " is gone"}, released.Breaks(later))
		assert.Empty(t, later.Breaks(released))
	}
}

func TestListTakesOnlyFullCommitIDs(t *testing.T) {
	id := strings.Repeat("a1", 20)
	releases, err := parseList("# A comment.\n\n" + id + "\n")
	require.NoError(t, err)
	assert.Equal(t, []Release{Release(id)}, releases)
	for text, want := range map[string]string{"# Nothing.\n": "no release", id + "\na1a1a1a": "not a full commit id"} {
		_, err := parseList(text)
		assert.ErrorContains(t, err, want)
	}
}
