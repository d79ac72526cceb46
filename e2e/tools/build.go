package tools

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Module is the path of the operator's Go module.
const Module = "github.com/paddock/paddock"

// built holds a function for each program, which builds it the first time that it is called.
var built sync.Map

// Build compiles a Go package, named from the given folder of the repository, into the bin folder.
// It does so once in a process, so that no program is replaced while another test runs it.
func Build(ctx context.Context, name, dir, pkg string) error {
	stored, _ := built.LoadOrStore(name, sync.OnceValue(func() error {
		return build(context.WithoutCancel(ctx), dir, nil, "-o", Path(name), pkg)
	}))
	once, _ := stored.(func() error)
	return once()
}

// MetricsServer is the path of the program, once BuildMetricsServer has returned.
func MetricsServer() string {
	return Path(".built/metrics-server-" + metricsServerVersion + "/metrics-server")
}

const metricsServerVersion = "v0.8.1"

// BuildMetricsServer takes minutes the first time. It has Kubernetes libraries of its own, and so is in no go.mod here.
func BuildMetricsServer(ctx context.Context) error {
	if _, err := os.Stat(MetricsServer()); err == nil {
		return nil
	}
	command := exec.CommandContext(ctx, "go", "install", "-trimpath",
		"sigs.k8s.io/metrics-server/cmd/metrics-server@"+metricsServerVersion)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+filepath.Dir(MetricsServer()))
	return run(command)
}

// Scheduler is Karpenter or Kueue: its program, and the folder of its source, which has its CRDs.
type Scheduler struct{ Program, Source string }

// BuildScheduler takes minutes the first time, and would take twice as long with optimization.
func BuildScheduler(ctx context.Context, module, command string) (Scheduler, error) {
	const dir = "e2e/tools/schedulers"
	program := Path(".built/schedulers/" + filepath.Base(command))
	if err := build(ctx, dir, nil, "-gcflags=all=-N -l -dwarf=false", "-o", program, module+"/"+command); err != nil {
		return Scheduler{}, err
	}
	source, err := exec.CommandContext(ctx, "go", "-C", filepath.Join(Root(), dir), "list", "-m", "-f={{.Dir}}",
		module).Output()
	return Scheduler{program, strings.TrimSpace(string(source))}, err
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
		"-ldflags=-s -w -X "+Module+"/internal/base/version.release="+version, "-o", program, "."); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

func build(ctx context.Context, dir string, env []string, args ...string) error {
	command := exec.CommandContext(ctx, "go", append([]string{"build", "-trimpath"}, args...)...)
	command.Dir, command.Env = filepath.Join(Root(), dir), append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	return run(command)
}
