package pool

import (
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/metrics"
	"github.com/paddock/paddock/internal/podlog"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/runnerpod"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/plan"
)

// memory is what a pool remembers between passes. Losing it costs time, never a job.
type memory struct {
	// mu is held for a whole pass.
	mu               sync.Mutex
	created, lastPod time.Time
	pods             map[types.UID]*podMemory
	configs          map[string]*v1alpha1.RunnerConfig

	backoff plan.Backoff
	// unjudged are runners that exited with 0, until a list shows whether they are still registered.
	unjudged []ending
	// unseenEnds counts the runners in a row that ended without ever having been seen online.
	unseenEnds int
	lastOnline time.Time
	// lastWork is when a runner was last seen at work, with no failure since. lastWords are those of the last that failed.
	lastWork  time.Time
	lastWords podlog.Words

	lastRetired    time.Time
	newRunnerWorks bool
	// proven holds the slots in which a runner of the current spec has worked.
	proven map[int]bool

	missingSince map[int]time.Time
	lastDryRun   time.Time
	refusal      condition.State
	nameWasTaken bool
	lastReinject time.Time

	// kind is the owner's, which for a StatefulSet's pool may be RunnerSet.
	kind          string
	announced     map[condition.State]time.Time
	lastState     condition.State
	lastAnnounced time.Time
	record        Record
	owner         types.UID
	recordSaved   time.Time

	// The rest is used by event handlers and other controllers, which must not wait for a pass.
	size      atomic.Int64
	published atomic.Pointer[condition.State]
	inquest   podlog.Inquest
	inboxMu   sync.Mutex
	inbox     []*corev1.Pod
}

// podMemory bridges the time until the cache shows a write, and holds what GitHub has shown of a runner.
type podMemory struct {
	runnerName string
	slot       int
	releasedAt time.Time
	removed    bool

	onlineSince  time.Time
	everOnline   bool
	missingSince time.Time
	awaitedSince time.Time
	watch        *registry.Watch
	lastPass     time.Time
}

func (e *Engine) memory(pool runnerpod.Pool) *memory {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.memories[pool] == nil {
		e.memories[pool] = &memory{
			pods: map[types.UID]*podMemory{}, configs: map[string]*v1alpha1.RunnerConfig{},
			created: time.Now(), kind: pool.Kind, proven: map[int]bool{}, announced: map[condition.State]time.Time{},
			inquest: podlog.Inquest{Reader: e.Logs, Notify: e.waker(pool)},
		}
	}
	return e.memories[pool]
}

func (p *pass) remember(pod *corev1.Pod) *podMemory {
	known := p.memory.pods[pod.UID]
	if known == nil {
		known = &podMemory{runnerName: p.Installation.RunnerName(pod)}
		p.memory.pods[pod.UID] = known
	}
	known.lastPass = p.now
	return known
}

// config parses each distinct annotation once, so pods with the same config share one pointer.
func (m *memory) config(pod *corev1.Pod) *v1alpha1.RunnerConfig {
	text := pod.Annotations[v1alpha1.AnnotationConfig]
	config, known := m.configs[text]
	if !known {
		const manyRevisions = 16
		if len(m.configs) >= manyRevisions {
			clear(m.configs)
		}
		config = runnerpod.Config(pod.Annotations)
		m.configs[text] = config
	}
	return config
}

func (m *memory) noteEnded(pod *corev1.Pod) {
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	m.inbox = append(m.inbox, pod)
}

func (m *memory) hasEnded() bool {
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	return len(m.inbox) > 0
}

func (m *memory) takeEnded() []*corev1.Pod {
	m.inboxMu.Lock()
	defer m.inboxMu.Unlock()
	ended := m.inbox
	m.inbox = nil
	return ended
}

// finish forgets the pods that are gone, and the pool once it has neither pods nor an owner.
func (p *pass) finish() {
	p.memory.size.Store(int64(len(p.pods)))
	if len(p.pods) > 0 {
		p.memory.lastPod = p.now
	}
	gone := len(p.pods) == 0 && !p.memory.hasEnded() && (p.Owner == nil || p.namespace.Foreign)
	for uid, known := range p.memory.pods {
		// Event handlers run behind the cache, so news of a pod's end can come after the pod has gone.
		if gone || p.now.Sub(known.lastPass) > 5*time.Second {
			known.stopWatching()
			p.memory.inquest.Drop(uid)
			delete(p.memory.pods, uid)
		}
	}
	if !gone {
		return
	}
	// Between two pods, a pool whose owner cannot be read looks the same as one that is gone.
	if p.memory.backoff.Failures+p.memory.unseenEnds > 0 && p.Pool.Kind == v1alpha1.KindPod && !p.hasLasted(p.memory.lastPod, time.Minute) {
		return
	}
	p.report.RequeueAfter = 0
	metrics.ForgetPool(p.Pool.Namespace, p.memory.kind, p.Pool.Name)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.memories, p.Pool)
}

func (m *podMemory) stopWatching() {
	if m.watch != nil {
		m.watch.Stop()
		m.watch = nil
	}
}
