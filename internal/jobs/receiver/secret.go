package receiver

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/github"
)

// SecretKey is where a Secret holds the secret that signs deliveries.
const SecretKey = "github_webhook_secret_token"

// SigningSecret follows the secret that signs deliveries, so that it can come late, or change, without a restart.
type SigningSecret struct {
	// Given is from a flag or a variable, and beats the Secret.
	Given    string
	Live     client.Reader
	Name     client.ObjectKey
	Interval time.Duration

	stored atomic.Pointer[string]
}

// Current is empty while there is none.
func (s *SigningSecret) Current() []byte {
	return []byte(cmp.Or(s.Given, ptr.Deref(s.stored.Load(), "")))
}

// NeedLeaderElection implements manager.LeaderElectionRunnable: every replica receives.
func (*SigningSecret) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (s *SigningSecret) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, s.Load, s.Interval)
	return nil
}

// Load reads the Secret once. A read that fails leaves the last value in use.
func (s *SigningSecret) Load(ctx context.Context) {
	if s.Given != "" {
		return
	}
	log, secret := ctrl.Log.WithName("receiver"), &corev1.Secret{}
	if s.Name.Name != "" {
		ctx, cancel := context.WithTimeout(ctx, recordTimeout)
		defer cancel()
		if err := s.Live.Get(ctx, s.Name, secret); client.IgnoreNotFound(err) != nil {
			log.Info("The Secret that signs deliveries cannot be read", "secret", s.Name, "error", err.Error())
			return
		}
	}
	value := github.Clean(string(secret.Data[SecretKey]))
	if previous := s.stored.Swap(&value); value == "" && (previous == nil || *previous != "") {
		log.Info("The receiver refuses every delivery until it has a secret; put one in the Secret, "+
			"or in GITHUB_WEBHOOK_SECRET_TOKEN", "secret", s.Name, "key", SecretKey)
	}
}
