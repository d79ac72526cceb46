package autoscale

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/placement"
	"github.com/paddock/paddock/internal/poddefaults"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
)

// Catalog is what it takes to read autoscalers together with their targets.
type Catalog struct {
	Client       client.Client
	Credentials  *credentials.Store
	Policy       policy.Settings
	CommonLabels []string
	// PodDefaults may decide the system and the architecture of a pool's runners.
	PodDefaults poddefaults.Defaults
}

// poolCache saves reading every pool for every delivery and every round.
type poolCache struct {
	isStale atomic.Bool

	mu     sync.Mutex
	readAt time.Time
	pools  []*scaledPool
	// priorities is replaced, never changed.
	priorities map[targetKey]int32
}

func (t *Tracker) priorities() map[targetKey]int32 {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	return t.cache.priorities
}

// pools are the working autoscalers that count jobs. A broken one is simply left out.
// Only the leader hears of changes, so elsewhere the answer may be a second old.
func (t *Tracker) pools(ctx context.Context) ([]*scaledPool, error) {
	c := &t.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isStale.Swap(false) || time.Since(c.readAt) > time.Second {
		pools, err := t.readAll(ctx)
		if err != nil {
			c.isStale.Store(true)
			return nil, err
		}
		c.pools, c.readAt = pools, time.Now()
	}
	return c.pools, nil
}

// readAll must be called with the cache's lock held.
func (t *Tracker) readAll(ctx context.Context) (pools []*scaledPool, _ error) {
	var list v1alpha1.HorizontalRunnerAutoscalerList
	if err := t.Client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	oldest := map[targetKey]*v1alpha1.HorizontalRunnerAutoscaler{}
	for i := range list.Items {
		autoscaler := &list.Items[i]
		if key := targetOf(autoscaler); autoscaler.DeletionTimestamp == nil &&
			(oldest[key] == nil || autoscaler.Precedes(oldest[key])) {
			oldest[key] = autoscaler
		}
	}
	t.cache.priorities = make(map[targetKey]int32, len(oldest))
	for target, autoscaler := range oldest {
		t.cache.priorities[target] = autoscaler.Spec.Priority
		p, err := t.read(ctx, autoscaler, nil)
		if err != nil {
			return nil, err
		}
		if !p.problem.IsSet() && (p.followsEvents() || p.pollsQueue()) {
			pools = append(pools, p)
		}
	}
	return pools, nil
}

// forPlacement is the pool as it stands now.
func (t *Tracker) forPlacement(p *scaledPool, now time.Time) *placement.Pool {
	pool := &placement.Pool{
		Runners: p.runners, Name: p.autoscaler, Priority: p.Spec.Priority, Max: p.room(),
		Standing:  placement.StandingOf(p.targetStatus, t.OverflowAfter, now),
		Available: p.targetStatus.AvailableReplicas, Busy: p.targetStatus.BusyReplicas,
		FollowsEvents: p.followsEvents(), Polled: p.polled,
	}
	if len(p.namespace.Denials(p.config)) > 0 || !t.hasAccess(p.namespace, p.config) {
		pool.Standing = placement.Barred
	}
	if p.isSuspended {
		pool.Max = 0
	}
	return pool
}

// hasAccess reports whether an administrator has allowed the pool its scope, or GitHub has listed the scope's
// runners for the pool's own credential. Anyone can write a scope into a spec, and must not get its jobs by that.
func (t *Tracker) hasAccess(namespace policy.Namespace, config *v1alpha1.RunnerConfig) bool {
	isAllowed := namespace.AllowedScopes.Allows(config.Scope())
	if isAllowed || config.GitHubAPICredentialsFrom.SecretName() == "" {
		return isAllowed
	}
	list := t.Registry.Scope(registry.KeyOf(namespace.Namespace, config))
	hasAnswered := func() bool { return !list.Sighting("").At.IsZero() }
	if !hasAnswered() {
		list.AfterNextList(runnerpod.Pool{Namespace: namespace.Namespace, Kind: v1alpha1.KindAutoscaler}, t.wake)
	}
	return hasAnswered()
}

func (p *scaledPool) hasOwnCredential() bool {
	return p.config.GitHubAPICredentialsFrom.SecretName() != ""
}
