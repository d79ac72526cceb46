// Package cluster runs a real control plane on this machine: etcd, kube-apiserver,
// kube-controller-manager and kube-scheduler. It needs neither root nor Docker.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/tools"
	"github.com/paddock/paddock/internal/operator"
)

// The users that have a token. All but the first two have Kubernetes' own roles.
const (
	UserAdmin             = "admin"
	UserNode              = "node"
	UserControllerManager = "system:kube-controller-manager"
	UserScheduler         = "system:kube-scheduler"
)

// ServiceRange holds the addresses of Services.
const ServiceRange = "10.96.0.0/16"

// Options vary the cluster.
type Options struct {
	// DefaultRateLimits leaves the controller manager at its 20 requests a second.
	DefaultRateLimits bool
	// Audit logs each write to AuditLog.
	Audit bool
	// Host is the address that the API server listens on. It defaults to loopback.
	Host string
	// APIServerArgs are added to the API server's.
	APIServerArgs []string
}

// Cluster is a running control plane.
type Cluster struct {
	// Dir holds its state and logs, and is removed by Stop.
	Dir        string
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	Clientset  kubernetes.Interface

	options       Options
	address, etcd string
	apiServer     *Process
	others        []*Process
}

// Start returns once the controllers work.
func Start(ctx context.Context, options Options) (c *Cluster, err error) {
	if err := errors.Join(
		tools.Install(ctx, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm"),
		// Distributions' etcd 3.4 is too old for this API server's watches.
		tools.Build(ctx, "etcd", "e2e", "go.etcd.io/etcd/server/v3"),
	); err != nil {
		return nil, err
	}
	options.Host = cmp.Or(options.Host, "127.0.0.1")
	c = &Cluster{options: options, address: options.Host + ":" + Port(FreeAddress()), etcd: "http://" + FreeAddress()}
	if c.Dir, err = os.MkdirTemp("", "paddock-"); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{
		c.writeCredentials, c.connect, c.startEtcd, c.startAPIServer, c.startControllers,
	} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process and removes all state.
func (c *Cluster) Stop() {
	for _, process := range append(c.others, c.apiServer) {
		if process != nil {
			process.Kill()
		}
	}
	_ = os.RemoveAll(c.Dir)
}

// Path is a file in the cluster's folder.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, name) }

// AuditLog has a line of JSON for each write, if Options.Audit is set.
func (c *Cluster) AuditLog() string { return c.Path("audit.log") }

// Run starts another program that lives as long as the cluster.
func (c *Cluster) Run(program string, args ...string) (*Process, error) {
	process, err := StartProcess(thrifty(program, args...), c.Path(filepath.Base(program)+".log"))
	if err == nil {
		c.others = append(c.others, process)
	}
	return process, err
}

// thrifty spends memory to spare the processor, which the whole cluster shares.
func thrifty(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), "GOGC=300")
	return command
}

func (c *Cluster) connect(context.Context) (err error) {
	c.Kubeconfig = c.KubeconfigOf(UserAdmin)
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	if c.Clientset, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: operator.Scheme()})
	return err
}

func (c *Cluster) startEtcd(context.Context) error {
	peer := "http://" + FreeAddress()
	_, err := c.Run(tools.Path("etcd"), "--data-dir="+c.Path("etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+c.etcd, "--advertise-client-urls="+c.etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	return err
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	args := []string{
		"--etcd-servers=" + c.etcd, "--bind-address=" + c.options.Host, "--secure-port=" + Port(c.address),
		"--advertise-address=" + c.options.Host,
		"--tls-cert-file=" + c.Path("server.crt"), "--tls-private-key-file=" + c.Path("server.key"),
		"--token-auth-file=" + c.Path("tokens.csv"),
		"--authorization-mode=RBAC", "--allow-privileged", "--service-cluster-ip-range=" + ServiceRange,
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.Path("accounts.key"),
		"--service-account-signing-key-file=" + c.Path("accounts.key"),
		// As on OpenShift, so that the operator's RBAC is tested at its strictest.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--default-unreachable-toleration-seconds=1", "--profiling=false",
	}
	if c.options.Host == "127.0.0.1" {
		args = append(args, "--endpoint-reconciler-type=none") // An endpoint may not be a loopback address.
	}
	if c.options.Audit {
		args = append(args, "--audit-policy-file="+c.Path("audit.yaml"), "--audit-log-path="+c.AuditLog(),
			"--audit-log-maxsize=4096")
	}
	if c.apiServer, err = StartProcess(thrifty(tools.Path("kube-apiserver"),
		slices.Concat(args, c.options.APIServerArgs)...), c.Path("kube-apiserver.log")); err != nil {
		return err
	}
	return c.apiServer.WaitUntil(ctx, func() error {
		return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server and starts it again.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// StallAPIServer stops the API server's process, whose connections stay open, until resume is called.
func (c *Cluster) StallAPIServer() (resume func()) {
	c.apiServer.Signal(syscall.SIGSTOP)
	return func() { c.apiServer.Signal(syscall.SIGCONT) }
}

func (c *Cluster) startControllers(ctx context.Context) error {
	common := []string{"--leader-elect=false", "--secure-port=0"}
	args := []string{
		"--kubeconfig=" + c.KubeconfigOf(UserControllerManager), "--use-service-account-credentials",
		"--service-account-private-key-file=" + c.Path("accounts.key"), "--root-ca-file=" + c.Path("server.crt"),
		"--node-monitor-period=2s", "--node-monitor-grace-period=25s", "--node-eviction-rate=10",
		"--flex-volume-plugin-dir=" + c.Path("flex"),
	}
	if !c.options.DefaultRateLimits {
		args = append(args, "--kube-api-qps=200", "--kube-api-burst=400")
	}
	manager, managerErr := c.Run(tools.Path("kube-controller-manager"), slices.Concat(common, args)...)
	// The scheduler can miss that a pod's claim has been bound, and by default looks again only after five minutes.
	_, schedulerErr := c.Run(tools.Path("kube-scheduler"), append(common,
		"--kubeconfig="+c.KubeconfigOf(UserScheduler), "--pod-max-in-unschedulable-pods-duration=10s")...)
	if err := errors.Join(managerErr, schedulerErr); err != nil {
		return err
	}
	return manager.WaitUntil(ctx, func() error {
		return c.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
	})
}

// Command is kubectl, helm or paddock, aimed at this cluster as its administrator.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, tools.Path(program), args...)
	command.Dir = tools.Root()
	command.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.Path("kube-cache"), "KUBERC=off",
		"HELM_CACHE_HOME="+c.Path("helm"))
	return command
}

// Kubectl runs kubectl with the given standard input, and returns all that it printed.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	if strings.HasPrefix(stdin, "{") {
		stdin = "---\n" + stdin // Or kubectl 1.30 takes YAML in flow style for JSON.
	}
	command := c.Command(ctx, "kubectl", args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// ApplyCRDs applies a file or folder as plain kubectl does, and waits until its kinds are served.
func (c *Cluster) ApplyCRDs(ctx context.Context, path string) error {
	if _, err := c.Kubectl(ctx, "", "apply", "-f", path); err != nil {
		return err
	}
	// It fails at once on a CRD that has no status yet.
	return retry.OnError(retry.DefaultBackoff, func(error) bool { return true }, func() error {
		_, err := c.Kubectl(ctx, "", "wait", "--for=condition=Established", "-f", path)
		return err
	})
}
