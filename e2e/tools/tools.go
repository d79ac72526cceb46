// Package tools installs the pinned programs that tests and checks need into the repository's bin folder.
package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// KubernetesVersion is that of the local cluster. The variable KUBERNETES_VERSION picks another.
func KubernetesVersion() string {
	return strings.TrimPrefix(cmp.Or(os.Getenv("KUBERNETES_VERSION"), "1.34.3"), "v")
}

// GitHub's runner agent, which is installed as a folder, and its version.
const (
	Agent        = "actions-runner"
	AgentVersion = "2.324.0"
)

// Program is a pinned program, and the two places that it can come from.
type Program struct {
	Name, Version string
	// A program has a package in conda-forge, or else one in Debian.
	CondaPackage, DebianPackage string
	// URL is the makers' download: the program itself, or a .tar.gz that holds it.
	URL string
	// ChecksumURL holds the download's SHA-256, alone or in a list of files.
	ChecksumURL string
	// Checksum takes its place where the makers publish no such file.
	Checksum string
	// Folder is where the package keeps a program that is a whole folder. Its download is a .tar.gz of that folder.
	Folder string
	// HasDependencies is true if the conda package does not run by itself.
	HasDependencies bool
}

func agent(arch string) Program {
	arch = strings.Replace(arch, "amd64", "x64", 1)
	program := Program{
		Name: Agent, Version: AgentVersion, CondaPackage: Agent, Folder: "lib/" + Agent,
		URL: fmt.Sprintf("https://github.com/actions/runner/releases/download/v%[1]s/"+
			"actions-runner-linux-%[2]s-%[1]s.tar.gz", AgentVersion, arch),
	}
	if arch == "x64" {
		program.Checksum = "e8e24a3477da17040b4d6fa6d34c6ecb9a2879e800aa532518ec21e49e21d7b4"
	}
	return program
}

// ofPrometheus is one of its programs. conda-forge's package lacks promtool, and this version is Debian 12's.
func ofPrometheus(name, arch string) Program {
	const version = "2.42.0"
	const release = "https://github.com/prometheus/prometheus/releases/download/v" + version
	return Program{
		Name: name, Version: version, DebianPackage: "prometheus", ChecksumURL: release + "/sha256sums.txt",
		URL: release + "/prometheus-" + version + ".linux-" + arch + ".tar.gz",
	}
}

func programs() []Program {
	arch := runtime.GOARCH
	binary := func(name, version, condaPackage, url, checksumURL string) Program {
		return Program{Name: name, Version: version, CondaPackage: condaPackage, URL: url, ChecksumURL: checksumURL}
	}
	kubernetes := func(name, condaPackage string) Program {
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s/%s", KubernetesVersion(), arch, name)
		return binary(name, KubernetesVersion(), condaPackage, url, url+".sha256")
	}
	const helm, lint, actionlint = "4.2.0", "2.12.2", "1.7.12"
	helmURL := "https://get.helm.sh/helm-v" + helm + "-linux-" + arch + ".tar.gz"
	lintURL := "https://github.com/golangci/golangci-lint/releases/download/v" + lint + "/golangci-lint-" + lint
	actionlintURL := "https://github.com/rhysd/actionlint/releases/download/v" + actionlint +
		"/actionlint_" + actionlint
	return []Program{
		kubernetes("kube-apiserver", "kubernetes-server"),
		kubernetes("kube-controller-manager", "kubernetes-server"),
		kubernetes("kube-scheduler", "kubernetes-server"),
		kubernetes("kubectl", "kubernetes-client"),
		kubernetes("kubelet", "kubernetes-node"),
		kubernetes("kube-proxy", "kubernetes-node"),
		binary("helm", helm, "kubernetes-helm", helmURL, helmURL+".sha256sum"),
		binary("golangci-lint", lint, "golangci-lint", lintURL+"-linux-"+arch+".tar.gz", lintURL+"-checksums.txt"),
		binary("actionlint", actionlint, "actionlint", actionlintURL+"_linux_"+arch+".tar.gz",
			actionlintURL+"_checksums.txt"),
		// The cache's tests take these from conda-forge alone. SeaweedFS's makers publish no SHA-256.
		{Name: "weed", Version: "4.18", CondaPackage: "seaweedfs"},
		{Name: "nginx", Version: "1.31.1", CondaPackage: "nginx", HasDependencies: true},
		{Name: "node", Version: "24.11.1", CondaPackage: "nodejs", HasDependencies: true},
		agent(arch), ofPrometheus("prometheus", arch), ofPrometheus("promtool", arch),
	}
}

// Root is the repository's top folder, found from the working directory.
func Root() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "manifests", "chart")); err == nil {
			return dir
		}
	}
	panic("run this inside Paddock's repository")
}

// Path is where a program is, once it has been installed or built.
func Path(name string) string { return filepath.Join(Root(), "bin", name) }

// Install makes sure of the named programs, at their pinned versions.
func Install(ctx context.Context, names ...string) error {
	if runtime.GOOS != "linux" {
		return errors.New("the local cluster needs Linux, for which alone Kubernetes' servers are released")
	}
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	for _, name := range names {
		if err := install(ctx, name); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return nil
}

// lock keeps two test packages from installing at once.
func lock() (unlock func(), err error) {
	if err := os.MkdirAll(Path(""), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(Path(".lock"))
	if err != nil {
		return nil, err
	}
	return func() { file.Close() }, syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

func install(ctx context.Context, name string) error {
	for _, program := range programs() {
		if program.Name != name {
			continue
		}
		pkg := cmp.Or(program.CondaPackage, program.DebianPackage)
		prefix := filepath.Join(Path(".packages"), pkg+"-"+program.Version)
		target := filepath.Join(prefix, cmp.Or(program.Folder, "bin/"+name))
		if _, err := os.Stat(target); err != nil {
			fmt.Fprintf(os.Stderr, "Installing %s %s\n", name, program.Version)
			if err := fetch(ctx, program, prefix, target); err != nil {
				return err
			}
		}
		if current, _ := os.Readlink(Path(name)); current == target {
			return nil
		}
		_ = os.Remove(Path(name))
		return os.Symlink(target, Path(name))
	}
	return errors.New("there is no such program")
}

func fetch(ctx context.Context, program Program, prefix, target string) error {
	if program.DebianPackage != "" {
		noPackage := fromDebian(ctx, program, target)
		if noPackage == nil {
			return nil
		}
		if err := Download(ctx, program, target); err != nil {
			return errors.Join(noPackage, err)
		}
		return nil
	}
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if conda, err := exec.LookPath(name); err == nil {
			_ = os.RemoveAll(prefix) // What an interrupted run has left.
			args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
				"--channel", "conda-forge", program.CondaPackage + "=" + program.Version}
			if !program.HasDependencies { // Those of Kubernetes' servers would bring an etcd that is too old.
				args = append(args, "--no-deps")
			}
			return run(exec.CommandContext(ctx, conda, args...))
		}
	}
	return Download(ctx, program, target)
}

// Output runs an installed program in the repository's top folder.
func Output(ctx context.Context, name string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, Path(name), args...)
	command.Dir, command.Stderr = Root(), &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", name, err, stderr.String())
	}
	return output, nil
}

func run(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
