// Package certs provides the webhook's serving certificate. Whether cert-manager,
// Paddock itself or the user issues it, it arrives as files in one folder.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/internal/base/metrics"
)

// Source serves the certificate in a folder, and follows its renewals. Unlike controller-runtime's
// watcher it starts without one, since the first may be issued long after the pod has started.
type Source struct {
	// Dir holds tls.crt and tls.key.
	Dir string
	// Interval is the time between looks. The kubelet swaps a link to renew the files, which polling cannot miss.
	Interval time.Duration
	// Explain, if set, says why the issuer has not delivered.
	Explain func(context.Context) string

	current atomic.Pointer[tls.Certificate]
	problem atomic.Pointer[string]
}

// NeedLeaderElection implements manager.LeaderElectionRunnable: every replica serves admission.
func (*Source) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (s *Source) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, s.Load, s.Interval)
	return nil
}

// Load reads the files once. A pair that is half written or damaged leaves the last good one in use.
func (s *Source) Load(ctx context.Context) {
	log := ctrl.Log.WithName("certs")
	loaded, err := tls.LoadX509KeyPair(filepath.Join(s.Dir, "tls.crt"), filepath.Join(s.Dir, "tls.key"))
	if err == nil {
		if previous := s.current.Swap(&loaded); previous == nil || !previous.Leaf.Equal(loaded.Leaf) {
			log.Info("Serving a certificate", "expires", loaded.Leaf.NotAfter)
			metrics.CertificateExpiry.WithLabelValues().Set(float64(loaded.Leaf.NotAfter.Unix()))
		}
	}
	problem := ""
	switch current := s.current.Load(); {
	case current == nil:
		problem = fmt.Sprintf("there is no serving certificate in %s: %v", s.Dir, err)
	case time.Now().After(current.Leaf.NotAfter):
		problem = fmt.Sprintf("the serving certificate in %s expired at %s", s.Dir,
			current.Leaf.NotAfter.Format(time.RFC3339))
	}
	if problem != "" && s.Explain != nil {
		problem += "; " + s.Explain(ctx)
	}
	if previous := s.problem.Swap(&problem); problem != "" && (previous == nil || *previous != problem) {
		log.Info("Not ready: " + problem)
	}
}

// GetCertificate is for tls.Config.
func (s *Source) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := s.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("there is no serving certificate yet")
}

// Check is a readiness check.
func (s *Source) Check(*http.Request) error {
	switch problem := s.problem.Load(); {
	case problem == nil:
		return errors.New("the serving certificate has not been read yet")
	case *problem != "":
		return errors.New(*problem)
	default:
		return nil
	}
}
