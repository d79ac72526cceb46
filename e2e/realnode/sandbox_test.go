//go:build realnode

// Package realnode installs the chart and the real image on a real kubelet, containerd and kube-proxy.
// Its pods run GitHub's real agent and a real dockerd. GitHub, the container hooks and Summerwind's entrypoint are stand-ins.
package realnode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/e2e/tools"
)

const (
	insideVariable = "PADDOCK_INSIDE_SANDBOX"
	hostAddress    = "10.200.0.1"
	podRange       = "10.200.0.0/24"
	cniPlugins     = "/usr/lib/cni"
	// tunnelDevice is the sandbox's own, with the mode that it has on a usual node.
	tunnelDevice = "/dev/net/tun"
)

// fetches are what tests need from the network, which the sandbox lacks.
var fetches []func(context.Context) error

func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		os.Exit(m.Run())
	}
	if err := runInSandbox(); err != nil {
		log.Fatal(err)
	}
}

// runInSandbox runs the tests again in new network, mount and PID namespaces. When they end, the kernel
// removes every process, mount, interface and firewall rule. What is left to undo is cgroups and kernel settings.
func runInSandbox() error {
	ctx := context.Background()
	if err := errors.Join(checkMachine(),
		tools.Install(ctx, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm", "kubelet", "kube-proxy", tools.Agent),
		// These fetch their modules while there is still a network.
		tools.Build(ctx, "paddock", ".", "."), tools.Build(ctx, "etcd", "e2e", "go.etcd.io/etcd/server/v3"), tools.Build(ctx, "hooks", "e2e", "./cmd/hooks"),
	); err != nil {
		return err
	}
	for _, fetch := range fetches {
		if err := fetch(ctx); err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "paddock-node-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	defer restoreKernelSettings()()
	defer removeNewCgroups()()

	const prepare = `set -e
for dir in /run /var/log /var/lib /opt/containerd /usr/libexec/kubernetes; do [ ! -d $dir ] || mount -t tmpfs tmpfs $dir; done
mount -t tmpfs tmpfs /dev/net
mknod -m 666 ` + tunnelDevice + ` c 10 200
mount --make-rshared /
ip link set lo up
ip link add cni0 type bridge
ip address add ` + hostAddress + `/24 dev cni0
ip link set cni0 up
ip route add 10.96.0.0/16 dev cni0
exec "$@"`
	command := exec.Command("unshare", slices.Concat([]string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", prepare, "sh"}, os.Args)...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), insideVariable+"=1", "TMPDIR="+scratch), os.Stdout, os.Stderr
	return command.Run()
}

func checkMachine() (err error) {
	for _, program := range append([]string{"unshare", "losetup", "iptables", "ctr", cniPlugins + "/bridge"}, machinePrograms...) {
		_, lookErr := exec.LookPath(program)
		err = errors.Join(err, lookErr)
	}
	if err != nil || os.Geteuid() != 0 {
		return errors.Join(err, errors.New("this needs root on a disposable Linux machine, since the kubelet changes kernel settings and cgroups, and: "+
			"apt-get install containerd runc containernetworking-plugins iptables iproute2 busybox-static docker.io rootlesskit slirp4netns uidmap sudo openssl ca-certificates"))
	}
	return nil
}

func restoreKernelSettings() (restore func()) {
	saved := map[string][]byte{}
	for _, name := range []string{"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"} {
		if value, err := os.ReadFile("/proc/sys/" + name); err == nil {
			saved["/proc/sys/"+name] = value
		}
	}
	return func() {
		for path, value := range saved {
			_ = os.WriteFile(path, value, 0o644) // One that cannot be written was not changed.
		}
	}
}

// removeNewCgroups removes containerd's groups, unless they were there before.
func removeNewCgroups() (remove func()) {
	list := func() (dirs []string) {
		_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && strings.Contains(path, "/k8s.io") {
				dirs = append(dirs, path)
			}
			return nil
		})
		return dirs
	}
	before := list()
	return func() {
		for _, dir := range slices.Backward(list()) {
			if !slices.Contains(before, dir) {
				if err := os.Remove(dir); err != nil {
					fmt.Fprintln(os.Stderr, err)
				}
			}
		}
	}
}
