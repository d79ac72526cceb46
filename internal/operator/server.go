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
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/jobs/receiver"
)

// Server is everything that the operator listens on. Its methods are called in this order.
type Server interface {
	// Configure says where the manager serves its metrics, probes and webhooks.
	Configure(*ctrl.Options)
	SetUp(ctrl.Manager) error
	// Receive serves GitHub's deliveries.
	Receive(http.Handler) error
	// Admit serves an admission webhook.
	Admit(path string, handler http.Handler)
}

// server listens on the ports that the flags name, and decides the order in which they start and stop.
type server struct {
	options     *Options
	stop        context.Context //nolint:containedctx // Every handler needs to know that the operator is stopping.
	certificate *certs.Source
	manager     ctrl.Manager
}

func (s *server) Configure(m *ctrl.Options) {
	o := s.options
	withTLS := []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = s.certificate.GetCertificate }}
	m.WebhookServer = webhook.NewServer(webhook.Options{Host: o.Host, Port: o.Port, TLSOpts: withTLS})
	m.HealthProbeBindAddress, m.PprofBindAddress, m.Metrics.BindAddress = o.ProbeAddr, o.PprofAddr, o.MetricsAddr
	if o.MetricsSecure {
		m.Metrics.SecureServing, m.Metrics.TLSOpts, m.Metrics.FilterProvider = true, withTLS, authorizedOnly
	}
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

func (s *server) SetUp(m ctrl.Manager) error {
	s.manager = m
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
	o := s.options
	if o.Certificate != "" {
		live, name := m.GetAPIReader(), types.NamespacedName{Namespace: o.Namespace, Name: o.Certificate}
		s.certificate.Explain = func(ctx context.Context) string { return certs.ExplainCertificate(ctx, live, name) }
		err = errors.Join(err, m.Add(certs.Renewals{Live: live, Certificate: name, Interval: o.CredentialRefresh}))
	}
	s.certificate.Load(s.stop)
	return err
}

func (s *server) Admit(path string, handler http.Handler) {
	s.manager.GetWebhookServer().Register(path, s.draining(handler))
}

func (s *server) Receive(handler http.Handler) error {
	server, listener, err := receiver.Listen(s.options.ReceiverAddr, s.draining(handler))
	if err != nil {
		return fmt.Errorf("--webhook-addr: %w", err)
	}
	return s.manager.Add(&manager.Server{
		Name: "receiver", Server: server, Listener: listener, ShutdownTimeout: new(10 * time.Second),
	})
}
