package operator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/base/fairshare"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/base/version"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,roleName=own-namespace
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get,roleName=own-namespace

// Scheme knows the built-in kinds, Paddock's and cert-manager's.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := clientgoscheme.Scheme
	// None has a way to fail.
	_, _, _ = v1alpha1.AddToScheme(scheme), githubv1alpha1.AddToScheme(scheme), cmapi.AddToScheme(scheme)
	return scheme
})

// Outside is how the operator reaches the cluster and GitHub, and how they reach it.
type Outside struct {
	Cluster *rest.Config
	GitHub  http.RoundTripper
	Server  Server
}

// Run makes this process the operator, until stop ends.
func Run(stop context.Context, o *Options) error {
	if err := setUpLogging(o.LogLevel, o.LogFormat); err != nil {
		return err
	}
	o.favourMemory()
	config, err := o.restConfig()
	if err != nil {
		return err
	}
	transport, err := o.githubTransport()
	if err != nil {
		return err
	}
	server := &server{options: o, stop: stop, certificate: &certs.Source{Dir: o.CertDir, Interval: 2 * time.Second}}
	ctx, cancel := server.lifetime()
	defer cancel()
	return Operate(ctx, o, Outside{Cluster: config, GitHub: transport, Server: server})
}

// Operate runs admission and the controllers until ctx ends.
func Operate(ctx context.Context, o *Options, outside Outside) error {
	outside.Cluster = rest.CopyConfig(outside.Cluster)
	outside.Cluster.QPS, outside.Cluster.Burst, outside.Cluster.UserAgent = o.QPS, o.Burst, version.UserAgent
	outside.Cluster.WarningHandler = rest.NoWarnings{} // They repeat what admission has told the user.
	config := rest.CopyConfig(outside.Cluster)
	fairshare.Limit(config)
	live, err := client.New(config, client.Options{Scheme: Scheme()})
	if err != nil {
		return err
	}
	system := &corev1.Namespace{}
	if err := live.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	installation := runnerpod.NewInstallation(system.UID, o.OptIn)
	ctrl.Log.Info("Starting", "version", version.String(), "optIn", o.OptIn, "mark", installation.Mark)
	for _, flag := range o.Ignored {
		ctrl.Log.Info("This setting has no meaning in Paddock and is ignored", "flag", flag)
	}

	if problem := github.RegistrationProblem(o.Defaults.GitHubURL); problem != "" {
		ctrl.Log.Info("Runners may fail to register", "problem", problem)
	}

	r := &replica{Options: o, outside: outside, direct: live, installation: installation}
	options := ctrl.Options{Scheme: Scheme(), Cache: r.cacheOptions()}
	outside.Server.Configure(&options)
	if r.base, err = ctrl.NewManager(config, options); err != nil {
		return err
	}
	if err := errors.Join(outside.Server.SetUp(r.base), r.setUp(ctx)); err != nil {
		return err
	}
	return r.base.Start(ctx)
}

// favourMemory trades a little CPU, of which the operator needs almost none, for a smaller heap.
func (o *Options) favourMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
	if o.PprofAddr == "" {
		goruntime.MemProfileRate = 0
	}
}

func (o *Options) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("find the cluster; run in a pod, or set KUBECONFIG: %w", err)
	}
	return config, nil
}

// githubTransport honours the usual proxy variables, and trusts a private CA if one is given.
func (o *Options) githubTransport() (http.RoundTripper, error) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16,
		IdleConnTimeout: 90 * time.Second,
		// Without pings, every request would go on using a connection that has silently died.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
	if o.CAFile == "" {
		return transport, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	pem, err := os.ReadFile(o.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--github-ca-file: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--github-ca-file: %s holds no certificate in PEM form", o.CAFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return transport, nil
}

// firstStart is when this installation first ran. Without a place to keep that, it is now.
func (r *replica) firstStart(ctx context.Context) time.Time {
	name := client.ObjectKey{Namespace: r.Namespace, Name: "paddock-installed-" + r.installation.Mark}
	marker := state.Kind("installation").Empty(name, r.installation.Mark)
	err := state.Save(ctx, r.direct, marker)
	if apierrors.IsAlreadyExists(err) {
		err = r.direct.Get(ctx, name, marker)
	}
	if err != nil {
		ctrl.Log.Info("The time of installation cannot be kept, so this start counts as it", "error", err.Error())
		return time.Now()
	}
	return marker.CreationTimestamp.Time
}
