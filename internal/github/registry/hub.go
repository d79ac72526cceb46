// Package registry is Paddock's view of the runners at GitHub: one polled list
// per scope and credential, shared by every pool, the busy guard and the sweeper.
package registry

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// linger is how long a scope is polled after its last use, which leaves the sweeper time to finish.
const linger = 15 * time.Minute

// drainGap is how long a standby goes on polling after the busy guard has asked. Drains retry well within it.
const drainGap = 30 * time.Second

// Key identifies a list, and the namespace that asks for it. Those that use one credential share the list.
type Key struct {
	Credential credentials.Ref
	Scope      v1alpha1.Scope
	// InSets is true for the scope's runners that belong to scale sets.
	InSets bool
}

// KeyOf is the list in which a config's runners appear.
func KeyOf(namespace string, config *v1alpha1.RunnerConfig) Key {
	return Key{Credential: credentials.Of(namespace, config), Scope: config.Scope(), InSets: config.InScaleSet()}
}

// Settings pace the registry.
type Settings struct {
	// PollInterval is the time between lists while nothing is awaited.
	PollInterval time.Duration
	// FastPollInterval is the time between lists while runners start or drain.
	FastPollInterval time.Duration
	// RegistrationLimit is how many runners may register in one scope within RegistrationWindow.
	RegistrationLimit  int
	RegistrationWindow time.Duration
}

// Hub starts a Scope when one is first asked for, and stops it when none has been for a while.
type Hub struct {
	ctx          context.Context //nolint:containedctx // Scopes start on demand and live as long as the operator.
	credentials  *credentials.Store
	installation runnerpod.Installation
	settings     Settings

	mu     sync.Mutex
	scopes map[Key]*Scope
}

// NewHub returns a hub whose polling ends with ctx.
func NewHub(
	ctx context.Context, store *credentials.Store, installation runnerpod.Installation, settings Settings,
) *Hub {
	return &Hub{ctx: ctx, credentials: store, installation: installation, settings: settings, scopes: map[Key]*Scope{}}
}

// Scope returns the shared view, and keeps it polled.
func (h *Hub) Scope(key Key) *Scope {
	h.mu.Lock()
	defer h.mu.Unlock()
	team := key.Credential.Namespace
	key.Credential = key.Credential.Source()
	scope := h.scopes[key]
	if scope == nil {
		scope = newScope(h, key, h.windowOf(key.Scope))
		h.scopes[key] = scope
		go scope.poll(h.ctx)
	}
	if scope.usedAt = time.Now(); team != "" {
		scope.teams[team] = scope.usedAt
	}
	if scope.isResting {
		scope.isResting = false
		scope.Hurry()
	}
	return scope
}

// windowOf is shared by all of a scope's lists, since GitHub counts its registrations whatever the credential.
func (h *Hub) windowOf(scope v1alpha1.Scope) *Window {
	for key, polled := range h.scopes {
		if key.Scope == scope {
			return polled.Registrations
		}
	}
	return newWindow(h.settings.RegistrationLimit, h.settings.RegistrationWindow)
}

// IsSeenBusy reports whether the last word on a runner was that it has a job. It starts no polling.
func (h *Hub) IsSeenBusy(key Key, name string) bool {
	scope := h.polled(key)
	return scope != nil && scope.Sighting(name).Busy
}

// Forsake says that the pod of a scale set's runner has gone, and that no agent is left of it. The runner is removed
// within seconds, since only this replica knows its name and might not last until the sweeper's second round.
func (h *Hub) Forsake(key Key, name string) {
	if scope := h.polled(key); scope != nil {
		scope.forsake(name)
	}
}

// polled is nil for a scope that is not being polled.
func (h *Hub) polled(key Key) *Scope {
	key.Credential = key.Credential.Source()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.scopes[key]
}

// Scopes are those that are being polled.
func (h *Hub) Scopes() []*Scope {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.scopes))
}

// rest reports whether a scope needs no list now, which on a standby is so between drains.
func (h *Hub) rest(scope *Scope) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	scope.isResting = h.credentials.Options.IsStandby() && time.Since(scope.usedAt) > drainGap
	return scope.isResting
}

// payer is the team whose share of the credential a scope's requests come from. Namespaces
// that have scopes in common count as one more team, so that none waits behind another's other scopes.
func (h *Hub) payer(scope *Scope) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(scope.teams) > 1 {
		maps.DeleteFunc(scope.teams, func(_ string, usedAt time.Time) bool { return time.Since(usedAt) > linger })
	}
	return strings.Join(slices.Sorted(maps.Keys(scope.teams)), ",")
}

// expire forgets a scope that nothing has used for a while.
func (h *Hub) expire(scope *Scope) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(scope.usedAt) < linger {
		return false
	}
	delete(h.scopes, scope.Key)
	return true
}
