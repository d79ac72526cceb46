package release

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Write records the surface in a folder, so that later checks need no git history.
func (s Surface) Write(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, l := range lists() {
		err = errors.Join(err, writeFile(filepath.Join(dir, string(l)), []byte(strings.Join(s.names[l], "\n")+"\n")))
	}
	return err
}

// Read returns the surface that Write recorded.
func Read(dir string) (s Surface, err error) {
	s.names = map[list][]string{}
	for _, l := range lists() {
		text, err := readFile(filepath.Join(dir, string(l)))
		if err != nil {
			return Surface{}, err
		}
		s.names[l] = strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	return s, nil
}

// writeFile compresses a file whose name ends in .gz, and readFile undoes that.
func writeFile(path string, data []byte) error {
	if filepath.Ext(path) == ".gz" {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write(data)
		if err = errors.Join(err, writer.Close()); err != nil {
			return err
		}
		data = packed.Bytes()
	}
	return os.WriteFile(path, data, 0o644)
}

func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil || filepath.Ext(path) != ".gz" {
		return data, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
