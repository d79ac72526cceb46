// Package sweep removes the registrations that this installation's pods have left at GitHub.
package sweep

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Sweeper removes a runner only if its name has this installation's mark,
// and it was offline and without a pod on two rounds in a row.
type Sweeper struct {
	Client       client.Reader
	Registry     *registry.Hub
	Credentials  *credentials.Store
	Installation runnerpod.Installation
	Interval     time.Duration

	suspects map[string]bool
	// sweeping holds the scopes whose removals are under way, so that a slow host delays only itself.
	sweeping sync.Map
}

// Start implements manager.Runnable. It runs on the leader.
func (s *Sweeper) Start(ctx context.Context) error {
	ticker := time.NewTicker(s.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := s.round(ctx); err != nil {
				ctrl.Log.WithName("sweep").Error(err, "Skipping a round")
			}
			s.Credentials.ForgetUnused()
		}
	}
}

func (s *Sweeper) round(ctx context.Context) error {
	var pods corev1.PodList
	if err := s.Client.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	hasPod := make(map[string]bool, len(pods.Items))
	for i := range pods.Items {
		hasPod[s.Installation.RunnerName(&pods.Items[i])] = true
	}
	suspects := map[string]bool{}
	for _, scope := range s.Registry.Scopes() {
		var confirmed []string
		for _, name := range scope.Offline() {
			suspects[name] = !hasPod[name]
			if suspects[name] && s.suspects[name] {
				confirmed = append(confirmed, name)
			}
		}
		if len(confirmed) > 0 {
			go s.sweep(ctx, s.Registry.Scope(scope.Key), confirmed) // Asking for the scope keeps it polled.
		}
	}
	s.suspects = suspects
	return nil
}

func (s *Sweeper) sweep(ctx context.Context, scope *registry.Scope, names []string) {
	if _, underWay := s.sweeping.LoadOrStore(scope.Key, true); underWay {
		return
	}
	defer s.sweeping.Delete(scope.Key)
	log := ctrl.Log.WithName("sweep").WithValues("scope", scope.Key.Scope.String())
	for _, name := range names {
		switch verdict, err := scope.Retire(ctx, registry.Retirement{Name: name}); {
		case err != nil:
			log.Info("Leaving the rest to the next round", "error", err.Error())
			return
		case verdict == registry.Removed:
			log.Info("Removed an offline runner that has no pod", "runner", name)
		}
	}
}
