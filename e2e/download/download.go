// Package download makes the files by which a release carries the paddock command: an archive for each
// platform, their checksums, and a manifest for kubectl's plugin manager Krew.
package download

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing/fstest"
	"time"
)

const home = "https://github.com/paddock/paddock"

// Program is the command, compiled for one platform.
type Program struct {
	OS, Arch string
	Data     []byte
}

func (p Program) isForWindows() bool { return p.OS == "windows" }

func (p Program) name() string {
	if p.isForWindows() {
		return "paddock.exe"
	}
	return "paddock"
}

// Files returns each file by its name. The same programs give the same bytes.
func Files(version string, license []byte, programs []Program) (map[string][]byte, error) {
	files := map[string][]byte{}
	var checksums, platforms strings.Builder
	for _, program := range programs {
		epoch := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC) // The earliest that a zip file can hold.
		content := fstest.MapFS{
			program.name(): {Data: program.Data, Mode: 0o755, ModTime: epoch},
			"LICENSE":      {Data: license, Mode: 0o644, ModTime: epoch},
		}
		extension, pack := "tar.gz", packTar
		if program.isForWindows() {
			extension, pack = "zip", packZip
		}
		archive, err := pack(content)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprintf("paddock_%s_%s_%s.%s", version, program.OS, program.Arch, extension)
		sum := sha256.Sum256(archive)
		files[name] = archive
		fmt.Fprintf(&checksums, "%x  %s\n", sum, name)
		fmt.Fprintf(&platforms, krewPlatform, program.OS, program.Arch, version, name, sum, program.name())
	}
	files["checksums.txt"] = []byte(checksums.String())
	files["krew.yaml"] = fmt.Appendf(nil, krewManifest, version, platforms.String())
	return files, nil
}

const (
	krewManifest = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: paddock
spec:
  version: %s
  homepage: ` + home + `
  shortDescription: Explain self-hosted GitHub Actions runners
  description: |
    Shows the runners that Paddock keeps, says why a job is queued or has died,
    checks an installation, and plans the move from actions-runner-controller.
  platforms:
%s`
	krewPlatform = `    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: ` + home + `/releases/download/%s/%s
      sha256: "%x"
      bin: %s
`
)

func packTar(content fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	err := errors.Join(writer.AddFS(content), writer.Close(), compressor.Close())
	return archive.Bytes(), err
}

func packZip(content fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	err := errors.Join(writer.AddFS(content), writer.Close())
	return archive.Bytes(), err
}
