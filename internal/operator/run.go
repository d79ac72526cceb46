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
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/fairshare"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/internal/version"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,roleName=own-namespace
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch,roleName=own-namespace
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get,roleName=own-namespace

// Scheme knows the built-in kinds, Paddock's and cert-manager's.
func Scheme() *runtime.Scheme {
	scheme := clientgoscheme.Scheme
	// None has a way to fail.
	_, _, _ = v1alpha1.AddToScheme(scheme), githubv1alpha1.AddToScheme(scheme), cmapi.AddToScheme(scheme)
	return scheme
}

// Run runs the operator until stop ends.
func Run(stop context.Context, o *Options) error {
	if err := setUpLogging(o.LogLevel, o.LogFormat); err != nil {
		return err
	}
	o.favourMemory()
	config, err := o.restConfig()
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{Scheme: Scheme()})
	if err != nil {
		return err
	}
	system := &corev1.Namespace{}
	if err := live.Get(stop, client.ObjectKey{Name: metav1.NamespaceSystem}, system); err != nil {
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

	server := newServer(stop, o, live)
	manager, err := o.newManager(config, installation, server)
	if err != nil {
		return err
	}
	ctx, cancel := server.lifetime()
	defer cancel()
	if err := errors.Join(server.setUp(manager), wire(ctx, o, manager, live, installation, server)); err != nil {
		return err
	}
	return manager.Start(ctx)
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
	config.QPS, config.Burst, config.UserAgent = o.QPS, o.Burst, version.UserAgent
	fairshare.Limit(config)
	config.WarningHandler = rest.NoWarnings{} // They repeat what admission has told the user.
	return config, nil
}

func (o *Options) newManager(
	config *rest.Config, installation runnerpod.Installation, server *server,
) (ctrl.Manager, error) {
	cacheOptions, err := o.cacheOptions(installation)
	if err != nil {
		return nil, err
	}
	careful := &carefulClient{
		policy: policy.Settings{OptIn: o.OptIn, Namespaces: o.WatchNamespaces}, told: cache.NewExpiring(),
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: Scheme(), Cache: cacheOptions,
		NewClient: func(config *rest.Config, options client.Options) (_ client.Client, err error) {
			careful.Client, err = client.New(config, options)
			return careful, err
		},
		WebhookServer: server.webhooks, Metrics: server.metricsOptions(),
		HealthProbeBindAddress: o.ProbeAddr, PprofBindAddress: o.PprofAddr,
		LeaderElection: o.LeaderElection, LeaderElectionID: o.LeaderElectionID, LeaderElectionNamespace: o.Namespace,
		LeaderElectionReleaseOnCancel: true,
		// With these a standby leads within 16 s of a leader's death.
		LeaseDuration: new(12 * time.Second), RenewDeadline: new(10 * time.Second), RetryPeriod: new(time.Second),
	})
	if err == nil {
		careful.events = manager.GetEventRecorder("paddock")
	}
	return manager, err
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

// installedAt is when this installation first ran. Without a place to keep that, it is now.
func installedAt(
	ctx context.Context, live client.Client, namespace string, installation runnerpod.Installation,
) time.Time {
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "paddock-installed-" + installation.Mark,
		Labels: map[string]string{v1alpha1.LabelInstallation: installation.Mark, v1alpha1.LabelState: "installation"},
	}}
	err := live.Create(ctx, marker)
	if apierrors.IsAlreadyExists(err) {
		err = live.Get(ctx, client.ObjectKeyFromObject(marker), marker)
	}
	if err != nil {
		ctrl.Log.Info("The time of installation cannot be kept, so this start counts as it", "error", err.Error())
		return time.Now()
	}
	return marker.CreationTimestamp.Time
}
