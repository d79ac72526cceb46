package registry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/base/pause"
)

// watchInterval is short enough to catch a runner that is online for one second.
const watchInterval = 400 * time.Millisecond

// Watch follows one runner by name. It tells a runner that never comes online from one that is quicker than the list.
type Watch struct {
	// Stop ends the polling.
	Stop context.CancelFunc

	online, blind atomic.Bool
}

// Watch polls until the runner is online, GitHub fails or the limit passes, and then calls notify.
func (s *Scope) Watch(name string, limit time.Duration, notify func()) *Watch {
	ctx, stop := context.WithTimeout(s.hub.ctx, limit)
	watch := &Watch{Stop: stop}
	go func() {
		defer notify()
		defer stop()
		for pause.Sleep(ctx, watchInterval, nil) {
			sighting, err := s.Lookup(ctx, name)
			if err != nil && ctx.Err() == nil {
				break
			}
			if sighting.Online {
				watch.online.Store(true)
				return
			}
		}
		watch.blind.Store(true)
	}()
	return watch
}

// SawOnline reports whether the runner came online.
func (w *Watch) SawOnline() bool { return w.online.Load() }

// Active reports whether every poll so far has been answered, and none found the runner online.
func (w *Watch) Active() bool { return !w.online.Load() && !w.blind.Load() }
