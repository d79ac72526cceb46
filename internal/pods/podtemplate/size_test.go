package podtemplate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/poddefaults"
)

func TestASizeIsInTheHashOfOnlyThePodsThatItShapes(t *testing.T) {
	hashes := func(sizes, name string) [2]string {
		catalog, err := poddefaults.ParseSizes(sizes)
		require.NoError(t, err)
		set, defaults := &v1alpha1.RunnerSet{}, Defaults{Sizes: catalog}
		set.Spec.Size = name
		return [2]string{Hash(new(ForRunnerSet(set, defaults))), defaults.RevisionHash("1", set.Config())}
	}
	for sizes, want := range map[string][]string{
		"large: {runner: {limits: {cpu: 8}}}":   {"large"},
		"large: {docker: {limits: {cpu: 8}}}":   {"large"},
		"small: {nodeSelector: {pool: a}}":      {"small"},
		"small: {runtimeClassName: a}":          {"small"},
		"small: null":                           {"small"},
		"gpu: {}":                               {"gpu"},
		"small: {price: 3}":                     nil,
		"small: {runner: {}, job: {}}":          nil,
		"other: {runner: {limits: {cpu: 100}}}": nil,
	} {
		var changed []string
		for _, name := range []string{"", "small", "large", "gpu"} {
			before, after := hashes("", name), hashes(sizes, name)
			if assert.Equal(t, before[0] == after[0], before[1] == after[1], sizes); before != after {
				changed = append(changed, name)
			}
		}
		assert.Equal(t, want, changed, sizes)
	}
}
