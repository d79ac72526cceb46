package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/jobs"
)

// server is everything that the operator listens on, and the order in which that starts and stops.
type server struct {
	options     *Options
	stop        context.Context //nolint:containedctx // Every handler needs to know that the operator is stopping.
	certificate *certs.Source
	renewals    certs.Renewals
	webhooks    webhook.Server
}

func newServer(stop context.Context, o *Options, live client.Reader) *server {
	s := &server{options: o, stop: stop, certificate: &certs.Source{Dir: o.CertDir, Interval: 2 * time.Second}}
	if o.Certificate != "" {
		name := types.NamespacedName{Namespace: o.Namespace, Name: o.Certificate}
		s.certificate.Explain = func(ctx context.Context) string { return certs.ExplainCertificate(ctx, live, name) }
		s.renewals = certs.Renewals{Live: live, Certificate: name, Interval: o.CredentialRefresh}
	}
	s.certificate.Load(stop)
	s.webhooks = webhook.NewServer(webhook.Options{Host: o.Host, Port: o.Port, TLSOpts: s.tlsOptions()})
	return s
}

func (s *server) tlsOptions() []func(*tls.Config) {
	return []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = s.certificate.GetCertificate }}
}

func (s *server) metricsOptions() metricsserver.Options {
	options := metricsserver.Options{BindAddress: s.options.MetricsAddr}
	if s.options.MetricsSecure {
		options.SecureServing, options.TLSOpts = true, s.tlsOptions()
		options.FilterProvider = authorizedOnly
	}
	return options
}

// lifetime ends a while after the stop signal, since requests keep coming until the Service has dropped the pod.
func (s *server) lifetime() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.stop))
	context.AfterFunc(s.stop, func() { time.AfterFunc(s.options.ShutdownDelay, cancel) })
	return ctx, cancel
}

// draining moves callers with open connections to another replica before this one closes them.
func (s *server) draining(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if s.stop.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, request)
	})
}

func (s *server) setUp(m ctrl.Manager) error {
	err := errors.Join(
		m.Add(s.certificate),
		m.AddHealthzCheck("ping", healthz.Ping),
		m.AddReadyzCheck("certificate", s.certificate.Check),
		m.AddReadyzCheck("webhook", m.GetWebhookServer().StartedChecker()),
		m.AddReadyzCheck("cache", func(request *http.Request) error {
			ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
			defer cancel()
			if !m.GetCache().WaitForCacheSync(ctx) {
				return errors.New("the cache has not synced")
			}
			return s.stop.Err()
		}))
	if s.options.Certificate != "" {
		err = errors.Join(err, m.Add(s.renewals))
	}
	if o := s.options; o.SelfManagedTLS != "" {
		err = errors.Join(err, certs.SelfManaged{
			Secret: types.NamespacedName{Namespace: o.Namespace, Name: o.SelfManagedTLS}, Dir: o.CertDir,
			DNSNames: o.ServiceNames, WebhookConfiguration: o.WebhookConfiguration,
		}.Setup(m))
	}
	return err
}

// receiver serves GitHub's deliveries on every replica.
func (s *server) receiver(handler http.Handler) (manager.Runnable, error) {
	server, listener, err := jobs.Listen(s.options.ReceiverAddr, s.draining(handler))
	if err != nil {
		return nil, fmt.Errorf("--webhook-addr: %w", err)
	}
	return &manager.Server{
		Name: "receiver", Server: server, Listener: listener, ShutdownTimeout: new(10 * time.Second),
	}, nil
}
