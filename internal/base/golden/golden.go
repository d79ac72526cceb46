// Package golden reads the files in which a release wrote down what it stores in clusters. Only tests import it.
// It has no way to update them: they stand for users' clusters, so a test that fails on one has found a fault.
package golden

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// Read decodes a list from the package's testdata folder. An empty list or an unknown field fails the test.
func Read[T any](t *testing.T, name string) (items []T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	require.NoError(t, yaml.UnmarshalStrict(data, &items))
	require.NotEmpty(t, items)
	return items
}
