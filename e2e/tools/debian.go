package tools

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// fromDebian takes a program out of Debian's package of its pinned version. It installs nothing and keeps its lists of
// packages apart from the machine's, so it needs no root and starts no service.
func fromDebian(ctx context.Context, program Program, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(target), "apt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Mkdir(filepath.Join(dir, "partial"), 0o755); err != nil {
		return err
	}
	for _, args := range [][]string{{"update"}, {"download", program.DebianPackage + "=" + program.Version + "*"}} {
		apt := exec.CommandContext(ctx, "apt-get", append(args, "--quiet=2",
			"--option=Dir::State::Lists="+dir, "--option=Dir::Cache="+dir)...)
		apt.Dir = dir
		if err := run(apt); err != nil {
			return err
		}
	}
	packages, _ := filepath.Glob(filepath.Join(dir, "*.deb"))
	if len(packages) == 0 {
		return errors.New("apt-get has downloaded nothing")
	}
	root := filepath.Join(dir, "root")
	if err := run(exec.CommandContext(ctx, "dpkg-deb", "--extract", packages[0], root)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(root, "usr", "bin", program.Name), target)
}
