// Package certmanager runs cert-manager's real controllers in this process. Its Go module has no programs.
package certmanager

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"

	// These imports register the controllers.
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/clusterissuers"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/tools"
)

// Start installs the CRDs, and runs the issuing controllers and the CA injector until ctx ends.
func Start(ctx context.Context, c *cluster.Cluster) error {
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager")
	list.Dir = filepath.Join(tools.Root(), "e2e")
	dir, err := list.Output()
	if err != nil {
		return err
	}
	if err := c.ApplyCRDs(ctx, filepath.Join(strings.TrimSpace(string(dir)), "deploy", "crds")); err != nil {
		return err
	}
	return errors.Join(startIssuing(ctx, c), startInjector(ctx, c))
}

func startIssuing(ctx context.Context, c *cluster.Cluster) error {
	factory, err := controller.NewContextFactory(ctx, controller.ContextOptions{
		Kubeconfig: c.Kubeconfig, KubernetesAPIQPS: 50, KubernetesAPIBurst: 100,
		CertificateOptions: controller.CertificateOptions{
			CertificateRequestMinimumBackoffDuration: time.Second,
			CertificateRequestMaximumBackoffDuration: time.Minute,
		},
	})
	if err != nil {
		return err
	}
	for _, construct := range controller.Known() {
		instance, err := construct(factory)
		if err != nil {
			return err
		}
		go func() { _ = instance.Run(2, ctx) }()
	}
	shared, err := factory.Build()
	if err != nil {
		return err
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	return nil
}

func startInjector(ctx context.Context, c *cluster.Cluster) error {
	scheme, config := runtime.NewScheme(), rest.CopyConfig(c.Config)
	config.UserAgent = "cert-manager-cainjector"
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), cmapi.AddToScheme(scheme)); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config,
		ctrl.Options{Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
			// One process may run it for several clusters.
			Controller: ctrlconfig.Controller{SkipNameValidation: new(true)}})
	if err != nil {
		return err
	}
	err = cainjector.RegisterAllInjectors(ctx, manager, cainjector.SetupOptions{
		EnableCertificatesDataSource: true,
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName: true, cainjector.ValidatingWebhookConfigurationName: true,
		},
	})
	go func() { _ = manager.Start(ctx) }()
	return err
}
