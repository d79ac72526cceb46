package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// Download fetches a program from its makers. Nothing is written unless its checksum is right.
func Download(ctx context.Context, program Program, target string) error {
	want := program.Checksum
	if program.ChecksumURL != "" {
		sums, err := get(ctx, program.ChecksumURL)
		if err != nil {
			return err
		}
		want = checksumOf(string(sums), path.Base(program.URL))
	}
	if program.Checksum+program.ChecksumURL == "" {
		return fmt.Errorf(
			"no checksum is pinned for %s; put micromamba on the PATH to get the program from conda-forge",
			program.Name)
	}
	data, err := get(ctx, program.URL)
	if err != nil {
		return err
	}
	if sum := sha256.Sum256(data); want != hex.EncodeToString(sum[:]) {
		return fmt.Errorf("%s has checksum %x, but it should have %q", program.URL, sum, want)
	}
	if program.Folder != "" {
		return unpack(ctx, data, target)
	}
	if strings.HasSuffix(program.URL, ".tar.gz") {
		if data, err = extract(data, program.Name); err != nil {
			return fmt.Errorf("find %s in %s: %w", program.Name, program.URL, err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(target+".part", data, 0o755); err != nil {
		return err
	}
	return os.Rename(target+".part", target)
}

// unpack leaves the work to tar, since the archive has links and modes that must survive.
func unpack(ctx context.Context, archive []byte, target string) error {
	partial := target + ".part"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, "tar", "--extract", "--gzip", "--no-same-owner", "--directory", partial)
	command.Stdin = bytes.NewReader(archive)
	if err := run(command); err != nil {
		return err
	}
	return os.Rename(partial, target)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func checksumOf(list, file string) string {
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) == 1 ||
			len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			return fields[0]
		}
	}
	return ""
}

func extract(archive []byte, name string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for reader := tar.NewReader(unzipped); ; {
		header, err := reader.Next()
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && path.Base(header.Name) == name {
			return io.ReadAll(reader)
		}
	}
}
