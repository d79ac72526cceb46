package download

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestAUserCanCheckUnpackAndRunADownload(t *testing.T) {
	programs := []Program{{"darwin", "arm64", []byte("#!/bin/sh\necho $((6 * 7))")}, {"windows", "amd64", []byte("MZ")}}
	files, err := Files("v1.2.3", []byte("the terms"), programs)
	require.NoError(t, err)
	shell := exec.CommandContext(t.Context(), "sh", "-ec",
		"sha256sum -c checksums.txt; tar -xzf paddock_v1.2.3_darwin_arm64.tar.gz; ./paddock; cat LICENSE")
	shell.Dir = t.TempDir()
	for name, data := range files {
		require.NoError(t, os.WriteFile(filepath.Join(shell.Dir, name), data, 0o600))
	}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Equal(t, "paddock_v1.2.3_darwin_arm64.tar.gz: OK\npaddock_v1.2.3_windows_amd64.zip: OK\n42\nthe terms", string(output))

	var krew struct {
		Spec struct {
			Platforms []struct{ URI, SHA256, Bin string }
		}
	}
	require.NoError(t, yaml.Unmarshal(files["krew.yaml"], &krew))
	require.Len(t, krew.Spec.Platforms, 2)
	windows := krew.Spec.Platforms[1]
	assert.Equal(t, home+"/releases/download/v1.2.3/paddock_v1.2.3_windows_amd64.zip", windows.URI)
	archive := files[path.Base(windows.URI)]
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(archive)), windows.SHA256)
	content, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	program, err := fs.ReadFile(content, windows.Bin)
	require.NoError(t, err)
	assert.Equal(t, "MZ", string(program))
}
