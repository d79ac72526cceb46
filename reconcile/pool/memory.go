package pool

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/metrics"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/podlog"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// memory is what the engine keeps for a group between passes, of which its controller runs one at a time.
type memory struct {
	core    *decide.Memory
	watches map[types.UID]*registry.Watch

	// owner is the last one seen. Its kind, which for a StatefulSet's group may be RunnerSet, labels the metrics.
	owner       metav1.OwnerReference
	record      record.Record
	recordSaved time.Time
	agent       agentMemory
	// lack is what last kept the pool's jobs from being followed up.
	lack string
	// setWarning is the last one that the pool's scale set has had.
	setWarning string

	// The rest is also used by event handlers and other controllers.
	inquest podlog.Inquest
	// configs holds the parsed config of the last few revisions, by its text.
	configs *lru.Cache
	mu      sync.Mutex
	ended   []*corev1.Pod
	last    Summary
}

// Summary is what the last pass over a group has found. It is zero before the first.
type Summary struct {
	State condition.State
	// IsFreeingRoom and HasFailures are the outcome's.
	IsFreeingRoom, HasFailures bool
	// Aside counts the ungated pods that are no capacity, since they cannot start.
	Aside int32

	pods int
	at   time.Time
}

func (e *Engine) memory(group poolkey.Group) *memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.memories[group] == nil {
		e.memories[group] = &memory{
			core: decide.NewMemory(time.Now()), owner: metav1.OwnerReference{Kind: group.Kind},
			configs: lru.New(16), watches: map[types.UID]*registry.Watch{},
			inquest: podlog.Inquest{Reader: e.Logs, Notify: e.waker(group)},
		}
	}
	return e.memories[group]
}

// knownMemory is nil for a group that the engine has not seen, or has forgotten.
func (e *Engine) knownMemory(group poolkey.Group) *memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.memories[group]
}

// AwaitLastWords returns once an ended pod's log has been read, or at once if its group needs none.
func (e *Engine) AwaitLastWords(ctx context.Context, pod *corev1.Pod) {
	if m := e.knownMemory(poolkey.GroupOf(pod)); m != nil {
		select {
		case <-m.inquest.Ended(pod):
		case <-ctx.Done():
		}
	}
}

// Last tells how a group stands, without waiting for a pass.
func (e *Engine) Last(group poolkey.Group) Summary {
	m := e.knownMemory(group)
	if m == nil {
		return Summary{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// parseConfig parses each distinct annotation once.
func (m *memory) parseConfig(text string) *v1alpha1.RunnerConfig {
	known, isKnown := m.configs.Get(text)
	config, _ := known.(*v1alpha1.RunnerConfig)
	if !isKnown {
		config = runnerpod.Config(map[string]string{v1alpha1.AnnotationConfig: text})
		m.configs.Add(text, config)
	}
	return config
}

// addEnded keeps pods for the next snapshot, and returns how many wait for it.
func (m *memory) addEnded(pods ...*corev1.Pod) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = append(m.ended, pods...)
	return len(m.ended)
}

func (m *memory) takeEnded() (ended []*corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	ended, m.ended = m.ended, nil
	return ended
}

// smallPool is the size up to which passes are not spaced.
const smallPool = 200

// batchDelay merges a burst of events.
func (s Summary) batchDelay() time.Duration {
	return 5*time.Millisecond + time.Duration(min(s.pods, smallPool))*200*time.Microsecond
}

// Rest is how long a group's next pass should wait, whatever has asked for it.
// A pass costs in proportion to the group's size, so a large one's are spaced in proportion too.
func (s Summary) Rest() time.Duration {
	if s.pods <= smallPool {
		return 0
	}
	return max(min(time.Duration(s.pods-smallPool)*time.Millisecond, 2*time.Second)-time.Since(s.at), 0)
}

// tidy keeps the summary, stops the work that a step has no more use for, and forgets a group that is gone.
func (p *pass) tidy(outcome decide.Outcome) {
	m := p.memory
	m.mu.Lock()
	if !outcome.IsVacant {
		m.last.State = outcome.State
	}
	m.last.IsFreeingRoom, m.last.HasFailures = outcome.IsFreeingRoom, outcome.HasFailures
	m.last.pods, m.last.at, m.last.Aside = len(outcome.Pods), p.now, outcome.Aside
	m.mu.Unlock()
	for _, uid := range outcome.EndStudy {
		if watch := m.watches[uid]; watch != nil {
			watch.Stop()
		}
		delete(m.watches, uid)
		m.inquest.Drop(uid)
	}
	if outcome.IsVacant || p.namespace.MaxRunners == nil {
		p.engine.caps.Forget(p.spec.Group)
	}
	if waiting := m.addEnded(outcome.Unjudged...); outcome.IsGone && waiting == 0 {
		metrics.ForgetPool(p.spec.Group.Namespace, m.owner.Kind, p.spec.Group.Name)
		p.engine.Meter.Metrics.Drop(p.spec.Group.String())
		p.engine.mu.Lock()
		defer p.engine.mu.Unlock()
		delete(p.engine.memories, p.spec.Group)
	}
}
