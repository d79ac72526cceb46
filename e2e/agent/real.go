package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/tools"
)

// Real runs GitHub's own agent as processes of this machine. That needs neither root nor Docker.
type Real struct {
	dir, proxyURL string
	prepare       func() error
}

// NewReal keeps its files in dir, and sends all of the agent's requests to the proxy.
func NewReal(ctx context.Context, dir, proxyURL string) (*Real, error) {
	r := &Real{dir: dir, proxyURL: proxyURL}
	r.prepare = sync.OnceValue(func() error {
		// config.sh insists that ldconfig lists ICU, which the agent can be told to do without.
		shims := filepath.Join(dir, "shims")
		return errors.Join(CopyInstallation(r.original()), os.MkdirAll(shims, 0o755),
			os.WriteFile(filepath.Join(shims, "ldconfig"), []byte(LdconfigShim), 0o755))
	})
	return r, tools.Install(ctx, tools.Agent)
}

// LdconfigShim gets config.sh past its check for ICU.
const LdconfigShim = "#!/bin/sh\necho libicu\n"

func (r *Real) original() string { return filepath.Join(r.dir, "original") }

// CopyInstallation copies the agent's folder without its Node runtimes, which script steps do not need.
func CopyInstallation(target string) error {
	source, err := filepath.EvalSymlinks(tools.Path(tools.Agent))
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Join(target, "externals"), 0o755),
		copyTree(source, target, func(from, to string) error {
			data, err := os.ReadFile(from)
			// One script lacks its executable bit in the package.
			return errors.Join(err, os.WriteFile(to, data, 0o755))
		}))
}

func copyTree(source, target string, copyFile func(from, to string) error) error {
	return fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && filepath.Dir(name) == "externals":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(target, name), 0o755)
		default:
			return copyFile(filepath.Join(source, name), filepath.Join(target, name))
		}
	})
}

// Install makes a fresh installation, whose files are links to one copy.
func (r *Real) Install(dir string) error {
	if err := r.prepare(); err != nil {
		return err
	}
	return copyTree(r.original(), dir, os.Link)
}

// TempDir makes a folder on the file system that Install needs.
func (r *Real) TempDir() (string, error) {
	if err := r.prepare(); err != nil {
		return "", err
	}
	return os.MkdirTemp(r.dir, "run-")
}

// Run runs a command in dir, and returns its exit code.
// It gets SIGTERM when signal ends, and when kill ends, all that it started is killed.
func (r *Real) Run(signal, kill context.Context, dir string, env Env, output io.Writer, argv ...string) int {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, r.environment(dir, env), output, output
	command.WaitDelay = time.Second // A process that outlives its script keeps the output open.
	process, err := cluster.StartSession(command)
	if err != nil {
		fmt.Fprintln(output, err)
		return 128
	}
	defer context.AfterFunc(signal, func() { process.Signal(syscall.SIGTERM) })()
	defer context.AfterFunc(kill, process.KillSession)()
	<-process.Exited()
	process.KillSession() // As when a container's first process ends.
	return process.ExitCode()
}

// environment adds to a container's variables only what stands in for its image and its network.
func (r *Real) environment(dir string, env Env) []string {
	variables := []string{
		"PATH=" + filepath.Join(r.dir, "shims") + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + dir,
		"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
	}
	if os.Geteuid() == 0 {
		variables = append(variables, "RUNNER_ALLOW_RUNASROOT=1")
	}
	for name, value := range env {
		variables = append(variables, name+"="+value)
	}
	// These come last, so that no job can reach a real daemon or host.
	return append(variables, "DOCKER_HOST=unix://"+filepath.Join(dir, "docker.sock"), "http_proxy="+r.proxyURL,
		"https_proxy="+r.proxyURL, "TMPDIR="+r.dir)
}
