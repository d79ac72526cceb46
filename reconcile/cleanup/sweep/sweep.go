// Package sweep removes the registrations that this installation's pods have left at GitHub.
package sweep

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/jit"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/controller"
)

// Sweeper removes a runner only if its name has this installation's mark,
// and it was offline and without an ungated pod on two rounds in a row.
type Sweeper struct {
	Client       client.Reader
	Registry     *registry.Hub
	Credentials  *credentials.Store
	Installation runnerpod.Installation
	Interval     time.Duration
	// Scopes has the scopes to look in after a restart.
	Scopes *jit.Scopes

	suspects   map[string]bool
	hasResumed bool
	// sweeping holds the scopes whose removals are under way, so that a slow host delays only itself.
	sweeping sync.Map
}

// Start implements manager.Runnable. It runs on the leader.
func (s *Sweeper) Start(ctx context.Context) error {
	log := ctrl.Log.WithName("sweep")
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := s.round(ctx); err != nil {
			log.Error(err, "Skipping a round")
		}
		s.Credentials.ForgetUnused()
		if err := s.followRecords(ctx); err != nil {
			log.Error(err, "The record of scopes could not be kept")
		}
	}, s.Interval)
	return nil
}

// followRecords has the recorded scopes polled once more after a start, and drops the record of each that has expired.
func (s *Sweeper) followRecords(ctx context.Context) error {
	keys, err := s.Scopes.List(ctx)
	polled := s.Registry.Scopes()
	for _, key := range keys {
		switch i := slices.IndexFunc(polled, func(scope *registry.Scope) bool { return scope.Key == key }); {
		case !s.hasResumed:
			s.Registry.Scope(key)
			// Where the scale sets' service gives no list, the REST API's may show what was left in one.
			s.Registry.Scope(registry.Key{Credential: key.Credential, Scope: key.Scope})
		case i < 0:
			err = errors.Join(err, s.Scopes.Drop(ctx, key))
		default:
			if failure, _ := polled[i].Failure(); failure != nil && !failure.Reason.NeedsAction() {
				s.Registry.Scope(key) // It must not expire unswept, in an outage.
			}
		}
	}
	s.hasResumed = s.hasResumed || err == nil
	return err
}

func (s *Sweeper) round(ctx context.Context) error {
	var pods corev1.PodList
	if err := s.Client.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	podOf := make(map[string]*corev1.Pod, len(pods.Items))
	for i := range pods.Items {
		podOf[s.Installation.RunnerName(&pods.Items[i])] = &pods.Items[i]
	}
	suspects := map[string]bool{}
	for _, scope := range s.Registry.Scopes() {
		var confirmed []registry.Retirement
		for _, name := range scope.Offline() {
			// A gated pod has a registration only if its ungating failed, and the next try would make another.
			suspects[name] = podOf[name] == nil || runnerpod.IsGated(&podOf[name].Spec)
			if suspects[name] && s.suspects[name] {
				confirmed = append(confirmed, registry.Retirement{Name: name, Veto: s.hasLeftGate(podOf[name])})
			}
		}
		if len(confirmed) > 0 {
			go s.sweep(ctx, s.Registry.Scope(scope.Key), confirmed) // Asking for the scope keeps it polled.
		}
	}
	s.suspects = suspects
	return nil
}

func (s *Sweeper) sweep(ctx context.Context, scope *registry.Scope, runners []registry.Retirement) {
	if _, underWay := s.sweeping.LoadOrStore(scope.Key, true); underWay {
		return
	}
	defer s.sweeping.Delete(scope.Key)
	log := ctrl.Log.WithName("sweep").WithValues("scope", scope.Key.Scope.String())
	for _, runner := range runners {
		switch verdict, err := scope.Retire(ctx, runner); {
		case err != nil:
			log.Info("Leaving the rest to the next round", "error", err.Error())
			return
		case verdict == registry.Removed:
			log.Info("Removed an offline runner that has no pod", "runner", runner.Name)
		}
	}
}

// hasLeftGate looks once more, since a gated pod may get a new registration while the removals are under way.
func (s *Sweeper) hasLeftGate(gated *corev1.Pod) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		if gated == nil {
			return false, nil
		}
		pod, err := controller.Get[corev1.Pod](ctx, s.Client, client.ObjectKeyFromObject(gated))
		return pod != nil && pod.UID == gated.UID && !runnerpod.IsGated(&pod.Spec), err
	}
}
