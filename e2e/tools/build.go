package tools

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// Module is the path of the operator's Go module.
const Module = "github.com/paddock/paddock"

// Build compiles a Go package, named from the given folder of the repository, into the bin folder.
func Build(ctx context.Context, name, dir, pkg string) error {
	return build(ctx, dir, nil, "-o", Path(name), pkg)
}

// BuildWithRaceDetector is Build for a program that reports data races. It needs a C compiler.
func BuildWithRaceDetector(ctx context.Context, name, dir, pkg string) error {
	return build(ctx, dir, []string{"CGO_ENABLED=1"}, "-race", "-o", Path(name), pkg)
}

// CompileRelease returns paddock as a release carries it: static, stripped, and knowing its version.
func CompileRelease(ctx context.Context, system, arch, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "paddock-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "paddock")
	if err := build(ctx, ".", []string{"GOOS=" + system, "GOARCH=" + arch},
		"-ldflags=-s -w -X "+Module+"/internal/version.release="+version, "-o", program, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

func build(ctx context.Context, dir string, env []string, args ...string) error {
	command := exec.CommandContext(ctx, "go", append([]string{"build", "-trimpath"}, args...)...)
	command.Dir, command.Env = filepath.Join(Root(), dir), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	return run(command)
}
