package registry

import (
	"context"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// muting is the last attempt to remove a runner's labels.
type muting struct {
	at time.Time
	// triesLeft is zero once it has succeeded or been given up.
	triesLeft int
}

// Mute removes a runner's custom labels, so that GitHub gives it no more of the jobs that ask for one. It calls note
// before that. A runner whose labels GitHub will not remove counts as muted for a while, since it must still go.
func (s *Scope) Mute(ctx context.Context, name string, note func(context.Context) error) error {
	client, err := s.client(ctx)
	if err != nil {
		return github.AsError(err)
	}
	return s.mute(ctx, client, s.Sighting(name), note)
}

func (s *Scope) mute(
	ctx context.Context, client *github.Client, sighting Sighting, note func(context.Context) error,
) error {
	const tries = 3
	if !sighting.HasCustomLabels || sighting.Host != client.Host() {
		return nil
	}
	err := client.RemoveLabels(ctx, s.Key.Scope, sighting.ID, note)
	s.mu.Lock()
	defer s.mu.Unlock()
	next := muting{at: time.Now()}
	switch last, wasTried := s.mutings[sighting.Name]; {
	case err == nil, github.AsError(err).Reason == v1alpha1.ReasonGitHubRefused:
	case github.AsError(err).Reason != v1alpha1.ReasonGitHubUnavailable:
		return err
	case wasTried:
		next.triesLeft = max(last.triesLeft-1, 0)
	default:
		next.triesLeft = tries - 1
	}
	if s.mutings[sighting.Name] = next; next.triesLeft > 0 {
		return err
	}
	return nil
}

// isMuted must be called with the lock held. It bridges the time until a list shows that the labels are gone.
func (s *Scope) isMuted(name string) bool {
	last, wasTried := s.mutings[name]
	return wasTried && last.triesLeft == 0
}

// muteAndWait returns once any job that the runner got by its labels would show in its log.
func (s *Scope) muteAndWait(
	ctx context.Context, client *github.Client, sighting Sighting, note func(context.Context) error,
) error {
	if err := s.mute(ctx, client, sighting, note); err != nil {
		return err
	}
	s.mu.RLock()
	mutedAt := s.mutings[sighting.Name].at
	s.mu.RUnlock()
	if !pause.Sleep(ctx, time.Until(mutedAt.Add(runnerpod.AnnounceTime)), nil) {
		return github.AsError(ctx.Err())
	}
	return nil
}
