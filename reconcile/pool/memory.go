package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/internal/decide"
)

// memory is what the engine keeps for a pool between passes.
type memory struct {
	// mu is held for a whole pass.
	mu      sync.Mutex
	core    *decide.Memory
	watches map[types.UID]*registry.Watch

	// owner is the last one seen. Its kind, which for a StatefulSet's pool may be RunnerSet, labels the metrics.
	owner                 metav1.OwnerReference
	record                Record
	recordSaved, passedAt time.Time
	// warning is about the agent's version, in the spec with the hash warnedOf.
	warning, warnedOf string

	// The rest is used by event handlers and other controllers, which must not wait for a pass.
	size      atomic.Int64
	published atomic.Pointer[condition.State]
	inquest   podlog.Inquest
	endedMu   sync.Mutex
	ended     []*corev1.Pod
	configsMu sync.Mutex
	configs   map[string]*v1alpha1.RunnerConfig

	isFreeingRoom, hasFailures atomic.Bool
}

func (e *Engine) memory(pool runnerpod.Pool) *memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.memories[pool] == nil {
		e.memories[pool] = &memory{
			core: decide.NewMemory(time.Now()), owner: metav1.OwnerReference{Kind: pool.Kind},
			configs: map[string]*v1alpha1.RunnerConfig{}, watches: map[types.UID]*registry.Watch{},
			inquest: podlog.Inquest{Reader: e.Logs, Notify: e.waker(pool)},
		}
	}
	return e.memories[pool]
}

// knownMemory is nil for a pool that the engine has not seen, or has forgotten.
func (e *Engine) knownMemory(pool runnerpod.Pool) *memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.memories[pool]
}

// AwaitLastWords returns once an ended pod's log has been read, or at once if its pool needs none.
func (e *Engine) AwaitLastWords(ctx context.Context, pod *corev1.Pod) {
	if m := e.knownMemory(runnerpod.PoolOf(pod)); m != nil {
		select {
		case <-m.inquest.Ended(pod):
		case <-ctx.Done():
		}
	}
}

// IsFreeingRoom reports whether a pod of the pool was on its way out at the last pass, and had not yet ended.
func (e *Engine) IsFreeingRoom(pool runnerpod.Pool) bool {
	m := e.knownMemory(pool)
	return m != nil && m.isFreeingRoom.Load()
}

// HasFailures reports whether a runner of the pool has failed or been lost, with no sign since that its spec works.
func (e *Engine) HasFailures(pool runnerpod.Pool) bool {
	m := e.knownMemory(pool)
	return m != nil && m.hasFailures.Load()
}

// parseConfig parses each distinct annotation once.
func (m *memory) parseConfig(text string) *v1alpha1.RunnerConfig {
	const manyRevisions = 16
	m.configsMu.Lock()
	defer m.configsMu.Unlock()
	if _, known := m.configs[text]; !known {
		if len(m.configs) >= manyRevisions {
			clear(m.configs)
		}
		m.configs[text] = runnerpod.Config(map[string]string{v1alpha1.AnnotationConfig: text})
	}
	return m.configs[text]
}

// addEnded keeps pods for the next snapshot, and returns how many wait for it.
func (m *memory) addEnded(pods ...*corev1.Pod) int {
	m.endedMu.Lock()
	defer m.endedMu.Unlock()
	m.ended = append(m.ended, pods...)
	return len(m.ended)
}

func (m *memory) takeEnded() (ended []*corev1.Pod) {
	m.endedMu.Lock()
	defer m.endedMu.Unlock()
	ended, m.ended = m.ended, nil
	return ended
}

// smallPool is the size up to which passes are not spaced.
const smallPool = 200

// batchDelay merges a burst of events.
func (m *memory) batchDelay() time.Duration {
	return 5*time.Millisecond + time.Duration(min(m.size.Load(), smallPool))*200*time.Microsecond
}

// Rest is how long a pool's next pass should wait, whatever has asked for it.
// A pass costs in proportion to the pool's size, so a large pool's are spaced in proportion too.
func (e *Engine) Rest(pool runnerpod.Pool) time.Duration {
	m := e.knownMemory(pool)
	if m == nil || m.size.Load() <= smallPool {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	spacing := min(time.Duration(m.size.Load()-smallPool)*time.Millisecond, 2*time.Second)
	return max(spacing-time.Since(m.passedAt), 0)
}

// tidy stops the work that a step has no more use for, and forgets a pool that is gone.
func (p *pass) tidy(outcome decide.Outcome) {
	m := p.memory
	m.size.Store(int64(len(outcome.Pods)))
	m.isFreeingRoom.Store(outcome.IsFreeingRoom)
	m.hasFailures.Store(outcome.HasFailures)
	m.passedAt = p.now
	for _, uid := range outcome.EndStudy {
		if watch := m.watches[uid]; watch != nil {
			watch.Stop()
		}
		delete(m.watches, uid)
		m.inquest.Drop(uid)
	}
	if outcome.IsVacant || p.namespace.MaxRunners == nil {
		p.engine.caps.Forget(p.spec.Pool)
	}
	if waiting := m.addEnded(outcome.Unjudged...); outcome.IsGone && waiting == 0 {
		metrics.ForgetPool(p.spec.Pool.Namespace, m.owner.Kind, p.spec.Pool.Name)
		p.engine.mu.Lock()
		defer p.engine.mu.Unlock()
		delete(p.engine.memories, p.spec.Pool)
	}
}
