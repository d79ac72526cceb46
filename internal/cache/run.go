// Package cache is the server that keeps the caches of jobs within the cluster. It is a process of its own, and holds
// no credential for Kubernetes or GitHub.
package cache

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/server"
	"github.com/paddock/paddock/internal/cache/storage"
	"github.com/paddock/paddock/internal/cache/token"
)

// Options are the flags of paddock cache-server. An empty address turns its listener off.
type Options struct {
	Addr, MetricsAddr, AdminAddr string
	Storage                      string
	Issuers                      []string
	Quota                        entries.Quota
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// finishWithin is how long transfers may go on once the server is asked to stop. A pod has 30 seconds.
const finishWithin = 25 * time.Second

func (o Options) validate() error {
	switch admin, _ := netip.ParseAddrPort(o.AdminAddr); {
	case len(o.Issuers) == 0:
		return errors.New("--issuer: name at least one")
	case o.Quota.Space <= 0 || o.Quota.Repository <= 0:
		return errors.New("--size and --repository-quota must be more than 0")
	case o.AdminAddr != "" && !admin.Addr().IsLoopback():
		return errors.New("--admin-addr asks for no credential, so it must be on loopback, such as 127.0.0.1:8082")
	}
	return nil
}

// Run serves until the context ends.
func Run(ctx context.Context, o Options, log logr.Logger) error {
	if err := o.validate(); err != nil {
		return err
	}
	kept, err := storage.Open(o.Storage)
	if err != nil {
		return fmt.Errorf("--storage: %w", err)
	}
	defer kept.Close()
	group, ctx := errgroup.WithContext(ctx)
	verifier, err := token.NewVerifier(ctx, o.Issuers, func(err error) { log.Error(err, "Tokens may be refused") })
	if err != nil {
		return fmt.Errorf("--issuer: %w", err)
	}
	store := entries.New(kept, o.Quota)
	s := server.New(store, verifier, log)
	group.Go(func() error {
		store.Tend(ctx, func(err error) { log.Error(err, "The storage could not be tended; trying again") })
		return nil
	})
	group.Go(func() error { return serve(ctx, log, "jobs", o.Addr, s.Handler(), o.TLS) })
	group.Go(func() error { return serve(ctx, log, "metrics", o.MetricsAddr, s.Metrics(), nil) })
	group.Go(func() error { return serve(ctx, log, "admin", o.AdminAddr, s.Admin(o.Issuers[0]), nil) })
	return group.Wait()
}

func serve(ctx context.Context, log logr.Logger, name, address string, handler http.Handler, secure *tls.Config) error {
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	log.Info("Listening", "for", name, "address", listener.Addr().String(), "tls", secure != nil)
	s := &http.Server{
		Handler: handler, ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 96 << 10,
	}
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishWithin)
	defer cancel()
	if s.Shutdown(ctx) != nil {
		return s.Close()
	}
	return nil
}
