package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWithoutCondaProgramsAreDownloadedAndVerified(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	content := []byte("the program")
	archive := tarball(t, fstest.MapFS{"linux/README": {}, "linux/tool": {Data: content}})
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"tool": {Data: content}, "tool.sha256": {Data: fmt.Appendf(nil, "%x", sha256.Sum256(content))}, "tampered": {Data: []byte("another")},
		"tool.tar.gz": {Data: archive}, "sums.txt": {Data: fmt.Appendf(nil, "00  other.tar.gz\n%x  tool.tar.gz\n", sha256.Sum256(archive))},
	}))
	t.Cleanup(server.Close)

	for _, c := range []struct{ file, sums, fails string }{
		{"tool", "tool.sha256", ""}, {"tool.tar.gz", "sums.txt", ""},
		{"tampered", "tool.sha256", "has checksum"}, {"tool", "sums.txt", "has checksum"}, {"tool", "absent", "404"},
	} {
		target := filepath.Join(t.TempDir(), "bin", "tool")
		err := fetch(t.Context(), Program{Name: "tool", URL: server.URL + "/" + c.file, ChecksumURL: server.URL + "/" + c.sums}, "", target)
		if c.fails != "" {
			require.ErrorContains(t, err, c.fails)
			assert.NoFileExists(t, target)
			continue
		}
		require.NoError(t, err)
		got, err := os.ReadFile(target)
		require.NoError(t, err)
		assert.Equal(t, content, got)
	}
}

func TestAFolderIsDownloadedWhole(t *testing.T) {
	archive := tarball(t, fstest.MapFS{"run.sh": {Mode: 0o755}, "bin": {Mode: fs.ModeDir | 0o755}, "bin/Runner.Listener": {Data: []byte("listener"), Mode: 0o644}})
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"agent.tar.gz": {Data: archive}}))
	t.Cleanup(server.Close)
	program, target := agent("amd64"), filepath.Join(t.TempDir(), "lib", Agent)
	program.URL = server.URL + "/agent.tar.gz"

	require.ErrorContains(t, Download(t.Context(), program, target), "has checksum")
	assert.NoDirExists(t, target)

	program.Checksum = fmt.Sprintf("%x", sha256.Sum256(archive))
	require.NoError(t, Download(t.Context(), program, target))
	assert.FileExists(t, filepath.Join(target, "bin", "Runner.Listener"))
	script, err := os.Stat(filepath.Join(target, "run.sh"))
	require.NoError(t, err)
	assert.NotZero(t, script.Mode()&0o100)
}

func tarball(t *testing.T, files fstest.MapFS) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipped)
	require.NoError(t, writer.AddFS(files))
	require.NoError(t, writer.Close())
	require.NoError(t, zipped.Close())
	return archive.Bytes()
}
