// Package release knows the releases that today's code must stay compatible with, and what each of them promised.
package release

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/paddock/paddock/e2e/tools"
)

//go:embed releases.txt
var listed string

// Release is a released commit, by its full id, since git fetches no shorter one.
type Release string

var commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)

// List reads releases.txt.
func List() ([]Release, error) { return parseList(listed) }

func parseList(text string) (releases []Release, err error) {
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case commitID.MatchString(line):
			releases = append(releases, Release(line))
		case line != "" && !strings.HasPrefix(line, "#"):
			return nil, fmt.Errorf("releases.txt: %q is not a full commit id", line)
		}
	}
	if len(releases) == 0 {
		return nil, errors.New("releases.txt lists no release")
	}
	return releases, nil
}

// String is the short id.
func (r Release) String() string { return string(r[:7]) }

// Dir holds what was recorded of the release.
func (r Release) Dir() string {
	return filepath.Join(tools.Root(), "e2e", "release", "recorded", r.String())
}

// Extract writes the release's source into an empty folder. It alone needs the commit to be in the clone.
func (r Release) Extract(ctx context.Context, dir string) error {
	archive := filepath.Join(dir, "source.tar")
	defer os.Remove(archive)
	if _, err := output(ctx, tools.Root(), "git", "archive", "--output", archive, string(r)); err != nil {
		return fmt.Errorf("if this clone lacks the release, run git fetch origin %s: %w", string(r), err)
	}
	_, err := output(ctx, dir, "tar", "--extract", "--file", archive)
	return err
}

// Build compiles the program of a source tree to the given path.
func Build(ctx context.Context, source, program string) error {
	_, err := output(ctx, source, "go", "build", "-trimpath", "-buildvcs=false", "-o", program, ".")
	return err
}

// goEnv has the Makefile's setting, so that one build cache serves both.
func goEnv() []string { return append(os.Environ(), "CGO_ENABLED=0") }

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stderr = dir, goEnv(), &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, stderr.String())
	}
	return string(stdout), nil
}
