package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Download fetches a program from its makers. Nothing is written unless its checksum is right.
func Download(ctx context.Context, program Program, target string) error {
	sums, err := get(ctx, program.ChecksumURL)
	if err != nil {
		return err
	}
	data, err := get(ctx, program.URL)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	if want, got := checksumOf(string(sums), path.Base(program.URL)), hex.EncodeToString(sum[:]); want != got {
		return fmt.Errorf("%s has checksum %s, but %s says %q", program.URL, got, program.ChecksumURL, want)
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
		if fields := strings.Fields(line); len(fields) == 1 || len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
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
