package cli

import (
	"errors"
	"io"
	"os"

	"github.com/paddock/paddock/internal/manifest"
)

// readFile takes - for standard input. The caller names the file in an error.
func readFile(
	name string, stdin io.Reader, read func(io.Reader) ([]manifest.Document, error),
) ([]manifest.Document, error) {
	if name == "-" {
		return read(stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return read(file)
}

func displayName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return file
}
